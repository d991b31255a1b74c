"""End a small table's fit where it clearly overfits, though no rows can be spared to stop by."""

import numpy as np

from ..._tasks.objectives import Objective
from ..._types import Floats
from ..examples import Examples
from .bins import BinnedTable
from .booster import Booster, BoostingRules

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
) -> int:
    """All the rounds, unless hasty boosters on most of the rows clearly get worse on the rest."""
    _, target, validation = examples
    if validation.n_units < N_FOLDS:
        return n_rounds
    evidence = examples.evidence()
    folds = validation.folds(N_FOLDS, seed, None if target.labels is None else target.labels[0])
    haste = int(np.clip(HASTE * 0.11 / rules.rate, 1, HASTE))
    least_rows, trials = max(rules.min_leaf_rows * 7 // 10, 1), []
    rules = rules._replace(rate=haste * rules.rate, min_leaf_rows=least_rows)
    for fold in range(min(N_FOLDS * CHECKED_ROWS // int(np.count_nonzero(evidence)) + 1, N_FOLDS)):
        if (weights := target.weights * (folds != fold)).any():
            booster = Booster(table, rules, loss, y, weights, seed, 1, target.offsets)
            trials.append((booster, np.flatnonzero(folds == fold)))

    def held_out_losses() -> list[float]:
        return [booster.total_loss(rows, evidence[rows]) for booster, rows in trials]

    history = [first := np.array(held_out_losses())]
    least = first
    while haste * len(history) <= n_rounds:
        for booster, _ in trials:
            booster.grow_round()
        history.append(latest := np.array(held_out_losses()))
        least, best = np.minimum(least, latest), int(np.argmin(np.sum(history, axis=1)))
        is_worse = latest - least > GIVEN_BACK * (first - least)
        if is_worse.mean() > 0.5 and len(history) - best > HASTE:
            return max(haste * best, 1)
    return n_rounds
