"""Show a tree as scikit-learn's `tree_`."""

from typing import Any

import numpy as np

from .._data.cells import DESCRIPTIONS, EMPTY, NUMBER
from .._engine.nodes import sum_upwards
from .._model.forest import Forest
from .._model.links import IDENTITY
from .._model.model import Model
from .._model.monotonic import node_values
from .._model.splits import Splits
from .._sklearn import new_tree

LEAF, UNDEFINED = -1, -2
MAX_FINE_SHARE = 0.05  # of thresholds; a few fall between close neighbours in any float64 table
OWN_TOOLS = (
    "Use fastpet.inspection's shap_values and tree_text, "
    "fastpet.plots.plot_tree, or fastpet.export.to_onnx."
)


class NoSuchTreeError(AttributeError, ValueError):
    """scikit-learn's arrays cannot say what this model does."""


def _check_expressible(model: Model, splits: Splits) -> None:
    schema = model.schema
    if model.link != IDENTITY:
        raise NoSuchTreeError(
            f"scikit-learn's trees give their leaves' values, and this model then applies the link "
            f"{model.link.name!r}. {OWN_TOOLS}"
        )
    if schema.also_missing == "zeros":
        raise NoSuchTreeError(f"scikit-learn's trees cannot read zeros as missing. {OWN_TOOLS}")
    if len(splits.terms):
        raise NoSuchTreeError(f"scikit-learn's trees cannot hold oblique splits. {OWN_TOOLS}")
    used = splits.features[~splits.is_leaf]
    for column in np.union1d(used[used < schema.n_features], splits.recodings["column"]).tolist():
        if (kind := schema.column(column).kind) not in (NUMBER, EMPTY):
            raise NoSuchTreeError(
                f"scikit-learn's trees split only numbers, and this one splits "
                f"{schema.feature_names()[column]!r}, which holds {DESCRIPTIONS[kind]}. {OWN_TOOLS}"
            )
    thresholds = splits.thresholds[~splits.is_leaf]
    with np.errstate(over="ignore"):
        if (thresholds.astype(np.float32) != thresholds).sum() > MAX_FINE_SHARE * len(thresholds):
            raise NoSuchTreeError(
                "This tree parts values that float32 cannot tell apart, and scikit-learn's tools "
                f"round rows to float32. Subtract an offset from such a column. {OWN_TOOLS}"
            )


def sklearn_tree(
    model: Model, forest: Forest, index: int, criterion: str, factor: float = 1, shift: Any = 0
) -> Any:
    """Nodes keep fastpet's numbers. Values are multiplied by `factor`, and then shifted."""
    tree, widths = forest.trees[index], np.array(model.task.widths, np.intp)
    splits, covers, is_leaf = tree.splits, tree.covers(), tree.splits.is_leaf
    _check_expressible(model, splits)
    values = np.zeros((splits.n_nodes, len(widths), widths.max()))
    for place, (tallies, totals) in enumerate(zip(tree.leaves.tallies, forest.totals, strict=True)):
        values[:, place, : len(totals)] = node_values(
            splits, tallies, forest.readout, totals, forest.clipping
        )
    of_splits = getattr(tree.leaves, "of_splits", None)
    if of_splits is not None and forest.clipping is None:
        values[~is_leaf, :, 0] = of_splits[:, :-1]

    fields = {
        "left_child": np.where(is_leaf, LEAF, splits.left_children),
        "right_child": np.where(is_leaf, LEAF, splits.left_children + 1),
        "feature": np.where(is_leaf, UNDEFINED, splits.features),
        "threshold": np.where(is_leaf, UNDEFINED, splits.thresholds),
        "missing_go_to_left": ~is_leaf & ~splits.missing_goes_right,
        "impurity": model.task.node_losses(tree, criterion) / np.where(covers > 0, covers, 1),
        "n_node_samples": sum_upwards(splits.nodes, tree.leaf_sizes()[splits.leaf_numbers]),
        "weighted_n_node_samples": covers,
    }
    return new_tree(fields, values * factor + shift, widths, len(forest.kinds), splits.depth)
