"""Fit a forest on a table that memory may not hold: grow on a sample, and count all rows."""

from dataclasses import replace
from numbers import Integral
from typing import Any, TypeGuard

import narwhals.stable.v2 as nw
import numpy as np

from .._data.batches import LazyTable
from .._data.schema import Table
from .._data.validation import Validation
from .._data.vectors import read_groups, read_weights
from .._model.leaves import Counts
from .._model.model import Model
from .._model.record import Fitted
from .examples import Examples
from .forest import ForestTrainer
from .recounting import recounted
from .trainer import Trainer

DEFAULT_MEMORY = 2**33
SAMPLE_SHARE = 0.15  # of the memory, for a sample and the trees' growth


def can_grow_on_a_sample(trainer: Trainer) -> TypeGuard[ForestTrainer]:
    is_forest = isinstance(trainer, ForestTrainer) and trainer.has_independent_trees
    return is_forest and trainer.earlier is None


def affordable_rows(trainer: ForestTrainer, row_cells: float, memory: int) -> int:
    """Three copies of a row; the grower's scratch; and the nodes, if they grow with the sample."""
    node_bytes = 4 * (trainer.n_estimators or 1) if trainer.max_samples is None else 0
    return int(SAMPLE_SHARE * memory / (24 * row_cells + 200 + node_bytes))


def rows_a_tree(trainer: ForestTrainer, n_rows: int) -> Any:
    """A float `max_samples` is a share of all rows, and not of the sample."""
    size = trainer.max_samples
    return size if size is None or isinstance(size, Integral) else max(int(size * n_rows), 1)


def fit_lazy(trainer: ForestTrainer, lazy: LazyTable) -> Fitted:
    """A table that fits in the sample is fitted as any other."""
    size = affordable_rows(trainer, len(lazy.features), DEFAULT_MEMORY)
    first = lazy.read_first(trainer.categorical_features, size, keeps_vectors=True)
    sample, rows = lazy.table_in(first.sample), first.rows
    if len(rows) == lazy.n_rows:
        return trainer.fit(trainer.read(sample, *lazy.vectors_in(first.sample)))

    y, weights, groups = lazy.vectors_in(first.vectors)
    weights = read_weights(weights, lazy.n_rows)
    task, numbers = trainer.learn_task(y, weights)
    numbers = numbers[..., rows]
    examples = Examples(
        Table(first.schema, first.schema.encode(sample)),
        task.for_part(numbers).target(numbers, weights[rows]),
        Validation(weights[rows], read_groups(None if groups is None else groups[rows], len(rows))),
    )
    del first, sample
    per_tree = rows_a_tree(trainer, lazy.n_rows)
    trainer = replace(trainer, oob_score=False, max_samples=per_tree and min(per_tree, size))
    model, record = trainer.fit(
        examples.with_copies(trainer.n_jobs) if trainer.learns_from_held_out else examples
    )
    del examples
    if task.leaves_class is Counts and model.calibration is None:  # which holds for these counts
        model = _with_all_counts(model, lazy, size)
    return Fitted(model, record).noting(changed_by="a fit on a sample of a lazy table", origin=None)


def _with_all_counts(model: Model, lazy: LazyTable, chunk_rows: int) -> Model:
    """In large chunks, since each costs a pass over every leaf."""
    forest, frames = model.forest, []
    for start, _, frame in lazy.batches():
        frames.append(frame)
        n_held, end = sum(map(len, frames)), start + len(frame)
        if n_held >= chunk_rows or end == lazy.n_rows:
            chunk, frames = nw.concat(frames), []
            y, weights, _ = lazy.vectors_in(chunk)
            if weights is None or np.any(weights):
                rows = model.schema.encode(lazy.table_in(chunk))
                target = model.task.target(
                    model.task.read(y, n_held), read_weights(weights, n_held)
                )
                forest = recounted(forest, rows, target, forest is not model.forest, model.n_jobs)
    return model.with_forest(forest)
