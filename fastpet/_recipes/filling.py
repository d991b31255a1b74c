"""Write predicted numbers into the gaps of a user's table, in its own library and types.

Training says what kind of value a column holds. A batch's column keeps its type if that can hold
such values, and otherwise takes training's: a reader guesses the type of a blank column at random.
"""

import datetime as dt
import sys
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from .._data.cells import CATEGORY, DATE, DURATION, EMPTY, NUMBER, is_missing, parse_text
from .._data.columns import Column
from .._data.schema import Schema
from .._data.sources import Cells, Source, open_source
from .._data.spelling import DAY_AND_MONTH, is_gap
from .._types import Array, Data, Floats

# A subclass comes before its base.
CELL_TYPES: dict[str, Any] = {
    "boolean": bool | np.bool_,
    "integer": int | np.integer,
    "decimal": Decimal,
    "datetime": dt.datetime,
    "date": dt.date,
    "time": dt.time,
    "text": str,
    "other": object,
}


class Held(NamedTuple):
    """How a table holds a column."""

    cell_type: str | None = None  # None if it has no cells
    dtype: str | None = None  # as pandas names it


class Gaps(NamedTuple):
    rows: Array
    values: list[Any]
    fit: bool  # whether the column's own type can hold them


def _cells_of(raw: Any) -> list[Any]:
    if isinstance(raw, list):
        return raw
    cells: list[Any] = raw.tolist() if isinstance(raw, np.ndarray) else raw.to_list()
    return cells


def _is_gap(cell: Any, column: Column) -> bool:
    if isinstance(cell, str) and column.kind != CATEGORY:
        return is_gap(cell)
    return is_missing(cell)


def _type_of(cells: list[Any], column: Column) -> str | None:
    example = next((cell for cell in cells if not _is_gap(cell, column)), None)
    if example is None:
        return None
    return next(name for name, kind in CELL_TYPES.items() if isinstance(example, kind))


def how_held(X: Data, schema: Schema) -> tuple[Held, ...]:
    return tuple(
        Held(_type_of(_cells_of(raw), schema.column(index)), _pandas_dtype(raw))
        for index, raw in enumerate(open_source(X).raw_columns())
    )


def _pandas_dtype(raw: Any) -> str | None:
    return str(raw.dtype) if hasattr(raw, "iloc") else None


def _as_text(value: Any, column: Column, example: Any) -> str:
    """Spelled as another of the column's cells is."""
    spelling = column.spelling
    if column.kind == NUMBER:
        return str(value).replace(".", spelling.format_3 or spelling.point) + "%" * (
            spelling.unit == "%"
        )
    if column.kind == DURATION:
        return str(value)
    from pandas.tseries.api import guess_datetime_format

    is_day_first = bool(spelling.is_day_first and DAY_AND_MONTH.match(example))
    form = spelling.format_3 or guess_datetime_format(example, is_day_first)
    return str(value.strftime(form) if form and column.kind == DATE else value)


def _converted(value: Any, cell_type: str | None, column: Column, example: Any = None) -> Any:
    match cell_type:
        case "boolean":
            return value >= 0.5
        case "integer":
            return round(value)
        case "decimal":
            return Decimal(repr(value))
        case "date" if isinstance(value, dt.datetime):
            return (value + dt.timedelta(hours=12)).date()
        case "datetime" if type(value) is dt.date:
            return dt.datetime.combine(value, dt.time())
        case "time" if isinstance(value, dt.timedelta):
            return (dt.datetime.min + value).time()
        case "text":
            return _as_text(value, column, example)
    return value


def _find_gaps(cells: list[Any], column: Column, trained: Held, numbers: Floats) -> Gaps:
    are_gaps = np.array([_is_gap(cell, column) for cell in cells], bool)
    (rows,) = np.nonzero(are_gaps & ~np.isnan(numbers) & (column.kind != EMPTY))
    values, given = column.decode(numbers[rows]).tolist(), _type_of(cells, column)
    if not len(rows):
        return Gaps(rows, values, True)
    if column.kind == CATEGORY:  # a level is spelled as the column's own cells spell it
        present = [cells[row] for row in np.flatnonzero(~are_gaps)]
        spellings = dict(zip(column.encode(Cells(present)).tolist(), present, strict=True))
        pairs = zip(numbers[rows].tolist(), values, strict=True)
        return Gaps(rows, [spellings.get(number, x) for number, x in pairs], given is not None)

    own = trained.cell_type or given
    if own != "text":
        values = [_converted(value, own, column) for value in values]
    is_too_narrow = given in ("boolean", "integer") and own not in (given, "boolean", "text")
    if given is None or is_too_narrow:
        return Gaps(rows, values, False)
    if given == "other" and column.kind == NUMBER:
        return Gaps(rows, list(map(float, values)), True)
    if given != own or own == "text":
        values = [_converted(value, given, column, cells[are_gaps.argmin()]) for value in values]
    return Gaps(rows, values, True)


