"""Adaptive bagging (Gatnar and Rozmus, 2006, eq. 11): stages of trees on out-of-bag residuals."""

import math
from contextlib import closing
from dataclasses import replace

import numpy as np

from .._data.schema import Table
from .._model.readouts import MEAN
from .._model.tree import Tree
from .._tasks.task import Target
from .._types import Floats
from .bags import draw_seed, tree_seeds
from .fit import assemble, make_plan, with_progress
from .fitted import Fitted
from .growth import Plan
from .out_of_bag import OutOfBagSums
from .parallel import grow_trees
from .recipe import Recipe


def grow_stage(
    plan: Plan, residuals: Floats, seeds: list[int], n_jobs: int | None
) -> tuple[list[Tree], Floats]:
    """Some trees on the residuals, and their out-of-bag predictions, as outputs by rows."""
    target = plan.target.task.target(residuals, plan.target.weights, plan.target.groups)
    stage = replace(plan, target=target, reports_leaves=True)
    sums = OutOfBagSums(stage, MEAN)
    everywhere = np.zeros_like(residuals)
    trees = []
    with closing(grow_trees(stage, seeds, n_jobs)) as growing:
        for grown in growing:
            assert grown.leaves is not None
            sums.add(grown)
            for total, tallies in zip(everywhere, grown.tree.leaves.tallies, strict=True):
                total += tallies.numbers_at(grown.leaves) / len(seeds)
            trees.append(grown.tree)
    # A row that every tree drew has only the in-bag prediction to offer.
    return trees, np.where(sums.covered, [means[:, 0] for means, _ in sums.means()], everywhere)


def fit_adaptively(recipe: Recipe, table: Table, target: Target, max_stages: int) -> Fitted:
    """Stop when the residuals' mean square passes 1.1 times its lowest, and keep the stages up to
    the lowest."""
    plan, size = make_plan(recipe, table, target), recipe.n_trees
    seeds = tree_seeds(draw_seed(recipe.random_state), size * max_stages)
    residuals, lowest, trees, errors = target.y, math.inf, [], []
    for start in with_progress(range(0, len(seeds), size), recipe, max_stages, "stage"):
        stage, predictions = grow_stage(plan, residuals, seeds[start : start + size], recipe.n_jobs)
        residuals = residuals - predictions
        trees += stage
        errors.append(float(np.average((residuals**2).mean(axis=0), weights=target.weights)))
        lowest = min(lowest, errors[-1])
        if errors[-1] > 1.1 * lowest or errors[-1] == 0:
            break

    trees = trees[: size * (errors.index(lowest) + 1)]
    # Trees are averaged within a stage, and stages are added.
    forest = replace(assemble(trees, np.ones(len(trees)), plan), divisor=float(size))
    return Fitted(table.schema, forest, target.task, history={"errors": np.array(errors)})
