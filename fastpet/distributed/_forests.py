"""Grow a forest on samples, and count all rows in its leaves.

Every step is a plain Dask graph over the user's partitions, so a lost worker's part is redone.
"""

from dataclasses import replace
from typing import Any

import scipy.sparse as sp

from .._model.bags import draw_seed, tree_seeds
from .._model.leaves import Counts
from .._model.model import Model
from .._model.record import Fitted
from .._model.tallies import tally_counts
from .._model.task import Task
from .._recipes.joining import join_fitted
from .._recipes.saving import fitted_from_state, fitted_to_state
from .._tasks.classification import Classification
from .._threads import ranges
from .._training.forest import ForestTrainer
from .._training.streaming import affordable_rows, rows_a_tree
from .._types import Data, State
from .._warnings import warn
from ._table import Agreed, Cluster, DaskTable, Partition, delayed, examples_of, held

FAN_IN = 4


class _Shipped:
    """A forest on its way between workers, as its compact state."""

    def __init__(self, fitted: Fitted) -> None:
        self.fitted = fitted

    def __getstate__(self) -> State:
        return fitted_to_state(self.fitted)

    def __setstate__(self, state: State) -> None:
        self.fitted = fitted_from_state(state, Task)


def _grow(pieces: list[Any], trainer: ForestTrainer, agreed: Agreed) -> _Shipped:
    examples = examples_of(pieces, agreed)
    return _Shipped(
        trainer.fit(examples.with_copies() if trainer.learns_from_held_out else examples)
    )


def _join(parts: list[_Shipped]) -> _Shipped:
    return _Shipped(join_fitted([part.fitted for part in parts], "distributed.fit"))


def _count(partition: Partition, shipped: _Shipped) -> list[sp.csc_array]:
    """A partition's counts in each tree, nodes by classes."""
    (X, y, weights, _), model = partition, shipped.fitted.model
    rows, forest, counts = model.schema.encode(X), model.forest, []
    (labels,) = model.task.read(y, rows.size)
    for tree in forest.trees:
        places = tree.splits.leaves_of(rows, forest.kinds), labels
        counts.append(sp.csc_array((weights, places), (tree.splits.n_nodes, forest.width)))
    return counts


def _add(parts: list[list[sp.csc_array]]) -> list[sp.csc_array]:
    return [sum(others, first) for first, *others in zip(*parts, strict=True)]


def _with_all_counts(model: Model, shipped: Any, table: DaskTable) -> Model:
    assert isinstance(model.task, Classification)
    (factors,) = model.task.factors
    counts = [delayed(_count)(part, shipped) for part in table.parts]
    while len(counts) > 1:
        counts = [delayed(_add)(counts[i : i + FAN_IN]) for i in range(0, len(counts), FAN_IN)]
    pairs = zip(model.forest.trees, counts[0].compute(), strict=True)
    trees = tuple(
        tree._replace(leaves=Counts((tally_counts(tree.splits, rows.multiply(factors)),)))
        for tree, rows in pairs
    )
    forest = replace(model.forest, trees=trees, totals=(table.totals,), n_counted=table.n_rows)
    return model.with_forest(forest)


def fit_forest(
    trainer: ForestTrainer,
    vectors: tuple[Data, ...],
    sample_rows: int | None,
    n_samples: int | None,
) -> Fitted:
    if trainer.estimate == "calibrated":
        warn(
            "distributed.fit has no out-of-bag rows to calibrate by. Call calibrate(X, y) on "
            "held-out rows before predicting."
        )
    trainer = replace(trainer, oob_score=False)
    table, cluster = DaskTable(trainer, *vectors), Cluster.current()
    per_tree, n_trees = rows_a_tree(trainer, table.n_rows), trainer.n_estimators or 1
    size = sample_rows or max(
        affordable_rows(trainer, table.row_cells, cluster.memory), per_tree or 1
    )
    n_samples = min(n_samples or cluster.n_workers, n_trees)
    seeds = tree_seeds(draw_seed(trainer.random_state), n_samples + len(table.parts))
    samples = table.samples(table.shares(size, seeds[:n_samples]), seeds[n_samples:])
    template = replace(
        trainer,
        verbose=0,
        estimate=trainer.estimate and "frequency",
        estimation_set="in_bag",
        n_jobs=cluster.n_threads,
        max_samples=per_tree,
    )
    parts, agreed = [], held(table.agreed)
    for (start, end), pieces, seed in zip(
        ranges(n_trees, n_samples, n_trees), samples, seeds, strict=False
    ):
        own = replace(template, n_estimators=end - start, random_state=seed % 2**32)
        parts.append(delayed(_grow)(pieces, held(own), agreed))

    # Finished before counting starts, or Dask would keep every partition from pass to pass.
    grown = delayed(_join)(parts).persist()
    model, record = grown.compute().fitted
    if model.task.leaves_class is Counts:
        model = _with_all_counts(model, grown, table)
    return Fitted(model, record)
