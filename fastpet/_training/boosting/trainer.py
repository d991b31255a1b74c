"""A booster's trainer."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from ..._data.schema import Schema
from ..._data.validation import Validation
from ..._engine import NUMERIC
from ..._model.bags import draw_about, draw_seed
from ..._model.model import Model, Part
from ..._model.plain import NAME
from ..._model.record import FitRecord, Fitted, Trace
from ..._model.task import Target
from ..._model.tree import Tree
from ..._tasks.losses import Loss, log_loss_for
from ..._threads import local_threads
from ..._types import Array, Floats, Rows
from ..examples import Examples
from ..level_orders import useful_columns
from ..recipe import NO_LIMIT
from ..trainer import Trainer, check_more_trees, with_progress
from .bins import MAX_BINS, BinnedTable, bin_columns, bin_ordered_levels
from .booster import Booster, BoostingRules, forest_of_steps
from .stopping import Stopping, Watched, rounds_before_overfitting
from .trees import TreeWriter

AUTO_STOPPING_ROWS = 10_000
SCORED_ROWS = 10_000  # of training's, where held-out rows decide
MAX_COLUMNS = {"no_interactions": 1, "pairwise": 2}


@dataclass(frozen=True, kw_only=True)
class BoosterTrainer(Trainer):
    objective: Loss | None = None  # None for the log loss of the classes
    learning_rate: float = 0.1
    max_iter: int = 100
    max_leaf_nodes: int | None = 31
    max_depth: int | None = None
    min_samples_leaf: int = 20
    l2_regularization: float = 0.0
    max_features: float = 1.0
    max_bins: int = MAX_BINS
    interaction_cst: Any = None

    warm_start: bool = False
    early_stopping: bool | str = "auto"
    validation_fraction: float | None = 0.1
    n_iter_no_change: int = 10
    tol: float = 1e-7
    scorer: Callable[[Watched], float] | None = None  # None to go by the loss
    kept_back: tuple[Rows, Array, Floats] | None = None  # the rows, y and weights to stop by

    def fit(self, examples: Examples) -> Fitted:
        is_auto = self.early_stopping == "auto" and not self.warm_start
        holds_out = self._stops_early(examples) and self.validation_fraction is not None
        if not self.kept_back and (holds_out or (is_auto and not self._stops_early(examples))):
            examples = examples.with_copies()
        return super().fit(examples)

    def train(self, examples: Examples) -> Fitted:
        earlier = self.earlier
        if earlier and not earlier.grew_on(examples.table.rows, examples.target.y):
            raise ValueError("warm_start needs the same rows and targets as the earlier fit.")
        seed = earlier.model.forest.trees[0].seed if earlier else draw_seed(self.random_state) >> 11
        if self.kept_back:
            n_own, examples = examples.table.rows.size, examples.extended(*self.kept_back)
            weights = examples.evidence()
            # As in scikit-learn, class_weight is not for rows that the user kept back.
            weights[n_own:] = Validation(self.kept_back[2]).evidence()
            is_held_out = np.arange(len(weights)) >= n_own
        elif self._stops_early(examples):
            is_held_out, weights = self._hold_out(examples, seed), examples.evidence()
        else:
            return self.boost(examples, seed, None)
        stopping = Stopping(self.n_iter_no_change, self.tol, is_held_out, weights, self.scorer)
        return self.boost(examples, seed, stopping)

    def loss_for(self, target: Target) -> Loss:
        loss = self.objective or log_loss_for(target.task.widths[0])
        loss.check(target.y[0], target.weights)
        return loss

    def _stops_early(self, examples: Examples) -> bool:
        is_long = np.count_nonzero(examples.target.weights) > AUTO_STOPPING_ROWS
        return bool(is_long if self.early_stopping == "auto" else self.early_stopping)

    def _hold_out(self, examples: Examples, seed: int) -> Any:
        """A mask, or None to go by the training rows."""
        _, target, validation = examples
        share: Any = self.validation_fraction
        if share is None:
            return None
        share = share / np.count_nonzero(target.weights) if isinstance(share, Integral) else share
        labels = None if target.labels is None else target.labels[0]
        is_held_out = validation.hold_out(share, seed, labels)
        if not (target.weights[is_held_out].any() and target.weights[~is_held_out].any()):
            raise ValueError(
                f"validation_fraction={self.validation_fraction} leaves no rows to stop by, or "
                f"none to grow on: X has {validation.n_units:,} samples or groups."
            )
        return is_held_out

    def _rules(self, schema: Schema) -> BoostingRules:
        share = self.max_features
        return BoostingRules(
            rate=self.learning_rate,
            max_leaves=min(self.max_leaf_nodes or NO_LIMIT, NO_LIMIT),
            min_leaf_rows=min(int(self.min_samples_leaf), NO_LIMIT),
            max_features=NO_LIMIT if share == 1 else math.ceil(share * schema.n_features),
            max_depth=min(self.max_depth or NO_LIMIT, NO_LIMIT),
            max_columns=MAX_COLUMNS.get(str(self.interaction_cst), NO_LIMIT),
            l2=self.l2_regularization,
        )

    def _interaction_groups(self, schema: Schema) -> Array:
        """Groups by columns. The columns that `interaction_cst` leaves out make one more."""
        if isinstance(self.interaction_cst, str | None):
            return np.zeros((0, schema.n_features), bool)
        groups = np.zeros((len(self.interaction_cst) + 1, schema.n_features), bool)
        for group, columns in zip(groups, self.interaction_cst, strict=False):
            if isinstance(columns, str) or not hasattr(columns, "__iter__"):
                raise ValueError(f"interaction_cst needs lists of columns, but has {columns!r}.")
            group[[schema.index_of(column, "interaction_cst") for column in columns]] = True
        groups[-1] = ~groups.any(axis=0)
        return groups

    def _bin(self, examples: Examples, weights: Floats, seed: int) -> BinnedTable:
        table, n_threads = examples.table, local_threads(self.n_jobs)
        schema, columns = table.schema, useful_columns(examples, weights)
        is_crowded = (schema.kinds[columns] != NUMERIC) & (schema.n_levels[columns] > MAX_BINS)
        features = bin_columns(table, columns[~is_crowded], weights, self.max_bins, n_threads)
        features += bin_ordered_levels(examples, columns[is_crowded], weights, seed)
        directions = self.directions(examples)
        directions = np.zeros(schema.n_features, np.int8) if directions is None else directions
        return BinnedTable.of(features, directions, self._interaction_groups(schema), n_threads)

    def boost(self, examples: Examples, seed: int, stopping: Stopping | None) -> Fitted:
        (schema, _), target, _ = examples
        loss, rules, weights = self.loss_for(target), self._rules(schema), target.weights
        if stopping and stopping.is_held_out is not None:
            weights = weights * ~stopping.is_held_out
        table, n_rounds = self._bin(examples, weights, seed), self.max_iter
        if self.early_stopping == "auto" and not (stopping or self.warm_start):
            n_rounds = rounds_before_overfitting(n_rounds, examples, table, rules, loss, seed)
        n_threads, directions = local_threads(self.n_jobs), self.directions(examples)
        booster = Booster(table, rules, loss, target.y[0], weights, seed, n_threads)
        trees, trace = list[Tree](), Trace(np.empty(0), np.empty(0))
        if self.earlier:
            trees, trace = self._go_on_from(self.earlier, booster, examples)

        def model_so_far() -> Model:
            n_written = len(trees) // len(booster.start) - booster.n_earlier
            trees.extend(booster.trees(schema, slice(n_written, None)))
            steps = trees or [TreeWriter(table, schema).write_nothing(seed)]
            forest = forest_of_steps(steps, schema, weights, len(booster.start), directions)
            return Model(schema, target.task, (Part(forest, name=NAME),), booster.start, loss.link)

        trace = self._grow(booster, n_rounds, stopping, target, trace, model_so_far)
        errors = np.asarray(trace.held_out_errors)
        if len(errors) > booster.n_earlier + 1:  # keep the best round, and any of an earlier fit
            first = max(booster.n_earlier, 1)
            best = first + int(np.argmin(np.nan_to_num(errors[first:], nan=np.inf)))
            del booster.rounds[best - booster.n_earlier :], trees[best * len(booster.start) :]
        return Fitted(model_so_far(), FitRecord(trace=trace))

    def _grow(
        self,
        booster: Booster,
        n_rounds: int,
        stopping: Stopping | None,
        target: Target,
        trace: Trace,
        model_so_far: Callable[[], Model],
    ) -> Trace:
        """The trace has minus the scores: before the first round, and after each."""
        watched: list[Array] = []
        if stopping:
            watched = [booster.trained]
            if stopping.is_held_out is not None or stopping.scorer:
                watched = [draw_about(SCORED_ROWS, booster.trained)]
            if stopping.is_held_out is not None:
                watched.append(np.flatnonzero(stopping.is_held_out & (target.weights > 0)))
        histories = [(-np.asarray(x)).tolist() for x in (trace.errors, trace.held_out_errors)]
        weights = [stopping.weights[rows] for rows in watched] if stopping else []

        def watch() -> None:
            for rows, its_weights, history in zip(watched, weights, histories, strict=False):
                if stopping and stopping.scorer:
                    scores, link = booster.scores[:, rows].T, booster.loss.link
                    some = Watched(rows, target, its_weights, scores, link, model_so_far)
                    history.append(stopping.scorer(some))
                else:
                    history.append(-booster.total_loss(rows, its_weights) / its_weights.sum())

        n_left = n_rounds - booster.n_earlier
        with booster.helped():
            if not booster.n_earlier:
                watch()
            for _ in with_progress(range(n_left), self.progress, n_left, "round"):
                booster.grow_round()
                watch()
                if stopping and stopping.has_come(histories[len(watched) - 1]):
                    break
        return Trace(errors=-np.array(histories[0]), held_out_errors=-np.array(histories[1]))

    def _go_on_from(
        self, earlier: Fitted, booster: Booster, examples: Examples
    ) -> tuple[list[Tree], Trace]:
        (model, record), (schema, rows) = earlier, examples.table
        if model.link != booster.loss.link or not model.schema.reads_like(schema):
            raise ValueError("warm_start needs the same rows and kind of loss as the earlier fit.")
        assert model.start is not None
        booster.start = model.start
        booster.n_earlier = len(model.all_trees.trees) // len(booster.start)
        check_more_trees(self.max_iter, booster.n_earlier, "max_iter")
        booster.scores[:] = model.total(model.of_parts(rows)).T
        kept = slice(booster.n_earlier + 1)  # early stopping has cut the later rounds off
        errors = record.trace.errors, record.trace.held_out_errors
        return list(model.all_trees.trees), Trace(*(np.asarray(x)[kept] for x in errors))