def _in_list(cells: list[Any], gaps: Gaps) -> list[Any]:
    cells = list(cells)
    for row, value in zip(gaps.rows.tolist(), gaps.values, strict=True):
        cells[row] = value
    return cells


def _as_band(level: Any) -> Any:
    closed = {"(]": "right", "[)": "left", "[]": "both", "()": "neither"}[level[0] + level[-1]]
    ends = (parse_text(end)[1] for end in level[1:-1].split(","))
    return sys.modules["pandas"].Interval(*ends, closed)


def _levels_for(listed: list[Any], column: Column, gaps: Gaps) -> tuple[list[Any], list[Any]]:
    """A category type's levels, with training's order if it had one; and the values among them."""
    spellings = dict(zip(column.encode(Cells(listed)).tolist(), listed, strict=True))
    if listed and isinstance(getattr(listed[0], "left", None), Real):  # pandas.cut's bands
        spellings = dict(enumerate(map(_as_band, column.levels))) | spellings
    numbers = column.encode(Cells(gaps.values)).tolist()
    values = [spellings.get(number, x) for number, x in zip(numbers, gaps.values, strict=True)]
    ordered = [spellings.get(*pair) for pair in enumerate(column.levels) if column.is_ordered]
    return list(dict.fromkeys([*ordered, *listed, *values])), values


def _to_scale(values: list[Any], scale: int | None) -> list[Any]:
    return values if scale is None else [round(Decimal(str(value)), scale) for value in values]


def _in_arrow(array: Any, column: Column, gaps: Gaps) -> Any:
    pa = sys.modules["pyarrow"]
    kind = array.type
    if pa.types.is_dictionary(kind):
        cells, listed = array.to_pylist(), array.combine_chunks().dictionary.to_pylist()
        levels, values = _levels_for(listed, column, gaps) if column.levels else ([], gaps.values)
        cells = _in_list(cells, gaps._replace(values=values))
        places = {level: i for i, level in enumerate(dict.fromkeys([*levels, *cells]))}
        indices = pa.array([places[cell] for cell in cells], kind.index_type)
        dictionary = pa.array(list(places), kind.value_type if gaps.fit else None)
        return pa.DictionaryArray.from_arrays(indices, dictionary, ordered=kind.ordered)
    if not gaps.fit and (array.null_count < len(array) or not _suits(array, column)):
        return pa.array(_in_list(array.to_pylist(), gaps))
    plain = pa.large_string() if str(kind) == "string_view" else kind  # views cannot be written to
    values = pa.array(_to_scale(gaps.values, getattr(kind, "scale", None))).cast(plain, safe=False)
    return _scattered(array.cast(plain), gaps.rows, pa.chunked_array([values])).cast(kind)


def _scattered(native: Any, rows: Array, values: Any) -> Any:
    series, given = (nw.from_native(x, series_only=True) for x in (native, values))
    return series.scatter(rows.tolist(), given).to_native()


def _suits(native: Any, column: Column) -> bool:
    """Whether a blank column's type is one that somebody chose for it, and not a reader's guess."""
    dtype = nw.from_native(native, series_only=True).dtype
    if dtype == nw.String:
        return column.has_text and not column.is_ordered
    return bool(dtype != nw.Unknown and dtype != nw.Float64)


def _in_polars(series: Any, column: Column, gaps: Gaps) -> Any:
    pl, values = sys.modules["polars"], gaps.values
    if not gaps.fit and (series.null_count() < len(series) or not _suits(series, column)):
        ordered = pl.Enum(column.levels) if column.is_ordered and column.has_text else None
        return pl.Series(series.name, _in_list(series.to_list(), gaps), ordered, strict=False)
    if series.dtype == pl.Enum:
        levels, values = _levels_for(series.dtype.categories.to_list(), column, gaps)
        series = series.cast(pl.String).cast(pl.Enum(levels))
    values = _to_scale(values, getattr(series.dtype, "scale", None))
    return _scattered(series, gaps.rows, pl.Series(values).cast(series.dtype))


