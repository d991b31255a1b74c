"""The gain from treating rows in order of their predicted effect."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.stats import rankdata

from .._data.schema import Table
from .._data.validation import Validation
from .._data.vectors import finite_numbers, read_vector
from .._estimators.access import fitted_of, model_of, trainer_of
from .._estimators.causal import study_and_effects
from .._model.model import Model
from .._printing import as_frame
from .._recipes.causal.centring import CausalTrainer
from .._recipes.causal.effects import Effects
from .._recipes.causal.study import Study
from .._training.examples import Examples
from .._types import Data, Floats

N_STEPS = 100
N_FOLDS, MAX_TREES = 5, 200


@dataclass(frozen=True, eq=False)
class UpliftCurve:
    """What treating a share of the rows adds to the mean outcome of all.

    Attributes
    ----------
    shares, gains : ndarray
        The last gain is the average effect.
    area : float
        Between the curve and the straight line of treating at random: the Qini coefficient.
    standard_error : float
        Of the area.
    """

    shares: Floats
    gains: Floats
    area: float
    standard_error: float

    def to_frame(self) -> Any:
        """A pandas frame with a row for each share."""
        at_random = self.shares * self.gains[-1]
        return as_frame({"share": self.shares, "gain": self.gains, "gain at random": at_random})


def _ranked_in_turn(forest: Any, model: Model, study: Study) -> Floats:
    """Each row's rank in its fold, as a share, or NaN. Out-of-bag effects would not do: two rows
    would each move the other's priority, which the area's error cannot allow for."""
    trainer, seed = trainer_of(forest, "uplift_curve"), model.forest.trees[0].seed
    n_trees = min(len(model.forest.trees), MAX_TREES)
    assert isinstance(trainer, CausalTrainer)
    trainer = replace(trainer, n_estimators=n_trees, random_state=seed % 2**32, verbose=0)
    validation = Validation(study.weights, study.units)
    table = Table(model.schema, model.schema.checked(study.X))
    examples = Examples(table, model.task.target(study.centred, study.weights), validation)
    folds, ranks = validation.folds(N_FOLDS, seed), np.full(len(study.weights), np.nan)
    for fold in range(1, N_FOLDS):
        known, ranked = (
            np.flatnonzero(x & (study.weights > 0)) for x in (folds < fold, folds == fold)
        )
        effects = trainer.train(examples.take(known)).model.predict(table.rows.take(ranked))[:, 0]
        ranks[ranked] = (rankdata(effects) - 0.5) / len(ranked)
    return ranks


def uplift_curve(forest: Any, priorities: Data = None) -> UpliftCurve:
    """Estimate the gain from treating first the training rows of highest priority.

    Parameters
    ----------
    forest : fitted CausalForest
        Its doubly robust scores measure the gain (Yadlowsky and others, 2025).
    priorities : array-like of shape (n_rows,), optional
        They must owe nothing to the training rows' outcomes. By default the rows are dealt into
        five folds, and each but the first is ranked by a forest like this one on those before it.

    Returns
    -------
    UpliftCurve
    """
    model = model_of(forest, "uplift_curve")
    if not isinstance(model.task, Effects):
        raise TypeError(f"uplift_curve needs a CausalForest, not {model.serving.owner}.")
    study, effects = study_and_effects(fitted_of(forest, "uplift_curve"))
    if priorities is None:
        order = _ranked_in_turn(forest, model, study)
    else:
        order = finite_numbers(read_vector(priorities, len(effects), "priorities"), "priorities")
    _, turns = np.unique(-np.nan_to_num(order), return_inverse=True)
    scores, _, noise = study.scores(effects, study.weights)
    weights = study.weights * ~np.isnan(order)
    weights /= weights.sum()
    mean = np.sum(weights * scores)
    # The curve's corners. Rows that tie share a straight piece.
    shares, gains = (
        np.r_[0, np.cumsum(np.bincount(turns, x))] for x in (weights, weights * scores)
    )
    leads = gains - shares * mean
    middles, heights = ((x[turns] + x[turns + 1]) / 2 for x in (shares, leads))
    area = np.sum(weights * heights)
    # A row moves the area as one that is treated before others, and as one that others come before.
    influences = (0.5 - middles) * (scores - mean) + heights - 2 * area
    error, _ = study.error_of(influences, noise, weights)
    steps = np.linspace(0, 1, N_STEPS + 1)
    at_random = steps * np.average(scores, weights=study.weights)
    return UpliftCurve(steps, at_random + np.interp(steps, shares, leads), float(area), error)
