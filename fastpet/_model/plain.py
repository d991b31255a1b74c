"""A model from plain arrays, for trees that no fit of fastpet's grew. All of it is checked here."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import breadth_first_order

from .._data.schema import Schema
from .._engine import BY_SUBSET, NUMERIC
from .._engine.nodes import pack
from .._types import Array, Floats
from .forest import Forest
from .leaves import Vectors
from .links import IDENTITY, Link
from .model import Model, Part
from .splits import Recoding, Splits
from .state.model import check_parts
from .tallies import Tallies
from .task import Task
from .tree import Tree

NAME = "boosted trees"
LARGEST = 1e100


class PlainTree(NamedTuple):
    """An item for each node. They may lie in any order, with the root first."""

    left: Array  # child, or -1 for a leaf
    right: Array
    feature: Array
    threshold: Floats  # x <= threshold goes left
    missing_goes_left: Array
    value: Floats  # that a leaf adds
    weight: Floats  # of the training rows in a leaf
    gain: Floats  # of a split
    # For each node that splits a categorical column, a mask of the levels that go left.
    levels_left: Mapping[int, Array] = {}
    score: int = 0  # that the tree adds to


def breadth_first(left: Array, right: Array) -> Array:
    """The nodes that the root reaches, with each left child before its right one."""
    n_nodes, (inner,) = len(left), np.nonzero(left >= 0)
    children = np.c_[left[inner], right[inner]].ravel()
    if (
        not n_nodes
        or not ((children > 0) & (children < n_nodes)).all()
        or (np.bincount(children) > 1).any()
    ):
        raise ValueError("its nodes do not make a tree")
    starts = np.r_[0, np.cumsum(2 * (left >= 0))]
    graph = sp.csr_array((np.ones(len(children)), children, starts), (n_nodes, n_nodes))
    order: Array = breadth_first_order(graph, 0, return_predecessors=False)
    return order


def _splits_of(tree: PlainTree, order: Array, schema: Schema) -> Splits:
    is_split = tree.left[order] >= 0
    inner = order[is_split]
    features, thresholds = (
        tree.feature[inner].astype(np.int64),
        tree.threshold[inner].astype(np.float64),
    )
    if not ((features >= 0) & (features < schema.n_features)).all():
        raise ValueError("a split has a column that is not there")
    recodings: list[Recoding] = []
    is_of_levels = np.isin(inner, list(tree.levels_left))
    if (schema.kinds[features].astype(bool) != is_of_levels).any():
        raise ValueError("a split takes a column of levels for numbers, or the reverse")
    for place in np.flatnonzero(is_of_levels):
        column, is_left = features[place], tree.levels_left[inner[place]]
        if len(is_left) != schema.n_levels[column]:
            raise ValueError("a split has other levels than its column")
        if schema.kinds[column] == BY_SUBSET:
            thresholds[place] = is_left @ 2 ** np.arange(len(is_left))
        else:
            features[place], thresholds[place] = schema.n_features + len(recodings), 0.5
            recodings.append(Recoding(column, NUMERIC, np.append(~is_left, np.nan)))
    if np.isnan(thresholds).any():
        raise ValueError("a threshold is not a number")
    tests = 2 * features + ~tree.missing_goes_left[inner].astype(bool)
    splits = Splits(pack(is_split, tests.astype(np.uint32), thresholds))
    return splits.with_recodings(recodings) if recodings else splits


def tree_of(plain: PlainTree, schema: Schema, n_scores: int) -> Tree:
    if len({len(x) for x in plain[:8]}) > 1 or not 0 <= plain.score < n_scores:
        raise ValueError("a tree's arrays do not match")
    order = breadth_first(plain.left, plain.right)
    splits = _splits_of(plain, order, schema)
    leaves, inner = order[splits.is_leaf], order[~splits.is_leaf]
    values, weights = (x[leaves].astype(np.float64) for x in (plain.value, plain.weight))
    if not ((np.abs(values) < LARGEST).all() and ((weights >= 0) & (weights < LARGEST)).all()):
        raise ValueError("a leaf's value or weight is not valid")
    tallies = Tallies.of_numbers(splits.leaf_numbers, values, np.maximum(weights, 1e-100))
    tallies.classes[:] = plain.score
    gains = np.clip(np.nan_to_num(plain.gain[inner]), 0, LARGEST)
    decreases = np.bincount(plain.feature[inner].astype(np.intp), gains)
    (used,) = np.nonzero(decreases > 0)
    return Tree(splits, Vectors((tallies,)), used, decreases[used].astype(np.float64))


def model_of_trees(
    trees: Sequence[PlainTree], schema: Schema, task: Task, start: Floats, link: Link = IDENTITY
) -> Model:
    """It predicts link(start + the sum of the trees). `start` has a number for each score."""
    if not trees or not np.isfinite(start).all():
        raise ValueError("it has no trees, or no finite start")
    steps = [tree_of(tree, schema, len(start)) for tree in trees]
    total = float(steps[0].tallies.totals.sum())
    forest = Forest.of_steps(
        steps, schema.kinds, len(start), total, max(round(min(total, 2**53)), 1)
    )
    model = Model(schema, task, (Part(forest, name=NAME),), np.array(start, np.float64), link)
    check_parts(model)
    return model
