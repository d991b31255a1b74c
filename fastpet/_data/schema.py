"""A table's columns as training saw them, and the encoding of any table by them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from .._engine import BY_LEVEL, BY_SUBSET, MAX_SUBSET_LEVELS
from .._engine.table_checks import find_nonfinite
from .._types import Array, Data, Rows, State
from .cells import CATEGORY, DESCRIPTIONS, NUMBER
from .columns import Column, join_columns, learn_column, reads_as_numbers, sorted_levels
from .sources import MAX_FEATURES, Source, as_matrix, open_source

FEW_ROWS = 16  # up to here, reading a frame cell by cell is quicker than column by column


@dataclass(frozen=True)
class Schema:
    n_features: int
    names: tuple[str, ...] | None
    dtype: str  # of the training array, and of every column that `special` leaves out
    special: dict[int, Column]  # a sparse table may have millions of ordinary columns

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
        return all(column.kind == NUMBER for column in self.special.values())

    @cached_property
    def _has_huge_levels(self) -> bool:
        """Integers that pandas would round on the way to a row of cells."""
        return any(column.dtype == "int64" for column in self.categories.values())

    @cached_property
    def kinds(self) -> Array:
        """How each feature splits. Subsets of an identifier-like column's levels would overfit."""
        kinds = np.zeros(self.n_features, np.uint8)
        for index, column in self.categories.items():
            kinds[index] = BY_SUBSET if len(column.levels) <= MAX_SUBSET_LEVELS else BY_LEVEL
        return kinds

    def reads_like(self, other: "Schema") -> bool:
        """Whether the two turn any table into the same numbers."""
        return (self.n_features, self.names) == (other.n_features, other.names) and all(
            replace(self.column(i), dtype="") == replace(other.column(i), dtype="")
            for i in {*self.special, *other.special}
        )

    def feature_names(self) -> list[str]:
        return list(self.names or (f"x{index}" for index in range(self.n_features)))

    def encode(self, X: Data, owner: str = "the model") -> Rows:
        """Encode a table for prediction by the estimator named `owner`."""
        is_ready = (
            type(X) is np.ndarray
            and X.dtype.char in "fd"
            and X.shape[1:] == (self.n_features,)
            and X.size > 0
            and self.names is None
            and self._only_numbers
        )
        if is_ready:  # spares a one-row prediction the general path
            return self._surveyed(X if X.flags.carray and X.dtype.isnative else as_matrix(X))

        source = open_source(X)
        self._check_columns(source, owner)
        if source.is_frame and source.shape[0] <= FEW_ROWS and not self._has_huge_levels:
            return self._surveyed(self._encode_cells(source))
        numeric = source.numeric()
        if sp.issparse(numeric) and self.categories:
            return self._surveyed(self._encode_sparse_levels(as_matrix(numeric)))
        if numeric is not None and (self._only_numbers or sp.issparse(numeric)):
            return self._surveyed(as_matrix(numeric))
        return self._surveyed(self._encode_columns(source, None))

    def _encode_sparse_levels(self, X: Any) -> Any:
        """Only the categorical columns are ever dense."""
        places = np.array(list(self.categories))
        source = Source(X[:, places].toarray())
        columns = enumerate(self.categories.values())
        levels = sp.coo_array(
            np.column_stack([c.encode(source.column(i), False) for i, c in columns])
        )
        X.data[np.isin(X.indices, places)] = 0
        return as_matrix(X + sp.csr_array((levels.data, (levels.row, places[levels.col])), X.shape))

    def _encode_cells(self, source: Source) -> Array:
        rows = list(source.rows())
        X = np.empty(source.shape)
        index = 0
        try:
            for index, cells in enumerate(zip(*rows, strict=True)):
                encode = self.column(index).encode_cell
                X[:, index] = [encode(cell, True) for cell in cells]
        except (ValueError, TypeError, OverflowError):
            with _naming(self.names, index):
                raise
        return X

    def _encode_columns(self, source: Source, raw: list[Any] | None) -> Array:
        columns = [self.column(index) for index in range(self.n_features)]
        # A float64 query must keep its precision, so only training tables are ever narrowed.
        single = raw is not None and all(
            column.kind == CATEGORY or np.can_cast(column.dtype, np.float32) for column in columns
        )
        by_column = np.empty(source.shape[::-1], np.float32 if single else np.float64)
        for index, column in enumerate(columns):
            with _naming(self.names, index):
                values = source.column(index) if raw is None else raw[index]
                by_column[index] = column.encode(values, source.is_frame)
        return np.ascontiguousarray(by_column.T)

    def _surveyed(self, X: Any) -> Rows:
        has_missing, has_infinity = find_nonfinite(X)
        if has_infinity:
            found = X.indices[np.isinf(X.data)] if sp.issparse(X) else np.isinf(X).nonzero()[1]
            with _naming(self.names, int(found.min())):
                raise ValueError("it contains infinity. Use NaN for a missing value")
        return Rows(X, has_missing)

    def _check_columns(self, source: Source, owner: str) -> None:
        # The wording is scikit-learn's, which users' warning filters and its own checks match.
        if self.names and source.names and source.names != self.names:
            raise ValueError(describe_mismatch(self.names, source.names))
        if source.shape[1] != self.n_features:
            raise ValueError(
                f"X has {source.shape[1]} features, but {owner} is expecting "
                f"{self.n_features} features as input."
            )
        if self.names and not source.names:
            warnings.warn(
                f"X does not have valid feature names, but {owner} was fitted with feature names",
                stacklevel=5,
            )
        elif source.names and not self.names:
            warnings.warn(
                f"X has feature names, but {owner} was fitted without feature names", stacklevel=5
            )

    def to_state(self) -> State:
        special = [
            {"index": index, "kind": c.kind, "dtype": c.dtype, "levels": list(c.levels)}
            for index, c in self.special.items()
        ]
        names = list(self.names) if self.names else None
        return {
            "n_features": self.n_features,
            "names": names,
            "dtype": self.dtype,
            "special": special,
        }

    @classmethod
    def from_state(cls, state: State) -> "Schema":
        n_features, names = state["n_features"], state["names"]
        special = {
            c["index"]: Column(c["kind"], c["dtype"], tuple(c["levels"])) for c in state["special"]
        }
        valid = (
            type(n_features) is int
            and 0 < n_features <= MAX_FEATURES
            and (names is None or [type(name) for name in names] == [str] * len(names))
            and (names is None or len(set(names)) == len(names) == n_features)
            and all(type(index) is int and 0 <= index < n_features for index in special)
            and all(
                column.kind in DESCRIPTIONS
                and np.dtype(column.dtype).kind in "biuf"
                and all(isinstance(level, str | int | float) for level in column.levels)
                and sorted_levels(column.levels) == column.levels
                for column in [*special.values(), Column(NUMBER, state["dtype"])]
            )
        )
        if not valid:
            raise ValueError("its description of the columns is not valid")
        return cls(n_features, tuple(names) if names else None, state["dtype"], special)


