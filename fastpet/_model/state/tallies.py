"""The tallies of a forest's trees, and the notes that some trees keep beside them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._types import Array, State
from ..splits import Splits
from ..tallies import Tallies
from .arrays import (
    cut,
    joined,
    packed,
    read_bits,
    read_indices,
    read_reals,
    read_sizes,
    require,
    sizes_of,
)


def tallies_to_state(trees: list[Splits], tallies: Sequence[Tallies]) -> State:
    of_leaves = [part.of_node[tree.is_leaf] for tree, part in zip(trees, tallies, strict=True)]
    are_in_order = all(np.array_equal(part, np.arange(len(part))) for part in of_leaves)
    return {
        "n_tallies": sizes_of(part.totals for part in tallies),
        "leaf_tallies": None if are_in_order else joined(of_leaves),
        "tally_sizes": packed(np.diff(part.starts) for part in tallies),
        "tally_totals": packed(part.totals for part in tallies),
        "tally_is_own": np.packbits(np.concatenate([part.is_own for part in tallies])),
        "classes": packed(part.classes for part in tallies),
        "amounts": packed(part.amounts for part in tallies),
    }


def notes_to_state(notes: list[Array | None]) -> State:
    values = packed([np.empty(0), *(note.ravel() for note in notes if note is not None)])
    return {"trees": np.packbits([note is not None for note in notes]), "values": values}


def notes_from_state(state: State | None, shapes: Sequence[tuple[int, ...]]) -> list[Any]:
    if state is None:
        return [None] * len(shapes)
    has_note = read_bits(state, "trees", len(shapes))
    sizes = np.where(has_note, list(map(math.prod, shapes)), 0)
    notes = cut(read_reals(state, "values", (int(sizes.sum()),)), sizes)
    return [
        note.reshape(shape) if is_kept else None
        for note, shape, is_kept in zip(notes, shapes, has_note, strict=True)
    ]


def tallies_from_state(
    state: State, trees: list[Splits], n_classes: int, are_counts: bool
) -> list[Tallies]:
    """The tallies are counts of rows, or else one number each, or one for every score."""
    n_leaves = np.array([tree.n_leaves for tree in trees])
    n_tallies = read_sizes(state, "n_tallies", len(trees))
    require((n_tallies <= n_leaves).all(), "n_tallies")
    if state["leaf_tallies"] is None:
        of_leaf = np.concatenate(list(map(np.arange, n_leaves)))
    else:
        of_leaf = read_indices(state, "leaf_tallies", int(n_leaves.sum()), 2**30)
    require((of_leaf < np.repeat(n_tallies, n_leaves)).all(), "leaf_tallies")
    sizes = read_indices(state, "tally_sizes", int(n_tallies.sum()), n_classes + 1).astype(np.int64)
    totals = read_reals(state, "tally_totals", sizes.shape, low=0)
    is_own = read_bits(state, "tally_is_own", len(sizes))
    is_listed = not isinstance(state["classes"], dict) or state["classes"]["places"] is not None
    require(is_listed or sizes.max() <= 1, "classes")  # or a small file could claim much memory
    classes = read_indices(state, "classes", int(sizes.sum()), n_classes).astype(np.int32)
    amounts = read_reals(state, "amounts", classes.shape)
    require(
        (amounts > 0).all()
        if are_counts
        else (np.isin(sizes, (1, n_classes)) & (totals > 0)).all(),
        "amounts",
    )
    owners = np.repeat(np.arange(len(sizes)), sizes)
    require((np.diff(owners * n_classes + classes) > 0).all(), "classes")
    require(
        not are_counts or np.allclose(np.bincount(owners, amounts, len(sizes)), totals, atol=0),
        "totals",
    )

    tallies, first = [], 0
    parts = cut(of_leaf, n_leaves), *(cut(x, n_tallies) for x in (sizes, totals, is_own))
    for tree, leaf_part, size_part, *rest in zip(trees, *parts, strict=True):
        require(size_part.all() or len(size_part) == 1, "tally_sizes")
        require(size_part.sum() < 2**31, "tally_sizes")
        of_node = np.zeros(tree.n_nodes, np.int32)
        of_node[tree.is_leaf] = leaf_part
        starts = np.append(0, np.cumsum(size_part)).astype(np.int32)
        entries = slice(first, first + int(starts[-1]))
        tallies.append(Tallies(of_node, starts, classes[entries], amounts[entries], *rest))
        first = entries.stop
    return tallies
