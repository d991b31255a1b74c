"""Treelite: trees on a table of numbers, with a vector in each leaf."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._data.schema import Schema
from .._estimators.access import model_of
from .._extras import import_extra
from .._model import links
from .._model.model import Model
from .._model.readouts import add_prior
from .._model.splits import Splits, go_right
from .._types import Array

MAX_CODE = 2**24  # float32 input holds every code exactly
# Treelite's name for each link.
LINKS = {
    links.Identity: "identity",
    links.Sigmoid: "softmax",
    links.Softmax: "softmax",
    links.Exp: "exponential",
}


def _level_codes(schema: Schema) -> dict[int, Array]:
    """The number that stands for each level in Treelite's input."""
    codes = {}
    for index, column in schema.categories.items():
        if column.has_text or column.is_unread:
            codes[index] = np.arange(len(column.levels))
        elif all(isinstance(level, int) and 0 <= level < MAX_CODE for level in column.levels):
            codes[index] = np.array(column.levels, np.int64)
        else:
            raise ValueError(
                f"Treelite's categories are whole numbers from 0 to under {MAX_CODE:,}, and those "
                f"of column {schema.feature_names()[index]!r} are other numbers. See to_onnx."
            )
    return codes


def _level_splits(splits: Splits, schema: Schema) -> Iterator[tuple[int, int, Array, bool]]:
    """For each split of a category: its node and column, the levels that reach it and leave the
    way of the missing values, and whether those go right. New levels then stay with them."""
    reaching: dict[int, dict[int, Array]] = {0: {}}  # for each node, the levels left of each column
    for node, (left, feature, threshold, missing_right) in enumerate(splits.as_tuples()):
        levels = reaching.pop(node)
        if left == node:
            continue
        reaching[left] = reaching[left + 1] = levels
        if feature in schema.categories or feature >= schema.n_features:
            n_levels = schema.n_levels[feature] if feature < schema.n_features else 0
            column, kind, table = splits.recoding_of(feature, schema.kinds, n_levels)
            here = levels.get(column, np.arange(len(table) - 1))
            right = go_right(table[np.append(here, -1)], kind, threshold, missing_right)
            for side in (0, 1):
                reaching[left + side] = levels | {column: here[right[:-1] == side]}
            yield node, column, here[right[:-1] != right[-1]], bool(right[-1])


def _before_rounding(threshold: float) -> float:
    """The greatest float64 that rounds to a float32 of at most the threshold."""
    low = np.float32(threshold)
    middle = (float(low) + float(np.nextafter(low, np.float32(np.inf)))) / 2
    return middle if np.float32(middle) == low else math.nextafter(middle, -math.inf)


def _add_tree(
    builder: Any,
    splits: Splits,
    outputs: list[Any],
    schema: Schema,
    codes: dict[int, Array],
    sparse_rows: bool,
) -> None:
    of_levels = {found[0]: found[1:] for found in _level_splits(splits, schema)}
    builder.start_tree()
    for node, (left, feature, threshold, missing_right) in enumerate(splits.as_tuples()):
        builder.start_node(node)
        children = {"left_child_key": left, "right_child_key": left + 1}
        if left == node:
            builder.leaf(outputs[node])
        elif node in of_levels:
            column, listed, missing_right = of_levels[node]
            builder.categorical_test(
                column,
                default_left=not missing_right,
                category_list=codes[column][listed].tolist(),
                category_list_right_child=not missing_right,
                **children,
            )
        else:
            threshold = _before_rounding(threshold) if schema.rounds_to_float32 else threshold
            missing_right = threshold < 0 if sparse_rows else missing_right
            builder.numerical_test(
                feature, threshold, default_left=not missing_right, opname="<=", **children
            )
        builder.end_node()
    builder.end_tree()


