"""Learn the columns of a training table."""

import math
import zlib
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from .._threads import Cancel, local_threads, map_in_threads
from .._types import Array, Data, Floats, Rows
from .cells import CATEGORY, EMPTY, as_level, read_cell
from .columnar import Columnar, Encoded
from .columns import Column, as_cells, category_of, check_precision
from .inference import Survey, infer_column, join_surveys, survey_column
from .levels import UNSEEN
from .schema import Schema, Table, join_schemas, naming
from .sources import Cells, Numbers, Source, as_matrix, factorize, open_source

COLUMNAR_CELLS = 1 << 22  # up to here, a dense copy is small, and quicker to read
MIN_THREAD_ROWS = 30_000  # in fewer, most of the time is spent with the GIL


def open_for_training(X: Data) -> Source:
    source = open_source(X)
    for size, what in zip(source.shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise ValueError(
                f"Found array with 0 {what}(s) (shape={source.shape}) while a minimum of 1 is "
                "required."
            )
    return source


def _fits_single(values: Array) -> bool:
    """float32 holds small integers exactly, and the halves between them."""
    is_small = values.dtype.kind in "iu" and -(2**23) < np.min(values) <= np.max(values) < 2**23
    return bool(np.can_cast(values.dtype, np.float32) or is_small)


class TableSurvey(NamedTuple):
    """What some rows of a table hold. Columns that it leaves out are plain numbers."""

    schema: Schema
    columns: dict[int, Survey]


def _signal_of(y: Data, n_rows: int) -> Floats:
    """A number for each row's target, which is the same in every part of a table. What is wrong
    with y is for its task to say."""
    with suppress(TypeError, ValueError, KeyError, IndexError):
        first = np.asarray(y["time"] if "time" in _fields_of(y) else y).reshape(n_rows, -1)[:, 0]
        if first.dtype.kind in "biuf":
            return np.nan_to_num(np.clip(first.astype(np.float64), -1e100, 1e100))
        labels, places = factorize(first.tolist())
        return np.array([zlib.crc32(str(label).encode()) / 2**32 for label in labels])[places]
    return np.zeros(n_rows)


def _fields_of(y: Data) -> Any:
    return getattr(getattr(y, "dtype", None), "names", None) or list(getattr(y, "columns", ()))


def _survey(
    source: Source,
    categorical_features: Any,
    y: Data,
    stays_columnar: bool = False,
    n_threads: int = 1,
) -> tuple[TableSurvey, Any]:
    """And the table's cells: one numeric array, or each column as it was read."""
    (n_rows, n_features), names = source.shape, source.names
    chosen = _chosen_columns(categorical_features, source)
    numeric = source.numeric(of_one_type=True)
    dtype = "float64" if numeric is None else numeric.dtype.name
    schema = Schema(n_features, names, dtype, {}, was_sparse=sp.issparse(numeric))
    if sp.issparse(numeric):
        if chosen:
            raise ValueError(
                "A sparse X cannot have categorical_features. Pass a frame or an array."
            )
        return TableSurvey(schema, {}), numeric
    if numeric is not None and not chosen:
        for index, values in enumerate(numeric.T if dtype in ("int64", "uint64") else ()):
            with naming(names, index):
                check_precision(values)
        blank = np.flatnonzero(np.isnan(numeric[0])).tolist()
        empty = Survey(Column(EMPTY, dtype))
        return TableSurvey(
            schema, {i: empty for i in blank if np.isnan(numeric[:, i]).all()}
        ), numeric
    signal = cache(partial(_signal_of, y, n_rows))

    def read(item: tuple[int, Any], _: Cancel | None) -> tuple[Survey, Numbers | Cells]:
        index, raw = item
        with naming(names, index):
            cells, categorical = source.read(raw), None if chosen is None else index in chosen
            survey = survey_column(cells, categorical, signal)
        if stays_columnar and not categorical and isinstance(cells, Numbers):
            cells = cells._replace(values=source.without_copy(raw, cells.values))
        return survey, cells

    found = map_in_threads(read, list(enumerate(source.raw_columns())), n_threads)
    return TableSurvey(schema, dict(enumerate(x for x, _ in found))), [x for _, x in found]


def survey_table(X: Data, categorical_features: Any, y: Data) -> TableSurvey:
    return _survey(open_for_training(X), categorical_features, y)[0]


def infer_schema(parts: list[TableSurvey], keeps_texts: bool = False) -> Schema:
    """Of the table that has these parts."""
    schema, special = join_schemas([part.schema for part in parts]), {}
    for index in sorted({index for part in parts for index in part.columns}):
        with naming(schema.names, index):
            found = [x.columns.get(index) or Survey(x.schema.column(index)) for x in parts]
            special[index] = infer_column(
                join_surveys(found) if found[1:] else found[0], keeps_texts
            )
    return replace(schema, special=special)


def learn_table(
    X: Data,
    categorical_features: Any,
    y: Data = None,
    keeps_texts: bool = False,
    may_stay_columnar: bool = False,
    n_jobs: int | None = 1,
) -> Table:
    """Learn a training table's columns, and encode it."""
    source = open_for_training(X)
    stays_columnar = may_stay_columnar and math.prod(source.shape) > COLUMNAR_CELLS
    n_threads = local_threads(n_jobs) if source.shape[0] >= MIN_THREAD_ROWS else 1
    survey, cells = _survey(source, categorical_features, y, stays_columnar, n_threads)
    schema = infer_schema([survey], keeps_texts)
    if isinstance(cells, list):
        columns = []
        for index, raw in enumerate(cells):
            with naming(schema.names, index):
                columns.append(schema.look_up(index, raw))
    elif sp.issparse(cells):
        return Table(schema, schema.checked(as_matrix(cells)))
    elif stays_columnar and cells.flags.f_contiguous:
        columns = [Encoded(values) for values in cells.T]
    else:
        cells = cells.astype(np.float32, copy=False) if _fits_single(cells) else cells
        return Table(schema, schema.checked(as_matrix(cells), n_threads))

    is_single = all(i in schema.categories or _fits_single(x.values) for i, x in enumerate(columns))
    table = Columnar(columns, source.shape[0], np.float32 if is_single else np.float64)
    if not stays_columnar:
        return Table(schema, schema.checked(table.toarray(n_threads), n_threads))
    for index, column in enumerate(columns):
        if column.values.dtype.kind == "f" and np.isinf(column.values).any():
            schema.refuse_infinity(index)
    return Table(schema, Rows(table, True))


def _chosen_columns(categorical_features: Any, source: Source) -> set[int] | None:
    """The columns that the user calls categorical, or None to go by their types."""
    if isinstance(categorical_features, str):
        return None
    if getattr(categorical_features, "dtype", None) == np.bool_ and source.names:
        by_name = dict(getattr(categorical_features, "items", tuple)())  # a pandas Series
        if by_name.keys() == set(source.names):
            categorical_features = [by_name[name] for name in source.names]
    items = [] if categorical_features is None else list(categorical_features)
    n_features = source.shape[1]
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != n_features:
            raise ValueError(
                f"categorical_features is a mask of {len(items)} columns, but X has {n_features}."
            )
        return set(np.flatnonzero(items).tolist())
    places = {name: index for index, name in enumerate(source.names or ())}
    indices = [places.get(item) if isinstance(item, str) else item for item in items]
    for item, index in zip(items, indices, strict=True):
        if not isinstance(index, int | np.integer) or not -n_features <= index < n_features:
            raise ValueError(f"categorical_features lists {item!r}, which is not a column of X.")
    return {int(index) % n_features for index in indices}  # type: ignore[arg-type]


def more_rows(old: Schema, X: Data, owner: str) -> Table:
    """More training rows, read as the earlier ones were, but for the levels that they add."""
    source, special = old.in_training_order(open_for_training(X), owner), dict(old.special)
    for index, raw in enumerate(source.raw_columns() if old.special else ()):
        column = replace(old.column(index), is_unread=False)
        with naming(old.names, index):
            if column.kind == EMPTY:
                special[index] = infer_column(
                    survey_column(source.read(raw), None, partial(np.zeros, source.shape[0]))
                )
            elif column.kind == CATEGORY and not (
                column.is_ordered or column.is_identifier or column.marks_new
            ):
                cells = as_cells(source.read(raw)).distinct
                is_new = (
                    column.encode(Cells(cells)) == UNSEEN if column.levels else [True] * len(cells)
                )
                found = (
                    read_cell(x.strip() if column.is_text and type(x) is str else x)
                    for x, y in zip(cells, is_new, strict=True)
                    if y
                )
                levels = [*column.levels, *(as_level(*x) for x in found if x[0] != EMPTY)]
                grown = category_of(levels, False)
                special[index] = replace(column, levels=grown.levels, dtype=grown.dtype)
    schema = replace(old, special=special)
    return Table(schema, schema.encode(X, owner))
