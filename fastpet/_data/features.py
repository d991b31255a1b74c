"""Features that are made from columns. Trees split on both, and users see only the columns."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property
from typing import Any, ClassVar

import numpy as np

from .._types import Array, Data, Floats, Reader, Rows, State, dense
from .cells import CATEGORY, NUMBER
from .columns import Column
from .levels import Level
from .schema import Schema
from .sources import Cells, open_source
from .words import tokens_of

DAY = 86_400  # seconds
ZONED_SECONDS = (-2_208_988_800, 4_102_444_800)
MAX_NAMED = 2**20  # columns of a table that features are made from
CYCLE = 146_097  # days, after which the calendar repeats


@dataclass(frozen=True)
class Feature:
    """One or more numbers for each row. `cells` are its columns' values, as rows by columns."""

    columns: tuple[int, ...]

    name: ClassVar[str]

    def describe(self, names: list[str]) -> list[str]:
        """A name for each of its numbers, given its columns' names."""
        raise NotImplementedError

    def fill(self, out: Floats, cells: Floats, schema: Schema) -> None:
        raise NotImplementedError

    def fits(self, schema: Schema) -> bool:
        """Whether a saved one makes sense."""
        return True

    def as_column(self, schema: Schema) -> Column:
        return Column(NUMBER, "float32")

    @property
    def shares(self) -> Floats:
        """Each column's part in what it does."""
        return np.full(len(self.columns), 1 / len(self.columns))

    def share_out(self, credit: Floats, cells: Floats) -> Floats:
        """From rows by outputs, to rows by its columns by outputs."""
        return credit[:, np.newaxis] * self.shares[:, np.newaxis]


def utc_offsets(instants: Floats, zone: str) -> Floats:
    """In seconds. Outside the years 1900 to 2100, the nearer of those stands in."""
    if zone in ("", "UTC"):
        return np.zeros_like(instants)
    import pandas as pd

    ticks = np.clip(np.nan_to_num(instants.ravel()), *ZONED_SECONDS).astype(np.int64)
    local = pd.DatetimeIndex(ticks.view("M8[s]"), tz="UTC").tz_convert(zone).tz_localize(None)
    offsets: Floats = local.to_numpy("M8[s]").view(np.int64) - ticks
    return offsets.reshape(instants.shape)


@cache
def calendar(part: str) -> Array:
    """A part of each day's date, for one cycle from 1970."""
    days = np.arange(CYCLE).astype("M8[D]")
    months = days.astype("M8[M]")
    of_month = (days - months).astype(np.int16) + 1
    if part == "weekday":
        return ((np.arange(CYCLE) + 3) % 7).astype(np.int16)
    return of_month if part == "day" else 100 * (months.astype(np.int16) % 12 + 1) + of_month


@dataclass(frozen=True)
class DatePart(Feature):
    part: str

    name = "date part"
    PERIODS: ClassVar[dict[str, int]] = {"hour": 1, "weekday": 7, "day": 31, "month and day": 365}

    def describe(self, names: list[str]) -> list[str]:
        return [f"{self.part} of {names[0]}"]

    def fill(self, out: Floats, cells: Floats, schema: Schema) -> None:
        cells = cells + utc_offsets(cells, schema.column(self.columns[0]).zone)
        days = np.floor(cells / DAY)
        if self.part == "hour":
            out[:] = (cells - days * DAY) / 3600
        else:
            found = calendar(self.part)[(np.nan_to_num(days) % CYCLE).astype(np.intp)]
            out[:] = np.where(np.isnan(days), np.nan, found)

    def fits(self, schema: Schema) -> bool:
        return len(self.columns) == 1 and self.part in self.PERIODS


@dataclass(frozen=True)
class Pair(Feature):
    sign: str

    name = "pair"
    OPERATIONS: ClassVar[dict[str, Any]] = {
        "+": np.add,
        "-": np.subtract,
        "*": np.multiply,
        "/": np.divide,
    }

    def describe(self, names: list[str]) -> list[str]:
        return [f" {self.sign} ".join(names)]

    def fill(self, out: Floats, cells: Floats, schema: Schema) -> None:
        out[:, 0] = self.OPERATIONS[self.sign](*cells.T)

    def fits(self, schema: Schema) -> bool:
        return len(self.columns) == 2 and self.sign in self.OPERATIONS


