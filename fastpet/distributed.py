"""Fit and predict on Dask tables that no one worker can hold. This needs `fastpet[dask]`.

Every step is a plain Dask graph over the user's partitions, so a lost worker's part is redone.
"""

import copy
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import joblib
import numpy as np
import scipy.sparse as sp

from ._data.learning import TableSurvey, infer_schema, survey_table
from ._data.schema import Schema, Table
from ._data.sources import take_rows
from ._data.validation import Validation
from ._estimators.access import forest_trainer_of
from ._extras import import_extra
from ._model.bags import draw_seed, tree_seeds
from ._model.leaves import Counts
from ._model.model import Model
from ._model.record import Fitted
from ._model.tallies import tally_counts
from ._model.task import Task
from ._recipes.joining import join_fitted
from ._recipes.saving import fitted_from_state, fitted_to_state
from ._tasks.classification import Classification
from ._threads import ranges
from ._training.examples import Examples
from ._training.forest import ForestTrainer
from ._types import Array, Data, Floats, Rows, State
from ._warnings import warn

__all__ = ["fit", "predict", "predict_proba"]

DEFAULT_MEMORY = 2**33  # of a worker that has no limit
SAMPLE_SHARE = 0.15  # of a worker's memory, for a sample and the trees' growth
FAN_IN = 4


class _Agreed(NamedTuple):
    """What all partitions have together."""

    schema: Schema
    task: Task


class _Survey(NamedTuple):
    n_rows: int
    table: TableSurvey
    examples: Array  # of y: each class, or the largest number
    totals: Floats  # the rows that each stands for
    n_stored: int  # values


class _Shipped:
    """A forest on its way between workers, as its compact state."""

    def __init__(self, fitted: Fitted) -> None:
        self.fitted = fitted

    def __getstate__(self) -> State:
        return fitted_to_state(self.fitted)

    def __setstate__(self, state: State) -> None:
        self.fitted = fitted_from_state(state, Task)


def _held(value: Any) -> Any:
    """One copy in a graph, however many tasks take it."""
    return import_extra("dask", "dask").delayed(value, traverse=False)


def _is_frame(table: Data) -> bool:
    if not hasattr(table, "to_delayed"):
        raise TypeError(f"Expected a Dask frame or array, not {type(table).__name__}.")
    return hasattr(table, "map_partitions")


def _in_whole_rows(X: Data) -> Data:
    return X.rechunk({1: -1}) if X.numblocks[1] > 1 else X


def _partitions(X: Data, y: Data) -> list[tuple[Any, Any]]:
    if not _is_frame(X) and X.ndim == 2:
        X = _in_whole_rows(X)
        if not _is_frame(y) and X.shape[:1] == y.shape:
            y = y.rechunk(X.chunks[:1])
    # Optimised apart, two frames would each redo a shuffle, and might order its rows differently.
    X_parts, y_parts = (
        list(x.to_delayed(optimize_graph=False)) if _is_frame(x) else x.to_delayed().ravel()
        for x in (X, y)
    )
    if len(X_parts) != len(y_parts):
        raise ValueError(f"X has {len(X_parts)} partitions and y {len(y_parts)}; they must match.")
    return list(zip(X_parts, y_parts, strict=True))


def _survey(X: Data, y: Data, trainer: ForestTrainer) -> _Survey | None:
    if not (n_rows := X.shape[0]) and not len(y):
        return None
    table = survey_table(X, trainer.categorical_features, y)
    examples, totals = trainer.task_class.condense(y, n_rows)
    return _Survey(n_rows, table, examples, totals, X.size)


def _agree(surveys: list[_Survey], trainer: ForestTrainer) -> tuple[_Agreed, Floats]:
    """The columns and task of the whole table, and the rows in each of the task's columns."""
    totals = np.concatenate([survey.totals for survey in surveys])
    task, y = trainer.learn_task(np.concatenate([survey.examples for survey in surveys]), totals)
    agreed = _Agreed(infer_schema([survey.table for survey in surveys]), task)
    return agreed, task.totals(task.target(y, totals))[0]


def _cluster() -> tuple[int, int, int]:
    """The number of workers, and the least threads and memory that any has."""
    try:
        client = import_extra("distributed", "dask").get_client()
    except ValueError:  # no client: Dask runs in this process
        return 1, joblib.cpu_count(), DEFAULT_MEMORY
    threads = client.nthreads()
    workers = client.scheduler_info(n_workers=len(threads))["workers"]  # by default just five
    limits = [worker["memory_limit"] for worker in workers.values()]
    memory = min(filter(None, limits), default=DEFAULT_MEMORY)
    return max(len(threads), 1), min(threads.values(), default=1), memory


def _draw(X: Data, y: Data, agreed: _Agreed, counts: Array, seed: int) -> list[Any]:
    """A partition's encoded rows for each sample."""
    random, pieces = np.random.default_rng(seed), []
    targets = agreed.task.read(y, len(y))
    for count in counts:
        rows = np.sort(random.choice(len(y), count, replace=False))
        pieces.append(
            (agreed.schema.encode(take_rows(X, rows)), targets[:, rows]) if count else None
        )
    return pieces


