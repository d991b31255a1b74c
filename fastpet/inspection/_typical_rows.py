"""Rows like the training rows, made up from a forest's splits, since a model keeps no data."""

import numpy as np

from .._engine import NUMERIC
from .._model.model import Model
from .._model.tree import Tree
from .._types import Floats, Rows

N_GUIDES = 10  # trees that the rows follow


def _thresholds(model: Model) -> tuple[Floats, Floats]:
    """Some trees' numeric columns and thresholds, in order. They lie where rows do."""
    splits = [tree.splits for tree in model.forest.trees[:N_GUIDES]]
    columns = np.concatenate([x.features[~x.is_leaf] for x in splits])
    values = np.concatenate([x.thresholds[~x.is_leaf] for x in splits])
    kinds = np.append(model.schema.kinds, np.uint8(NUMERIC + 1)).take(columns, mode="clip")
    (kept,) = np.nonzero((kinds == NUMERIC) & np.isfinite(values))
    kept = kept[np.lexsort((values[kept], columns[kept]))]
    return columns[kept], values[kept]


def _follow(tree: Tree, X: Floats, model: Model, random: np.random.Generator) -> None:
    """Send each row down the tree as a random training row went, and move its cells to match."""
    splits, covers, n_columns = tree.splits, tree.covers(), X.shape[1]
    is_leaf, features, thresholds = splits.is_leaf, splits.features, splits.thresholds
    is_numeric = np.append(model.schema.kinds == NUMERIC, False).take(features, mode="clip")
    low, high = np.full_like(X, -np.inf), np.full_like(X, np.inf)
    left, nodes, rows = splits.left_children, np.zeros(len(X), np.intp), np.arange(len(X))
    while len(rows := rows[~is_leaf[nodes[rows]]]):
        here = nodes[rows]
        goes_right = random.random(len(rows)) * covers[here] > covers[left[here]]
        nodes[rows] = left[here] + goes_right
        for bounds, side in ((low, goes_right), (high, ~goes_right)):
            chosen = side & is_numeric[here] & np.isfinite(thresholds[here])
            bounds[rows[chosen], features[here[chosen]] % n_columns] = thresholds[here[chosen]]
    is_out = (low >= X) | (high < X)
    # Where one end is open, the row's old distance from the other stands in for the width.
    low, high, old = low[is_out], high[is_out], X[is_out]
    low = np.where(np.isinf(low), 2 * high - old, low)
    high = np.where(np.isinf(high), 2 * low - old, high)
    X[is_out] = np.nextafter(low, np.inf) + random.random(len(old)) * (high - low)


def typical_rows(model: Model, n_rows: int) -> Rows:
    schema, random = model.schema, np.random.default_rng(0)
    columns, values = _thresholds(model)
    starts = np.searchsorted(columns, np.arange(schema.n_features + 1))
    places = starts[:-1] + random.random((n_rows, schema.n_features)) * np.diff(starts)
    X = np.zeros(places.shape) if schema.was_sparse else np.append(values, 0)[places.astype(int)]
    X += random.normal(size=X.shape) * 1e-6 * np.abs(X)  # to either side of the threshold
    guides = model.forest.trees[:N_GUIDES]
    for tree, part in zip(guides, np.array_split(X, len(guides)), strict=True):
        _follow(tree, part, model, random)
    for index in np.flatnonzero(schema.kinds):
        X[:, index] = random.integers(max(schema.n_levels[index], 1), size=n_rows)
    return Rows(X, False)
