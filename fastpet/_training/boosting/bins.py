"""The training table as bins, fixed once for all of a booster's trees."""

import math
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..._data.schema import Table
from ..._engine import NUMERIC, levels, ranks
from ..._engine.booster.kernel import FEATURE, MAX_GROUP_BYTES, find_bins
from ..._model.bags import draw_about
from ..._threads import Cancel, map_in_threads, ranges
from ..._types import Array, Floats, dense
from ..examples import Examples

MAX_BINS = 255  # and one more for missing values
SAMPLE_ROWS = 100_000  # that the edges are taken from
BLOCK_CELLS = 1 << 22
MAX_CELLS = 1 << 34  # of two bytes each
COUNT_BINS = 32  # of how often a level occurs
MAX_ORDERS = 4  # of one column's levels


class Binned(NamedTuple):
    """One feature. A column of many levels may give several."""

    column: int
    bins: Array  # of each row; the last is for a missing value, if there is any
    edges: Floats  # a value above edge b lies above bin b
    has_missing: bool
    is_categorical: bool = False  # whether a split may take any of the bins
    recoding: Array | None = None  # the bin of each level, if it is not the level's own number

    @property
    def n_bins(self) -> int:
        return len(self.edges) + 1 + self.has_missing


def _cuts(masses: Floats, max_bins: int) -> Array:
    """The values after which bins end. A common value has its own, and the rest share evenly."""
    if len(masses) <= max_bins:
        return np.arange(len(masses) - 1)
    cap = masses.max()
    while (lower := np.minimum(masses, cap).sum() / max_bins) < 0.99 * cap:
        cap = lower
    passed = np.cumsum(np.minimum(masses, cap))
    cuts = np.unique(np.searchsorted(passed, np.arange(1, max_bins) * (passed[-1] / max_bins)))
    return cuts[cuts < len(masses) - 1]


def edges_of(values: Array, weights: Floats | None, max_bins: int) -> Floats:
    """Each lies between two values, and fits float32 where that leaves it between them."""
    codes, distinct = ranks.rank(np.ascontiguousarray(values))
    cuts = _cuts(np.bincount(codes, weights, len(distinct) + 1)[1:], max_bins)
    low, high = distinct[cuts].astype(np.float64), distinct[cuts + 1].astype(np.float64)
    edges = low
    with np.errstate(over="ignore"):
        middles = low / 2 + high / 2
        for better in [middles.astype(values.dtype), middles.astype(np.float32)]:
            edges = np.where((low <= better) & (better < high), better, edges)
    return edges


