"""The trees' splits."""

import numpy as np

from ..._engine import BY_LEVEL, BY_SUBSET, MAX_SUBSET_LEVELS, nodes
from ..._types import Array, State
from ..splits import Splits
from .arrays import (
    cut,
    expanded,
    joined,
    narrowest,
    packed,
    read_bits,
    read_indices,
    read_reals,
    read_sizes,
    require,
    sizes_of,
)


def splits_to_state(trees: list[Splits]) -> State:
    is_split = [~tree.is_leaf for tree in trees]
    splits = [tree.nodes[mask] for tree, mask in zip(trees, is_split, strict=True)]
    terms = np.concatenate([tree.terms.ravel() for tree in trees])
    return {
        "n_splits": sizes_of(splits),
        "is_split": np.packbits(np.concatenate(is_split)),
        "tests": joined(split["test"] for split in splits),
        "thresholds": packed(split["threshold"] for split in splits),
        "n_combinations": sizes_of(tree.terms for tree in trees),
        "n_terms": sizes_of(tree.terms.T for tree in trees),
        "term_coefficients": terms["coefficient"].copy(),
        "term_centres": terms["centre"].copy(),
        "term_features": narrowest(terms["feature"]),
        "recodings": _recodings_to_state(trees),
    }


def _recodings_to_state(trees: list[Splits]) -> State:
    """Each different one is kept once, as the trees of a booster share theirs."""
    numbers: dict[tuple[int, int, bytes], int] = {}
    places = [
        numbers.setdefault((column, kind, table.tobytes()), len(numbers))
        for tree in trees
        for column, kind, table in tree.list_recodings()
    ]
    tables = np.frombuffer(b"".join(table for *_, table in numbers), np.float32)
    return {
        "counts": sizes_of(tree.recodings for tree in trees),
        "places": None if len(numbers) == len(places) else narrowest(np.array(places)),
        "columns": narrowest(np.array([column for column, *_ in numbers])),
        "kinds": narrowest(np.array([kind for _, kind, _ in numbers])),
        "tables": narrowest(np.nan_to_num(tables, nan=-1) + 1),
    }


def splits_from_state(state: State, n_trees: int, kinds: Array, n_levels: Array) -> list[Splits]:
    trees = [Splits(np.empty(0))] * n_trees
    if state["recodings"] is not None:
        trees = _read_recodings(state["recodings"], n_trees, n_levels)
    all_kinds = [tree.feature_kinds(kinds) for tree in trees]
    terms = _read_terms(state, all_kinds)
    shapes = _read_nodes(state, read_sizes(state, "n_splits", n_trees), all_kinds, terms)
    return [
        tree._replace(nodes=x, terms=y) for tree, x, y in zip(trees, shapes, terms, strict=True)
    ]


def _read_recodings(state: State, n_trees: int, n_levels: Array) -> list[Splits]:
    """Trees with no nodes yet."""
    counts = read_sizes(state, "counts", n_trees)
    columns = read_indices(state, "columns", None, len(n_levels))
    kinds = read_indices(state, "kinds", len(columns), BY_LEVEL + 1)
    sizes = n_levels[columns].astype(np.int64) + 1
    stored = read_indices(state, "tables", int(sizes.sum()), 2**24 + 1)
    bounds = np.where(kinds == BY_SUBSET, MAX_SUBSET_LEVELS, 2**24).repeat(sizes)
    require((sizes > 1).all() and (stored <= bounds).all() and sizes.sum() < 2**31, "recodings")
    recoded = np.where(stored > 0, stored - 1.0, np.nan).astype(np.float32)
    recodings = np.zeros(len(columns), nodes.RECODING)
    recodings["column"], recodings["kind"], recodings["size"] = columns, kinds, sizes
    recodings["start"] = np.cumsum(sizes) - sizes
    if state["places"] is not None:
        recodings = recodings[read_indices(state, "places", None, len(recodings))]
    require(len(recodings) == counts.sum(), "recodings")
    return [Splits(np.empty(0), recodings=x, recoded=recoded) for x in cut(recodings, counts)]


def _read_terms(state: State, all_kinds: list[Array]) -> list[Array]:
    counts, widths = (read_sizes(state, x, len(all_kinds)) for x in ("n_combinations", "n_terms"))
    size = sum(map(int, counts * widths))
    require((widths[counts > 0] > 0).all(), "combinations")
    features = read_indices(state, "term_features", size, 2**31)
    terms = np.empty(size, nodes.TERM)
    terms["feature"] = features
    terms["coefficient"] = read_reals(state, "term_coefficients", (size,))
    require(state["term_centres"].dtype.kind == "f", "term_centres")
    terms["centre"] = state["term_centres"]  # NaN for a level that matches nothing
    parts = cut(terms, counts * widths)
    for part, kinds in zip(parts, all_kinds, strict=True):
        require((part["feature"] < len(kinds)).all(), "term_features")
        part["is_level"] = kinds[part["feature"]] != 0
    return [part.reshape(shape) for part, *shape in zip(parts, counts, widths, strict=True)]


def _read_nodes(
    state: State, n_splits: Array, all_kinds: list[Array], terms: list[Array]
) -> list[Array]:
    total = int(n_splits.sum())
    tests = cut(read_indices(state, "tests", total, 2**32).astype(np.uint32), n_splits)
    shapes = cut(read_bits(state, "is_split", 2 * total + len(n_splits)), 2 * n_splits + 1)
    stored = expanded(state, "thresholds", total)
    require(stored.dtype.kind in "uf", "thresholds")
    thresholds = stored.astype(np.float64).reshape(total)
    require(not np.isnan(thresholds).any(), "thresholds")

    split_kinds = []
    for part, kinds, combinations in zip(tests, all_kinds, terms, strict=True):
        features = part >> 1
        require((features < len(kinds) + len(combinations)).all(), "tests")
        split_kinds.append(kinds.take(features, mode="clip") * (features < len(kinds)))
    for kind, bound in ((BY_SUBSET, 2**MAX_SUBSET_LEVELS), (BY_LEVEL, 2**24)):
        chosen = thresholds[np.concatenate(split_kinds) == kind]
        # Level -1 leaves only missing values on the left.
        require(((chosen >= -(kind == BY_LEVEL)) & (chosen < bound)).all(), "category splits")
        require((chosen == np.round(chosen)).all(), "category splits")
    return list(map(nodes.pack, shapes, tests, cut(thresholds, n_splits)))
