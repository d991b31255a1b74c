"""A table's columns as training saw them, and the encoding of any table by them."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from .._engine import BY_LEVEL, BY_SUBSET, MAX_SUBSET_LEVELS
from .._engine.table_checks import find_nonfinite
from .._threads import map_in_threads, ranges, threads_for
from .._types import Array, Data, Reader, Rows, State
from .._warnings import warn
from .cells import CATEGORY, EMPTY, NUMBER
from .columnar import Columnar, Encoded
from .columns import Column, as_cells, join_columns
from .levels import UNSEEN
from .sources import MAX_FEATURES, Cells, Numbers, Source, as_matrix, open_source

MIN_THREAD_CELLS = 1 << 20
LEVEL_BLOCK_ROWS = 200_000
SMALL_BATCH = 4096  # rows, up to which a frame is quicker converted whole than column by column
NEAR_ZERO = float(np.float32(1e-35))  # up to here, LightGBM takes a number for zero
_BAD_VALUES = (ValueError, TypeError, OverflowError)


@dataclass(frozen=True)
class Schema:
    n_features: int
    names: tuple[str, ...] | None
    dtype: str  # of the training array, and of every column that `special` leaves out
    special: dict[int, Column]  # a sparse table may have millions of ordinary columns
    rounds_to_float32: bool = False  # as a model that came from scikit-learn must
    was_sparse: bool = False  # in training
    # As other libraries read a table.
    takes_infinity: bool = False  # as the greatest or least number
    also_missing: str = ""  # among numbers: "zeros", or a sparse table's "unstored" cells

    def column(self, index: int) -> Column:
        return self.special.get(index) or self._ordinary

    @cached_property
    def _ordinary(self) -> Column:
        return Column(NUMBER, self.dtype)

    @cached_property
    def categories(self) -> dict[int, Column]:
        return {i: column for i, column in self.special.items() if column.kind == CATEGORY}

    @cached_property
    def _only_numbers(self) -> bool:
        return all(column.kind in (NUMBER, EMPTY) for column in self.special.values())

    @cached_property
    def kinds(self) -> Array:
        """How each column splits. An ordered category is a number: its level's place."""
        kinds = np.zeros(self.n_features, np.uint8)
        for index, column in self.categories.items():
            if not column.is_ordered:
                kinds[index] = BY_SUBSET if column.n_levels <= MAX_SUBSET_LEVELS else BY_LEVEL
        return kinds

    @cached_property
    def n_levels(self) -> Array:
        if not self.categories:  # a sparse table may have millions of columns
            return np.broadcast_to(np.int32(0), self.n_features)
        counts = np.zeros(self.n_features, np.int32)
        counts[list(self.categories)] = [x.n_levels for x in self.categories.values()]
        return counts

    def reads_like(self, other: "Schema") -> bool:
        """Whether the two turn any table into the same numbers, in the columns that both read."""
        pairs = ((self.column(i), other.column(i)) for i in {*self.special, *other.special})
        return (self.n_features, self.names) == (other.n_features, other.names) and all(
            a.is_unread or b.is_unread or a == replace(b, spelling=a.spelling, zone=a.zone)
            for a, b in pairs
        )

    def without(self, columns: Iterable[int]) -> "Schema":
        """With these categorical columns unread. A saved one has none of their levels."""
        unread = {i: replace(self.column(i), is_unread=True) for i in columns}
        return replace(self, special=self.special | unread)

    def as_read(self, rows: Rows) -> Reader:
        """As this schema would have encoded them, if one that reads every column did."""
        unread = [i for i, column in self.categories.items() if column.is_unread]

        def read(start: int, end: int) -> Rows:
            X, has_missing = rows.block(start, end)
            X = X if X.shape[1] == self.n_features else X[:, : self.n_features].copy()
            if not unread or sp.issparse(X):
                return Rows(X, has_missing)
            X = X.copy()
            X[:, unread] = np.nan
            return Rows(X, True)

        return Reader(rows.size, 1 if sp.issparse(rows.X) else self.n_features, read)

    def feature_names(self) -> list[str]:
        return list(map(self.name_of, range(self.n_features)))

    def name_of(self, index: int) -> str:
        return self.names[index] if self.names else f"x{index}"

    def only(self, index: int) -> "Schema":
        """Of a table with just this column."""
        names = self.names and self.names[index : index + 1]
        return Schema(1, names, self.dtype, {0: self.column(index)})

    def check_names(self, names: Data) -> None:
        """Of the `input_features` that scikit-learn passes to a transformer."""
        if names is not None and self.names and tuple(names) != self.names:
            raise ValueError(f"input_features is not equal to feature_names_in_, {self.names}.")
        if names is not None and len(names) != self.n_features:
            raise ValueError(f"input_features should have length equal to {self.n_features}.")

    def index_of(self, column: Any, argument: str) -> int:
        """Of a column that a user gave by name or by number."""
        if isinstance(column, str) and column in (names := self.feature_names()):
            return names.index(column)
        if isinstance(column, int | np.integer) and -self.n_features <= column < self.n_features:
            return int(column) % self.n_features
        raise ValueError(f"{argument} has {column!r}, which is not a column of X.")

    def encode(self, X: Data, owner: str = "the model") -> Rows:
        """Encode a whole table, for the estimator named `owner`."""
        return self.open(X, owner).whole()

    def open(self, X: Data, owner: str) -> Reader:
        """Match the columns, and look each distinct cell up. The rest is done block by block."""
        if self.is_ready(X):
            return self._open_array(X)
        if isinstance(X, list | tuple) and not X:
            return self._open_array(np.empty((0, self.n_features)))

        source = self.in_training_order(open_source(X), owner)
        if self._only_numbers or source.is_bare:
            numeric = source.numeric(of_one_type=source.shape[0] > SMALL_BATCH)
            if sp.issparse(numeric) and self.also_missing:
                return self._open_with_gaps(sp.csr_array(numeric))
            if sp.issparse(numeric):
                X = as_matrix(numeric)
                return Reader.of(
                    self.checked(X if self._only_numbers else self._encode_sparse_levels(X))
                )
            if numeric is not None and self._only_numbers:
                return self._open_array(numeric)
        return self._open_columns(source)

    def is_ready(self, X: Data) -> bool:
        """Whether it is an array that needs no matching, and no encoding."""
        return (
            type(X) is np.ndarray
            and X.dtype.char in "fd"
            and X.shape[1:] == (self.n_features,)
            and self.names is None
            and self._only_numbers
        )

    def read_array(self, X: Array) -> Rows:
        is_laid_out = X.flags.carray and X.dtype.char in "fd" and X.dtype.isnative
        return self.checked(X if is_laid_out else as_matrix(X))

    def _open_array(self, X: Array) -> Reader:
        return Reader(len(X), self.n_features, lambda start, end: self.read_array(X[start:end]))

    def _open_with_gaps(self, X: Any) -> Reader:
        """No sparse table can hold unstored cells that are missing, so each block is dense."""

        def read(start: int, end: int) -> Rows:
            block = X[start:end].tocoo()
            cells = block.toarray().astype(np.float64)
            if self.also_missing == "unstored":
                is_stored = np.zeros(block.shape, bool)
                is_stored[block.row, block.col] = True
                cells[~is_stored] = np.nan
            return replace(self, names=None).encode(cells)

        return Reader(X.shape[0], self.n_features, read)

    def _open_columns(self, source: Source) -> Reader:
        raws, columns, index = source.columns_to_encode(), [], 0
        try:
            for index in range(self.n_features):
                columns.append(self.look_up(index, next(raws), source.is_bare))
        except _BAD_VALUES:
            with naming(self.names, index):
                raise

        # Levels' numbers fit float32, which halves the work where the other columns do too.
        is_single = source.shape[0] > SMALL_BATCH and all(
            index in self.categories or np.can_cast(column.values.dtype, np.float32)
            for index, column in enumerate(columns)
        )
        dtype = np.float32 if is_single else np.float64
        table = Columnar(columns, source.shape[0], dtype)

        def read(start: int, end: int) -> Rows:
            return self.checked(table.block(start, end))

        return Reader(source.shape[0], self.n_features, read)

    def look_up(self, index: int, raw: Numbers | Cells, is_bare: bool = False) -> Encoded:
        column = self.column(index)
        if column.is_blank:
            return Encoded(np.broadcast_to(np.nan, raw.size))
        if isinstance(raw, Numbers) and raw.kind == column.kind:
            return Encoded(raw.values)
        raw, places = as_cells(raw) if column.kind == CATEGORY else raw, None
        if isinstance(raw, Cells) and raw.places is not None:
            raw, places = Cells([*raw.distinct, None]), raw.places
        values = column.encode(raw, is_bare)
        if column.kind == CATEGORY and np.count_nonzero(values == UNSEEN):
            self._blank_unseen(values, index, places)
        return Encoded(values, places)

    def _blank_unseen(self, numbers: Array, index: int, places: Array | None = None) -> Array:
        is_unseen, column = numbers == UNSEEN, self.column(index)
        n_unseen, n_known = (
            np.count_nonzero(x if places is None else x[places]) for x in (is_unseen, numbers >= 0)
        )
        if n_unseen > n_known and not (column.is_identifier or column.marks_new):
            warn(
                f"Column {column_label(self.names, index)} has a level that training never saw in "
                f"{n_unseen} of its {n_unseen + n_known} filled cells, and those are read as "
                f"missing. Training had such levels as {list(column.levels[:3])}."
            )
        numbers[is_unseen] = len(column.levels) if column.marks_new else np.nan
        return numbers

    def _encode_sparse_levels(self, X: Any) -> Any:
        """Only the categorical columns are ever dense."""
        places = np.array(list(self.categories), np.intp)
        source = Source(dense := X[:, places].toarray().astype(np.float64))
        for raw, (index, column) in zip(dense.T, self.categories.items(), strict=True):
            with naming(self.names, index):
                raw[:] = self._blank_unseen(column.encode(source.read(raw), True), index)
        levels = sp.coo_array(dense)
        X.data[np.isin(X.indices, places)] = 0
        return as_matrix(X + sp.csr_array((levels.data, (levels.row, places[levels.col])), X.shape))

    def checked(self, X: Any, n_threads: int = 1) -> Rows:
        if self.rounds_to_float32:
            with np.errstate(over="ignore"):
                X = X.astype(np.float32, copy=False)
        if self.also_missing == "zeros":
            X = np.where((np.abs(X) <= NEAR_ZERO) & (self.n_levels == 0), np.nan, X)
        has_missing, has_infinity = _find_nonfinite(X, n_threads)
        if has_infinity and self.takes_infinity:
            X = X.astype(np.float64)
            cells = X.data if sp.issparse(X) else X
            np.clip(cells, -sys.float_info.max, sys.float_info.max, out=cells)
        elif has_infinity:
            found = X.indices[np.isinf(X.data)] if sp.issparse(X) else np.isinf(X).nonzero()[1]
            self.refuse_infinity(int(found.min()))
        return Rows(X, has_missing)

    def refuse_infinity(self, index: int) -> None:
        with naming(self.names, index):
            raise ValueError("it contains infinity. Use NaN for a missing value")

    def in_training_order(self, source: Source, owner: str) -> Source:
        """Named columns are matched by name, and any others are ignored."""
        if self.names and source.headings == self.names:
            return source
        if self.names and any(isinstance(heading, str) for heading in source.headings):
            wanted, headings = set(self.names), source.headings
            if not wanted <= set(headings):  # LightGBM writes a name's spaces as underscores
                spelled = {x: str(x).replace(" ", "_") for x in set(headings) - wanted}
                headings = tuple(spelled[x] if spelled.get(x) in wanted else x for x in headings)
            given = [(name, place) for place, name in enumerate(headings) if name in wanted]
            if len(places := dict(given)) < len(wanted):
                raise ValueError(describe_mismatch(self.names, tuple(map(str, headings))))
            if len(places) < len(given):
                repeated = [name for name, place in given if places[name] != place]
                raise ValueError(f"Column names must be unique, but these repeat: {repeated[:5]}.")
            return open_source(source.take_columns([places[name] for name in self.names]))

        if source.shape[1] != self.n_features:  # check_estimator insists on these words
            raise ValueError(
                f"X has {source.shape[1]} features, but {owner} is expecting "
                f"{self.n_features} features as input."
            )
        # Each starts with the words that users' filters for scikit-learn's warnings match.
        if self.names:
            warn(f"X does not have valid feature names, so {owner} takes its columns by position.")
        elif source.names:
            warn(f"X has feature names that {owner} never saw, so it takes them by position.")
        return source

    def to_state(self) -> State:
        special = [{"index": index, **x.to_state()} for index, x in self.special.items()]
        names = list(self.names) if self.names else None
        return {
            "n_features": self.n_features,
            "names": names,
            "dtype": self.dtype,
            "special": special,
            "rounds_to_float32": self.rounds_to_float32,
            "was_sparse": self.was_sparse,
            "takes_infinity": self.takes_infinity,
            "also_missing": self.also_missing,
        }

    @classmethod
    def from_state(cls, state: State) -> "Schema":
        n_features, names = state["n_features"], state["names"]
        special = {c["index"]: Column.from_state(c) for c in state["special"]}
        valid = (
            type(n_features) is int
            and 0 < n_features <= MAX_FEATURES
            and (names is None or [type(name) for name in names] == [str] * len(names))
            and (names is None or len(set(names)) == len(names) == n_features)
            and all(type(index) is int and 0 <= index < n_features for index in special)
            and state["also_missing"] in ("", "zeros", "unstored")
            and np.dtype(state["dtype"]).kind in "biuf"
            # Arrays with an item for each column must not dwarf the file.
            and (
                n_features <= max(len(special), 2**20)
                or all(x.kind == EMPTY for x in special.values())
            )
        )
        if not valid:
            raise ValueError("its description of the columns is not valid")
        names = tuple(names) if names else None
        rounds, was_sparse, takes_infinity = (
            bool(state[key]) for key in ("rounds_to_float32", "was_sparse", "takes_infinity")
        )
        ways = rounds, was_sparse, takes_infinity, state["also_missing"]
        return cls(n_features, names, state["dtype"], special, *ways)