def bin_columns(
    table: Table, columns: Array, weights: Floats, max_bins: int, n_threads: int
) -> list[Binned]:
    """Those that vary. None may have more levels than bins. Rows of weight zero move no edge."""
    schema, X = table.schema, table.rows.X
    if math.prod(X.shape) > MAX_CELLS:
        raise ValueError(
            f"Boosting keeps two bytes for each of X's {math.prod(X.shape):,} cells, empty or not, "
            f"and the limit is {MAX_CELLS:,}. A random forest can take a sparse table as it is."
        )
    (counted,) = np.nonzero(weights)
    sample = draw_about(SAMPLE_ROWS, counted)
    masses = weights[sample] if np.ptp(weights[sample]) else None
    sampled = X[sample].tocsc() if sp.issparse(X) else X[sample].T

    def edges_for(column: int, _: Cancel | None) -> Floats:
        if schema.kinds[column] != NUMERIC:
            return np.arange(schema.n_levels[column] - 1) + 0.5
        values = dense(sampled[:, [column]])[:, 0] if sp.issparse(X) else sampled[column]
        edges = edges_of(values, masses, max_bins)
        if len(edges) < 2 and len(sample) < len(counted):  # the sample may have missed a rare flag
            edges = edges_of(dense(X[:, [column]])[counted, 0], None, max_bins)
        return edges

    all_edges = map_in_threads(
        edges_for, columns.tolist(), n_threads if len(sample) > 10_000 else 1
    )
    padded = np.full((len(columns), MAX_BINS + 1), np.inf)
    for row, edges in zip(padded, all_edges, strict=True):
        row[: len(edges)] = edges
    bins = np.empty((len(columns), X.shape[0]), np.uint8)

    def fill(block: tuple[int, int], _: Cancel | None) -> None:
        find_bins(dense(X[slice(*block)]), columns.astype(np.int32), padded, bins, block[0])

    map_in_threads(fill, ranges(X.shape[0], n_threads, BLOCK_CELLS // X.shape[1]), n_threads)
    features = [
        Binned(column, row, edges, bool(row.max() > len(edges)), bool(schema.kinds[column]))
        for column, row, edges in zip(columns.tolist(), bins, all_edges, strict=True)
    ]
    return [feature for feature in features if feature.n_bins > 1]


def bin_ordered_levels(
    examples: Examples, columns: Array, weights: Floats, seed: int
) -> list[Binned]:
    """Features that put many levels in order: of their frequency, and of their mean target. Only
    rows of positive weight have a say, and none in its own place."""
    table, target, validation = examples
    if not len(columns):
        return []
    (rows,), features = np.nonzero(weights), []
    folds = validation.folds(levels.N_FOLDS, seed)[rows].astype(np.uint8)
    shares = weights[rows] / weights.max()
    responses = [x[rows] for x in target.task.responses(target, weights, MAX_ORDERS, seed)]
    residuals = [x - np.average(x, weights=shares) for x in responses]
    for column in columns.tolist():
        size = int(table.schema.n_levels[column]) + 1  # the last stands for a missing level
        of_row = np.nan_to_num(table.rows.X[:, column], nan=size - 1).astype(np.int32)
        counts = np.bincount(of_row[rows], minlength=size).astype(np.float64)
        by_count = np.searchsorted(edges_of(counts[of_row[rows]], None, COUNT_BINS), counts)
        recodings: list[tuple[Array, Array | None]] = [(by_count, None)]
        for residual in residuals:
            how = shares, folds, validation.units is not None, MAX_BINS
            if found := levels.order(of_row[rows], size, residual, *how):
                recodings.append((found[0] - 1, found[1] - 1))
        for recoding, of_counted in recodings:
            bins = recoding.astype(np.uint8)[of_row]
            if of_counted is not None:
                bins[rows] = of_counted
            if edges := [bin + 0.5 for bin in range(bins.max())]:
                features.append(Binned(column, bins, np.array(edges), False, recoding=recoding))
    return features


class BinnedTable(NamedTuple):
    """What the kernel reads; _engine/booster/state.pxi explains it."""

    sources: list[Binned]
    features: Array
    columns: list[Array]
    groups: list[Array]
    interaction_groups: Array

    @classmethod
    def of(
        cls, features: list[Binned], directions: Array, interaction_groups: Array, n_threads: int
    ) -> "BinnedTable":
        sources, columns, rows = [], [], []
        for byte, members in enumerate(_share_bytes(features)):
            codes, place_value = members[0].bins, math.prod(x.n_bins for x in members)
            for member in members[1:]:
                codes = codes * np.uint8(member.n_bins) + member.bins
            for member in members:
                place_value //= member.n_bins
                layout = byte, place_value, member.n_bins, 0, member.column
                rows.append(
                    (*layout, member.has_missing, member.is_categorical, directions[member.column])
                )
            sources += members
            columns.append(codes)
        fields = np.array(rows, FEATURE)
        fields["first_cell"] = np.cumsum(fields["n_bins"]) - fields["n_bins"]

        def by_row(span: tuple[int, int], _: Cancel | None) -> Array:
            return np.stack(columns[slice(*span)], axis=1)

        groups = map_in_threads(by_row, ranges(len(columns), n_threads, MAX_GROUP_BYTES), n_threads)
        return cls(sources, fields, columns, groups, interaction_groups)


def _share_bytes(features: list[Binned]) -> list[list[Binned]]:
    """Sharing saves an addition for each row, and costs a pass over the codes for each node."""
    most_codes = min(len(features[0].bins) // 50, MAX_BINS + 1) if features else 0
    shared: list[list[Binned]] = []
    latest: list[Binned] = []
    for feature in features:
        if latest and math.prod(x.n_bins for x in latest) * feature.n_bins <= most_codes:
            latest.append(feature)
        else:
            shared.append([feature])
            latest = shared[-1] if 2 * feature.n_bins <= most_codes else latest
    return shared
