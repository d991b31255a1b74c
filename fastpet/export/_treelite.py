"""Treelite: trees on a table of numbers, with a vector in each leaf."""

from typing import Any

import numpy as np

from .._data.schema import Schema
from .._engine import NUMERIC
from .._extras import import_extra
from .._model.readouts import add_prior
from .._model.splits import left_levels
from ._common import exportable

MAX_CODE = 2**24  # float32 input holds every code exactly


def _level_codes(schema: Schema) -> dict[int, list[int]]:
    """The number that stands for each level in Treelite's input."""
    codes = {}
    for index, column in schema.categories.items():
        if column.has_text:
            codes[index] = list(range(len(column.levels)))
        elif all(isinstance(level, int) and 0 <= level < MAX_CODE for level in column.levels):
            codes[index] = list(map(int, column.levels))
        else:
            raise ValueError(
                f"Treelite's categories are whole numbers from 0 to under {MAX_CODE:,}, and those "
                f"of column {schema.feature_names()[index]!r} are other numbers. See to_onnx."
            )
    return codes


def _add_split(
    builder: Any, node: tuple[Any, ...], kinds: Any, codes: dict[int, list[int]]
) -> None:
    left, feature, threshold, missing_right = node
    sides = {"default_left": not missing_right, "left_child_key": left, "right_child_key": left + 1}
    if kinds[feature] == NUMERIC:
        builder.numerical_test(feature, threshold, opname="<=", **sides)
        return
    # The levels listed are those that leave the missing values, so that new ones stay with them.
    on_left = left_levels(kinds[feature], threshold)
    if missing_right:
        listed = [codes[feature][level] for level in on_left if level < len(codes[feature])]
    else:
        listed = [code for level, code in enumerate(codes[feature]) if level not in on_left]
    builder.categorical_test(
        feature, category_list=listed, category_list_right_child=not missing_right, **sides
    )


def to_treelite(model: Any, estimate: str | None = None, m: float | str | None = None) -> Any:
    """Convert a model to Treelite, with the same results from `treelite.gtil.predict`.

    Treelite takes a table of numbers, with NaN for a missing cell. Give a text level as its place
    in `categories_`, a level that is a whole number as itself, and a date as seconds from 1970.

    Parameters
    ----------
    model : fitted fastpet tree or ensemble of trees, without oblique splits
    estimate, m : optional
        As for `predict_proba`, but that Treelite cannot express calibration.

    Returns
    -------
    treelite.Model
        Its predictions have shape (n_rows, 1, n_classes), with one class in regression.
    """
    fitted, chosen = exportable(model, "to_treelite", estimate, m)
    if chosen.pools:
        raise ValueError(
            "Treelite's format cannot express the calibrated estimate, which takes logarithms of "
            "sums over trees. Pass another estimate, or use to_onnx."
        )
    forest, codes = fitted.forest, _level_codes(fitted.schema)
    n_trees, n_classes = len(forest.trees), forest.width
    building = import_extra("treelite.model_builder", "treelite")
    task = "kMultiClf" if n_classes > 1 else "kRegressor"
    builder = building.ModelBuilder(
        threshold_type="float64",
        leaf_output_type="float64",
        metadata=building.Metadata(len(forest.kinds), task, False, 1, [n_classes], (1, n_classes)),
        tree_annotation=building.TreeAnnotation(
            n_trees, [0] * n_trees, [-1 if n_classes > 1 else 0] * n_trees
        ),
        postprocessor=building.PostProcessorFunc("identity"),
        base_scores=[0.0] * n_classes,
    )
    for tree, weight in zip(forest.trees, forest.tree_weights / forest.divisor, strict=True):
        added = forest.leaf_values(tree, chosen)
        values = added.as_sparse(n_classes).toarray()
        if forest.needs_prior(chosen):
            add_prior(values, chosen.prior(forest.outputs[0]))
        outputs = (weight * (values if n_classes > 1 else np.ravel(values))).tolist()
        builder.start_tree()
        for key, node in enumerate(tree.splits.as_tuples()):
            builder.start_node(key)
            if node[0] != key:
                _add_split(builder, node, forest.kinds, codes)
            else:
                builder.leaf(outputs[added.tallies.of_node[key]])
            builder.end_node()
        builder.end_tree()
    return builder.commit()
