"""A forest as a few flat arrays, and back. docs/format.md specifies them.

Reading trusts nothing: every index that a kernel will follow is checked here first.
"""

from typing import Any

import numpy as np

from .._engine import BY_LEVEL, BY_SUBSET, MAX_SUBSET_LEVELS, nodes
from .._types import Array, State
from .calibration import SLOPE_PENALTIES, Calibration
from .forest import Forest
from .tree import Tallies, Tree

MAX_AMOUNT = 1e250  # sums over trees and leaves stay finite


def narrowest(values: Array) -> Array:
    """The same numbers in the smallest type that holds them exactly."""
    if not values.size:
        return values.astype(np.uint8)
    if values.min() >= 0 and values.max() < 2**32:
        whole = values.astype(np.min_scalar_type(int(values.max())))
        if np.array_equal(whole, values):
            return whole
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)
    return single if values.dtype.kind == "f" and np.array_equal(single, values) else values


def require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"its {what} are not valid")


def read_indices(state: State, name: str, size: int | None, bound: int) -> Array:
    """A stored vector of whole numbers below `bound`."""
    values = state[name]
    require(values.dtype.kind == "u" and values.ndim == 1 and size in (None, len(values)), name)
    require(values.max(initial=0) < bound or not values.size, name)
    return values


def read_reals(state: State, name: str, shape: tuple[int, ...], low: float = -np.inf) -> Array:
    """A stored array of finite numbers, none below `low`."""
    values = state[name]
    require(values.dtype.kind in "uf" and values.shape == shape, name)
    values = values.astype(np.float64)
    require(((values >= low) & (np.abs(values) < MAX_AMOUNT)).all(), name)
    return values


def forest_to_state(forest: Forest) -> State:
    trees = forest.trees
    is_split = [~tree.is_leaf for tree in trees]
    splits = [tree.nodes[mask] for tree, mask in zip(trees, is_split, strict=True)]
    terms = np.concatenate([tree.terms.ravel() for tree in trees])
    joined = {
        "tests": [split["test"] for split in splits],
        "thresholds": [split["threshold"] for split in splits],
        "leaf_tallies": [tree.tallies.of_node[tree.is_leaf] for tree in trees],
        "tally_sizes": [np.diff(tree.tallies.starts) for tree in trees],
        "tally_totals": [tree.tallies.totals for tree in trees],
        "classes": [tree.tallies.classes for tree in trees],
        "amounts": [tree.tallies.amounts for tree in trees],
        "features": [tree.features for tree in trees],
        "decreases": [tree.decreases for tree in trees],
    }
    sizes = {
        "n_splits": [len(split) for split in splits],
        "n_tallies": [len(tree.tallies.totals) for tree in trees],
        "n_used_features": [len(tree.features) for tree in trees],
        "n_combinations": [len(tree.terms) for tree in trees],
        "n_terms": [tree.terms.shape[1] for tree in trees],
    }
    return {
        **{name: narrowest(np.concatenate(parts)) for name, parts in joined.items()},
        **{name: narrowest(np.array(values)) for name, values in sizes.items()},
        "is_split": np.packbits(np.concatenate(is_split)),
        "tally_is_own": np.packbits(np.concatenate([tree.tallies.is_own for tree in trees])),
        "term_coefficients": terms["coefficient"].copy(),
        "term_centres": terms["centre"].copy(),
        "term_features": narrowest(terms["feature"]),
        "seeds": np.array([tree.seed for tree in trees], np.uint64),
        "row_digests": np.array([tree.rows_digest for tree in trees], np.uint64),
        "tree_weights": forest.tree_weights,
        "divisor": float(forest.divisor),
        "class_totals": forest.class_totals,
        "n_counted": forest.n_counted,
        "calibration": forest.calibration and forest.calibration._asdict(),
    }


def _cut(values: Array, sizes: Array) -> list[Array]:
    return np.split(values, np.cumsum(sizes)[:-1])


def _read_sizes(state: State, name: str, n_trees: int) -> Array:
    return read_indices(state, name, n_trees, 2**30).astype(np.int64)