def _check_expressible(model: Model) -> None:
    model.require_exportable("to_treelite")
    if model.calibration is not None:
        raise ValueError(
            "Treelite's format cannot express the calibrated estimate, which takes logarithms of "
            "sums over trees. Pass another estimate, or use to_onnx."
        )
    if model.schema.also_missing == "zeros":
        raise ValueError("to_treelite cannot read zeros as missing. Use to_onnx.")
    if model.made:
        raise ValueError("to_treelite cannot make this model's features from columns. Use to_onnx.")
    if model.has_versions:
        raise ValueError("to_treelite cannot weigh trees anew for later rows. Use to_onnx.")
    lacking = [part.link for part in model.parts if part.link != links.IDENTITY]
    if type(model.link) not in LINKS or lacking:
        name = [*lacking, model.link][0].name
        raise ValueError(f"to_treelite cannot express this model's link, {name!r}. Try to_onnx.")


def to_treelite(
    model: Any,
    estimate: str | None = None,
    m: float | str | None = None,
    *,
    sparse_rows: bool | None = None,
) -> Any:
    """Convert a model to Treelite, with the same results from `treelite.gtil.predict`.

    Treelite takes a table of numbers, with NaN for a missing cell. Give a text level as its place
    in `categories_`, a level that is a whole number as itself, and a date as seconds from 1970.

    Parameters
    ----------
    model : fitted fastpet tree or ensemble of trees, without oblique splits
    estimate, m : optional
        As for `predict_proba`, but that Treelite cannot express calibration.
    sparse_rows : bool, optional
        Treelite reads the absent cells of a sparse matrix as missing, and fastpet as zero. True
        makes an export for sparse rows, in which every missing cell counts as zero, and False one
        for dense rows. A model that was fitted on sparse rows needs one or the other.

    Returns
    -------
    treelite.Model
        Its predictions have shape (n_rows, 1, n_classes). That is one class in regression. Treelite
        gives no labels, so a `threshold` is kept in its `attributes`.
    """
    found = model_of(model, "to_treelite", estimate, m)
    _check_expressible(found)
    if sparse_rows is None and found.schema.was_sparse:
        raise ValueError(
            "This model was fitted on sparse rows, whose absent cells Treelite would read as "
            "missing and not as zero. Pass sparse_rows=True to serve such rows, or False for dense."
        )
    if sparse_rows and found.schema.categories:
        raise ValueError("sparse_rows cannot serve a model with categorical columns.")
    schema, codes, threshold = found.schema, _level_codes(found.schema), found.serving.threshold
    n_trees, n_classes = len(found.all_trees.trees), found.task.widths[0]
    # Log odds become the second of two scores, so that both classes get their probability.
    widen = links.SecondClass() if isinstance(found.link, links.Sigmoid) else links.IDENTITY
    offset = np.zeros(n_classes) if found.start is None else widen(found.start[np.newaxis])[0]
    building = import_extra("treelite.model_builder", "treelite")
    task = "kMultiClf" if n_classes > 1 else "kRegressor"
    builder = building.ModelBuilder(
        threshold_type="float64",
        leaf_output_type="float64",
        metadata=building.Metadata(schema.n_features, task, False, 1, [n_classes], (1, n_classes)),
        tree_annotation=building.TreeAnnotation(
            n_trees, [0] * n_trees, [-1 if n_classes > 1 else 0] * n_trees
        ),
        postprocessor=building.PostProcessorFunc(LINKS[type(found.link)]),
        base_scores=offset.tolist(),
        attributes={"threshold": None if threshold is None else float(threshold)},
    )
    for forest, part_weight, *_ in found.parts:
        weights = part_weight * forest.tree_weights / forest.divisor
        for tree, weight in zip(forest.trees, weights, strict=True):
            added = forest.leaf_values(tree)
            values = widen(added.as_sparse(forest.width).toarray())
            if forest.needs_prior:
                add_prior(values, forest.readout.prior(forest.totals[0]))
            outputs = (weight * (values if n_classes > 1 else np.ravel(values))).tolist()
            of_nodes = [outputs[tally] for tally in added.tallies.of_node.tolist()]
            _add_tree(builder, tree.splits, of_nodes, schema, codes, bool(sparse_rows))
    return builder.commit()
