"""The kinds of member, and how each is grown."""

from typing import NamedTuple

import numpy as np

from ..._model.bags import tree_seeds
from ..._model.links import IDENTITY, Link, Logarithm, SecondClass
from ..._model.model import Part
from ..._tasks.objectives import Poisson
from ..._training.examples import Examples
from ..._training.growth import Plan
from ..._training.parallel import grow_scored
from ..._training.recipe import Recipe, Rules
from ..._types import Array, Floats, Rows
from .deadline import Deadline
from .folds import FoldBoosters, Problem, Settings

SMALL_ROWS, LARGE_ROWS, HUGE_ROWS = 2_000, 30_000, 300_000
N_TREES, MIN_TREES = 50, 5  # of a member that is not boosted
MAX_LEAVES = 30_000  # of such a member's trees, about
MAX_SEPARATE_CLASSES = 32  # past which one tree serves them all
FEW_FEATURES = 1 / 4  # of all
RANDOM_FOREST = "random forest"


class Member(NamedTuple):
    part: Part
    start: Floats  # what the part's scores leave out
    scores: Floats  # of held-out rows, with the start: rows by the model's columns

    def beats(self, other: "Member", problem: Problem) -> bool:
        """On the rows that both held out."""
        y = problem.examples.target.y[0]
        own, others = (problem.loss.of_rows(y, x.scores.T) for x in (self, other))
        return bool(np.nansum((own - others) * problem.evidence) < 0)


def n_folds_for(n_rows: int, has_classes: bool) -> int:
    """A small regression feels each row that a fold lacks. For classes, the forests make up."""
    if n_rows < SMALL_ROWS and not has_classes:
        return 8
    return 5 if n_rows < HUGE_ROWS else 3


def settings_for(n_rows: int, n_classes: int) -> list[Settings]:
    """Chosen on half of the tables of bench/auto.py. Smooth targets favour drawn thresholds, and
    rough ones searched thresholds."""
    found = [
        Settings("boosted trees", 0.15, 16, 5, 0.3, max_rounds=400),
        Settings("boosted extra trees", 0.15, 24, 3, l2=3, random_thresholds=True, max_rounds=300),
    ]
    if n_rows >= LARGE_ROWS:
        found = [Settings("boosted trees", 0.15, 63, 20, 0.5, l2=10, max_rounds=500)]
    return [x._replace(shares_trees=n_classes > MAX_SEPARATE_CLASSES) for x in found]


def on_leading_features(first: FoldBoosters, deadline: Deadline) -> Member | None:
    """Where few features gained more than their share, boosters that see only those. Each fold
    chooses its own, so that its held-out rows stay unseen."""
    problem, idle = first.problem, [np.flatnonzero(x < x.mean()) for x in first.gains()]
    if np.mean(list(map(len, idle))) < (1 - FEW_FEATURES) * first.n_features:
        return None
    folds = [x._replace(barred=y) for x, y in zip(first.folds, idle, strict=True)]
    is_smooth = problem.examples.target.task.classes is None
    settings = first.settings._replace(
        name="boosted trees on few features", feature_share=1, random_thresholds=is_smooth
    )
    return boosted_member(FoldBoosters(problem, settings, folds).grow(deadline))


def link_of(boosters: FoldBoosters) -> Link:
    """From its scores, to one for each of the model's columns."""
    (width,) = boosters.problem.examples.target.task.widths
    return IDENTITY if len(boosters.start) == width else SecondClass()


def boosted_member(boosters: FoldBoosters) -> Member:
    link = link_of(boosters)
    part = Part(boosters.forest(), 1.0, link, boosters.settings.name)
    return Member(part, link(boosters.start[np.newaxis])[0], link(boosters.scores.T))


def forest_member(
    problem: Problem, barred: Array, draws_thresholds: bool, deadline: Deadline
) -> Member:
    """A random forest, whose thresholds are exact where a booster's lie between bins, or extra
    trees. Where the other members give logarithms, so does it."""
    table, target, validation = problem.examples
    if len(barred):  # a feature that does not vary is never drawn
        X = table.rows.X.copy()
        X[:, barred] = 0
        table = table._replace(rows=Rows(X, table.rows.has_missing))
    n_features, has_classes = table.schema.n_features - len(barred), target.task.classes is not None
    n_rows, root, unit = int(np.count_nonzero(target.weights)), int(n_features**0.5), 1.0
    if is_by_factors := isinstance(problem.loss, Poisson):
        unit = problem.loss.usual_curvature(target.y[0], problem.evidence)  # a small target
        target = target.task.target(target.y / unit, target.sample_weights)
    n_drawn = min(round(n_features / 2), 3 * root) if draws_thresholds or not has_classes else root
    rules = Rules(
        "gini" if has_classes else "squared_error",
        max(n_drawn, 1),
        random_thresholds=draws_thresholds,
        min_split_rows=max(n_rows // MAX_LEAVES * 2, 2),
    )
    recipe = Recipe(
        rules,
        method="bootstrap",
        estimation_set="all" if has_classes else "in_bag",
        directions=problem.directions,
        n_jobs=problem.n_threads,
    )
    forest, predictions = grow_scored(
        Plan.of(recipe, Examples(table, target, validation)),
        tree_seeds(problem.seed + draws_thresholds, N_TREES),
        lambda n_trees: deadline.left < 0 and n_trees >= MIN_TREES,
    )
    link = Logarithm() if has_classes or is_by_factors else IDENTITY
    part = Part(forest, 1.0, link, "extra trees" if draws_thresholds else RANDOM_FOREST)
    start = np.full(forest.width, np.log(unit))
    return Member(part, start, start + link(predictions))
