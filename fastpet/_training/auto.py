"""The auto forests: members on one ranked table, weighted by their out-of-bag predictions."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize, nnls

from .._data.schema import Schema, Table
from .._model.calibration import SMOOTHING, softmax
from .._model.forest import Forest
from .._model.readouts import FREQUENCY, MEAN, Output, Readout
from .._model.state.arrays import read_reals, require
from .._tasks.classification import Classification
from .._tasks.regression import Regression
from .._tasks.task import Target
from .._threads import local_threads
from .._types import Array, Floats, Rows, State
from .bags import draw_seed, tree_seeds
from .boosting import N_BAGS, boost, shifted
from .fit import assemble, make_plan, with_progress
from .fitted import Fitted, OutOfBag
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


class Member(NamedTuple):
    name: str
    fitted: Fitted

    @property
    def readout(self) -> Readout:
        return FREQUENCY if self.fitted.task.has_counts else MEAN

    def scores(self, predictions: Floats, width: int) -> Floats:
        """What it gives the pool of so many columns. Two classes' one score is the second's."""
        if self.fitted.task.has_counts:
            return np.log(predictions + SMOOTHING)
        return np.pad(predictions, [(0, 0), (width - predictions.shape[1], 0)])


def _grow_member(
    kind: Kind, plan: Plan, schema: Schema, seed: int, n_jobs: int | None
) -> tuple[Member, Floats]:
    """A member, and its out-of-bag predictions."""
    rules = kind.rules(plan.rules.criterion, schema.n_features)
    if kind.rate:
        trees, scores = boost(plan, rules, kind.rate, seed, local_threads(n_jobs))
        outputs = (Output(plan.target.weights.sum(keepdims=True)),) * len(scores)
        forest = replace(
            assemble(trees, np.ones(len(trees)), plan), outputs=outputs, divisor=float(N_BAGS)
        )
        return Member(kind.name, Fitted(schema, forest, Regression(len(scores)))), scores.T
    trees, sums = grow_scored(replace(plan, rules=rules), tree_seeds(seed, N_TREES), n_jobs)
    forest = assemble(trees, np.ones(len(trees)), plan)
    return Member(kind.name, Fitted(schema, forest, plan.target.task)), sums.predictions(
        forest.outputs
    )


def _grow_members(
    kinds: tuple[Kind, ...], recipe: Recipe, table: Table, target: Target
) -> Iterator[tuple[Member, Floats]]:
    """Yield each member with its out-of-bag scores."""
    plan, (width,) = make_plan(recipe, table, target), target.task.widths
    plan = replace(plan, table=plan.table.with_singles())
    can_boost = plan.bagging.n_units >= MIN_BOOSTED_UNITS and width <= MAX_BOOSTED_CLASSES
    kinds = kinds if can_boost else (EXTRA_TREES,)
    seeds = tree_seeds(draw_seed(recipe.random_state), len(kinds))
    for kind, seed in with_progress(zip(kinds, seeds, strict=True), recipe, len(kinds), "member"):
        member, predictions = _grow_member(kind, plan, table.schema, seed, recipe.n_jobs)
        yield member, member.scores(predictions, width)


def _weigh_for_numbers(scores: Floats, y: Array, weights: Floats) -> tuple[Floats, Floats]:
    """Least squares with no weight negative, pulled by one row's error towards an even mean."""
    means = np.average(scores[:, :, 0], axis=1, weights=weights)
    mean = np.average(y, weights=weights)
    centred, roots = scores[:, :, 0].T - means, np.sqrt(weights)
    errors = np.average((y - scores[:, :, 0]) ** 2, axis=1, weights=weights)
    scale = np.sqrt(errors.min()) + 1e-6 * y.std() or 1
    inputs = np.vstack([centred * roots[:, np.newaxis] / scale, np.eye(len(means))])
    found = nnls(inputs, np.r_[(y - mean) * roots / scale, np.full(len(means), 1 / len(means))])[0]
    return found, np.array([mean - found @ means])


def _weigh_for_classes(scores: Floats, y: Array, weights: Floats) -> tuple[Floats, Floats]:
    """The least log loss of softmax(sum of weight * scores + offsets), with a light pull."""
    n_members, _, width = scores.shape
    neutral = np.r_[np.full(n_members, 1 / n_members), np.zeros(width)]
    truths = np.eye(width)[y]
    pulls = np.r_[np.full(n_members, 4.0), np.full(width, 1.0)]

    def loss(point: Floats) -> tuple[float, Floats]:
        probabilities = pooled(scores, point[:n_members], point[n_members:])
        errors = (probabilities - truths) * weights[:, np.newaxis]
        pull = pulls * (point - neutral)
        value = -(weights * np.log(probabilities[np.arange(len(y)), y] + 1e-300)).sum()
        gradient = np.r_[np.einsum("mnk,nk->m", scores, errors), errors.sum(axis=0)]
        return (value + pull @ (point - neutral) / 2) / len(y), (gradient + pull) / len(y)

    bounds = [(0, None)] * n_members + [(None, None)] * width
    point = minimize(loss, neutral, jac=True, method="L-BFGS-B", bounds=bounds).x
    return point[:n_members], point[n_members:]


