"""The training table as bins, fixed once for all of a booster's trees."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from ..._data.columnar import LEAST_BLOCK_ROWS, Columnar, Encoded, is_binned
from ..._data.schema import Schema, Table
from ..._data.validation import Validation
from ..._engine import NUMERIC, levels
from ..._engine.booster.baseline import FEATURE, MAX_GROUP_BYTES, find_bins, find_edges, interleave
from ..._model.bags import draw_about
from ..._threads import Cancel, map_in_threads, ranges
from ..._types import Array, Floats, dense
from ..examples import Examples

MAX_BINS = 255  # and one more for missing values
SAMPLE_ROWS = 100_000  # that the edges are taken from
BLOCK_CELLS, MIN_THREAD_CELLS = 1 << 20, 100_000
DENSE_SHARE = 1 / 16  # of a sparse column's rows, from which it gets a byte for each
# Of how often a level occurs. They widen, so that one row more or less seldom crosses one.
COUNT_EDGES = np.unique(np.floor(1.4 ** np.arange(-1, 64))) + 0.5
PRIOR_ROWS = 2.0  # of the mean target, that every level is taken to have besides its own
COMMON_UNITS = 50  # of a level, from which a row shows too little in its mean to be left out
MAX_ORDERS = 4  # of one column's levels


class Binned(NamedTuple):
    """One feature. A column of many levels may give several."""

    column: int
    bins: Array  # of each row; the last is for a missing value, if there is any
    edges: Floats  # a value above edge b lies above bin b
    has_missing: bool
    is_categorical: bool = False  # whether a split may take any of the bins
    recoding: Array | None = None  # the bin of each level, if it is not the level's own number
    rows: Array | None = None  # of a sparse column: those that `bins` are for. The others are zero.

    @property
    def n_bins(self) -> int:
        return len(self.edges) + 1 + self.has_missing


def edges_of(values: Array, weights: Floats | None, max_bins: int) -> Floats:
    if weights is None:
        return find_edges(np.sort(values), None, max_bins)
    order = np.argsort(values)
    return find_edges(values[order], weights[order], max_bins)


def _bin_stored(
    X: Any, columns: Array, weights: Floats, max_bins: int, least_rows: int
) -> list[Binned]:
    """Columns of a CSC table, by their stored values. One with too few can never be split."""
    n_counted, total, features = np.count_nonzero(weights), weights.sum(), []
    for column in columns[np.diff(X.indptr)[columns] >= least_rows].tolist():
        own = slice(X.indptr[column], X.indptr[column + 1])
        rows, values = X.indices[own], X.data[own]
        is_counted = weights[rows] > 0
        masses = np.append(weights[rows][is_counted], max(total - weights[rows].sum(), 0))
        known = np.append(values[is_counted], values.dtype.type(0))
        has_zeros = is_counted.sum() < n_counted
        edges = edges_of(
            known if has_zeros else known[:-1], masses if has_zeros else masses[:-1], max_bins
        )
        bins = np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values))
        features.append(
            Binned(column, bins.astype(np.uint8), edges, bool(np.isnan(values).any()), rows=rows)
        )
    return [feature for feature in features if feature.n_bins > 1]


def bin_columns(
    table: Table, columns: Array, weights: Floats, max_bins: int, least_rows: int, n_threads: int
) -> list[Binned]:
    """Those that vary. None may have more levels than bins. Rows of weight zero move no edge."""
    schema, X = table.schema, table.rows.X
    if is_binned(X):
        ready = [_as_binned(schema, x, X.columns[x]) for x in columns.tolist()]
        rest = columns[[x is None for x in ready]]
        features = _bin_dense(
            X[:, rest], schema, rest, np.arange(len(rest)), weights, max_bins, n_threads
        )
        return [x for x in ready if x and x.n_bins > 1] + features
    if not sp.issparse(X):
        return _bin_dense(X, schema, columns, columns, weights, max_bins, n_threads)
    X = X.tocsc()
    is_dense = (np.diff(X.indptr)[columns] > DENSE_SHARE * X.shape[0]) | (
        schema.n_levels[columns] > 0
    )
    features, some = [], columns[is_dense]
    for start, end in ranges(len(some), 1, max(BLOCK_CELLS // X.shape[0], 1)):
        block, places = (
            np.ascontiguousarray(X[:, some[start:end]].toarray()),
            np.arange(end - start),
        )
        features += _bin_dense(block, schema, some[start:end], places, weights, max_bins, n_threads)
    return features + _bin_stored(X, columns[~is_dense], weights, max_bins, least_rows)


def _as_binned(schema: Schema, index: int, column: Encoded) -> Binned | None:
    if column.edges is None or column.places is None:
        return None
    has_missing = bool(column.places.max() > len(column.edges))
    return Binned(index, column.places, column.edges, has_missing, bool(schema.kinds[index]))


def edges_for(
    schema: Schema,
    column: int,
    sample: Array,
    weights: Floats | None,
    max_bins: int,
    others: Callable[[], Array] | None,
) -> Floats:
    """`others` gives values from beyond the sample, which may have missed a rare flag."""
    if schema.kinds[column] != NUMERIC:
        return np.arange(schema.n_levels[column] - 1) + 0.5
    edges = edges_of(sample, weights, max_bins)
    return edges_of(others(), None, max_bins) if others and len(edges) < 2 else edges


def bins_of(X: Any, places: Array, all_edges: list[Floats], n_threads: int) -> Array:
    """For each of these columns of a dense or columnar table, its rows' bins."""
    padded = np.full((len(places), MAX_BINS + 1), np.inf)
    for row, edges in zip(padded, all_edges, strict=True):
        row[: len(edges)] = edges
    bins = np.empty((len(places), X.shape[0]), np.uint8)

    def fill(block: tuple[int, int], _: Cancel | None) -> None:
        find_bins(dense(X[slice(*block)]), places.astype(np.int32), padded, bins, block[0])

    limit = max(BLOCK_CELLS // max(X.shape[1], 1), LEAST_BLOCK_ROWS)
    map_in_threads(fill, ranges(X.shape[0] * bool(len(places)), n_threads, limit), n_threads)
    return bins


def _bin_dense(
    X: Any,
    schema: Schema,
    columns: Array,
    places: Array,
    weights: Floats,
    max_bins: int,
    n_threads: int,
) -> list[Binned]:
    """`places` are where X has those columns."""
    counted = np.flatnonzero(weights > 0)
    sample = draw_about(SAMPLE_ROWS, counted)
    masses = weights[sample] if np.ptp(weights[sample]) else None
    is_whole = len(sample) == X.shape[0]
    # An array's rows are read once, and a frame's columns each in its own task.
    sampled = X if is_whole or isinstance(X, Columnar) else X.take(sample, axis=0)

    def of_column(number: int, _: Cancel | None) -> Floats:
        place = places[number]
        others = None if len(sample) == len(counted) else lambda: dense(X[:, [place]])[counted, 0]
        if isinstance(X, Columnar):
            values = dense(X[slice(None) if is_whole else sample, [place]])[:, 0]
        else:
            values = sampled[:, place]
        return edges_for(schema, columns[number], values, masses, max_bins, others)

    all_edges = map_in_threads(
        of_column,
        range(len(columns)),
        n_threads if len(sample) * len(columns) > MIN_THREAD_CELLS else 1,
    )
    bins = bins_of(X, places, all_edges, n_threads)
    features = [
        Binned(column, row, edges, bool(row.max() > len(edges)), bool(schema.kinds[column]))
        for column, row, edges in zip(columns.tolist(), bins, all_edges, strict=True)
    ]
    return [feature for feature in features if feature.n_bins > 1]


def bin_ordered_levels(
    examples: Examples, columns: Array, weights: Floats, seed: int, n_threads: int
) -> list[Binned]:
    """Features that put many levels in order: of their frequency, and of their mean target. Only
    rows of positive weight have a say, and none in a rare level's place, as a new row has none."""
    table, target, validation = examples
    if not len(columns):
        return []
    (rows,), weights = np.nonzero(weights), Validation(weights).evidence()
    folds = validation.folds(levels.N_FOLDS, seed)[rows].astype(np.uint8)
    shares, units = weights[rows] / weights.max(), validation.units
    n_own = np.ones(len(rows), int) if units is None else np.bincount(units[rows])[units[rows]]
    unit_shares = 1 / n_own
    responses = [x[rows] for x in target.task.responses(target, weights, MAX_ORDERS, seed)]
    residuals = [x - np.average(x, weights=shares) for x in responses]

    def of_column(column: int, _: Cancel | None) -> list[Binned]:
        features = []
        of_row, size = table.levels_of(column)
        counted = of_row.take(rows)
        counts = np.bincount(counted, minlength=size)
        is_common = (np.bincount(counted, unit_shares) >= COMMON_UNITS).take(counted)
        others = counts.take(counted) - n_own * ~is_common
        steps = COUNT_EDGES[(others.min() < COUNT_EDGES) & (others.max() > COUNT_EDGES)]
        bin_of_count = np.searchsorted(steps, np.arange(counts.max() + 1)).astype(np.uint8)
        recodings = [(bin_of_count.take(counts), bin_of_count.take(others, mode="clip"))]
        for residual in residuals:
            how = shares, folds, True, MAX_BINS, PRIOR_ROWS
            if found := levels.order(counted, size, residual, *how):
                codes = np.where(is_common, found[0].take(counted), found[1])
                recodings.append((found[0] - 1, codes - 1))
        for recoding, of_counted in recodings:
            bins = recoding.astype(np.uint8).take(of_row)
            bins[rows] = of_counted
            if len(edges := np.arange(max(bins.max(), recoding.max())) + 0.5):
                features.append(Binned(column, bins, edges, False, recoding=recoding))
        return features

    return [x for some in map_in_threads(of_column, columns.tolist(), n_threads) for x in some]


class Stored(NamedTuple):
    """The sparse features' bins, feature by feature."""

    starts: Array
    rows: Array
    bins: Array


class BinnedTable(NamedTuple):
    """What the kernel reads; _engine/booster/state.pxi explains it. Dense features come first."""

    n_rows: int
    sources: list[Binned]
    features: Array
    bins: list[Array]
    columns: list[Array]
    groups: list[Array]
    stored: Stored
    sparse_groups: list[tuple[int, Array, Array]]  # the number of features, and each row's cells
    interaction_groups: Array

    @classmethod
    def of(
        cls,
        features: list[Binned],
        n_rows: int,
        directions: Array,
        interaction_groups: Array,
        n_threads: int,
        is_lean: bool = False,
        shares_bytes: bool = True,
    ) -> "BinnedTable":
        """It is laid out for trees that `n_threads` share. A lean table has no copy of its bytes by
        rows, from which samples are drawn sooner. Features that share no bytes keep their order."""
        sources, columns, layouts = [], [], []
        full = [x for x in features if x.rows is None]
        for byte, members in enumerate(_share_bytes(full) if shares_bytes else ([x] for x in full)):
            codes, place_value = members[0].bins, math.prod(x.n_bins for x in members)
            for member in members[1:]:
                codes = codes * np.uint8(member.n_bins) + member.bins
            for member in members:
                place_value //= member.n_bins
                layouts.append((byte, place_value, 0))
            sources += members
            columns.append(codes)
        bins, sparse = [x.bins for x in sources], [x for x in features if x.rows is not None]
        sources += sparse
        layouts += [(-1, 1, int(np.searchsorted(x.edges, 0))) for x in sparse]
        fields = np.array(
            [
                (
                    byte,
                    place,
                    x.n_bins,
                    0,
                    x.column,
                    x.has_missing,
                    zero,
                    x.is_categorical,
                    directions[x.column],
                )
                for x, (byte, place, zero) in zip(sources, layouts, strict=True)
            ],
            FEATURE,
        )
        fields["first_cell"] = np.cumsum(fields["n_bins"]) - fields["n_bins"]

        def by_row(span: tuple[int, int], _: Cancel | None) -> Array:
            if is_lean:
                return np.empty((0, span[1] - span[0]), np.uint8)
            rows = np.empty((n_rows + MAX_GROUP_BYTES, span[1] - span[0]), np.uint8)
            interleave(columns[slice(*span)], rows[:n_rows])
            return rows

        groups = map_in_threads(by_row, ranges(len(columns), n_threads, MAX_GROUP_BYTES), n_threads)
        stored, sparse_groups = _lay_sparse(
            sparse, fields["first_cell"][len(bins) :], n_rows, n_threads
        )
        return cls(
            n_rows,
            sources,
            fields,
            bins,
            columns,
            groups,
            stored,
            sparse_groups,
            interaction_groups,
        )


def _lay_sparse(
    features: list[Binned], first_cells: Array, n_rows: int, n_threads: int
) -> tuple[Stored, list[tuple[int, Array, Array]]]:
    sizes = np.array([len(x.bins) for x in features], np.int64)
    stored = Stored(
        np.r_[0, np.cumsum(sizes)].astype(np.int64),
        np.concatenate([np.empty(0, np.int32), *(np.asarray(x.rows, np.int32) for x in features)]),
        np.concatenate([np.empty(0, np.uint8), *(x.bins for x in features)]),
    )
    if not features:
        return stored, []
    cells = first_cells.repeat(sizes) + stored.bins
    whole = sp.csc_array((cells, stored.rows, stored.starts), (n_rows, len(features)))
    parts = [
        whole[:, start:end].tocsr()
        for start, end in ranges(len(features), n_threads, len(features))
    ]
    return stored, [(x.shape[1], x.indptr.astype(np.int64), x.data) for x in parts]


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
