"""Adaptive bagging (Gatnar and Rozmus, 2006, eq. 11): stages of trees on out-of-bag residuals."""

import math
from dataclasses import replace

import numpy as np

from .._model.bags import draw_seed, tree_seeds
from .._model.model import Model, Part, Trace
from .._model.tree import Tree
from .._types import Floats
from .examples import Examples
from .fit import with_progress
from .growth import Plan
from .parallel import grow_scored
from .recipe import Recipe


def grow_stage(plan: Plan, residuals: Floats, seeds: list[int]) -> tuple[list[Tree], Floats]:
    """Some trees on the residuals, and their out-of-bag predictions, as outputs by rows."""
    stage = replace(plan, target=plan.target.task.target(residuals, plan.target.weights))
    forest, predictions = grow_scored(stage, seeds)
    # A row that every tree drew has only the in-bag prediction to offer.
    always_drawn = np.isnan(predictions[:, 0])
    if always_drawn.any():
        predictions[always_drawn] = forest.predict(plan.table.rows.take(always_drawn), 1)
    return list(forest.trees), np.ascontiguousarray(predictions.T)


def fit_adaptively(recipe: Recipe, examples: Examples, max_stages: int) -> Model:
    """Stop when the residuals' mean square passes 1.1 times its lowest, and keep the stages up to
    the lowest."""
    plan, size, target = Plan.of(recipe, examples), recipe.n_trees, examples.target
    seeds = tree_seeds(draw_seed(recipe.random_state), size * max_stages)
    residuals, lowest, trees, errors = target.y, math.inf, [], []
    for start in with_progress(range(0, len(seeds), size), recipe.progress, max_stages, "stage"):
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
    return Model(
        examples.table.schema,
        target.task,
        (Part(forest),),
        repeats=examples.repeats(plan.row_hashes),
        trace=Trace(errors=np.array(errors)),
    )