def _grow(pieces: list[Any], trainer: ForestTrainer, agreed: _Agreed) -> _Shipped:
    parts, targets = zip(*filter(None, pieces), strict=True)
    stack = sp.vstack if sp.issparse(parts[0].X) else np.vstack
    rows = Rows(stack([part.X for part in parts]), any(part.has_missing for part in parts))
    y, ones = np.hstack(targets), np.ones(rows.size)
    target = agreed.task.for_part(y).target(y, ones)
    examples = Examples(Table(agreed.schema, rows), target, Validation(ones))
    return _Shipped(
        trainer.fit(examples.with_copies() if trainer.learns_from_held_out else examples)
    )


def _join(parts: list[_Shipped]) -> _Shipped:
    return _Shipped(join_fitted([part.fitted for part in parts], "distributed.fit"))


def _count(X: Data, y: Data, shipped: _Shipped) -> list[sp.csc_array]:
    """A partition's counts in each tree, nodes by classes."""
    fitted = shipped.fitted.model
    rows, counts = fitted.schema.encode(X), []
    (labels,) = fitted.task.read(y, rows.size)
    ones = np.ones(rows.size, np.int64)
    for tree in fitted.forest.trees:
        places = tree.splits.leaves_of(rows, fitted.forest.kinds), labels
        counts.append(sp.csc_array((ones, places), (tree.splits.n_nodes, fitted.forest.width)))
    return counts


def _add(parts: list[list[sp.csc_array]]) -> list[sp.csc_array]:
    return [sum(others, first) for first, *others in zip(*parts, strict=True)]


def _with_all_counts(model: Model, shipped: Any, parts: list[Any], totals: Floats) -> Model:
    assert isinstance(model.task, Classification)
    delayed, (factors,) = import_extra("dask", "dask").delayed, model.task.factors
    counts = [delayed(_count)(*part, shipped) for part in parts]
    while len(counts) > 1:
        counts = [delayed(_add)(counts[i : i + FAN_IN]) for i in range(0, len(counts), FAN_IN)]
    pairs = zip(model.forest.trees, counts[0].compute(), strict=True)
    trees = tuple(
        tree._replace(leaves=Counts((tally_counts(tree.splits, rows.multiply(factors)),)))
        for tree, rows in pairs
    )
    n_counted = round((totals[factors > 0] / factors[factors > 0]).sum())
    forest = replace(model.forest, trees=trees, totals=(totals,), n_counted=n_counted)
    return model.with_forest(forest)


def _sizes(
    trainer: ForestTrainer, surveys: list[_Survey], memory: int, sample_rows: Any
) -> tuple[int, Any]:
    """The rows in a sample, and those that a tree draws from it, or None for as many."""
    n_rows = sum(x.n_rows for x in surveys)
    n_stored = sum(x.n_stored for x in surveys)
    per_tree, n_trees = trainer.max_samples, trainer.n_estimators or 1
    if per_tree is not None and not isinstance(per_tree, Integral):
        per_tree = max(int(per_tree * n_rows), 1)
    if sample_rows is None:
        # Three copies of a row; the grower's scratch; and the nodes, if they grow with the sample.
        row_bytes = 24 * n_stored / n_rows + 200 + (4 * n_trees if per_tree is None else 0)
        sample_rows = max(int(SAMPLE_SHARE * memory / row_bytes), per_tree or 1)
    return min(sample_rows, n_rows), per_tree


def _plant(
    template: ForestTrainer, parts: list[Any], agreed: _Agreed, counts: Array, seeds: list[int]
) -> Any:
    """A delayed forest. `counts` has the rows that each partition gives to each sample."""
    delayed, n_samples = import_extra("dask", "dask").delayed, counts.shape[1]
    draw, shared = delayed(_draw, nout=n_samples), _held(agreed)
    pieces = [draw(*part, shared, x, seeds.pop()) for part, x in zip(parts, counts, strict=True)]
    n_trees = template.n_estimators or 1
    shares = ranges(n_trees, n_samples, n_trees)
    grown = []
    for (start, end), its_pieces in zip(shares, zip(*pieces, strict=True), strict=True):
        own = replace(template, n_estimators=end - start, random_state=seeds.pop() % 2**32)
        grown.append(delayed(_grow)(list(its_pieces), _held(own), shared))
    return delayed(_join)(grown)


