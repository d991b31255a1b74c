"""Grow one tree, and fill its leaves.

Rules say how one tree grows, and a recipe how a forest does. A plan is a recipe with the table
ranked for it. A builder follows a plan in one thread.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from .._engine import grower_class, placer_class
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
WAVE_CELLS, WAVE_TREES = 1 << 22, 8  # rows times trees; and at least so many trees a thread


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
        ranked = rank_table(table, is_counted, n_threads)
        columns = useful_columns(examples, target.weights, n_threads)
        levels = tuple(x for x in ranked.levels if x.column in columns)
        ranked = replace(ranked, directions=recipe.directions, levels=levels)
        if recipe.rules.random_thresholds:
            ranked = ranked.with_singles()
        if recipe.rules.n_terms:
            ranked = ranked.standardised(is_counted)
        return cls(recipe, table.rows, ranked, target, bagging, validation.units, columns)

    @cached_property
    def wave_size(self) -> int:
        """How many trees' leaves wait for the out-of-bag sums, at most."""
        return max(
            WAVE_CELLS // self.bagging.n_rows, WAVE_TREES * local_threads(self.recipe.n_jobs)
        )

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
    """Keeps the kernel's scratch memory from tree to tree.

    One call of the kernel can draw the bag, grow the tree, place the other rows in it and fill its
    leaves. Python takes over any of those steps that a recipe needs done in another way.
    """

    def __init__(self, plan: Plan) -> None:
        recipe, table, target = plan.recipe, plan.table, plan.target
        self.plan = plan
        self.kernel = grower_class(_needs_wide_sums(plan))(table, target, recipe.rules)
        counts_bag, counts_all = (recipe.estimation_set == x for x in ("in_bag", "all"))

        self.python_places, self.placer = plan.reports_leaves or not counts_bag, None
        if self.python_places and not (sp.issparse(table.X) or recipe.rules.n_terms):
            self.python_places, self.placer = False, placer_class()(*table.rows, table.kinds)
            self.kernel.place_with(self.placer)

        self.filling = None
        if (counts_bag and not recipe.reweigh) or (counts_all and not self.python_places):
            is_weighted = counts_bag or not target.is_unweighted
            self.filling = target.task.filling(target, 2 * len(target.weights), is_weighted)
        if self.filling:
            self.kernel.fill_with(self.filling.kernel, counts_bag)

        needs_draws = table.levels or recipe.reweigh or not (counts_all or self.filling)
        self.python_draws = bool(needs_draws) or not plan.bagging.is_plain_bootstrap

    def _split(
        self, seed: int, weights: Floats | None, cancel: Cancel | None
    ) -> tuple[Splits, Array, Floats]:
        """The splits, their columns, and the decrease in impurity due to each of those."""
        plan, table, size = self.plan, self.plan.table, self.plan.recipe.subspace_size
        features, orders = plan.columns, None
        if weights is not None and table.levels:
            how = plan.groups, weights, seed, plan.recipe.is_one_tree
            orders = order_levels(table, plan.target, *how)
            if self.placer:
                self.placer.recode_as(orders and orders.recoder)
        if table.levels and plan.target.task.is_supervised:
            # With no order, a tree would peel such a column's levels off one at a time.
            crowded = {x.column for x in table.levels if x.size > MAX_CODES}
            if unordered := crowded.difference(orders.columns.tolist() if orders else []):
                features = features[~np.isin(features, list(unordered))]
        if size:
            features = features[draw_subspace(seed, len(features), size)]
        nodes, terms, used, decreases = self.kernel.grow(
            plan.bagging.n_draws if weights is None else weights,
            seed,
            features if len(features) < len(table.kinds) else None,
            orders,
            cancel,
        )
        splits = Splits(nodes, terms)
        return orders.attach(splits, len(table.kinds)) if orders else splits, used, decreases

    def _weigh(self, seed: int, draws: Floats) -> tuple[Floats, Floats, Array]:
        """The weights to grow on and to count, and a mask of the rows that were never drawn."""
        plan, recipe, target, left_out = self.plan, self.plan.recipe, self.plan.target, draws == 0
        in_bag = plan.bagging.weigh_in_place(draws, target)
        if recipe.estimation_set == "honest":
            weights = in_bag * plan.bagging.halve(in_bag, seed)
            return weights, in_bag - weights, left_out
        weights = recipe.reweigh(target.y, in_bag) if recipe.reweigh else in_bag
        if recipe.estimation_set == "out_of_bag":
            return weights, target.weights * left_out, left_out
        return weights, in_bag if recipe.estimation_set == "in_bag" else target.weights, left_out

    def grow(self, seed: int, draws: Floats | None = None, cancel: Cancel | None = None) -> Grown:
        """Grow a tree on the target's weights times `draws`, by default those of the bagging."""
        plan, target = self.plan, self.plan.target
        weights, counted, left_out = None, target.weights, None
        if draws is not None or self.python_draws:
            draws = plan.bagging.draws(seed) if draws is None else draws.astype(np.float64)
            weights, counted, left_out = self._weigh(seed, draws)
        splits, used, decreases = self._split(seed, weights, cancel)
        if self.filling and not plan.reports_leaves:
            return Grown(Tree(splits, self.filling.leaves_of(splits), used, decreases, seed))

        leaves = self.kernel.leaves()
        if self.python_places:
            splits.leaves_of(plan.table.rows, plan.table.kinds, cancel, leaves)
        if self.filling:
            filled = self.filling.leaves_of(splits)
        else:
            filled = target.task.fill(splits, leaves, target, counted)
        tree = Tree(splits, filled, used, decreases, seed)
        if not plan.reports_leaves:
            return Grown(tree)
        return Grown(tree, leaves, self.kernel.left_out() if left_out is None else left_out)


def replay(plan: Plan, tree: Tree) -> Grown:
    """Work out again what growing a tree reported."""
    leaves = tree.splits.leaves_of(plan.table.rows, plan.table.kinds)
    return Grown(tree, leaves, plan.bagging.draws(tree.seed) == 0)