@dataclass(frozen=True)
class Line(Feature):
    """The sum of weight * (cell - centre) / scale, in which a missing cell adds nothing."""

    centres: tuple[float, ...]
    scales: tuple[float, ...]
    weights: tuple[float, ...]

    name = "line"

    def describe(self, names: list[str]) -> list[str]:
        leading = [names[place] for place in np.argsort(-self.shares)[:3]]
        return [f"weighted sum of {', '.join(leading)}" + " and others" * (len(names) > 3)]

    @cached_property
    def factors(self) -> Floats:
        return np.divide(self.weights, self.scales)

    def _terms(self, cells: Floats) -> Floats:
        return np.where(np.isnan(cells), 0, (cells - self.centres) * self.factors)

    def fill(self, out: Floats, cells: Floats, schema: Schema) -> None:
        total = np.zeros(len(cells))
        for column, centre, factor in zip(cells.T, self.centres, self.factors, strict=True):
            term = (column - centre) * factor  # added in one order, for any batch
            np.add(total, term, out=total, where=term == term)
        out[:, 0] = total

    def fits(self, schema: Schema) -> bool:
        numbers = np.array([self.centres, self.scales, self.weights], np.float64)
        return numbers.shape[1:] == (len(self.columns),) and bool(np.isfinite(numbers).all())

    @property
    def shares(self) -> Floats:
        return np.abs(self.weights) / (np.abs(self.weights).sum() or 1)

    def share_out(self, credit: Floats, cells: Floats) -> Floats:
        """By each term's part in the sum. Where the terms cancel, their sizes take over."""
        terms = self._terms(cells)
        total, sizes = terms.sum(axis=1, keepdims=True), np.abs(terms) + 1e-100
        signed = terms * total / (total**2 + 0.1 * (sizes**2).sum(axis=1, keepdims=True))
        rest = (1 - signed.sum(axis=1, keepdims=True)) / sizes.sum(axis=1, keepdims=True)
        return credit[:, np.newaxis] * (signed + rest * sizes)[:, :, np.newaxis]


@dataclass(frozen=True)
class Cross(Feature):
    """A category whose levels are combinations of its columns' levels, missing ones included."""

    numbers: tuple[int, ...]  # of the combinations, ascending

    name = "cross"
    MAX_NUMBER: ClassVar[int] = 2**53  # that float64 holds exactly

    def describe(self, names: list[str]) -> list[str]:
        return [" with ".join(names)]

    def bases(self, schema: Schema) -> list[int]:
        """A combination's number has a digit for each column. The greatest is a missing level."""
        return [int(schema.n_levels[index]) + 1 for index in self.columns]

    def numbers_of(self, cells: Array, schema: Schema) -> Array:
        numbers = np.zeros(len(cells), np.int64)
        for levels, base in zip(cells.T, self.bases(schema), strict=True):
            numbers = numbers * base + np.fmin(levels, base - 1).astype(np.int64)
        return numbers

    @cached_property
    def _known(self) -> Array:
        return np.array(self.numbers, np.int64)

    def fill(self, out: Floats, cells: Floats, schema: Schema) -> None:
        numbers = self.numbers_of(cells, schema)
        places = np.searchsorted(self._known[:-1], numbers)
        out[:, 0] = np.where(self._known[places] == numbers, places, np.nan)

    def takes(self, schema: Schema) -> bool:
        return all(index in schema.categories for index in self.columns)

    def fits(self, schema: Schema) -> bool:
        end = math.prod(self.bases(schema))
        is_ascending = bool((np.diff([-1, *self.numbers, end]) > 0).all())
        return self.takes(schema) and end <= self.MAX_NUMBER and bool(self.numbers) and is_ascending

    def as_column(self, schema: Schema) -> Column:
        all_levels = [(*schema.column(index).levels, "missing") for index in self.columns]
        return Column(CATEGORY, levels=_Combinations(all_levels, self._known))


@dataclass(frozen=True)
class Numbered(Cross):
    """A column of whole numbers as a category, for where they only name things, such as shops."""

    name = "numbered"

    def describe(self, names: list[str]) -> list[str]:
        return [f"{names[0]} as a category"]

    def bases(self, schema: Schema) -> list[int]:
        return [self.MAX_NUMBER]

    def numbers_of(self, cells: Array, schema: Schema) -> Array:
        """-1 for any value that is no such number."""
        values = cells[:, 0]
        is_number = (values == np.floor(values)) & (values >= 0) & (values < self.MAX_NUMBER)
        return np.where(is_number, values, -1).astype(np.int64)

    def takes(self, schema: Schema) -> bool:
        return len(self.columns) == 1

    def as_column(self, schema: Schema) -> Column:
        return Column(CATEGORY, levels=self.numbers)


class _Combinations(Sequence[str]):
    """Their names, which are many and seldom shown, and so are spelled out on demand."""

    def __init__(self, all_levels: list[tuple[Level, ...]], numbers: Array) -> None:
        self.all_levels, self.numbers = all_levels, numbers

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, place: Any) -> Any:
        digits = np.unravel_index(self.numbers[place], list(map(len, self.all_levels)))
        return " with ".join(str(x[i]) for x, i in zip(self.all_levels, digits, strict=True))


@dataclass(frozen=True)
class Words(Feature):
    """For each token, 1 if the text has it."""

    tokens: tuple[str, ...]
    has_runs: bool
    is_of_any_script: bool = True

    name = "words"

    def describe(self, names: list[str]) -> list[str]:
        return [f"{names[0]} has {token!r}" for token in self.tokens]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {token: place for place, token in enumerate(self.tokens)}

    def read(self, texts: list[Any]) -> Array:
        found, places = np.zeros((len(texts), len(self.tokens)), bool), self._places
        for row, text in zip(found, texts, strict=True):
            row[
                [
                    places[x]
                    for x in tokens_of(text, self.has_runs, self.is_of_any_script)
                    if x in places
                ]
            ] = True
        return found

    def fill(self, out: Floats, cells: Floats, schema: Schema) -> None:
        """Text that is no level was read with the table, and stays."""
        is_level, levels = ~np.isnan(cells[:, 0]), schema.column(self.columns[0]).levels
        numbers, places = np.unique(cells[is_level, 0].astype(np.intp), return_inverse=True)
        out[is_level] = self.read([levels[number] for number in numbers])[places]

    def fits(self, schema: Schema) -> bool:
        return len(self.columns) == 1 and self.columns[0] in schema.categories and bool(self.tokens)


