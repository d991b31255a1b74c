"""The kinds of member, and how each is grown."""

from typing import NamedTuple

import numpy as np

from ..._model.bags import tree_seeds
from ..._model.links import IDENTITY, Link, Logarithm, SecondClass
from ..._model.model import Part
from ..._training.growth import Plan
from ..._training.parallel import grow_scored
from ..._training.recipe import Recipe, Rules
from ..._types import Array, Floats, Rows
from .deadline import Deadline
from .folds import FoldBoosters, Problem, Settings

LARGE_ROWS = 30_000
N_TREES, MIN_TREES = 100, 5  # of the member that is not boosted
FOREST_ROWS = 100_000  # from here, that member costs far more than it adds
MAX_SPLIT_ROWS = 10_000  # about so many leaves a tree keep that member small


class Member(NamedTuple):
    part: Part
    start: Floats  # what the part's scores leave out
    scores: Floats  # of held-out rows, with the start: rows by the model's columns


def n_folds_for(n_rows: int) -> int:
    return 5 if n_rows < LARGE_ROWS else 3


def settings_for(n_rows: int, has_classes: bool) -> list[Settings]:
    """Chosen on half of the tables of bench/auto.py. Smooth targets favour drawn thresholds, and
    rough ones searched thresholds; for classes, extra trees add what boosted ones miss."""
    if n_rows >= LARGE_ROWS:
        return [Settings("boosted trees", 0.2, 63, 20, 0.5, l2=10, max_rounds=200)]
    if has_classes:
        return [Settings("boosted trees", 0.15, 16, 5, 0.3, max_rounds=400)]
    return [
        Settings("boosted trees", 0.25, 8, 5, 0.4, max_rounds=300),
        Settings("boosted extra trees", 0.18, 48, 3, 0.5, random_thresholds=True, max_rounds=200),
    ]


def link_of(boosters: FoldBoosters) -> Link:
    """From its scores, to one for each of the model's columns."""
    (width,) = boosters.problem.examples.target.task.widths
    return IDENTITY if len(boosters.start) == width else SecondClass()


def boosted_member(boosters: FoldBoosters) -> Member:
    link = link_of(boosters)
    part = Part(boosters.forest(), 1.0, link, boosters.settings.name)
    return Member(part, link(boosters.start[np.newaxis])[0], link(boosters.scores.T))


def extra_trees(problem: Problem, barred: Array, deadline: Deadline) -> Member:
    table, target, _ = examples = problem.examples
    if len(barred):  # a feature that does not vary is never drawn
        X = table.rows.X.copy()
        X[:, barred] = 0
        examples = examples._replace(table=table._replace(rows=Rows(X, table.rows.has_missing)))
    n_features, has_classes = table.schema.n_features - len(barred), target.task.classes is not None
    n_rows = int(np.count_nonzero(target.weights))
    rules = Rules(
        "gini" if has_classes else "squared_error",
        max(min(round(n_features / 2), 3 * int(n_features**0.5)), 1),
        random_thresholds=True,
        min_split_rows=max(n_rows // MAX_SPLIT_ROWS * 2, 2),
    )
    counted = "all" if has_classes else "in_bag"
    recipe = Recipe(
        rules,
        method="bootstrap",
        estimation_set=counted,
        directions=problem.directions,
        n_jobs=problem.n_threads,
    )
    forest, predictions = grow_scored(
        Plan.of(recipe, examples),
        tree_seeds(problem.seed, N_TREES if n_rows < LARGE_ROWS else N_TREES // 2),
        lambda n_trees: deadline.left < 0 and n_trees >= MIN_TREES,
    )
    link = Logarithm() if has_classes else IDENTITY
    return Member(Part(forest, 1.0, link, "extra trees"), np.zeros(forest.width), link(predictions))
