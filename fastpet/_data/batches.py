"""Read a lazy table in batches: a polars LazyFrame, a DuckDB relation or an Arrow dataset."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from .._types import Array, Data, Floats
from .learning import infer_schema, survey_table
from .schema import Schema
from .sources import Cells, Numbers, ReadSource, as_arrow_table, is_lazy, open_source

BATCH_CELLS, LEAST_BATCH_ROWS = 1 << 20, 1 << 10
TEXT_TYPES = nw.String, nw.Categorical, nw.Enum


class Batch(NamedTuple):
    start: int  # the number of its first row
    X: ReadSource
    frame: Any  # with the vectors' columns too


class FirstReading(NamedTuple):
    schema: Schema
    sample: Any  # a frame of rows that were drawn evenly
    rows: Array  # their numbers
    extremes: Floats  # each column's least and greatest number, or NaN
    vectors: Any  # a frame of all rows' vectors, if they were kept


def _native_batches(X: Data, n_rows: int) -> Iterable[Any]:
    if hasattr(X, "collect_batches"):
        return X.collect_batches(chunk_size=n_rows)
    if hasattr(X, "to_batches"):
        return X.to_batches(batch_size=n_rows, batch_readahead=2, fragment_readahead=1)
    return X.to_arrow_reader(n_rows)


def _checksum(column: Numbers | Cells) -> int:
    """The same for any order of the rows, and for any way to cut them into batches."""
    if isinstance(column, Numbers):
        values = column.values[column.values == column.values].astype(np.float64)
        return int(np.sum(values.view(np.uint64) ^ values.view(np.uint64) >> np.uint64(29)))
    hashes = np.array([hash(str(x)) * (x is not None) for x in [*column.distinct, None]], np.int64)
    return int(np.sum(hashes if column.places is None else hashes[column.places]))


def _extremes(column: Numbers | Cells) -> list[float]:
    if isinstance(column, Cells):
        return [np.nan, np.nan]
    return [np.fmin.reduce(column.values), np.fmax.reduce(column.values)]


class LazyTable:
    """`vectors` are y, the weights and the like: each a column's name, a list of names or None."""

    def __init__(self, X: Data, *vectors: Data) -> None:
        self.native, self.vectors, self.named = X, vectors, list[str]()
        names = (
            X.schema.names
            if hasattr(X, "to_batches")
            else nw.from_native(X).collect_schema().names()
        )
        for vector in (x for x in vectors if x is not None):
            for name in vector if isinstance(vector, list | tuple) else [vector]:
                if not isinstance(name, str):
                    raise ValueError(
                        "With a lazy X, y and other vectors name its columns, but one is a "
                        f"{type(name).__name__}."
                    )
                if name not in names:
                    raise ValueError(f"X has no column {name!r}. It starts with {names[:10]}.")
                self.named += [name] * (name not in self.named)
        self.features = [name for name in names if name not in self.named]
        self.n_rows, self._checksums = 0, list[int]()

    def frames(self) -> Iterator[Any]:
        n_rows = max(BATCH_CELLS // max(len(self.features), 1), LEAST_BATCH_ROWS)
        has_rows = False
        for native in _native_batches(self.native, n_rows):
            if len(native):
                has_rows = True
                yield nw.from_native(as_arrow_table(native), eager_only=True)
        if not has_rows:
            raise ValueError("X has no rows.")

    def batches(self) -> Iterator[Batch]:
        """Each reading must give the rows that the first did, though in any order."""
        start, checksums = 0, [0] * (len(self.features) + len(self.named))
        for frame in self.frames():
            if self.n_rows and start + len(frame) > self.n_rows:
                self._refuse("more rows")
            whole = ReadSource.of(open_source(frame.select(self.features + self.named).to_native()))
            checksums = [
                (x + _checksum(y)) % 2**64 for x, y in zip(checksums, whole.table, strict=True)
            ]
            yield Batch(start, whole.take_columns(list(range(len(self.features)))), frame)
            start += len(frame)
        if start < self.n_rows:
            self._refuse("fewer rows")
        for name, now, before in zip(
            self.features + self.named, checksums, self._checksums, strict=False
        ):
            if now != before:
                self._refuse(f"other values in column {name!r}")
        self.n_rows, self._checksums = start, checksums

    def _refuse(self, what: str) -> None:
        raise ValueError(
            f"X is read twice, and gave {what} the second time. Its files have changed, or its "
            "query draws at random. Write its rows to files, and fit on those."
        )

    def table_in(self, frame: Any) -> Data:
        return frame.select(self.features).to_native()

    def vectors_in(self, frame: Any) -> list[Data]:
        def read(name: str) -> Array:
            if frame[name].dtype not in TEXT_TYPES:
                return frame[name].to_numpy()
            (cells,) = open_source(frame.select(name).to_native()).columns_to_encode()
            assert isinstance(cells, Cells)
            places = slice(-1) if cells.places is None else cells.places
            return np.array([*cells.distinct, None], object)[places]  # rows share their text

        return [
            x and (read(x) if isinstance(x, str) else frame.select(list(x)).to_native())
            for x in self.vectors
        ]

    def read_first(
        self, categorical_features: Any, n_drawn: int, keeps_vectors: bool
    ) -> FirstReading:
        """The sample is the rows with the least random keys, so the batches' size plays no part."""
        random, bar = np.random.default_rng(0), 1.0
        surveys, extremes, vectors = [], [], []
        frames, keys, rows = list[Any](), list[Floats](), list[Array]()

        def thin() -> float:
            """Return the greatest key that is kept."""
            all_keys = np.concatenate(keys)
            kept = np.sort(np.argsort(all_keys)[:n_drawn])
            frames[:], keys[:] = [nw.concat(frames)[kept]], [all_keys[kept]]
            rows[:] = [np.concatenate(rows)[kept]]
            return float(keys[0].max())

        for start, X, frame in self.batches():
            surveys.append(survey_table(X, categorical_features, self.vectors_in(frame)[0]))
            extremes.append(list(map(_extremes, X.table)))
            if keeps_vectors and self.named:
                vectors.append(frame.select(self.named))
            own_keys = random.random(len(frame))
            (drawn,) = np.nonzero(own_keys < bar)
            frames.append(frame[drawn])
            keys.append(own_keys[drawn])
            rows.append(start + drawn)
            if sum(map(len, keys)) > 1.25 * n_drawn:
                bar = thin()
        thin()
        lows, highs = np.array(extremes, np.float64).T
        bounds = np.array([np.fmin.reduce(lows, axis=1), np.fmax.reduce(highs, axis=1)])
        return FirstReading(
            infer_schema(surveys),
            frames[0],
            rows[0],
            bounds,
            nw.concat(vectors) if vectors else None,
        )


def in_memory(X: Data, *vectors: Data) -> tuple[Data, ...]:
    """A table and its vectors. A lazy one is read whole."""
    if not is_lazy(X):
        return X, *vectors
    lazy = LazyTable(X, *vectors)
    frame = nw.concat(list(lazy.frames()))
    return lazy.table_in(frame), *lazy.vectors_in(frame)