def fit(
    forest: Any, X: Data, y: Data, *, sample_rows: int | None = None, n_samples: int | None = None
) -> Any:
    """Fit a forest on a Dask table, in three passes over its partitions.

    The first agrees on classes and categories. The second draws samples from all partitions, on
    each of which one worker grows its share of the trees. The third counts every row in the
    leaves, as `recount` would, whatever `estimation_set` is; only a classifier needs it. If this
    fails, the forest stays as it was.

    Parameters
    ----------
    forest : fastpet ensemble of independent trees
        Its `max_samples` is the number of rows that each tree draws, or their share of all rows.
    X : Dask frame or array of shape (n_rows, n_features)
    y : Dask series or array of shape (n_rows,)
        With the same partitions. For a survival forest, a Dask frame.
    sample_rows : int, optional
        The rows in a sample. By default what the smallest worker's memory allows, and at least
        `max_samples`.
    n_samples : int, optional
        By default one for each worker. With both given, a seed gives one model on any cluster.

    Returns
    -------
    forest
        Fitted as any other, but with no out-of-bag scores or calibration.
    """
    dask = import_extra("dask", "dask")
    trainer = forest_trainer_of(forest, "distributed.fit")
    for name, value in {"sample_rows": sample_rows, "n_samples": n_samples}.items():
        if value is not None and not (isinstance(value, Integral) and value >= 1):
            raise ValueError(f"{name} must be an int >= 1 or None, not {value!r}.")
    if trainer.estimate == "calibrated":
        warn(
            "distributed.fit has no out-of-bag rows to calibrate by. Call calibrate(X, y) on "
            "held-out rows before predicting."
        )

    parts, shared = _partitions(X, y), _held(replace(trainer, oob_score=False))
    surveys = dask.compute(*(dask.delayed(_survey)(*part, shared) for part in parts))
    parts = [part for part, survey in zip(parts, surveys, strict=True) if survey]
    if not (surveys := list(filter(None, surveys))):
        raise ValueError("X has no rows.")
    agreed, totals = _agree(surveys, trainer)

    n_workers, n_threads, memory = _cluster()
    size, per_tree = _sizes(trainer, surveys, memory, sample_rows)
    n_samples = min(n_samples or n_workers, trainer.n_estimators or 1)
    seeds = tree_seeds(draw_seed(trainer.random_state), n_samples + len(parts))
    # Each partition gives each sample its share of rows, rounded at a random offset.
    ends = np.cumsum([0] + [survey.n_rows for survey in surveys], dtype=np.int64)
    offsets = np.array(seeds[:n_samples], np.int64) % ends[-1]
    counts = np.diff((ends[:, np.newaxis] * size + offsets) // ends[-1], axis=0)
    template = replace(
        trainer,
        oob_score=False,
        verbose=0,
        estimate=trainer.estimate and "frequency",
        estimation_set="in_bag",
        n_jobs=n_threads,
        max_samples=per_tree,
    )

    # Finished before counting starts, or Dask would keep every partition from pass to pass.
    grown = _plant(template, parts, agreed, counts, seeds).persist()
    model, record = grown.compute().fitted
    if agreed.task.leaves_class is Counts:
        model = _with_all_counts(model, grown, parts, totals)
    forest._learned = Fitted(model, record)
    return forest


def _predict_part(X: Data, model: Any, method: str, nothing: Array) -> Any:
    result = getattr(model, method)(X) if X.shape[0] else nothing
    if not hasattr(X, "iloc"):
        return result
    pandas = import_extra("pandas", "dask")
    if result.ndim == 1:
        return pandas.Series(result, X.index)
    return pandas.DataFrame(result, X.index, model.classes_)


def _require_one_output(model: Any) -> None:
    if model.n_outputs_ > 1:
        raise ValueError("fastpet.distributed cannot take a model of several outputs.")


def _map(model: Any, X: Data, method: str, nothing: Array) -> Any:
    # A copy, so that refitting before the result is computed changes nothing.
    held = _held(copy.copy(model))
    if _is_frame(X):
        no_rows = import_extra("dask.dataframe.utils", "dask").make_meta(X)
        meta = _predict_part(no_rows, model, method, nothing)
        return X.map_partitions(_predict_part, held, method, nothing, meta=meta)
    X = _in_whole_rows(X)
    shape = {"drop_axis": 1} if nothing.ndim == 1 else {"chunks": (X.chunks[0], nothing.shape[1:])}
    return X.map_blocks(
        lambda block, model: _predict_part(block, model, method, nothing),
        held,
        meta=nothing,
        **shape,
    )


def predict(model: Any, X: Data) -> Any:
    """Predict partition by partition, lazily.

    Parameters
    ----------
    model : fitted fastpet estimator
    X : Dask frame or array of shape (n_rows, n_features)

    Returns
    -------
    Dask series, with the frame's index, or Dask array of shape (n_rows,)
    """
    _require_one_output(model)
    return _map(model, X, "predict", getattr(model, "classes_", np.empty(0))[:0])


def predict_proba(model: Any, X: Data) -> Any:
    """Estimate probabilities partition by partition, lazily.

    Parameters
    ----------
    model : fitted fastpet classifier
    X : Dask frame or array of shape (n_rows, n_features)

    Returns
    -------
    Dask frame, with the frame's index, or Dask array of shape (n_rows, n_classes)
    """
    _require_one_output(model)
    return _map(model, X, "predict_proba", np.empty((0, len(model.classes_))))
