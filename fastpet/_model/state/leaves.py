"""What the trees' leaves keep."""

import numpy as np

from ..._types import State
from ..splits import Splits
from ..tallies import Tallies
from .arrays import cut, joined, read_bits, read_indices, read_reals, read_sizes, require, sizes_of


def tallies_to_state(trees: list[Splits], tallies: list[Tallies]) -> State:
    return {
        "n_tallies": sizes_of(part.totals for part in tallies),
        "leaf_tallies": joined(
            part.of_node[tree.is_leaf] for tree, part in zip(trees, tallies, strict=True)
        ),
        "tally_sizes": joined(np.diff(part.starts) for part in tallies),
        "tally_totals": joined(part.totals for part in tallies),
        "tally_is_own": np.packbits(np.concatenate([part.is_own for part in tallies])),
        "classes": joined(part.classes for part in tallies),
        "amounts": joined(part.amounts for part in tallies),
    }


def tallies_from_state(
    state: State, trees: list[Splits], n_classes: int, counts: bool
) -> list[Tallies]:
    """The tallies are `counts` of rows, or else one number each."""
    n_leaves = np.array([tree.n_leaves for tree in trees])
    n_tallies = read_sizes(state, "n_tallies", len(trees))
    of_leaf = read_indices(state, "leaf_tallies", int(n_leaves.sum()), 2**30)
    require((of_leaf < np.repeat(n_tallies, n_leaves)).all(), "leaf_tallies")
    sizes = read_indices(state, "tally_sizes", int(n_tallies.sum()), n_classes + 1).astype(np.int64)
    totals = read_reals(state, "tally_totals", sizes.shape, low=0)
    is_own = read_bits(state, "tally_is_own", len(sizes))
    classes = read_indices(state, "classes", int(sizes.sum()), n_classes).astype(np.int32)
    amounts = read_reals(state, "amounts", classes.shape)
    require((amounts > 0).all() if counts else ((sizes == 1) & (totals > 0)).all(), "amounts")
    owners = np.repeat(np.arange(len(sizes)), sizes)
    require((np.diff(owners * n_classes + classes) > 0).all(), "classes")
    require(
        not counts or np.allclose(np.bincount(owners, amounts, len(sizes)), totals, atol=0),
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
