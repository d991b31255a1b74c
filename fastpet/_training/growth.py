"""Grow one tree, and fill its leaves."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._engine import grower_class
from .._model.splits import Splits
from .._model.tree import Tree
from .._tasks.task import Target
from .._threads import Cancel
from .._types import Array, Floats
from .bags import Bagging, draw_subspace
from .level_orders import order_levels
from .recipe import Rules
from .table import RankedTable

LIGHT_SHARE = 2.0**-24  # of the total weight; a lighter row would keep under six bits


@dataclass(frozen=True, eq=False)
class Plan:
    """All that a worker needs to grow any of an ensemble's trees."""

    table: RankedTable
    target: Target
    rules: Rules
    bagging: Bagging
    rows_digest: int = 0
    estimation_set: str = "in_bag"
    subspace_size: int | None = None
    balances_each_tree: bool = False
    reports_leaves: bool = False
    is_one_tree: bool = False
    sketch: Array | None = None

    def __sizeof__(self) -> int:
        # joblib's Dask backend sends an argument just once if it reports a large size.
        return self.table.nbytes + 2 * self.target.weights.nbytes + 1024


class Grown(NamedTuple):
    tree: Tree
    leaves: Array | None = None  # of every training row, if the plan asks
    left_out: Array | None = None  # a mask of the rows that the tree never drew


def _needs_wide_sums(plan: Plan) -> bool:
    """The narrow grower rounds weights to 2^-30 of their total, and scores in float32."""
    if plan.rules.exact or plan.rules.criterion in ("poisson", "absolute_error"):
        return True
    weights = plan.target.weights
    n_light = np.count_nonzero((weights > 0) & (weights < LIGHT_SHARE * weights.sum()))
    return bool(n_light > np.count_nonzero(weights) / 100)


class Planter:
    """Grows a plan's trees in one thread, and keeps the scratch memory from tree to tree."""

    def __init__(self, plan: Plan, cancel: Cancel | None = None) -> None:
        self.plan, self.cancel = plan, cancel
        self.grower = grower_class(_needs_wide_sums(plan))(
            plan.table, plan.target, plan.rules, cancel
        )

    def grow(self, seed: int, draws: Floats | None = None) -> Grown:
        """Grow a tree on the target's weights times `draws`, by default those of the bagging."""
        plan, table, target = self.plan, self.plan.table, self.plan.target
        draws = plan.bagging.draws(seed) if draws is None else draws.astype(np.float64)
        needs_left_out = plan.reports_leaves or plan.estimation_set == "out_of_bag"
        left_out = draws == 0 if needs_left_out else None
        in_bag = plan.bagging.weigh_in_place(draws, target)
        weights = target.task.balanced(target, in_bag) if plan.balances_each_tree else in_bag
        size = plan.subspace_size
        features = draw_subspace(seed, len(table.kinds), size) if size else None
        orders = order_levels(table, target, weights, seed, plan.is_one_tree)
        nodes, terms, decreases, leaves = self.grower.grow(weights, seed, features, orders)
        splits = Splits(nodes, terms)
        if orders:
            splits = orders.attach(splits, len(table.kinds))

        if plan.estimation_set != "in_bag" or plan.reports_leaves:
            splits.leaves_of(table.rows, table.kinds, self.cancel, leaves)
        counted = in_bag if plan.estimation_set == "in_bag" else target.weights
        if plan.estimation_set == "out_of_bag":
            counted = counted * left_out
        filled = target.task.fill(splits, leaves, target, counted)

        (used,) = (decreases > 0).nonzero()
        tree = Tree(splits, filled, used, decreases[used], seed, plan.rows_digest)
        return Grown(tree, leaves, left_out) if plan.reports_leaves else Grown(tree)


def replay(plan: Plan, tree: Tree) -> Grown:
    """Work out again what growing a tree reported."""
    leaves = tree.splits.leaves_of(plan.table.rows, plan.table.kinds)
    return Grown(tree, leaves, plan.bagging.draws(tree.seed) == 0)