def _in_pandas(series: Any, column: Column, gaps: Gaps, trained: Held) -> Any:
    pd, dtype, values = sys.modules["pandas"], series.dtype, gaps.values
    if isinstance(dtype, pd.ArrowDtype):
        return pd.arrays.ArrowExtensionArray(
            _in_arrow(series.array.__arrow_array__(), column, gaps)
        )
    if isinstance(dtype, pd.SparseDtype):
        dense = _in_pandas(series.sparse.to_dense(), column, gaps, Held())
        return pd.arrays.SparseArray(dense, fill_value=dtype.fill_value)
    is_guessed = dtype in (np.float64, np.object_)
    if dtype.name == "category" or (is_guessed and not gaps.fit and trained.dtype == "category"):
        series = series.astype("category")
        if column.levels:
            levels, values = _levels_for(series.dtype.categories.tolist(), column, gaps)
        else:
            levels = sorted({*series.dtype.categories, *values})
        series = series.cat.set_categories(levels, ordered=column.is_ordered or None)
    elif not gaps.fit and (is_guessed or series.notna().any() or dtype.name == "str"):
        series = pd.Series(_in_list(series.tolist(), gaps))
        return _as_trained(series, column, trained).array
    elif dtype.kind in "mM":
        values = pd.Series(values).dt.as_unit(series.dt.unit).astype(dtype).array
    series = series.copy()
    series.iloc[gaps.rows] = pd.array(values, series.dtype)
    if is_guessed and trained.cell_type in ("boolean", "integer"):  # the gaps hid their type
        series = _as_trained(series, column, trained)
    return series.array if series.dtype != object else series


def _as_trained(series: Any, column: Column, trained: Held) -> Any:
    """In training's type, where that changes no cell that was present."""
    if trained.dtype in (None, "category") or trained.cell_type == "text":
        return series
    if column.kind != NUMBER:
        return series.astype(trained.dtype) if "datetime" in str(trained.dtype) else series
    converted = series.astype(trained.dtype) if trained.cell_type != "decimal" else series
    return converted if (converted == series).all() else series


def _known_places(source: Source, schema: Schema) -> list[int]:
    """Where each of training's columns is."""
    if schema.names and any(isinstance(name, str) for name in source.headings):
        return [source.headings.index(name) for name in schema.names]
    return list(range(schema.n_features))


def filled(X: Data, schema: Schema, held: tuple[Held, ...], numbers: Floats) -> Data:
    """`numbers` is the table as the schema encodes it, with no gaps. Training's columns come back
    in its order, and any others stay where they were."""
    source = open_source(X)
    table, raw, places = source.table, list(source.raw_columns()), _known_places(source, schema)
    if source.is_bare and not schema.categories:
        return np.where(np.isnan(table), numbers, table).astype(table.dtype)
    work = [
        (place, column, _find_gaps(_cells_of(raw[place]), column, trained, values), trained)
        for place, column, trained, values in zip(
            places, map(schema.column, range(schema.n_features)), held, numbers.T, strict=True
        )
    ]
    work = [item for item in work if len(item[2].rows)]
    order = np.arange(len(raw))
    order[sorted(places)] = places
    names = [source.headings[place] for place in order] if source.headings else []

    if isinstance(table, np.ndarray | list | tuple):
        columns = list(map(_cells_of, raw))
        for place, _, gaps, _ in work:
            columns[place] = _in_list(columns[place], gaps)
        if isinstance(table, np.ndarray):
            return np.array(columns, table.dtype.type).T
        rows = zip(*(columns[place] for place in order), strict=True)
        return [dict(zip(names, row, strict=True)) for row in rows]
    if not isinstance(table, nw.DataFrame):
        result = table.copy()
        for place, column, gaps, trained in work:
            result.isetitem(place, _in_pandas(raw[place], column, gaps, trained))
        return result.iloc[:, order]
    result = table.to_native()
    for place, column, gaps, _ in work:
        if table.implementation.is_pyarrow():
            array = _in_arrow(result.column(place), column, gaps)
            result = result.set_column(place, result.field(place).with_type(array.type), array)
        else:
            result = result.with_columns(_in_polars(raw[place].to_native(), column, gaps))
    return result.select(names)