FEATURES: dict[str, type[Feature]] = {
    x.name: x for x in (DatePart, Pair, Line, Cross, Numbered, Words)
}


@dataclass(frozen=True)
class Features:
    """A table's columns, and then all that is made from them."""

    schema: Schema
    made: tuple[Feature, ...] = ()

    @cached_property
    def _names(self) -> list[list[str]]:
        names = self.schema.feature_names() if self.made else []
        return [x.describe([names[index] for index in x.columns]) for x in self.made]

    def __iter__(self) -> Iterator[tuple[Feature, slice]]:
        """Each that is made, and where its numbers lie."""
        start = self.schema.n_features
        for feature, names in zip(self.made, self._names, strict=True):
            yield feature, slice(start, start := start + len(names))

    @cached_property
    def wide(self) -> Schema:
        """As if every feature were a column. It reads no table."""
        if not self.made:
            return self.schema
        special = dict(self.schema.special)
        for feature, span in self:
            special |= dict.fromkeys(range(span.start, span.stop), feature.as_column(self.schema))
        names = (*self.schema.feature_names(), *(x for names in self._names for x in names))
        return replace(self.schema, n_features=len(names), names=names, special=special)

    def _with_room(self, X: Array) -> Array:
        return np.pad(dense(X), [(0, 0), (0, self.wide.n_features - X.shape[1])])

    def open(self, X: Data, owner: str) -> Reader:
        """The columns. Text that is no level has no number, so its words are read here."""
        table, texts = self.schema.open(X, owner), []
        for feature, span in self if self.made and table.size else ():
            if isinstance(feature, Words):
                source = self.schema.in_training_order(open_source(X), owner)
                (column,) = open_source(source.take_columns([*feature.columns])).raw_columns()
                if isinstance(cells := source.read(column), Cells):
                    texts.append((feature, span, cells))

        def read(start: int, end: int) -> Rows:
            rows = table.read(start, end)
            rows = rows._replace(X=self._with_room(rows.X))
            for feature, span, (distinct, places, *_) in texts:
                (new,) = np.nonzero(np.isnan(rows.X[:, feature.columns[0]]))
                found = (
                    distinct[x] if x >= 0 else ""
                    for x in (start + new if places is None else places[start + new])
                )
                rows.X[new, span] = feature.read([x if isinstance(x, str) else "" for x in found])
            return rows

        return Reader(table.size, self.wide.n_features, read) if texts else table

    def extend(self, rows: Rows) -> Rows:
        """As the trees take them. Each feature is rounded to float32, whatever the table's type."""
        if not self.made:
            return rows
        X, has_missing = self._with_room(rows.X), rows.has_missing
        with np.errstate(all="ignore"):
            for feature, span in self:
                found = X[:, span].astype(np.float32)
                feature.fill(found, X[:, feature.columns].astype(np.float64), self.schema)
                is_finite = np.isfinite(found)
                X[:, span] = np.where(is_finite, found, np.nan)
                has_missing = has_missing or not is_finite.all()
        return Rows(X, has_missing)

    def gather(self, amounts: Floats) -> Floats:
        """From an amount for each feature, to one for each column."""
        found = amounts[: self.schema.n_features].copy()
        for feature, span in self:
            found[list(feature.columns)] += amounts[span].sum() * feature.shares
        return found

    def gather_rows(self, credit: Floats, rows: Rows) -> Floats:
        """The same, for rows by features by outputs."""
        found = credit[:, : self.schema.n_features]
        for feature, span in self:
            cells = rows.X[:, feature.columns].astype(np.float64)
            found[:, feature.columns] += feature.share_out(credit[:, span].sum(axis=1), cells)
        return found

    def to_state(self) -> list[State]:
        return [
            {"name": x.name} | {k: list(v) if type(v) is tuple else v for k, v in asdict(x).items()}
            for x in self.made
        ]

    @classmethod
    def from_state(cls, states: list[State], schema: Schema) -> "Features":
        made = []
        if states and schema.n_features > MAX_NAMED:
            raise ValueError("its description of the features is not valid")
        for state in states:
            fields = {
                k: tuple(v) if type(v) is list else v for k, v in state.items() if k != "name"
            }
            made.append(feature := FEATURES[state["name"]](**fields))
            are_columns = all(
                type(x) is int and 0 <= x < schema.n_features for x in feature.columns
            )
            if not (feature.columns and are_columns and feature.fits(schema)):
                raise ValueError("its description of the features is not valid")
        return cls(schema, tuple(made))
