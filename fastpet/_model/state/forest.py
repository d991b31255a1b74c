"""A forest."""

import numpy as np

from ..._data.schema import Schema
from ..._types import State
from ..forest import Forest
from ..leaves import LEAVES
from ..tree import Tree
from .arrays import cut, joined, read_indices, read_reals, read_sizes, require, sizes_of
from .splits import splits_from_state, splits_to_state


def forest_to_state(forest: Forest) -> State:
    trees, directions = forest.trees, forest.directions
    splits = [tree.splits for tree in trees]
    return {
        **splits_to_state(splits),
        "leaves": trees[0].leaves.to_state(splits, [tree.leaves for tree in trees]),
        "totals": [{"weights": totals} for totals in forest.totals],
        "directions": None if directions is None else (directions + 1).astype(np.uint8),
        "is_clipped": forest.is_clipped,
        "n_used_features": sizes_of(tree.features for tree in trees),
        "features": joined(tree.features for tree in trees),
        "decreases": joined(tree.decreases for tree in trees),
        "seeds": np.array([tree.seed for tree in trees], np.uint64),
        "tree_weights": forest.tree_weights,
        "divisor": float(forest.divisor),
        "n_counted": forest.n_counted,
    }


def forest_from_state(state: State, schema: Schema) -> Forest:
    seeds = read_indices(state, "seeds", None, 2**53)
    n_trees, kinds = len(seeds), schema.kinds
    require(n_trees > 0, "seeds")
    totals = tuple(read_reals(x, "weights", (len(x["weights"]),), low=0) for x in state["totals"])
    require(totals and all(map(np.any, totals)), "totals")
    splits = splits_from_state(state, n_trees, kinds, schema.n_levels)
    leaves_class = LEAVES[state["leaves"]["name"]]
    leaves = leaves_class.from_state(state["leaves"], splits, list(map(len, totals)))

    directions = None
    if state["directions"] is not None:
        require(len(totals) == 1 and len(totals[0]) <= 2, "constraints")
        directions = read_indices(state, "directions", len(kinds), 3).astype(np.int8) - np.int8(1)

    n_used = read_sizes(state, "n_used_features", n_trees)
    features = read_indices(state, "features", int(n_used.sum()), len(kinds)).astype(np.intp)
    trees = map(
        Tree,
        splits,
        leaves,
        cut(features, n_used),
        cut(read_reals(state, "decreases", features.shape, low=5e-324), n_used),
        seeds.tolist(),
    )

    divisor, n_counted = state["divisor"], state["n_counted"]
    require(type(n_counted) is int and 0 < n_counted < 2**63, "totals")
    require(type(divisor) is float and 1e-100 < divisor < 1e100, "tree_weights")
    forest = Forest(
        trees=tuple(trees),
        kinds=kinds,
        totals=totals,
        n_counted=n_counted,
        tree_weights=read_reals(state, "tree_weights", (n_trees,), low=1e-100),
        divisor=divisor,
        readout=leaves_class.readout,
        directions=directions,
        is_clipped=bool(state["is_clipped"]),
    )
    require(forest.is_mean or not forest.readout.gives_shares, "tree_weights")
    return forest
