"""Grow one tree, and fill its leaves.

Rules say how one tree grows, and a recipe how a forest does. A plan is a recipe with the table
ranked for it. A builder follows a plan in one thread.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._engine import grower_class
from .._model.bags import Bagging, draw_subspace
from .._model.forest import Forest
from .._model.splits import Splits
from .._model.task import Target
from .._model.tree import Tree
from .._threads import Cancel, local_threads
from .._types import Array, Floats, Rows
from .examples import Examples
from .level_orders import MAX_CODES, order_levels, useful_columns
from .recipe import Recipe
from .table import RankedTable, rank_table

LIGHT_SHARE = 2.0**-24  # of the total weight; a lighter row would keep under six bits


@dataclass(frozen=True, eq=False)
class Plan:
    """All that a worker needs to grow any of a forest's trees."""

    recipe: Recipe
    rows: Rows
    table: RankedTable
    target: Target
    bagging: Bagging
    groups: Array | None
    columns: Array  # that are worth splitting
    reports_leaves: bool = False

    @classmethod
    def of(cls, recipe: Recipe, examples: Examples) -> "Plan":
        table, target, validation = examples
        groups = None if recipe.method == "all" else validation.units
        bagging = Bagging.of(
            recipe.method, target.weights, groups, recipe.max_samples, recipe.deviation
        )
        if recipe.is_by_class:
            bagging = bagging.by_class(target.y[0], recipe.max_samples)
        n_threads, is_counted = local_threads(recipe.n_jobs), target.weights > 0
        ranked, columns = (
            rank_table(table, is_counted, n_threads),
            useful_columns(examples, target.weights),
        )
        levels = tuple(x for x in ranked.levels if x.column in columns)
        ranked = replace(ranked, directions=recipe.directions, levels=levels)
        if recipe.rules.random_thresholds:
            ranked = ranked.with_singles()
        if recipe.rules.n_terms:
            ranked = ranked.standardised(is_counted)
        return cls(recipe, table.rows, ranked, target, bagging, validation.units, columns)

    def forest_of(self, trees: list[Tree], tree_weights: Floats | None = None) -> Forest:
        """Their weighted mean."""
        tree_weights = np.ones(len(trees)) if tree_weights is None else tree_weights
        return Forest(
            trees=tuple(trees),
            kinds=self.table.kinds,
            totals=self.target.task.totals(self.target),
            n_counted=int(np.count_nonzero(self.target.weights)),
            tree_weights=tree_weights,
            divisor=float(np.cumsum(tree_weights)[-1]),
            readout=trees[0].leaves.readout,
            directions=self.table.directions,
        )

    def __sizeof__(self) -> int:
        # joblib's Dask backend sends an argument just once if it reports a large size.
        return self.table.nbytes + 2 * self.target.weights.nbytes + 1024


class Grown(NamedTuple):
    tree: Tree
    leaves: Array | None = None  # of every training row, if the plan asks
    left_out: Array | None = None  # a mask of the rows that the tree never drew
    weight: float = 1.0  # in the forest


def _needs_wide_sums(plan: Plan) -> bool:
    """The narrow kernel rounds weights to 2^-30 of their total, and scores in float32."""
    rules, weights = plan.recipe.rules, plan.target.weights
    if rules.exact or rules.criterion in ("poisson", "absolute_error"):
        return True
    n_light = np.count_nonzero((weights > 0) & (weights < LIGHT_SHARE * weights.sum()))
    return bool(n_light > np.count_nonzero(weights) / 100)


class TreeBuilder:
    """Keeps the kernel's scratch memory from tree to tree."""

    def __init__(self, plan: Plan, cancel: Cancel | None = None) -> None:
        self.plan, self.cancel = plan, cancel
        self.kernel = grower_class(_needs_wide_sums(plan))(
            plan.table, plan.target, plan.recipe.rules, cancel
        )

    def split(self, seed: int, weights: Floats) -> tuple[Splits, Floats, Array]:
        """The splits, each column's decrease in impurity, and each row's leaf or -1."""
        plan, table, size = self.plan, self.plan.table, self.plan.recipe.subspace_size
        orders = order_levels(
            table, plan.target, plan.groups, weights, seed, plan.recipe.is_one_tree
        )
        features = plan.columns
        if table.levels and plan.target.task.is_supervised:
            # With no order, a tree would peel such a column's levels off one at a time.
            crowded = [x.column for x in table.levels if x.size > MAX_CODES]
            unordered = np.setdiff1d(crowded, orders.columns if orders else [])
            features = features[~np.isin(features, unordered)]
        if size:
            features = features[draw_subspace(seed, len(features), size)]
        nodes, terms, decreases, leaves = self.kernel.grow(
            weights, seed, features if len(features) < len(table.kinds) else None, orders
        )
        splits = Splits(nodes, terms)
        return orders.attach(splits, len(table.kinds)) if orders else splits, decreases, leaves

    def grow(self, seed: int, draws: Floats | None = None) -> Grown:
        """Grow a tree on the target's weights times `draws`, by default those of the bagging."""
        plan, recipe, target = self.plan, self.plan.recipe, self.plan.target
        draws = plan.bagging.draws(seed) if draws is None else draws.astype(np.float64)
        needs_left_out = plan.reports_leaves or recipe.estimation_set == "out_of_bag"
        left_out = draws == 0 if needs_left_out else None
        in_bag = plan.bagging.weigh_in_place(draws, target)
        weights = recipe.reweigh(target.y, in_bag) if recipe.reweigh else in_bag
        if recipe.estimation_set == "honest":
            weights = in_bag * plan.bagging.halve(in_bag, seed)
        splits, decreases, leaves = self.split(seed, weights)

        if recipe.estimation_set != "in_bag" or plan.reports_leaves:
            splits.leaves_of(plan.table.rows, plan.table.kinds, self.cancel, leaves)
        counted = in_bag if recipe.estimation_set == "in_bag" else target.weights
        if recipe.estimation_set == "out_of_bag":
            counted = counted * left_out
        elif recipe.estimation_set == "honest":
            counted = in_bag - weights
        filled = target.task.fill(splits, leaves, target, counted)

        (used,) = (decreases > 0).nonzero()
        tree = Tree(splits, filled, used, decreases[used], seed)
        return Grown(tree, leaves, left_out) if plan.reports_leaves else Grown(tree)


def replay(plan: Plan, tree: Tree) -> Grown:
    """Work out again what growing a tree reported."""
    leaves = tree.splits.leaves_of(plan.table.rows, plan.table.kinds)
    return Grown(tree, leaves, plan.bagging.draws(tree.seed) == 0)