def _read_bits(state: State, name: str, size: int) -> Array:
    packed = read_indices(state, name, -(-size // 8), 256).astype(np.uint8)
    return np.unpackbits(packed, count=size).astype(bool)


def _read_terms(state: State, n_trees: int, kinds: Array) -> list[Array]:
    counts, widths = (_read_sizes(state, name, n_trees) for name in ("n_combinations", "n_terms"))
    size = sum(map(int, counts * widths))
    require((widths[counts > 0] > 0).all(), "combinations")
    features = read_indices(state, "term_features", size, len(kinds))
    terms = np.empty(size, nodes.TERM)
    terms["feature"], terms["is_level"] = features, kinds[features] != 0
    terms["coefficient"] = read_reals(state, "term_coefficients", (size,))
    require(state["term_centres"].dtype.kind == "f", "term_centres")
    terms["centre"] = state["term_centres"]  # NaN for a level that matches nothing
    parts = _cut(terms, counts * widths)
    return [part.reshape(shape) for part, *shape in zip(parts, counts, widths, strict=True)]


def _read_nodes(state: State, n_splits: Array, kinds: Array, terms: list[Array]) -> list[Array]:
    total = int(n_splits.sum())
    n_nodes = 2 * total + len(n_splits)
    tests = read_indices(state, "tests", total, 2**32).astype(np.uint32)
    is_split = _read_bits(state, "is_split", n_nodes)
    require(state["thresholds"].dtype.kind in "uf", "thresholds")
    thresholds = state["thresholds"].astype(np.float64).reshape(total)
    require(not np.isnan(thresholds).any(), "thresholds")

    features = tests >> 1
    split_kinds = kinds.take(features, mode="clip") * (features < len(kinds))
    for kind, bound in ((BY_SUBSET, 2**MAX_SUBSET_LEVELS), (BY_LEVEL, 2**24)):
        chosen = thresholds[split_kinds == kind]  # level -1 leaves only missing values on the left
        require(((chosen >= -(kind == BY_LEVEL)) & (chosen < bound)).all(), "category splits")
        require((chosen == np.round(chosen)).all(), "category splits")
    n_features = np.repeat([len(kinds) + len(part) for part in terms], n_splits)
    require((features < n_features).all(), "tests")

    shapes = _cut(is_split, 2 * n_splits + 1)
    return list(map(nodes.pack, shapes, _cut(tests, n_splits), _cut(thresholds, n_splits)))


def _read_tallies(state: State, packed: list[Array], n_classes: int, counts: bool) -> list[Tallies]:
    n_leaves = np.array([len(part) // 2 + 1 for part in packed])
    n_tallies = _read_sizes(state, "n_tallies", len(packed))
    of_leaf = read_indices(state, "leaf_tallies", int(n_leaves.sum()), 2**30)
    require((of_leaf < np.repeat(n_tallies, n_leaves)).all(), "leaf_tallies")
    sizes = read_indices(state, "tally_sizes", int(n_tallies.sum()), n_classes + 1).astype(np.int64)
    totals = read_reals(state, "tally_totals", sizes.shape, low=0)
    is_own = _read_bits(state, "tally_is_own", len(sizes))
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
    parts = _cut(of_leaf, n_leaves), *(_cut(x, n_tallies) for x in (sizes, totals, is_own))
    for tree_nodes, leaf_part, size_part, *rest in zip(packed, *parts, strict=True):
        require(size_part.all() or len(size_part) == 1, "tally_sizes")
        require(size_part.sum() < 2**31, "tally_sizes")
        of_node = np.zeros(len(tree_nodes), np.int32)
        of_node[tree_nodes["offset"] == 0] = leaf_part
        starts = np.append(0, np.cumsum(size_part)).astype(np.int32)
        entries = slice(first, first + int(starts[-1]))
        tallies.append(Tallies(of_node, starts, classes[entries], amounts[entries], *rest))
        first = entries.stop
    return tallies


def forest_from_state(state: State, kinds: Array, n_classes: int | None) -> Forest:
    """`n_classes` is None in regression."""
    seeds = read_indices(state, "seeds", None, 2**53)
    n_trees, width = len(seeds), n_classes or 1
    require(n_trees > 0, "seeds")
    terms = _read_terms(state, n_trees, kinds)
    packed = _read_nodes(state, _read_sizes(state, "n_splits", n_trees), kinds, terms)
    n_used = _read_sizes(state, "n_used_features", n_trees)
    features = read_indices(state, "features", int(n_used.sum()), len(kinds)).astype(np.intp)
    trees = map(
        Tree,
        packed,
        terms,
        _read_tallies(state, packed, width, counts=n_classes is not None),
        _cut(features, n_used),
        _cut(read_reals(state, "decreases", features.shape, low=5e-324), n_used),
        seeds.tolist(),
        read_indices(state, "row_digests", n_trees, 2**64).tolist(),
    )

    calibration = state["calibration"] and Calibration(
        read_reals(state["calibration"], "slopes", (len(SLOPE_PENALTIES),)),
        read_reals(state["calibration"], "offsets", (width,)),
    )
    class_totals = read_reals(state, "class_totals", (width,), low=0)
    divisor, n_counted = state["divisor"], state["n_counted"]
    require(class_totals.any() and type(n_counted) is int and 0 < n_counted < 2**63, "totals")
    require(type(divisor) is float and 1e-100 < divisor < 1e100, "tree_weights")
    tree_weights = read_reals(state, "tree_weights", (n_trees,), low=1e-100)
    require(n_classes is None or divisor == np.cumsum(tree_weights)[-1], "tree_weights")
    return Forest(
        tuple(trees), kinds, class_totals, n_counted, tree_weights, divisor, calibration or None
    )
