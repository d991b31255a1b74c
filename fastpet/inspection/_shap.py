"""Shapley values of a forest, from those of its trees."""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import roots_legendre
from tqdm.auto import tqdm

from .._data.cells import CATEGORY, EMPTY, NUMBER
from .._data.features import Features
from .._data.schema import Schema
from .._engine import explainer_class
from .._engine.shapley.baseline import Explainer
from .._estimators.access import model_of
from .._estimators.booster import BoostedTrees
from .._extras import import_extra
from .._model.blocks import BLOCK_CELLS
from .._model.forest import Forest
from .._model.links import IDENTITY, Link
from .._model.model import Model
from .._model.readouts import add_prior
from .._printing import as_frame
from .._threads import Cancel, current_cancel, local_threads, stream_in_threads
from .._types import Data, Floats, Rows, dense

N_POINTS, STEP = 32, 1e-6  # of the integral of a link's slopes, and of their differences
MAX_PAIR_CELLS = 1 << 30
TILE_ROWS = 32  # that the kernel takes together
BLOCK_WORK = 1 << 23  # rows times nodes
PATIENCE = 3  # seconds, after which a call shows its progress
_PREPARED: WeakKeyDictionary[Forest, tuple[Explainer, Floats, int]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class ShapValues:
    """Each feature's part in each prediction: `base_values + values.sum(axis=1)` predicts.

    Attributes
    ----------
    values : ndarray of shape (n_rows, n_features, n_classes)
    base_values : ndarray of shape (n_rows, n_classes)
        The mean prediction for the counted rows. Neither has an axis of classes in regression, or
        for the log odds of two classes.
    feature_names : list of str
    estimate : str
        How the leaves were read; "mean" in regression.
    scale : str
        What the values add up to: "prediction" for the result of `predict_proba`, `score_samples`
        or else `predict`; "uncalibrated probability" for what a calibration starts from; or the
        unit of the sum before the link, such as "log odds".
    """

    values: Floats
    base_values: Floats
    feature_names: list[str]
    estimate: str
    scale: str = "prediction"
    _table: tuple[Schema, Rows] | None = field(default=None, repr=False)

    def to_frame(self) -> Any:
        """A pandas frame of rows by features or, for a classifier, by feature and class number."""
        if self.values.ndim == 2:
            return as_frame(dict(zip(self.feature_names, self.values.T, strict=True)))
        classes = range(self.values.shape[2])
        return as_frame(
            {
                (name, k): self.values[:, i, k]
                for i, name in enumerate(self.feature_names)
                for k in classes
            }
        )

    def to_explanation(self) -> Any:
        """A `shap.Explanation`, for that package's plots. They show categories by name."""
        data = shown = None
        if self._table:
            schema, (X, _) = self._table
            data = np.array(dense(X)[:, : schema.n_features], np.float64)
            shown = data.astype(object)
            for index, column in schema.special.items():
                if column.kind not in (NUMBER, EMPTY):
                    cells = column.decode(data[:, index])
                    if column.kind == CATEGORY and not column.has_text:
                        shown[:, index] = data[:, index] = cells.astype(np.float64)
                    else:  # shap's plots take text and numbers, and nothing else
                        shown[:, index] = ["missing" if x is None else str(x) for x in cells]
        explanation = import_extra("shap", "shap").Explanation
        return explanation(
            self.values, self.base_values, data, shown, feature_names=self.feature_names
        )


def _gauss_rule(n_points: int) -> tuple[Floats, Floats]:
    points, weights = roots_legendre(n_points)
    return (points + 1) / 2, weights / 2


def _prepare(forest: Forest) -> tuple[Explainer, Floats, int]:
    """The explainer, the mean of the trees' sum over the counted rows, and the skipped class."""
    trees, base = [], np.zeros((1, forest.width))
    for tree, weight in zip(forest.trees, forest.tree_weights / forest.divisor, strict=True):
        added, covers = forest.leaf_values(tree), tree.covers()
        tallies, amounts = added.tallies, weight * added.shares
        weights = np.bincount(tallies.of_node, covers * tree.splits.is_leaf, len(tallies.totals))
        reach = tallies.for_entries(weights) / (covers[0] or 1)
        base += np.bincount(tallies.classes, reach * amounts, forest.width)
        trees.append((tree.splits, tallies, amounts, covers))
    # Where each leaf's shares add up to one, the commonest class follows from the others.
    skipped = int(base.argmax()) if forest.readout.gives_shares and not forest.needs_prior else -1
    if forest.readout.gives_shares:
        add_prior(base, forest.readout.prior(forest.totals[0]))
    return explainer_class()(trees, forest.kinds, forest.width, skipped, _gauss_rule), base, skipped


def _of_forest(forest: Forest, rows: Rows, in_pairs: bool) -> tuple[Floats, Floats]:
    """Rows by features, once or twice, by the forest's columns; and the base."""
    explainer, base, skipped = _PREPARED[forest]
    values = explainer.explain(rows.X, in_pairs, current_cancel())
    if skipped >= 0:
        values[..., skipped] = -values.cumsum(axis=-1)[..., -1]
    elif forest.readout.mass:  # the prior has whatever the counts leave
        values -= values.cumsum(axis=-1)[..., -1:] * forest.readout.prior(forest.totals[0])
    return values, base


def _through(link: Link, values: Floats, base: Floats) -> tuple[Floats, Floats]:
    """Carry values through a link, by its mean slopes on the way from the base to each row."""
    if link == IDENTITY:
        return values, base
    change, start = values.sum(axis=1), link(base)
    slopes = np.zeros((*change.shape, start.shape[1]))
    steps = STEP * (np.abs(base[0]) + 1e-3)
    for point, weight in zip(*_gauss_rule(N_POINTS), strict=True):
        scores = base + point * change
        for column, step in enumerate(np.diag(steps)):
            rise = link(scores + step) - link(scores - step)
            slopes[:, column] += weight * rise / (2 * steps[column])
    carried = np.einsum("nfi,nio->nfo", values, slopes)
    # The integral's own small error is shared out, so that the values add up.
    rest, sizes = link(base + change) - start - carried.sum(axis=1), np.abs(carried)
    shares = sizes / np.maximum(sizes.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    return carried + shares * rest[:, np.newaxis], start


def _by_column(features: Features, values: Floats, rows: Rows) -> Floats:
    """Along each axis of features. Pairs then lie along one axis."""
    for _ in range(values.ndim - 2):
        flat = values.reshape(*values.shape[:2], math.prod(values.shape[2:]))
        gathered = features.gather_rows(flat, rows)
        values = gathered.reshape(*gathered.shape[:2], *values.shape[2:]).swapaxes(1, -2)
    return values.reshape(len(values), math.prod(values.shape[1:-1]), values.shape[-1])


def _of_block(model: Model, rows: Rows, is_raw: bool, in_pairs: bool) -> Floats:
    """Rows by features or their pairs by columns, with each row's base as one more feature."""
    total: Any = 0.0
    start: Any = 0.0 if model.start is None else model.start
    for forest, weight, link, _ in (part for part in model.parts if part.weight):
        values, base = _of_forest(forest, rows, in_pairs)
        values, base = _through(link, _by_column(model.features, values, rows), base)
        total, start = total + weight * values, start + weight * base
    values, base = _through(IDENTITY if is_raw else model.link, total, start)
    return np.hstack([values, base[np.newaxis].repeat(rows.size, axis=0)])


def _explain(model: Model, rows: Rows, is_raw: bool, in_pairs: bool) -> Floats:
    for part in model.parts:
        if part.forest not in _PREPARED:
            _PREPARED[part.forest] = _prepare(part.forest)
    n_nodes = sum(len(tree.splits.nodes) for tree in model.all_trees.trees)
    n_cells = model.features.wide.n_features ** (1 + in_pairs) * model.forest.width
    n_tiles = max(min(BLOCK_WORK // n_nodes, BLOCK_CELLS // n_cells) // TILE_ROWS, 1)
    of_block = partial(_of_block, is_raw=is_raw, in_pairs=in_pairs)
    if rows.size <= TILE_ROWS:
        return model.by_version(model.features.extend(rows), of_block)

    def explain(start: int, _: Cancel | None) -> Floats:
        block = model.features.extend(rows.take(slice(start, start + size)))
        return model.by_version(block, of_block)

    n_threads = local_threads(model.n_jobs)
    size = TILE_ROWS * min(n_tiles, -(-rows.size // (TILE_ROWS * n_threads)))
    starts, result = range(0, rows.size, size), None
    with tqdm(desc="SHAP values", total=rows.size, unit="row", delay=PATIENCE) as progress:
        for start, found in zip(starts, stream_in_threads(explain, starts, n_threads), strict=True):
            result = np.empty((rows.size, *found.shape[1:])) if result is None else result
            result[start : start + size] = found
            progress.update(len(found))
    return np.asarray(result)


def _is_raw(estimator: Any, scale: str | None) -> bool:
    if scale not in (None, "raw", "prediction"):
        raise ValueError(f"scale must be 'raw', 'prediction' or None, not {scale!r}.")
    return isinstance(estimator, BoostedTrees) if scale is None else scale == "raw"


def _shaped(model: Model, values: Floats, is_raw: bool) -> Floats:
    if is_raw and model.link != IDENTITY:
        return values[..., 0] if values.shape[-1] == 1 else values
    return model.task.shaped(values)


def shap_values(
    model: Any,
    X: Data,
    estimate: str | None = None,
    m: float | str | None = None,
    *,
    scale: str | None = None,
) -> ShapValues:
    """Exact path-dependent tree SHAP. An absent feature follows the counted rows down both sides.

    A calibration is left out, and the result's `scale` says so. `n_jobs` is the model's.

    Parameters
    ----------
    model : fitted fastpet tree or ensemble of trees, without oblique splits
    X : table of shape (n_rows, n_features)
    estimate, m : optional
        As for `predict_proba`.
    scale : {'raw', 'prediction'}, optional
        'raw' explains the sum before the model's link, such as the log odds, and is the default for
        boosters, where it is exact. 'prediction' carries the values through the link, so that they
        add up to what the model predicts, and is the default for other models.

    Returns
    -------
    ShapValues
    """
    found = model_of(model, "shap_values", estimate, m)
    found.require_axis_splits("shap_values")
    is_raw, scale = (
        _is_raw(model, scale),
        "uncalibrated probability" if found.calibration else "prediction",
    )
    scale = found.link.takes if is_raw and found.link != IDENTITY else scale
    found, rows = found.uncalibrated(), found.encode(X)
    values = _shaped(found, _explain(found, rows, is_raw, False), is_raw)
    estimate = found.forest.readout.name if found.is_plain else "pooled"
    names, table = found.schema.feature_names(), (found.schema, rows)
    return ShapValues(values[:, :-1], values[:, -1], names, estimate, scale, table)


def shap_interaction_values(
    model: Any,
    X: Data,
    estimate: str | None = None,
    m: float | str | None = None,
    *,
    scale: str | None = None,
) -> Floats:
    """Split each SHAP value into the column's own part and its interactions with the others.

    Parameters
    ----------
    model, X, estimate, m, scale
        As for `shap_values`.

    Returns
    -------
    ndarray of shape (n_rows, n_features, n_features, n_classes)
        As in the shap package, each of a pair's two orders has half of its interaction, and the sum
        over one axis of features gives the SHAP values. In regression there is no axis of classes.
    """
    found = model_of(model, "shap_interaction_values", estimate, m)
    found.require_axis_splits("shap_interaction_values")
    found, rows, n_columns = found.uncalibrated(), found.encode(X), found.schema.n_features
    n_cells = (rows.size + 1) * found.features.wide.n_features**2 * found.task.widths[0]
    if n_cells > MAX_PAIR_CELLS:
        raise ValueError(
            f"shap_interaction_values would hold {n_cells:,} numbers, and the limit is "
            f"{MAX_PAIR_CELLS:,}. Pass fewer rows at a time."
        )
    is_raw = _is_raw(model, scale)
    values = _explain(found, rows, is_raw, True)[:, :-1]
    return _shaped(found, values.reshape(rows.size, n_columns, n_columns, values.shape[-1]), is_raw)
