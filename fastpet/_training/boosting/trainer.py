"""A booster's trainer."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np

from ..._data.batches import LazyTable
from ..._data.columnar import is_binned
from ..._data.learning import learn_table, more_rows
from ..._data.schema import Schema, Table
from ..._data.sources import is_lazy
from ..._data.vectors import require_target
from ..._engine import NUMERIC
from ..._model.bags import draw_seed
from ..._model.model import Model, Part
from ..._model.new_levels import with_more_levels
from ..._model.plain import NAME
from ..._model.record import Fitted
from ..._model.task import Task
from ..._model.tree import Tree
from ..._tasks.objectives import Objective, objective_for
from ..._threads import local_threads
from ..._types import Array, Data, Floats
from ..examples import Examples
from ..level_orders import useful_columns
from ..recipe import NO_LIMIT
from ..trainer import Trainer, check_more_trees, progress_bar
from .bins import MAX_BINS, BinnedTable, bin_columns, bin_ordered_levels
from .booster import Booster, BoostingRules, forest_of_steps
from .overfitting import rounds_before_overfitting
from .streaming import bin_lazy
from .trees import TreeWriter
from .watching import Callback, Scorer, Watcher, Watching

AUTO_STOPPING_ROWS = 10_000
MAX_COLUMNS = {"no_interactions": 1, "pairwise": 2}


@dataclass(frozen=True, kw_only=True)
class BoosterTrainer(Trainer):
    objective: Objective | None = None  # None for the log loss of the classes
    learning_rate: float = 0.1
    max_iter: int = 100
    max_leaf_nodes: int | None = 31
    max_depth: int | None = None
    min_samples_leaf: int = 20
    l2_regularization: float | None = None
    max_features: float = 1.0
    max_bins: int = MAX_BINS
    interaction_cst: Any = None
    subsample: float | str = "auto"
    multi_strategy: str = "one_output_per_tree"
    l1_regularization: float = 0.0
    min_child_weight: float | None = None
    min_split_gain: float = 0.0
    max_delta_step: float | None = None

    warm_start: bool = False
    early_stopping: bool | str = "auto"
    validation_fraction: float | None = 0.1
    n_iter_no_change: int = 10
    tol: float = 1e-7
    scorers: Mapping[str, Scorer | None] = field(default_factory=lambda: {"loss": None})
    callbacks: Sequence[Callback] = ()
    kept_back: Examples | None = None  # to watch, in place of a share of the rows
    new_booster: Callable[..., Booster] = Booster

    def gather(self, X: Data, *vectors: Data) -> tuple[Data, ...]:
        if not is_lazy(X) or self.earlier:  # whose trees need the values, and not these bins
            return super().gather(X, *vectors)
        require_target(vectors[0])
        how = self.categorical_features, self.time_column, self.max_bins, local_threads(self.n_jobs)
        return bin_lazy(LazyTable(X, *vectors), *how)

    def read_table(self, X: Data, y: Data) -> Table:
        if isinstance(X, Table):
            return X
        if self.earlier is None:
            return learn_table(
                X, self.categorical_features, y, may_stay_columnar=True, n_jobs=self.n_jobs
            )
        return more_rows(self.earlier.schema, X, self.name)

    def learn_task(self, y: Data, weights: Floats) -> tuple[Task, Array]:
        if self.earlier is None:
            return super().learn_task(y, weights)
        return self.earlier.model.task, self.earlier.model.task.read(y, len(weights))

    @property
    def usable_scorers(self) -> Mapping[str, Scorer | None]:
        """Without the loss, if that is a user's which has no value."""
        if self.objective is None or self.objective.has_value:
            return self.scorers
        return {name: scorer for name, scorer in self.scorers.items() if scorer}

    def _stops_early(self, examples: Examples) -> bool:
        if self.early_stopping != "auto":
            return bool(self.early_stopping)
        is_long = np.count_nonzero(examples.target.weights) > AUTO_STOPPING_ROWS
        return bool(self.usable_scorers and (is_long or self.kept_back))

    def _checks_overfitting(self, examples: Examples) -> bool:
        is_free = self.early_stopping == "auto" and not (self.warm_start or self.callbacks)
        return (
            is_free
            and not self._stops_early(examples)
            and (self.objective is None or self.objective.has_value)
        )

    def fit(self, examples: Examples) -> Fitted:
        holds_out = self._stops_early(examples) and self.validation_fraction is not None
        is_by_group = self.objective is not None and self.objective.is_by_group
        if (
            (holds_out and not self.kept_back) or self._checks_overfitting(examples)
        ) and not is_by_group:
            examples = examples.with_copies(self.n_jobs)
        return super().fit(examples)

    def train(self, examples: Examples) -> Fitted:
        earlier, stops_early = self.earlier, self._stops_early(examples)
        if stops_early and not self.usable_scorers:
            raise ValueError("Early stopping needs a `scoring`, or a loss that has a `value`.")
        seed = earlier.model.forest.trees[0].seed if earlier else draw_seed(self.random_state) >> 11
        if (
            earlier
            and earlier.record.watched
            and not earlier.grew_on(examples.table.rows, examples.target.y)
        ):
            return replace(self, earlier=earlier.noting(watched={})).train(examples)
        if not (stops_early or self.kept_back or self.callbacks):
            return self.boost(examples, seed, Watching({}, None, examples.target.weights))
        is_held_out = None
        if self.kept_back:
            n_own, examples = examples.table.rows.size, examples.extended(self.kept_back)
            is_held_out = np.arange(examples.table.rows.size) >= n_own
        elif stops_early:
            is_held_out = self._hold_out(examples, seed)
        weights = examples.evidence()
        if (
            self.kept_back
        ):  # as in scikit-learn, class_weight is not for rows that the user kept back
            weights[n_own:] = self.kept_back.validation.evidence()
        patience = self.n_iter_no_change if stops_early else None
        watching = Watching(
            self.usable_scorers, is_held_out, weights, patience, self.tol, self.callbacks
        )
        return self.boost(examples, seed, watching)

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
            l1=self.l1_regularization,
            min_curvature=self.min_child_weight,
            min_gain=self.min_split_gain,
            max_step=self.max_delta_step,
            subsample=self.subsample,
            shares_trees=self.multi_strategy == "multi_output_tree",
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
        schema, columns = table.schema, useful_columns(examples, weights, n_threads)
        is_crowded = (schema.kinds[columns] != NUMERIC) & (schema.n_levels[columns] > MAX_BINS)
        features = bin_columns(
            table,
            columns[~is_crowded],
            weights,
            self.max_bins,
            int(self.min_samples_leaf),
            n_threads,
        )
        features += bin_ordered_levels(examples, columns[is_crowded], weights, seed, n_threads)
        directions = self.directions(examples)
        directions = np.zeros(schema.n_features, np.int8) if directions is None else directions
        groups, is_lean = self._interaction_groups(schema), is_binned(table.rows.X)
        if self.multi_strategy != "multi_output_tree":  # a round's trees then share the threads
            n_trees = sum(x if x > 2 else 1 for x in examples.target.task.widths)
            n_threads = max(n_threads // n_trees, 1)
        return BinnedTable.of(features, len(weights), directions, groups, n_threads, is_lean)

    def _booster(self, examples: Examples, seed: int, watching: Watching) -> tuple[Booster, int]:
        """And the rounds that it is to have."""
        (schema, _), target, validation = examples
        objective, y = objective_for(target.task, self.objective).bound_to(
            target, validation.groups
        )
        rules, weights, n_rounds = self._rules(schema), target.weights, self.max_iter
        if rules.shares_trees and any(x.refits_leaves for x, _, _ in objective.heads(y)[1:]):
            raise ValueError(
                f"multi_strategy='multi_output_tree' cannot take loss={objective.name!r}."
            )
        if watching.is_held_out is not None:
            weights = weights * ~watching.is_held_out
        table, n_threads = self._bin(examples, weights, seed), local_threads(self.n_jobs)
        if not watching.scorers and self._checks_overfitting(examples):
            n_rounds = rounds_before_overfitting(
                n_rounds, examples, table, rules, objective, y, seed, n_threads
            )
        booster = self.new_booster(
            table, rules, objective, y, weights, seed, n_threads, target.offsets
        )
        return booster, n_rounds

    def boost(self, examples: Examples, seed: int, watching: Watching) -> Fitted:
        (schema, _), target, _ = examples
        with progress_bar(self.progress, self.max_iter, "round") as bar:
            booster, n_rounds = self._booster(examples, seed, watching)
            trees = self._go_on_from(self.earlier.model, booster, examples) if self.earlier else []
            n_old, n_a_round = len(trees), len(booster.n_drawn)

            def model_so_far() -> Model:
                trees.extend(booster.trees(schema, slice((len(trees) - n_old) // n_a_round, None)))
                steps = trees or [TreeWriter(booster.table, schema).write_nothing(seed)]
                directions, link = self.directions(examples), booster.objective.link
                forest = forest_of_steps(
                    steps, schema, booster.weights, len(booster.start), directions
                )
                return Model(schema, target.task, (Part(forest, name=NAME),), booster.start, link)

            watcher = Watcher(watching, booster, target, model_so_far)
            bar(booster.n_earlier, {})
            with booster.helped():
                watcher.look()
                for number in range(booster.n_earlier + 1, n_rounds + 1):
                    booster.grow_round()
                    values = watcher.look()
                    bar(1, values)
                    is_told_to = [callback(number, dict(values)) for callback in watching.callbacks]
                    if any(is_told_to) or watcher.has_stalled():
                        break
        n_kept = watcher.n_best_rounds(0 if n_old else 1)
        del booster.rounds[n_kept:], trees[n_old + n_kept * n_a_round :]
        return Fitted(model_so_far(), watcher.record(self.earlier and self.earlier.record))

    def _go_on_from(self, model: Model, booster: Booster, examples: Examples) -> list[Tree]:
        (schema, rows), offsets = examples.table, examples.target.offsets
        if model.link != booster.objective.link or model.forest.n_trees_a_round != len(
            booster.n_drawn
        ):
            raise ValueError(
                "warm_start needs the same kind of loss and of tree as the earlier fit."
            )
        if self.earlier and self.earlier.record.has_offsets and offsets is None:
            raise ValueError("The earlier fit had an offset or exposure, so warm_start needs one.")
        assert model.start is not None
        trees = with_more_levels(model.all_trees.trees, model.schema, schema)
        forest = replace(
            model.forest, trees=tuple(trees), tree_weights=np.ones(len(trees)), kinds=schema.kinds
        )
        booster.start, booster.n_earlier = model.start, len(trees) // len(booster.n_drawn)
        check_more_trees(self.max_iter, booster.n_earlier, "max_iter")
        summed = Model(schema, model.task, (Part(forest),), model.start, serving=self.serving)
        booster.scores[:] = summed.predict(rows).T + (0 if offsets is None else offsets)
        return trees