def pooled(scores: Floats | list[Floats], weights: Floats, offsets: Floats) -> Floats:
    total = offsets + sum(weight * part for weight, part in zip(weights, scores, strict=True))
    return softmax(total.T.copy())


def _choose(
    recipe: Recipe, table: Table, target: Target
) -> tuple[list[Member], Floats, Floats, Floats]:
    """The members worth keeping, their weights, the offsets, and their out-of-bag scores."""
    has_classes = target.task.has_counts
    grown = list(
        _grow_members(
            KINDS_FOR_CLASSES if has_classes else KINDS_FOR_NUMBERS, recipe, table, target
        )
    )
    members = [member for member, _ in grown]
    scores = np.array([x for _, x in grown])
    rows = ~np.isnan(scores).any(axis=(0, 2)) & (target.weights > 0)
    if not rows.any():
        return members[:1], np.ones(1), np.zeros(scores.shape[2]), scores[:1]
    weigh = _weigh_for_classes if has_classes else _weigh_for_numbers
    known = target.y[0, rows], target.weights[rows] / target.weights[rows].mean()
    weights, _ = weigh(scores[:, rows], *known)
    (kept,) = np.nonzero(weights >= LEAST_WEIGHT * weights.sum())
    weights, offsets = weigh(scores[kept][:, rows], *known)
    return [members[place] for place in kept], np.maximum(weights, 1e-9), offsets, scores[kept]


def importances(members: list[Member] | tuple[Member, ...], weights: Floats) -> Floats:
    """Each member's shares of its decrease in impurity, averaged by the members' weights."""
    total = np.zeros(members[0].fitted.schema.n_features)
    for member, weight in zip(members, weights, strict=True):
        decreases = np.zeros(len(total))
        for tree in member.fitted.forest.trees:
            decreases[tree.features] += tree.decreases
        total += weight * decreases / (decreases.sum() or 1)
    return total / (total.sum() or 1)


def fit_for_numbers(recipe: Recipe, table: Table, target: Target) -> Fitted:
    """A weighted sum of sums of trees is one forest."""
    members, weights, offsets, scores = _choose(recipe, table, target)
    forests: list[Forest] = [member.fitted.forest for member in members]
    trees = [tree for forest in forests for tree in forest.trees]
    tree_weights = np.concatenate(
        [x * y.tree_weights / y.divisor for x, y in zip(weights, forests, strict=True)]
    )
    trees[tree_weights.argmax()] = shifted(
        trees[tree_weights.argmax()], offsets / tree_weights.max()
    )
    forest = replace(forests[0], trees=tuple(trees), tree_weights=tree_weights, divisor=1.0)
    history = {
        "members": np.array([member.name for member in members]),
        "weights": weights,
        "importances": importances(members, weights),
    }
    out_of_bag = {MEAN: OutOfBag.of(target, offsets + np.einsum("m,mnk->nk", weights, scores))}
    return Fitted(table.schema, forest, target.task, out_of_bag=out_of_bag, history=history)


@dataclass(frozen=True, eq=False)
class Pool:
    """Probabilities as the softmax of the members' weighted scores."""

    task: Classification
    members: tuple[Member, ...]
    weights: Floats
    offsets: Floats
    out_of_bag: OutOfBag

    @property
    def schema(self) -> Schema:
        return self.members[0].fitted.schema

    def predict(self, rows: Rows, n_jobs: int | None) -> Floats:
        found = ((x, x.fitted.forest.predict(rows, x.readout, n_jobs)) for x in self.members)
        return pooled(
            [x.scores(y, len(self.offsets)) for x, y in found], self.weights, self.offsets
        )

    def to_state(self) -> State:
        return {
            "task": self.task.to_state(),
            "members": [{"name": name, **fitted.to_state()} for name, fitted in self.members],
            "weights": self.weights,
            "offsets": self.offsets,
            **self.out_of_bag._asdict(),
        }

    @classmethod
    def from_state(cls, state: State) -> "Pool":
        task = Classification.from_state(state["task"])
        (width,) = task.widths
        members = tuple(Member(str(x["name"]), Fitted.from_state(x)) for x in state["members"])
        for _, fitted in members:
            is_whole = fitted.forest.width == width or (width == 2 and not fitted.task.has_counts)
            require(
                is_whole
                and fitted.forest.width <= width
                and fitted.schema.reads_like(members[0].fitted.schema),
                "members",
            )
        require(members, "members")
        weights = read_reals(state, "weights", (len(members),))
        offsets = read_reals(state, "offsets", (width,))
        return cls(
            task,
            members,
            weights,
            offsets,
            OutOfBag.from_state(state, width),
        )


def fit_for_classes(recipe: Recipe, table: Table, target: Target) -> Pool:
    members, weights, offsets, scores = _choose(recipe, table, target)
    assert isinstance(target.task, Classification)
    return Pool(
        target.task,
        tuple(members),
        weights,
        offsets,
        OutOfBag.of(target, pooled(scores, weights, offsets)),
    )
