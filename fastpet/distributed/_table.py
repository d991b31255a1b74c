"""A Dask table's partitions, what they agree on, and samples of their rows."""

from dataclasses import replace
from typing import Any, NamedTuple

import joblib
import numpy as np
import scipy.sparse as sp

from .._data.learning import TableSurvey, infer_schema, survey_table
from .._data.schema import Schema, Table
from .._data.sources import take_rows
from .._data.validation import Validation
from .._data.vectors import read_weights
from .._extras import import_extra
from .._model.task import Task
from .._training.examples import Examples
from .._training.streaming import DEFAULT_MEMORY
from .._training.trainer import Trainer
from .._types import Array, Data, Floats, Rows


class Agreed(NamedTuple):
    """What all partitions have together."""

    schema: Schema
    task: Task


class Survey(NamedTuple):
    table: TableSurvey
    examples: Array  # of y: each class, or the largest number
    totals: Floats  # the weight that each stands for
    counts: Floats  # and the rows
    n_rows: int  # of positive weight
    row_cells: float


class Partition(NamedTuple):
    X: Data
    y: Data
    weights: Floats
    counted: Array  # the rows of positive weight

    @classmethod
    def of(cls, X: Data, y: Data, weights: Data = None) -> "Partition":
        """All its rows may weigh nothing."""
        if X.shape[0] or len(y):
            is_absent = weights is not None and not np.any(weights)
            weights = np.zeros(X.shape[0]) if is_absent else read_weights(weights, X.shape[0])
        weights = np.empty(0) if weights is None else weights
        return cls(X, y, weights, np.flatnonzero(weights))

    def drawn(self, count: int, seed: int) -> Array:
        return np.sort(np.random.default_rng(seed).choice(self.counted, count, replace=False))


def delayed(*arguments: Any, **options: Any) -> Any:
    return import_extra("dask", "dask").delayed(*arguments, **options)


def held(value: Any) -> Any:
    """One copy in a graph, however many tasks take it."""
    return delayed(value, traverse=False)


def is_frame(table: Data) -> bool:
    if not hasattr(table, "to_delayed"):
        raise TypeError(f"Expected a Dask frame or array, not {type(table).__name__}.")
    return hasattr(table, "map_partitions")


def in_whole_rows(X: Data) -> Data:
    return X.rechunk({1: -1}) if X.numblocks[1] > 1 else X


def _partitions(X: Data, *vectors: Data) -> list[Any]:
    if not is_frame(X) and X.ndim == 2:
        X = in_whole_rows(X)
        vectors = tuple(
            x if is_frame(x) or X.shape[:1] != x.shape else x.rechunk(X.chunks[:1]) for x in vectors
        )
    # Optimised apart, two frames would each redo a shuffle, and might order its rows differently.
    parts = [
        list(x.to_delayed(optimize_graph=False)) if is_frame(x) else x.to_delayed().ravel()
        for x in (X, *vectors)
    ]
    for name, own in zip(["y", "sample_weight"], parts[1:], strict=False):
        if len(own) != len(parts[0]):
            raise ValueError(
                f"X has {len(parts[0])} partitions and {name} {len(own)}; they must match."
            )
    return [delayed(Partition.of)(*x) for x in zip(*parts, strict=True)]


def _survey(partition: Partition, trainer: Trainer) -> Survey | None:
    X, y, weights, counted = partition
    if not len(counted):
        return None
    table, condense = survey_table(X, trainer.categorical_features, y), trainer.task_class.condense
    examples, totals = condense(y, weights)
    counts = totals if (weights == 1).all() else condense(y, np.ones(len(weights)))[1]
    return Survey(table, examples, totals, counts, len(counted), X.size / X.shape[0])


def _draw(partition: Partition, agreed: Agreed, counts: Array, seed: int) -> list[Any]:
    """A partition's encoded rows for each sample."""
    X, y, weights, _ = partition
    targets = agreed.task.read(y, len(weights))
    drawn = (partition.drawn(count, seed + number) for number, count in enumerate(counts))
    return [
        (agreed.schema.encode(take_rows(X, rows)), targets[:, rows], weights[rows])
        if len(rows)
        else None
        for rows in drawn
    ]


def examples_of(pieces: list[Any], agreed: Agreed) -> Examples:
    """From what each partition gave to one sample."""
    parts, targets, of_parts = zip(*filter(None, pieces), strict=True)
    stack = sp.vstack if sp.issparse(parts[0].X) else np.vstack
    rows = Rows(stack([part.X for part in parts]), any(part.has_missing for part in parts))
    y, weights = np.hstack(targets), np.hstack(of_parts)
    target = agreed.task.for_part(y).target(y, weights)
    return Examples(Table(agreed.schema, rows), target, Validation(weights))


class DaskTable:
    """Making it takes one pass over the partitions."""

    def __init__(self, trainer: Trainer, X: Data, y: Data, sample_weight: Data) -> None:
        parts = _partitions(X, y, *([] if sample_weight is None else [sample_weight]))
        shared = held(trainer)
        found = import_extra("dask", "dask").compute(*(delayed(_survey)(x, shared) for x in parts))
        self.parts = [part for part, survey in zip(parts, found, strict=True) if survey]
        if not (surveys := list(filter(None, found))):
            raise ValueError("X has no rows, or none of positive weight.")
        tables, examples, totals, counts, self.sizes, row_cells = zip(*surveys, strict=True)
        self.n_rows, self.row_cells = sum(self.sizes), np.average(row_cells, weights=self.sizes)

        # An example stands for many rows, so their number must reach the task as its weight.
        options, weights = dict(trainer.task_options), np.concatenate(totals)
        balanced_by = np.concatenate(counts) if options.pop("balances_by_rows", False) else weights
        learner = replace(trainer, task_options=options)
        task, numbers = learner.learn_task(np.concatenate(examples), balanced_by)
        self.agreed = Agreed(infer_schema(list(tables)), task)
        self.totals = task.totals(task.target(numbers, weights))[0]  # in each of the task's columns

    def shares(self, size: int, seeds: list[int]) -> Array:
        """The rows that each partition gives to each sample, rounded at a random offset."""
        ends = np.cumsum([0, *self.sizes], dtype=np.int64)
        offsets = np.array(seeds, np.int64) % self.n_rows
        return np.diff((ends[:, np.newaxis] * min(size, self.n_rows) + offsets) // ends[-1], axis=0)

    def samples(self, shares: Array, seeds: list[int]) -> list[list[Any]]:
        """For each, the delayed pieces that `examples_of` takes. A partition has its own seed."""
        draw, agreed = delayed(_draw, nout=shares.shape[1]), held(self.agreed)
        rows = zip(self.parts, shares, seeds, strict=True)
        pieces = [draw(part, agreed, counts, seed) for part, counts, seed in rows]
        return list(map(list, zip(*pieces, strict=True)))


class Cluster(NamedTuple):
    client: Any  # None where Dask runs in this process
    n_workers: int
    n_threads: int  # the least that any worker has
    memory: int  # likewise

    @classmethod
    def current(cls) -> "Cluster":
        try:
            client = import_extra("distributed", "dask").get_client()
        except ValueError:
            return cls(None, 1, joblib.cpu_count(), DEFAULT_MEMORY)
        threads = client.nthreads()
        workers = client.scheduler_info(n_workers=len(threads))["workers"]  # by default just five
        limits = [worker["memory_limit"] for worker in workers.values()]
        memory = min(filter(None, limits), default=DEFAULT_MEMORY)
        return cls(client, max(len(threads), 1), min(threads.values(), default=1), memory)
