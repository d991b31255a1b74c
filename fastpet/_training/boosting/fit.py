"""Fit one booster, which may stop early."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._engine import NUMERIC
from ..._model.bags import draw_about
from ..._model.model import Later, Model, Part, Trace
from ..._tasks.losses import Loss
from ..._threads import local_threads
from ..._types import Array, Floats
from ..examples import Examples
from ..fit import check_more_trees, marks_of, with_progress
from ..forward import ONCE, clock_for_later_answers, forward
from ..level_orders import useful_columns
from ..recipe import Recipe
from .bins import MAX_BINS, BinnedTable, bin_columns, order_levels
from .booster import Booster, BoostingRules, forest_of_steps
from .trees import TreeWriter

NAME = "boosted trees"
# The check for overfitting: how many rounds each of its own stands for, the rows and folds that it
# tests on, and the share of the gain that must be lost again before it ends the fit.
HASTE, CHECKED_ROWS, N_FOLDS, GIVEN_BACK = 3, 1_000, 5, 0.25
SCORED_ROWS = 10_000  # of training's, where held-out rows decide

# Rates some rows, given their numbers, their scores and a way to get the model so far.
Scorer = Callable[[Array, Floats, Callable[[], Model]], float]


@dataclass(frozen=True)
class Stopping:
    patience: int  # rounds
    tolerance: float  # as a share of all that has been gained
    is_held_out: Array | None  # None to go by the training rows
    weights: Floats  # by which the rows are scored
    scorer: Scorer | None = None  # None to go by the loss

    def has_come(self, scores: list[float]) -> bool:
        if len(scores) <= self.patience:
            return False
        earlier = max(scores[: -self.patience])
        return not max(scores[-self.patience :]) > earlier + self.tolerance * (earlier - scores[0])


@dataclass(frozen=True)
class Boosting:
    """All that says how a booster is fitted, besides a forest's recipe."""

    rules: BoostingRules
    loss: Loss
    seed: int
    companies: Array
    max_bins: int = MAX_BINS
    stopping: Stopping | None = None
    checks_overfitting: bool = False  # where the rows are too few to keep any back


def _bin(recipe: Recipe, how: Boosting, examples: Examples, weights: Floats) -> BinnedTable:
    table, n_threads = examples.table, local_threads(recipe.n_jobs)
    columns = useful_columns(examples, weights)
    is_crowded = (table.schema.kinds[columns] != NUMERIC) & (
        table.schema.n_levels[columns] > MAX_BINS
    )
    features = bin_columns(table, columns[~is_crowded], weights, how.max_bins, n_threads)
    features += order_levels(examples, columns[is_crowded], weights, how.seed)
    directions = recipe.directions
    directions = np.zeros(table.schema.n_features, np.int8) if directions is None else directions
    return BinnedTable.of(features, directions, how.companies, n_threads)


