"""What an isolation forest never saw: a new level, or a gap in a column that had none.

Its trees send such a cell along with the crowd. So one more tree, a chain of tests with one for
each column, takes the length of a usual path off such a row's.
"""

from dataclasses import replace

import numpy as np

from .._data.schema import Schema, Table
from .._engine import NUMERIC
from .._engine.nodes import pack
from .._model.leaves import Vectors
from .._model.model import Model, Part
from .._model.splits import Recoding, Splits
from .._model.tallies import Tallies
from .._model.tree import Tree
from .._types import Rows

MAX_TESTS = 1_000
RARELY_NEW = 0.01  # the share of the rows that have a level to themselves; at more, new is normal


def marking_new_levels(schema: Schema) -> Schema:
    marked = {i: replace(x, marks_new=True) for i, x in schema.categories.items() if x.levels}
    return replace(schema, special=schema.special | marked)


def _chain_of_tests(table: Table) -> Splits | None:
    """A row goes right, to a leaf, at the first test that finds something new in it."""
    (schema, rows), features, recodings = table, list[int](), []
    for column in [*schema.categories, *range(min(schema.n_features, MAX_TESTS))]:
        if len(features) == MAX_TESTS or column in features:
            continue
        has_gaps = rows.has_missing and bool(np.isnan(rows.column(column)).any())
        if column not in schema.categories:
            features += [] if has_gaps else [column]
        elif schema.column(column).marks_new:
            values, is_new = rows.column(column), np.zeros(schema.n_levels[column] + 1)
            counts = np.bincount(values[~np.isnan(values)].astype(np.intp))
            is_new[-2:] = np.sum(counts == 1) <= max(RARELY_NEW * rows.size, 1), not has_gaps
            features.append(column)
            recodings.append(Recoding(column, NUMERIC, is_new))
    if not features:
        return None
    tested, thresholds = np.array(features), np.full(len(features), np.inf)
    tested[: len(recodings)] = schema.n_features + np.arange(len(recodings))
    thresholds[: len(recodings)] = 0.5
    is_split = np.r_[True, np.tile([True, False], len(features) - 1), False, False]
    nodes = pack(is_split, (2 * tested + 1).astype(np.uint32), thresholds)
    return Splits(nodes).with_recodings(recodings)


def with_novelty(model: Model, rows: Rows, usual_length: float) -> Model:
    """`rows` are all that the model was fitted on."""
    splits = _chain_of_tests(Table(model.schema, rows))
    if splits is None:
        return model
    lengths, weights = np.full(splits.n_leaves, -usual_length), np.full(splits.n_leaves, 1e-9)
    lengths[-2], weights[-2] = 0, rows.size  # the leaf on the left of the last test
    leaves = Vectors((Tallies.of_numbers(splits.leaf_numbers, lengths, weights),))
    tree = Tree(splits, leaves, np.empty(0, np.intp), np.empty(0), 0, 0)
    chain = replace(model.forest, trees=(tree,), tree_weights=np.ones(1), divisor=1.0)
    parts = Part(model.forest, name="isolation trees"), Part(chain, name="what was never seen")
    return replace(model, parts=parts)