class Table(NamedTuple):
    schema: Schema
    rows: Rows

    def levels_of(self, column: int) -> tuple[Array, int]:
        """Each row's level, and how many there are with a last one for a missing level."""
        size, of_row = int(self.schema.n_levels[column]) + 1, np.empty(self.rows.size, np.int32)
        for start, end in ranges(len(of_row), 1, LEVEL_BLOCK_ROWS):  # so that threads hold little
            of_row[start:end] = np.fmin(self.rows.column(column, slice(start, end)), size - 1)
        return of_row, size


def join_schemas(parts: list[Schema]) -> Schema:
    """The schema that the parts of a table would have given together."""
    first, special = parts[0], {}
    for index in sorted({index for part in parts for index in part.special}):
        with naming(first.names, index):
            special[index] = join_columns([part.column(index) for part in parts])
    dtype = np.result_type(*{part.dtype for part in parts}).name
    if len({part.rounds_to_float32 for part in parts}) > 1:
        raise ValueError("Only some came from scikit-learn, and round their input to float32.")
    return replace(first, dtype=dtype, special=special)


def describe_mismatch(fitted: tuple[str, ...], given: tuple[str, ...]) -> str:
    def listing(names: list[str]) -> str:
        return f"{names[:10]}" if len(names) <= 10 else f"{names[:10]} and {len(names) - 10} more"

    missing, unseen = sorted(set(fitted) - set(given)), sorted(set(given) - set(fitted))
    moved = [name for name, expected in zip(given, fitted, strict=False) if name != expected]
    found = []
    if missing:
        found.append(f"Training had the columns {listing(missing)}, which are missing.")
    if unseen:
        found.append(f"The columns {listing(unseen)} are new.")
    return " ".join(found) or f"The columns {listing(moved)} are in another order."


def column_label(names: tuple[str, ...] | None, index: int) -> str:
    return repr(names[index]) if names else str(index)


def _find_nonfinite(X: Any, n_threads: int) -> tuple[bool, bool]:
    """Only a dense table can have several threads."""
    if n_threads == 1:
        return find_nonfinite(X)
    blocks = np.array_split(X, threads_for(X.size, MIN_THREAD_CELLS, n_threads))
    found = map_in_threads(lambda block, _: find_nonfinite(block), blocks, n_threads)
    return any(x for x, _ in found), any(x for _, x in found)


@contextmanager
def naming(names: tuple[str, ...] | None, index: int) -> Iterator[None]:
    """Put the column's name in front of an error about its values."""
    try:
        yield
    except _BAD_VALUES as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"Column {column_label(names, index)} cannot be used: {error}.") from None