def _rounds_before_overfitting(
    recipe: Recipe, how: Boosting, examples: Examples, table: BinnedTable
) -> int:
    """All the rounds, unless hasty boosters on most of the rows clearly get worse on the rest."""
    _, target, validation = examples
    if validation.n_units < N_FOLDS:
        return recipe.n_trees
    (y,), evidence = target.y, examples.evidence()
    folds = validation.folds(N_FOLDS, how.seed, None if target.labels is None else y)
    haste = int(np.clip(HASTE * 0.11 / how.rules.rate, 1, HASTE))
    rules, trials = (
        how.rules._replace(
            rate=haste * how.rules.rate, min_leaf_rows=max(how.rules.min_leaf_rows * 7 // 10, 1)
        ),
        [],
    )
    for fold in range(min(N_FOLDS * CHECKED_ROWS // int(np.count_nonzero(evidence)) + 1, N_FOLDS)):
        if (weights := target.weights * (folds != fold)).any():
            booster = Booster(table, rules, how.loss, y, weights, how.seed)
            trials.append((booster, np.flatnonzero(folds == fold)))

    def held_out_losses() -> list[float]:
        return [booster.total_loss(rows, evidence[rows]) for booster, rows in trials]

    history = [first := np.array(held_out_losses())]
    least = first
    while haste * len(history) <= recipe.n_trees:
        for booster, _ in trials:
            booster.grow_round()
        history.append(latest := np.array(held_out_losses()))
        least, best = np.minimum(least, latest), int(np.argmin(np.sum(history, axis=1)))
        is_worse = latest - least > GIVEN_BACK * (first - least)
        if is_worse.mean() > 0.5 and len(history) - best > HASTE:
            return max(haste * best, 1)
    return recipe.n_trees


def fit_booster(
    recipe: Recipe, how: Boosting, examples: Examples, earlier: Model | None = None
) -> Model:
    """The recipe's trees are rounds here."""
    (schema, _), target, _ = examples
    stopping, weights = how.stopping, target.weights
    if stopping and stopping.is_held_out is not None:
        weights = weights * ~stopping.is_held_out
    digest, repeats, sketch = marks_of(recipe, examples)
    table, n_threads = _bin(recipe, how, examples, weights), local_threads(recipe.n_jobs)
    if how.checks_overfitting:
        recipe = replace(recipe, n_trees=_rounds_before_overfitting(recipe, how, examples, table))
    booster = Booster(table, how.rules, how.loss, target.y[0], weights, how.seed, n_threads)
    trees, trace = [], Trace(np.empty(0), np.empty(0))
    if earlier:
        trees, trace = _go_on_from(earlier, booster, recipe, examples), earlier.trace
        kept = slice(booster.n_earlier + 1)  # early stopping has cut the later rounds off
        trace = Trace(np.asarray(trace.errors)[kept], np.asarray(trace.held_out_errors)[kept])

    def model_so_far() -> Model:
        trees.extend(booster.trees(schema, digest, slice(n_written(), None)))
        steps = trees or [TreeWriter(booster.table, schema, digest).write_nothing(how.seed)]
        forest = forest_of_steps(steps, schema, weights, len(booster.start), recipe.directions)
        return Model(schema, target.task, (Part(forest, name=NAME),), booster.start, how.loss.link)

    def n_written() -> int:
        return len(trees) // len(booster.start) - booster.n_earlier

    trace = _grow(booster, recipe, stopping, examples, trace, model_so_far)
    errors = np.asarray(trace.held_out_errors)
    if len(errors) > booster.n_earlier + 1:  # keep the best round, and any of an earlier fit
        first = max(booster.n_earlier, 1)
        best = first + int(np.argmin(np.nan_to_num(errors[first:], nan=np.inf)))
        del booster.rounds[best - booster.n_earlier :], trees[best * len(booster.start) :]
    model = replace(model_so_far(), trace=trace, sketch=sketch, repeats=repeats)
    return _stopped_forward(model, recipe, how, examples) if stopping else model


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
            watched = [draw_about(SCORED_ROWS, trained)]
        if stopping.is_held_out is not None:
            watched.append(np.flatnonzero(stopping.is_held_out & (examples.target.weights > 0)))
    histories = [(-np.asarray(x)).tolist() for x in (trace.errors, trace.held_out_errors)]
    weights = [stopping.weights[rows] for rows in watched] if stopping else []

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
    clock = clock_for_later_answers(examples.validation, recipe.directions)
    if clock is None:
        return model
    n_scores = model.forest.width
    n_rounds = len(model.forest.trees) // n_scores

    def errors_by_round(known: Array, following: Array) -> Floats:
        assert how.stopping is not None
        rows = np.r_[known, following]
        stopping = replace(
            how.stopping,
            is_held_out=np.arange(len(rows)) >= len(known),
            weights=how.stopping.weights[rows],
            scorer=None,
        )
        quiet = replace(recipe, n_trees=n_rounds, progress=None)
        trial = fit_booster(quiet, replace(how, stopping=stopping), examples.take(rows))
        return np.asarray(trial.trace.held_out_errors)

    (errors,) = forward(examples.validation, ONCE, errors_by_round).results
    best = int(np.argmin(errors[1:])) + 1
    model = replace(model, clock=clock)
    if best == n_rounds:
        return model
    later = Later(np.array([1.0, 0.0]), model.offset, None, {how.loss.name: float(errors[best])})
    return replace(model, parts=model.parts[0].cut_after(best * n_scores), later=later)
