"""The forest as a whole."""

from typing import Any

import numpy as np

from ..._data.schema import Schema
from ..._types import State
from ..calibration import SLOPE_PENALTIES, Calibration
from ..forest import Forest
from ..readouts import Output
from ..tree import Leaves, Tree
from .arrays import cut, joined, read_indices, read_reals, read_sizes, require, sizes_of
from .leaves import notes_from_state, notes_to_state, tallies_from_state, tallies_to_state
from .splits import splits_from_state, splits_to_state


def forest_to_state(forest: Forest) -> State:
    trees = forest.trees
    splits = [tree.splits for tree in trees]
    members = [tree.leaves.members for tree in trees if tree.leaves.members]
    outputs = [
        {
            **tallies_to_state(splits, [tree.leaves.tallies[index] for tree in trees]),
            "class_totals": output.totals,
            "calibration": output.calibration and output.calibration._asdict(),
        }
        for index, output in enumerate(forest.outputs)
    ]
    return {
        **splits_to_state(splits),
        "outputs": outputs,
        "members": tallies_to_state(splits, members) if members else None,
        "notes": notes_to_state([tree.leaves for tree in trees]),
        "directions": None
        if forest.directions is None
        else (forest.directions + 1).astype(np.uint8),
        "n_used_features": sizes_of(tree.features for tree in trees),
        "features": joined(tree.features for tree in trees),
        "decreases": joined(tree.decreases for tree in trees),
        "seeds": np.array([tree.seed for tree in trees], np.uint64),
        "row_digests": np.array([tree.rows_digest for tree in trees], np.uint64),
        "tree_weights": forest.tree_weights,
        "divisor": float(forest.divisor),
        "n_counted": forest.n_counted,
    }


def _read_output(state: State, width: int) -> Output:
    totals = read_reals(state, "class_totals", (width,), low=0)
    require(totals.any(), "totals")
    if state["calibration"] is None:
        return Output(totals)
    slopes = read_reals(state["calibration"], "slopes", (len(SLOPE_PENALTIES),))
    return Output(
        totals, Calibration(slopes, read_reals(state["calibration"], "offsets", (width,)))
    )


def forest_from_state(
    state: State, schema: Schema, widths: tuple[int, ...], counts: bool, n_ranks: int
) -> Forest:
    """Each output has so many columns, and its leaves hold `counts` of rows or else numbers.
    They keep members too, if those have any ranks."""
    seeds = read_indices(state, "seeds", None, 2**53)
    n_trees = len(seeds)
    require(n_trees > 0, "seeds")
    kinds = schema.kinds
    splits = splits_from_state(state, n_trees, kinds, schema.n_levels)
    stored = list(zip(state["outputs"], widths, strict=True))
    tallies = [tallies_from_state(part, splits, width, counts) for part, width in stored]
    outputs = tuple(_read_output(*pair) for pair in stored)
    require(len({output.calibration is None for output in outputs}) == 1, "calibrations")

    members: list[Any] = [None] * n_trees
    if n_ranks:
        members = tallies_from_state(state["members"], splits, n_ranks, True)
    directions = None
    if state["directions"] is not None:
        require(widths == (1 + counts,), "constraints")
        directions = read_indices(state, "directions", len(kinds), 3).astype(np.int8) - np.int8(1)

    n_used = read_sizes(state, "n_used_features", n_trees)
    features = read_indices(state, "features", int(n_used.sum()), len(kinds)).astype(np.intp)
    trees = map(
        Tree,
        splits,
        map(
            Leaves,
            zip(*tallies, strict=True),
            members,
            *notes_from_state(state["notes"], splits, len(widths)),
        ),
        cut(features, n_used),
        cut(read_reals(state, "decreases", features.shape, low=5e-324), n_used),
        seeds.tolist(),
        read_indices(state, "row_digests", n_trees, 2**64).tolist(),
    )

    divisor, n_counted = state["divisor"], state["n_counted"]
    require(type(n_counted) is int and 0 < n_counted < 2**63, "totals")
    require(type(divisor) is float and 1e-100 < divisor < 1e100, "tree_weights")
    tree_weights = read_reals(state, "tree_weights", (n_trees,), low=1e-100)
    require(not counts or divisor == np.cumsum(tree_weights)[-1], "tree_weights")
    return Forest(tuple(trees), kinds, outputs, n_counted, tree_weights, divisor, directions)
