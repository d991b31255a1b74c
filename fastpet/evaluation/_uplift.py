"""The gain from treating rows in order of their predicted effect."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.vectors import finite_numbers, read_vector
from .._estimators.access import model_of
from .._estimators.causal import study_and_effects
from .._printing import as_frame
from .._tasks.effects import Effects
from .._types import Data, Floats

N_STEPS = 100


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


def uplift_curve(forest: Any, priorities: Data = None) -> UpliftCurve:
    """Estimate the gain from treating first the training rows of highest priority.

    Parameters
    ----------
    forest : fitted CausalForest
        Its doubly robust scores measure the gain (Yadlowsky and others, 2025).
    priorities : array-like of shape (n_rows,), optional
        By default, its out-of-bag effects. Those share their rows with the scores, which makes the
        error rough. For a strict test, pass the predictions of a model that other rows trained.

    Returns
    -------
    UpliftCurve
    """
    model = model_of(forest, "uplift_curve")
    if not isinstance(model.task, Effects):
        raise TypeError(f"uplift_curve needs a CausalForest, not {model.owner}.")
    study, effects = study_and_effects(model)
    order = effects if priorities is None else read_vector(priorities, len(effects), "priorities")
    _, turns = np.unique(-finite_numbers(order, "priorities"), return_inverse=True)
    weights = study.weights / study.weights.sum()
    scores, _ = study.scores(effects, weights)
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
    errors, _ = study.errors_of(influences[:, np.newaxis], weights)
    steps = np.linspace(0, 1, N_STEPS + 1)
    return UpliftCurve(steps, np.interp(steps, shares, gains), float(area), float(errors[0]))
