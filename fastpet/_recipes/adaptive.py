"""Adaptive bagging (Gatnar and Rozmus, 2006, eq. 11): stages of trees on out-of-bag residuals."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._model.bags import draw_seed, tree_seeds
from .._model.model import Model, Part
from .._model.record import FitRecord, Fitted, Trace
from .._model.tree import Tree
from .._training.examples import Examples
from .._training.forest import ForestTrainer
from .._training.growth import Plan
from .._training.parallel import grow_scored
from .._training.trainer import with_progress
from .._types import Floats


def grow_stage(plan: Plan, residuals: Floats, seeds: list[int]) -> tuple[list[Tree], Floats]:
    """Some trees on the residuals, and their out-of-bag predictions, as outputs by rows."""
    stage = replace(plan, target=plan.target.task.target(residuals, plan.target.weights))
    forest, predictions = grow_scored(stage, seeds)
    # A row that every tree drew has only the in-bag prediction to offer.
    always_drawn = np.isnan(predictions[:, 0])
    if always_drawn.any():
        predictions[always_drawn] = forest.predict(plan.table.rows.take(always_drawn))
    return list(forest.trees), np.ascontiguousarray(predictions.T)


@dataclass(frozen=True, kw_only=True)
class AdaptiveTrainer(ForestTrainer):
    max_stages: int

    @property
    def has_independent_trees(self) -> bool:
        return False

    @property
    def learns_from_held_out(self) -> bool:
        return True

    def train(self, examples: Examples) -> Fitted:
        """Stop when the residuals' mean square passes 1.1 times its lowest, and keep the stages up
        to the lowest."""
        recipe = self.recipe(examples)
        plan, size, target = Plan.of(recipe, examples), recipe.n_trees, examples.target
        seeds = tree_seeds(draw_seed(recipe.random_state), size * self.max_stages)
        residuals, lowest, trees, errors = target.y, math.inf, [], []
        for start in with_progress(
            range(0, len(seeds), size), recipe.progress, self.max_stages, "stage"
        ):
            stage, predictions = grow_stage(plan, residuals, seeds[start : start + size])
            residuals = residuals - predictions
            trees += stage
            errors.append(float(np.average((residuals**2).mean(axis=0), weights=target.weights)))
            lowest = min(lowest, errors[-1])
            if errors[-1] > 1.1 * lowest or errors[-1] == 0:
                break

        trees = trees[: size * (errors.index(lowest) + 1)]
        # Trees are averaged within a stage, and stages are added.
        forest = replace(plan.forest_of(trees), divisor=float(size))
        model = Model(examples.table.schema, target.task, (Part(forest),))
        return Fitted(model, FitRecord(trace=Trace(errors=np.array(errors))))
