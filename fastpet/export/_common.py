"""What both exports need of a model."""

from typing import Any

from .._estimators.tree_model import fitted_trees, refuse_oblique
from .._model.readouts import Readout
from .._training.fitted import Fitted

MAX_DEPTH = 5_000  # the runtimes recurse, and ONNX Runtime crashes at ten times this


def exportable(
    model: Any, purpose: str, estimate: str | None, m: float | str | None
) -> tuple[Fitted, Readout]:
    fitted = fitted_trees(model, purpose)
    refuse_oblique(fitted, "the format's trees test one feature at a time")
    depth = max(tree.splits.depth for tree in fitted.forest.trees)
    if depth > MAX_DEPTH:
        raise ValueError(
            f"A tree is {depth:,} splits deep, and the limit for export is {MAX_DEPTH:,}, as the "
            "runtimes recurse. Fit with max_depth."
        )
    return fitted, model._usable_readout(estimate, m)
