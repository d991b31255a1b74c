"""missForest: each column's gaps are predicted from the other columns, round after round."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._data.cells import CATEGORY
from .._data.schema import Schema, Table
from .._data.validation import Validation
from .._model.bags import draw_seed, tree_seeds
from .._model.model import Model, Part
from .._model.state.arrays import require
from .._model.state.model import model_from_state, model_to_state
from .._model.task import Task
from .._tasks.classification import Classification
from .._tasks.regression import Regression
from .._training.examples import Examples
from .._training.growth import Plan
from .._training.parallel import grow_scored
from .._training.recipe import Recipe
from .._types import Array, Floats, Rows, State
from .filling import CELL_TYPES, Held

LEAST_GAIN = 0.02  # of a round, as a share of the out-of-bag error
MAX_LEVELS = 1000  # of a column that is predicted; the rarer ones never are
N_FOLDS, TRIAL_TREES = 5, 25
TESTED_ROWS = 500  # for each column's error, if there are so many
MAX_TESTED_CELLS = 1 << 24


class Step(NamedTuple):
    """A forest for one column. It reads the whole table, with that column blanked."""

    column: int
    model: Model
    error: float

    def fill(self, X: Floats, gaps: Array, n_jobs: int | None) -> None:
        if gaps.any():
            rows, model = X[gaps], self.model.served("ForestImputer", None, n_jobs)
            rows[:, self.column] = 0
            X[gaps, self.column] = model.predict(Rows(rows, True), model.answer)


@dataclass(frozen=True, eq=False)
class Imputation:
    schema: Schema
    starts: Floats  # each column's median, or its commonest level
    steps: tuple[Step, ...]
    n_rounds: int
    held: tuple[Held, ...] = ()  # how training held each column

    def fill(self, table: Array, n_jobs: int | None) -> Floats:
        """Each row is filled by itself, so that its batch makes no difference."""
        gaps = np.isnan(table)
        X = np.where(gaps, self.starts, table)
        for step in self.steps * self.n_rounds:
            step.fill(X, gaps[:, step.column], n_jobs)
        return X

    def to_state(self) -> State:
        # Every forest has the same columns, which are kept once.
        steps = [
            {**model_to_state(model), "schema": None, "column": column, "error": error}
            for column, model, error in self.steps
        ]
        return {
            "schema": self.schema.to_state(),
            "starts": self.starts,
            "steps": steps,
            "n_rounds": self.n_rounds,
            "held": [list(held) for held in self.held],
        }

    @classmethod
    def from_state(cls, state: State) -> "Imputation":
        schema = Schema.from_state(state["schema"])
        starts = state["starts"].astype(np.float64)
        steps = tuple(
            Step(
                x["column"],
                model_from_state({**x, "schema": state["schema"]}, (Classification, Regression)),
                float(x["error"]),
            )
            for x in state["steps"]
        )
        require(
            starts.shape == (schema.n_features,) and state["n_rounds"] in range(1, 1001), "rounds"
        )
        require(
            all(x.column in range(len(starts)) and x.model.task.n_outputs == 1 for x in steps),
            "columns",
        )
        for column in schema.categories:  # kernels trust a level's number
            given = [
                [-1] if x.model.task.classes is None else x.model.task.classes
                for x in steps
                if x.column == column
            ]
            numbers = np.concatenate([np.nan_to_num(starts[[column]]), *given])
            require(np.isin(numbers, np.arange(max(schema.n_levels[column], 1))).all(), "levels")
        held = tuple(Held(*x) for x in state["held"])
        require(
            len(held) == len(starts) and all(x.cell_type in (None, *CELL_TYPES) for x in held),
            "types",
        )
        return cls(schema, starts, steps, int(state["n_rounds"]), held)


def _start(values: Floats, is_categorical: bool) -> float:
    present = values[~np.isnan(values)]
    if not len(present):
        return np.nan
    return float(
        np.bincount(present.astype(np.intp)).argmax() if is_categorical else np.median(present)
    )


def _fit_step(
    recipe: Recipe, schema: Schema, X: Floats, column: int, is_known: Array, seed: int
) -> Step:
    task: Task
    if schema.column(column).kind == CATEGORY:
        counts = np.bincount(X[is_known, column].astype(np.intp))
        is_known = is_known & np.isin(X[:, column], np.argsort(-counts, kind="stable")[:MAX_LEVELS])
        task, y = Classification.learn(
            X[is_known, column].astype(np.intp), np.ones(is_known.sum()), None
        )
    else:
        task, y = Regression.learn(X[is_known, column], np.ones(is_known.sum()))
        recipe = replace(recipe, rules=recipe.rules._replace(criterion="squared_error"))
    rows, ones = X[is_known], np.ones(y.shape[1])
    rows[:, column] = 0
    table, target = Table(schema, schema.checked(rows)), task.target(y, ones)
    plan = Plan.of(recipe, Examples(table, target, Validation(ones)))
    forest, predictions = grow_scored(plan, tree_seeds(seed, recipe.n_trees))
    scored, error = ~np.isnan(predictions[:, 0]), np.nan
    if scored.any():
        error = task.named_score(task.metric_named(None)[0], y[:, scored], predictions[scored])
    if schema.column(column).kind != CATEGORY:
        error /= y.var() or 1
    return Step(column, Model(schema, task, (Part(forest),)), error)


def _learn(recipe: Recipe, table: Table, max_rounds: int, fills_all: bool) -> Imputation:
    schema = table.schema
    gaps = np.isnan(table.rows.X)
    seed = draw_seed(recipe.random_state) // 2
    starts = np.array([_start(x, i in schema.categories) for i, x in enumerate(table.rows.X.T)])
    X, n_gaps = np.where(gaps, starts, table.rows.X), gaps.sum(axis=0)
    order = [i for i in np.argsort(n_gaps, kind="stable").tolist() if n_gaps[i] < len(X)]
    gappy = [column for column in order if n_gaps[column]]
    errors: list[float] = []
    while len(errors) < max_rounds:
        steps = []
        for column in gappy:
            steps.append(_fit_step(recipe, schema, X, column, ~gaps[:, column], seed + column))
            steps[-1].fill(X, gaps[:, column], recipe.n_jobs)
        errors.append(np.nansum([step.error for step in steps]))
        if len(steps) < 2 or (len(errors) > 1 and errors[-1] >= errors[-2] * (1 - LEAST_GAIN)):
            break
    for column in order if fills_all else ():
        if not n_gaps[column]:
            steps.append(_fit_step(recipe, schema, X, column, ~gaps[:, column], seed + column))
    return Imputation(schema, starts, tuple(steps), max(len(errors), min(2, max_rounds)))


def _errors_on_hidden_cells(
    trial: Imputation, rows: Array, n_jobs: int | None
) -> dict[int, Floats]:
    """Hide each column in turn in rows that the trial never saw, fill it, and give the errors."""
    known = {step.column: rows[~np.isnan(rows[:, step.column])] for step in trial.steps}
    hidden = np.vstack([rows[:0], *known.values()])
    columns = np.repeat(list(known), list(map(len, known.values()))).astype(np.intp)
    cells = np.arange(len(hidden)), columns
    truth, hidden[cells] = hidden[cells], np.nan
    misses = trial.fill(hidden, n_jobs)[cells] - truth
    return {column: misses[columns == column] for column in known}


def learn(recipe: Recipe, table: Table, max_rounds: int, fills_all: bool) -> Imputation:
    """A step's out-of-bag error is too hopeful to report, as the row's other gaps were filled from
    the very cell that it predicts. So smaller imputers are tried on cells that are hidden."""
    whole, X = _learn(recipe, table, max_rounds, fills_all), table.rows.X
    validation = Validation.of(table, np.zeros((1, len(X))), np.ones(len(X)), None)
    seed = whole.steps[0].model.forest.trees[0].seed if whole.steps else 0
    smaller = replace(recipe, n_trees=min(recipe.n_trees, TRIAL_TREES), random_state=seed % 2**32)
    n_tested = min(TESTED_ROWS, max(MAX_TESTED_CELLS // X.shape[1] ** 2, 20))
    folds, found = validation.folds(N_FOLDS, seed), []
    for fold in range(N_FOLDS if validation.n_units >= N_FOLDS else 0):
        if np.count_nonzero(folds < fold) >= n_tested:
            break
        trial = _learn(
            smaller, table._replace(rows=table.rows.take(folds != fold)), whole.n_rounds, fills_all
        )
        (tested,) = np.nonzero(folds == fold)
        tested = tested[:: max(len(tested) // n_tested, 1)]
        found.append(_errors_on_hidden_cells(trial, X[tested], recipe.n_jobs))

    def with_error(step: Step) -> Step:
        misses = np.concatenate([[], *(x.get(step.column, []) for x in found)])
        if not len(misses):
            return step._replace(error=np.nan)
        if table.schema.column(step.column).kind == CATEGORY:
            return step._replace(error=float(np.mean(misses != 0)))
        variance = np.nanvar(X[:, step.column], dtype=np.float64) or 1
        return step._replace(error=float(np.mean(misses**2) / variance))

    return replace(whole, steps=tuple(map(with_error, whole.steps)))
