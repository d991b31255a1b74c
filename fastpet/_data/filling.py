"""Write predicted numbers into the gaps of a user's table, in its own library and types."""

import datetime as dt
import sys
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._types import Array, Data, Floats
from .cells import CATEGORY, EMPTY, NUMBER, is_missing
from .columns import Column
from .schema import Schema
from .sources import Cells, open_source


def _values(
    column: Column, numbers: Floats, cells: list[Any], gaps: Array, is_whole: bool
) -> list[Any]:
    """What goes into the gaps. A level is spelled as the column's own cells spell it."""
    if column.kind == NUMBER:
        if is_whole:
            return [round(x) for x in numbers[gaps].tolist()]
        is_boolean = any(isinstance(cell, bool) for cell in cells[:1000])
        found: list[Any] = (numbers[gaps] >= 0.5 if is_boolean else numbers[gaps]).tolist()
        return found
    values = column.decode(numbers[gaps]).tolist()
    if column.kind == CATEGORY:
        present = [cells[row] for row in np.flatnonzero(~gaps)]
        spellings = dict(zip(column.encode(Cells(present)).tolist(), present, strict=True))
        return [
            spellings.get(number, x)
            for number, x in zip(numbers[gaps].tolist(), values, strict=True)
        ]
    example = next((cells[row] for row in np.flatnonzero(~gaps)), None)
    if type(example) is dt.date:
        return [(x + dt.timedelta(hours=12)).date() for x in values]
    return (
        [(dt.datetime.min + x).time() for x in values] if isinstance(example, dt.time) else values
    )


def _filled_cells(
    column: Column, numbers: Floats, cells: list[Any], is_whole: bool
) -> tuple[Array, list[Any]]:
    """The gaps that can be filled, and their values."""
    takes_text = column.kind == CATEGORY
    gaps = np.array(
        [is_missing(x) or (not takes_text and isinstance(x, str) and not x.strip()) for x in cells],
        bool,
    )
    gaps &= ~np.isnan(numbers) & (column.kind != EMPTY)
    return gaps, _values(column, numbers, cells, gaps, is_whole) if gaps.any() else []


def _fill_pandas(series: Any, column: Column, numbers: Floats) -> Any:
    pandas, dtype = sys.modules["pandas"], series.dtype
    gaps, values = _filled_cells(column, numbers, series.array.tolist(), dtype.kind in "iu")
    if not values:
        return series
    if dtype.name == "category":
        known = dict(
            zip(
                column.encode(Cells(dtype.categories.tolist())).tolist(),
                dtype.categories,
                strict=True,
            )
        )
        values = [
            known.get(number, x) for number, x in zip(numbers[gaps].tolist(), values, strict=True)
        ]
        series = series.cat.add_categories(list(set(values) - set(dtype.categories)))
    elif dtype.kind in "mM":
        values = pandas.Series(values).dt.as_unit(series.dt.unit).astype(dtype).array
    elif column.kind == CATEGORY and dtype.kind == "f" and column.has_text:
        series = series.astype(object)  # a column with no values has no type of its own
    series = series.copy()
    series.iloc[np.flatnonzero(gaps)] = pandas.array(values, series.dtype)
    return series


def _fill_list(
    cells: list[Any], column: Column, numbers: Floats, is_whole: bool = False
) -> list[Any]:
    gaps, values = _filled_cells(column, numbers, cells, is_whole)
    for row, value in zip(np.flatnonzero(gaps).tolist(), values, strict=True):
        cells[row] = value
    return cells


def filled(X: Data, schema: Schema, numbers: Floats) -> Data:
    """`numbers` is the table as the schema encodes it, with no gaps. Named columns come back in
    training's order, without any others."""
    source = open_source(X)
    if schema.names and any(isinstance(name, str) for name in source.headings):
        source = schema.in_training_order(source, "ForestImputer")
    table = source.table
    columns = list(map(schema.column, range(schema.n_features)))
    parts = list(zip(source.raw_columns(), columns, numbers.T, strict=True))
    if isinstance(table, np.ndarray):
        if source.is_bare and not schema.categories:
            return np.where(np.isnan(table), numbers, table).astype(table.dtype)
        return np.array([_fill_list(x.tolist(), y, z) for x, y, z in parts], table.dtype).T
    if isinstance(table, nw.DataFrame):
        series = [
            nw.new_series(
                x.name,
                _fill_list(x.to_list(), column, values, x.dtype.is_integer()),
                None if x.dtype == nw.Unknown else x.dtype,
                backend=table.implementation,
            )
            for x, column, values in parts
            if x.is_null().any() or (x.dtype.is_float() and x.is_nan().any())
        ]
        return table.with_columns(*series).to_native()
    if isinstance(table, list | tuple):
        rows = zip(*(_fill_list(*part) for part in parts), strict=True)
        return [dict(zip(source.headings, row, strict=True)) for row in rows]
    result = table.copy()
    for place, part in enumerate(parts):
        result.isetitem(place, _fill_pandas(*part))
    return result
