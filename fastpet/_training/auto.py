"""The auto forests: members on one ranked table, weighted by their out-of-bag predictions."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._model.bags import draw_seed, tree_seeds
from .._model.held_out import HeldOut
from .._model.links import IDENTITY, Link, Logarithm, SecondClass, Softmax
from .._model.model import Model, Part
from .._threads import local_threads
from .._types import Floats
from .blending import blend_classes, blend_numbers

N_BAGS = 5
from .examples import Examples
from .fit import repeats_in, with_progress
from .growth import Plan
from .parallel import grow_scored
from .recipe import Recipe, Rules

N_TREES = 100  # of a member that is not boosted
MIN_BOOSTED_UNITS = 4 * N_BAGS
MAX_BOOSTED_CLASSES = 32  # a round's time grows with the classes
LEAST_WEIGHT = 0.05  # as a share of all members' weights; one with less is dropped


class Kind(NamedTuple):
    """A kind of member."""

    name: str
    feature_share: float
    min_leaf_rows: int = 1
    random_thresholds: bool = False
    max_leaves: int = 0  # if it is boosted
    rate: float = 0.0

    def rules(self, criterion: str, n_features: int) -> Rules:
        """At least the square root of the features are drawn."""
        n_drawn = max(round(self.feature_share * n_features), int(n_features**0.5))
        return Rules(
            "squared_error" if self.rate else criterion,
            n_drawn,
            self.random_thresholds,
            max_leaves=self.max_leaves,
            min_leaf_rows=self.min_leaf_rows,
        )


# Chosen on half of the tables of bench/auto.py. Smooth targets favour drawn thresholds, and rough
# ones searched thresholds; for classes, deep trees add what boosted ones miss.
EXTRA_TREES = Kind("extra trees", 0.5, random_thresholds=True)
KINDS_FOR_CLASSES = (EXTRA_TREES, Kind("boosted trees", 0.3, 5, max_leaves=16, rate=0.15))
KINDS_FOR_NUMBERS = (
    Kind("boosted trees", 0.3, 5, max_leaves=16, rate=0.2),
    Kind("boosted extra trees", 0.6, 5, random_thresholds=True, max_leaves=48, rate=0.14),
)


def _grow_member(kind: Kind, plan: Plan, examples: Examples, seed: int) -> tuple[Part, Floats]:
    """A member, and its held-out scores."""
    rules = kind.rules(plan.recipe.rules.criterion, len(plan.table.kinds))
    (width,), has_classes = plan.target.task.widths, plan.target.task.classes is not None
    if kind.rate:
        plan = replace(plan, recipe=replace(plan.recipe, rules=rules, estimation_set="in_bag"))
        folds = examples.validation.folds(N_BAGS, seed)
        trees, scores = boost(plan, folds, kind.rate, seed, local_threads(plan.recipe.n_jobs))
        totals = (plan.target.weights.sum(keepdims=True),) * len(scores)
        forest = replace(plan.forest_of(trees), totals=totals, divisor=float(N_BAGS))
        link: Link = IDENTITY if len(scores) == width else SecondClass()
        return Part(forest, 1.0, link, kind.name), link(scores.T)
    plan = replace(plan, recipe=replace(plan.recipe, rules=rules))
    forest, predictions = grow_scored(plan, tree_seeds(seed, N_TREES))
    link = Logarithm() if has_classes else IDENTITY
    return Part(forest, 1.0, link, kind.name), link(predictions)


def fit_auto(recipe: Recipe, examples: Examples) -> Model:
    table, target, validation = examples
    plan, (width,) = Plan.of(recipe, examples), target.task.widths
    plan = replace(plan, table=plan.table.with_singles())
    has_classes = target.task.classes is not None
    kinds: tuple[Kind, ...] = KINDS_FOR_CLASSES if has_classes else KINDS_FOR_NUMBERS
    if plan.bagging.n_units < MIN_BOOSTED_UNITS or width > MAX_BOOSTED_CLASSES:
        kinds = (EXTRA_TREES,)
    seeds = tree_seeds(draw_seed(recipe.random_state), len(kinds))
    pairs = with_progress(zip(kinds, seeds, strict=True), recipe.progress, len(kinds), "member")
    parts, found = zip(*(_grow_member(x, plan, examples, seed) for x, seed in pairs), strict=True)
    scores, evidence = np.array(found), validation.evidence()
    rows = ~np.isnan(scores).any(axis=(0, 2)) & (evidence > 0)
    kept, weights, offset = np.zeros(1, int), np.ones(1), np.zeros(width)
    if rows.any():
        blend = blend_classes if has_classes else blend_numbers
        known = target.y[0, rows], evidence[rows] / evidence[rows].mean()
        weights, _ = blend(scores[:, rows], *known)
        (kept,) = np.nonzero(weights >= LEAST_WEIGHT * weights.sum())
        weights, offset = blend(scores[kept][:, rows], *known)
    weights = np.maximum(weights, 1e-9)
    parts = tuple(parts[i]._replace(weight=x) for i, x in zip(kept, weights, strict=True))
    link = Softmax() if has_classes else IDENTITY
    predictions = link(offset + np.einsum("p,pnk->nk", weights, scores[kept]))
    held_out = {parts[0].forest.readout: HeldOut.of(target, predictions)}
    repeats = repeats_in(plan, examples)
    return Model(table.schema, target.task, parts, offset, link, held_out=held_out, repeats=repeats)