class Table(NamedTuple):
    schema: Schema
    rows: Rows


def learn_table(X: Data, categorical_features: Any) -> Table:
    """Learn a training table's columns, and encode it."""
    source = open_source(X)
    n_features = source.shape[1]
    chosen = _chosen_columns(categorical_features, source)
    numeric = source.numeric()
    if numeric is not None and not chosen:
        schema = Schema(n_features, source.names, numeric.dtype.name, {})
        return Table(schema, schema._surveyed(as_matrix(numeric)))
    if sp.issparse(numeric):
        raise ValueError("A sparse X cannot have categorical_features. Pass a frame or an array.")

    raw, special = [], {}
    for index in range(n_features):
        with _naming(source.names, index):
            raw.append(source.column(index))
            special[index] = learn_column(raw[index], None if chosen is None else index in chosen)
        if chosen is None and special[index].kind == CATEGORY and reads_as_numbers(raw[index]):
            warnings.warn(
                f"Column {_label(source.names, index)} is text that mostly reads as numbers or "
                "dates, and is taken as unordered categories. Convert it or, if that is meant, "
                "give it a category type or list it in categorical_features.",
                stacklevel=4,
            )
    dtype = "float64" if numeric is None else numeric.dtype.name
    schema = Schema(n_features, source.names, dtype, special)
    return Table(schema, schema._surveyed(schema._encode_columns(source, raw)))


def join_schemas(parts: list[Schema]) -> Schema:
    """The schema that the parts of a table would have given together."""
    first, special = parts[0], {}
    for index in sorted({index for part in parts for index in part.special}):
        with _naming(first.names, index):
            special[index] = join_columns([part.column(index) for part in parts])
    dtype = np.result_type(*{part.dtype for part in parts}).name
    return Schema(first.n_features, first.names, dtype, special)


def describe_mismatch(fitted: tuple[str, ...], given: tuple[str, ...]) -> str:
    def listing(title: str, names: list[str]) -> str:
        shown = names[:10] + ["..."] * (len(names) > 10)
        return f"{title}\n" + "".join(f"- {name}\n" for name in shown) if names else ""

    unseen, missing = sorted(set(given) - set(fitted)), sorted(set(fitted) - set(given))
    details = listing("Feature names unseen at fit time:", unseen)
    details += listing("Feature names seen at fit time, yet now missing:", missing)
    moved = [name for name, expected in zip(given, fitted, strict=False) if name != expected]
    return "The feature names should match those that were passed during fit.\n" + (
        details
        or listing(
            "Feature names must be in the same order as they were in fit.\n"
            "Select the columns by feature_names_in_. Out of place:",
            moved,
        )
    )


def _chosen_columns(categorical_features: Any, source: Source) -> set[int] | None:
    """The columns that the user calls categorical, or None to go by their types."""
    if isinstance(categorical_features, str):
        return None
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


def _label(names: tuple[str, ...] | None, index: int) -> str:
    return repr(names[index]) if names else str(index)


@contextmanager
def _naming(names: tuple[str, ...] | None, index: int) -> Iterator[None]:
    """Put the column's name in front of an error about its values."""
    try:
        yield
    except (ValueError, TypeError, OverflowError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"Column {_label(names, index)} cannot be used: {error}.") from None
