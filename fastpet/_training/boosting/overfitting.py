"""End a small table's fit where it clearly overfits, though no rows can be spared to stop by."""

from contextlib import closing

import numpy as np

from ..._tasks.objectives import Objective
from ..._types import Floats
from ..examples import Examples
from .bins import BinnedTable
from .booster import Booster, BoostingRules, team_size
from .together import Trial, grow_together

# The check for overfitting: how many rounds each of its own stands for, the rows and folds that it
# tests on, and the share of the gain that must be lost again before it ends the fit.
HASTE, CHECKED_ROWS, N_FOLDS, GIVEN_BACK = 3, 1_000, 5, 0.25


def rounds_before_overfitting(
    n_rounds: int,
    examples: Examples,
    table: BinnedTable,
    rules: BoostingRules,
    loss: Objective,
    y: Floats,
    seed: int,
    n_threads: int,
) -> int:
    """All the rounds, unless hasty boosters on most of the rows clearly get worse on the rest."""
    _, target, validation = examples
    if validation.n_units < N_FOLDS:
        return n_rounds
    evidence = examples.evidence()
    folds = validation.folds(N_FOLDS, seed, None if target.labels is None else target.labels[0])
    haste = int(np.clip(HASTE * 0.11 / rules.rate, 1, HASTE))
    least_rows = max(rules.min_leaf_rows * 7 // 10, 1)
    rules = rules._replace(rate=haste * rules.rate, min_leaf_rows=least_rows)
    n_trials = min(N_FOLDS * CHECKED_ROWS // int(np.count_nonzero(evidence)) + 1, N_FOLDS)
    n_threads = team_size(
        1, table.n_rows * len(table.features) * max(target.task.widths), n_threads
    )
    trials, n_each = [], max(n_threads // n_trials, 1)
    for fold in range(n_trials):
        if (weights := target.weights * (folds != fold)).any():
            booster = Booster(table, rules, loss, y, weights, seed, n_each, target.offsets)
            trials.append(Trial(booster, np.flatnonzero(folds == fold), evidence[folds == fold]))

    with closing(grow_together(trials, range(n_rounds // haste + 1), n_threads)) as looks:
        first = least = next(looks).losses
        totals = [first.sum()]
        for _, latest, _ in looks:
            totals.append(latest.sum())
            least, best = np.minimum(least, latest), int(np.argmin(totals))
            is_worse = latest - least > GIVEN_BACK * (first - least)
            if is_worse.mean() > 0.5 and len(totals) - best > HASTE:
                return max(haste * best, 1)
    return n_rounds
