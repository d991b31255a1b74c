"""Monotonic constraints, for one output of numbers or of two classes.

The grower only prefers splits that are in order. Counting other rows, or smoothing the counts, can
undo that, so the guarantee is made here, last: each tree's values are clipped to bounds that pass
down from the root. A sum of such trees is then monotonic too.
"""

import numpy as np

from .._engine.nodes import clip_in_order, sum_upwards
from .._types import Array, Floats
from .readouts import LeafValues, Readout, add_prior
from .splits import Splits
from .tallies import Tallies


def means_below(splits: Splits, covers: Floats, values: Floats) -> Floats:
    """Keep the leaves' values, and give each split their mean over its counted rows, if any."""
    weights = np.where(covers > 0, covers, 1e-100 * (covers[0] or 1))
    totals = sum_upwards(splits.nodes, weights * values) / sum_upwards(splits.nodes, weights)
    return np.where(splits.is_leaf, values, totals)


def node_values(
    splits: Splits, tallies: Tallies, readout: Readout, totals: Floats, directions: Array | None
) -> Floats:
    """Nodes by columns: what each leaf predicts alone, and the mean of that for each split."""
    table = readout.values(tallies, len(totals)).as_sparse(len(totals)).toarray()
    if readout.mass != 0 or not len(tallies.amounts):
        add_prior(table, readout.prior(totals))
    covers, columns = tallies.covers(splits), table[tallies.of_node].T
    if directions is None:
        return np.column_stack([means_below(splits, covers, column) for column in columns])
    of_nodes = np.append(directions, np.int8(0)).take(splits.features, mode="clip")
    last = clip_in_order(splits.nodes, of_nodes, means_below(splits, covers, columns[-1]))
    return np.column_stack([1 - last, last][-len(totals) :])


def clipped(
    splits: Splits,
    tallies: Tallies,
    readout: Readout,
    totals: Floats,
    directions: Array,
    weight: float,
) -> LeafValues:
    is_leaf = splits.is_leaf
    values = node_values(splits, tallies, readout, totals, directions)[is_leaf]
    dense = Tallies.of_rows(splits, values * weight, tallies.covers(splits)[is_leaf])
    return LeafValues(dense, dense.amounts)
