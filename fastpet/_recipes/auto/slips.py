"""Targets that are far out of line, and that nothing in their rows explains.

Under the squared error, two targets of 9999 among a thousand near 25 outweigh all the rest: they
would decide when boosting stops, and lift every prediction by 20.
"""

import numpy as np

from ..._model.bags import tree_seeds
from ..._training.examples import Examples
from ..._training.growth import Plan
from ..._training.parallel import grow_scored
from ..._training.recipe import Recipe, Rules

GAP = 5  # times as far from the median as all other targets
MOST_SHARE, N_TREES, MAX_LEAVES = 0.01, 20, 256


def without_slips(examples: Examples, seed: int, n_jobs: int | None) -> Examples:
    """Pull such a target in, to the others' reach from what other rows predict of it."""
    table, target, _ = examples
    (y,), is_counted = target.y, target.weights > 0
    distances = np.abs(y - np.median(y[is_counted])) * is_counted
    greatest = np.sort(distances)[::-1][: int(MOST_SHARE * is_counted.sum()) + 1]
    (gaps,) = np.nonzero((greatest[:-1] > GAP * greatest[1:]) & (greatest[1:] > 0))
    if not len(gaps):
        return examples
    reach = greatest[gaps[-1] + 1]
    rules = Rules("squared_error", table.schema.n_features, max_leaves=MAX_LEAVES)
    plan = Plan.of(Recipe(rules, method="bootstrap", n_jobs=n_jobs), examples)
    expected = grow_scored(plan, tree_seeds(seed, N_TREES))[1][:, 0]
    is_slip = (distances > reach) & (np.abs(y - expected) > distances / 2)
    pulled = np.where(is_slip, np.clip(y, expected - reach, expected + reach), y)
    return examples._replace(target=target.task.target(pulled[np.newaxis], target.sample_weights))
