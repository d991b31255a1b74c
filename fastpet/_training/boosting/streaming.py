"""Bin a lazy table batch by batch, so that a cell takes about a byte."""

from functools import partial
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from ..._data.batches import FirstReading, LazyTable
from ..._data.cells import DATE, INSTANT
from ..._data.columnar import Columnar, Encoded
from ..._data.schema import Schema, Table
from ..._data.vectors import read_weights
from ..._types import Data, Floats, Rows
from .bins import MAX_BINS, SAMPLE_ROWS, bins_of, edges_for


def _room_for(schema: Schema, index: int, n_rows: int) -> Encoded:
    """For a column that is not binned."""
    if not schema.kinds[index]:
        return Encoded(np.empty(n_rows))
    n_levels = int(schema.n_levels[index])
    places = np.empty(n_rows, np.min_scalar_type(n_levels))
    return Encoded(np.r_[np.arange(n_levels), np.nan], places)


def _all_edges(
    lazy: LazyTable, first: FirstReading, columns: list[int], max_bins: int
) -> list[Floats]:
    sample = first.schema.encode(lazy.table_in(first.sample)).X
    weights = read_weights(lazy.vectors_in(first.sample)[1], len(sample))
    sample, weights = sample[weights > 0], weights[weights > 0]
    return [
        edges_for(
            first.schema,
            index,
            sample[:, index],
            weights if np.ptp(weights) else None,
            max_bins,
            partial(np.append, sample[:, index], first.extremes[:, index]),
        )
        for index in columns
    ]


def bin_lazy(
    lazy: LazyTable, categorical_features: Any, time_column: Any, max_bins: int, n_threads: int
) -> tuple[Data, ...]:
    """The table and its vectors. Times stay exact, and many levels stay apart."""
    first = lazy.read_first(categorical_features, SAMPLE_ROWS, keeps_vectors=False)
    schema, n_rows = first.schema, lazy.n_rows
    is_exact = (schema.kinds > 0) & (schema.n_levels > MAX_BINS)
    is_exact[[i for i, x in schema.special.items() if x.kind in (DATE, INSTANT)]] = True
    if time_column not in ("auto", None):
        is_exact[schema.index_of(time_column, "time_column")] = True
    binned = np.flatnonzero(~is_exact)
    all_edges = _all_edges(lazy, first, binned.tolist(), max_bins)
    del first

    bins, vectors = np.empty((len(binned), n_rows), np.uint8), []
    columns = {x: _room_for(schema, x, n_rows) for x in np.flatnonzero(is_exact).tolist()}
    for start, X, frame in lazy.batches():
        cells, own = schema.encode(X).X, slice(start, start + len(frame))
        bins[:, own] = bins_of(cells, binned, all_edges, n_threads)
        for index, (values, places, _) in columns.items():
            if places is None:
                values[own] = cells[:, index]
            else:
                places[own] = np.nan_to_num(cells[:, index], nan=len(values) - 1)
        vectors.append(frame.select(lazy.named).clone())  # or it might keep its whole batch alive
    for index, row, edges in zip(binned.tolist(), bins, all_edges, strict=True):
        columns[index] = Encoded.of_bins(row, edges)
        if schema.kinds[index]:
            columns[index].values[: len(edges) + 1] = np.arange(len(edges) + 1)
    table = Columnar([columns[index] for index in range(schema.n_features)], n_rows, np.float64)
    return Table(schema, Rows(table, True)), *lazy.vectors_in(nw.concat(vectors))
