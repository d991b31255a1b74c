"""Fit one booster, which may stop early."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._engine import NUMERIC
from ..._model.model import Later, Model, Part, Trace
from ..._tasks.losses import Loss
from ..._threads import local_threads
from ..._types import Array, Floats
from ..examples import Examples
from ..fit import check_more_trees, marks_of, with_progress
from ..recipe import Recipe
from .bins import MAX_BINS, BinnedTable, bin_columns, order_levels
from .booster import Booster, BoostingRules, forest_of_steps
from .trees import TreeWriter

NAME = "boosted trees"
FORWARD_SHARE = 0.8  # of the rows, after which time is stopped
SCORED_ROWS = 10_000  # of training's, where held-out rows decide

# Rates some rows, given their numbers, their scores and a way to get the model so far.
Scorer = Callable[[Array, Floats, Callable[[], Model]], float]


@dataclass(frozen=True)
class Stopping:
    patience: int  # rounds
    tolerance: float
    is_held_out: Array | None  # None to go by the training rows
    scorer: Scorer | None = None  # None to go by the loss

    def has_come(self, scores: list[float]) -> bool:
        if len(scores) <= self.patience:
            return False
        return not max(scores[-self.patience :]) > scores[-self.patience - 1] + self.tolerance


@dataclass(frozen=True)
class Boosting:
    """All that says how a booster is fitted, besides a forest's recipe."""

    rules: BoostingRules
    loss: Loss
    seed: int
    companies: Array
    max_bins: int = MAX_BINS
    stopping: Stopping | None = None


def _start(recipe: Recipe, how: Boosting, examples: Examples, weights: Floats) -> Booster:
    table, n_threads = examples.table, local_threads(recipe.n_jobs)
    is_crowded = (table.schema.kinds != NUMERIC) & (table.schema.n_levels > MAX_BINS)
    features = bin_columns(table, np.flatnonzero(~is_crowded), weights, how.max_bins, n_threads)
    features += order_levels(examples, np.flatnonzero(is_crowded), weights, how.seed)
    directions = recipe.directions
    directions = np.zeros(table.schema.n_features, np.int8) if directions is None else directions
    binned = BinnedTable.of(features, directions, how.companies, n_threads)
    return Booster(binned, how.rules, how.loss, examples.target.y[0], weights, how.seed, n_threads)


def fit_booster(
    recipe: Recipe, how: Boosting, examples: Examples, earlier: Model | None = None
) -> Model:
    """The recipe's trees are rounds here."""
    (schema, _), target, validation = examples
    stopping, weights = how.stopping, target.weights
    if stopping and stopping.is_held_out is not None:
        weights = weights * ~stopping.is_held_out
    digest, repeats, sketch = marks_of(recipe, examples)
    booster = _start(recipe, how, examples, weights)
    trees, trace = [], Trace(np.empty(0), np.empty(0))
    if earlier:
        trees, trace = _go_on_from(earlier, booster, recipe, examples), earlier.trace

    def model_so_far() -> Model:
        trees.extend(booster.trees(schema, digest, slice(n_written(), None)))
        steps = trees or [TreeWriter(booster.table, schema, digest).write_nothing(how.seed)]
        forest = forest_of_steps(steps, schema, weights, len(booster.start), recipe.directions)
        return Model(schema, target.task, (Part(forest, name=NAME),), booster.start, how.loss.link)

    def n_written() -> int:
        return len(trees) // len(booster.start) - booster.n_earlier

    trace = _grow(booster, recipe, stopping, examples, trace, model_so_far)
    model = replace(model_so_far(), trace=trace, sketch=sketch, repeats=repeats)
    if stopping and validation.clock:
        return _stopped_forward(model, recipe, how, examples)
    return model


def _grow(
    booster: Booster,
    recipe: Recipe,
    stopping: Stopping | None,
    examples: Examples,
    trace: Trace,
    model_so_far: Callable[[], Model],
) -> Trace:
    """The trace has minus the scores: before the first round, and after each."""
    watched: list[Any] = []
    if stopping:
        watched = [trained := booster.trained]
        if stopping.is_held_out is not None or stopping.scorer:
            watched = [trained[:: len(trained) // SCORED_ROWS + 1]]
        if stopping.is_held_out is not None:
            watched.append(np.flatnonzero(stopping.is_held_out & (examples.target.weights > 0)))
    histories = [(-np.asarray(x)).tolist() for x in (trace.errors, trace.held_out_errors)]
    weights = [examples.target.weights[rows] for rows in watched]

    def watch() -> None:
        for rows, its_weights, history in zip(watched, weights, histories, strict=False):
            if stopping and stopping.scorer:
                history.append(stopping.scorer(rows, booster.scores[:, rows].T, model_so_far))
            else:
                history.append(-booster.total_loss(rows, its_weights) / its_weights.sum())

    n_rounds = recipe.n_trees - booster.n_earlier
    with booster.helped():
        if not booster.n_earlier:
            watch()
        for _ in with_progress(range(n_rounds), recipe.progress, n_rounds, "round"):
            booster.grow_round()
            watch()
            if stopping and stopping.has_come(histories[len(watched) - 1]):
                break
    return Trace(errors=-np.array(histories[0]), held_out_errors=-np.array(histories[1]))


def _go_on_from(earlier: Model, booster: Booster, recipe: Recipe, examples: Examples) -> list[Any]:
    rows = examples.table.rows
    is_alike = earlier.link == booster.loss.link and earlier.schema.reads_like(
        examples.table.schema
    )
    if not (is_alike and earlier.grew_on(rows, examples.target.y)):
        raise ValueError(
            "warm_start needs the same rows, targets and kind of loss as the earlier fit."
        )
    assert earlier.offset is not None
    booster.start = earlier.offset
    booster.n_earlier = len(earlier.all_trees.trees) // len(booster.start)
    check_more_trees(recipe.n_trees, booster.n_earlier, "max_iter")
    of_parts = [part.forest.predict(rows, recipe.n_jobs) for part in earlier.parts]
    booster.scores[:] = earlier.total(of_parts).T
    return list(earlier.all_trees.trees)


def _stopped_forward(model: Model, recipe: Recipe, how: Boosting, examples: Examples) -> Model:
    """Later rows get only as many rounds as served the latest rows best, in a fit without those."""
    assert how.stopping is not None
    ((known, following, _),) = examples.validation.forward([FORWARD_SHARE])
    trial = examples.take(np.r_[known, following])
    is_following = np.arange(trial.table.rows.size) >= len(known)
    stopping = Stopping(how.stopping.patience, how.stopping.tolerance, is_following)
    n_scores = model.forest.width
    n_rounds = len(model.forest.trees) // n_scores
    quiet = replace(recipe, n_trees=n_rounds, progress=None)
    errors = fit_booster(quiet, replace(how, stopping=stopping), trial).trace.held_out_errors
    assert errors is not None
    best = int(np.argmin(errors[1:])) + 1
    model = replace(model, clock=examples.validation.clock)
    if best == n_rounds:
        return model
    later = Later(np.array([1.0, 0.0]), model.offset, None, {how.loss.name: float(errors[best])})
    return replace(model, parts=model.parts[0].cut_after(best * n_scores), later=later)
