"""The trees' splits."""

import numpy as np

from ..._engine import BY_LEVEL, BY_SUBSET, MAX_SUBSET_LEVELS, nodes
from ..._types import Array, State
from ..splits import Splits
from .arrays import (
    cut,
    joined,
    narrowest,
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
        "thresholds": joined(split["threshold"] for split in splits),
        "n_combinations": sizes_of(tree.terms for tree in trees),
        "n_terms": sizes_of(tree.terms.T for tree in trees),
        "term_coefficients": terms["coefficient"].copy(),
        "term_centres": terms["centre"].copy(),
        "term_features": narrowest(terms["feature"]),
    }


def splits_from_state(state: State, n_trees: int, kinds: Array) -> list[Splits]:
    terms = _read_terms(state, n_trees, kinds)
    packed = _read_nodes(state, read_sizes(state, "n_splits", n_trees), kinds, terms)
    return list(map(Splits, packed, terms))


def _read_terms(state: State, n_trees: int, kinds: Array) -> list[Array]:
    counts, widths = (read_sizes(state, name, n_trees) for name in ("n_combinations", "n_terms"))
    size = sum(map(int, counts * widths))
    require((widths[counts > 0] > 0).all(), "combinations")
    features = read_indices(state, "term_features", size, len(kinds))
    terms = np.empty(size, nodes.TERM)
    terms["feature"], terms["is_level"] = features, kinds[features] != 0
    terms["coefficient"] = read_reals(state, "term_coefficients", (size,))
    require(state["term_centres"].dtype.kind == "f", "term_centres")
    terms["centre"] = state["term_centres"]  # NaN for a level that matches nothing
    parts = cut(terms, counts * widths)
    return [part.reshape(shape) for part, *shape in zip(parts, counts, widths, strict=True)]


def _read_nodes(state: State, n_splits: Array, kinds: Array, terms: list[Array]) -> list[Array]:
    total = int(n_splits.sum())
    n_nodes = 2 * total + len(n_splits)
    tests = read_indices(state, "tests", total, 2**32).astype(np.uint32)
    is_split = read_bits(state, "is_split", n_nodes)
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

    shapes = cut(is_split, 2 * n_splits + 1)
    return list(map(nodes.pack, shapes, cut(tests, n_splits), cut(thresholds, n_splits)))
