"""Learn a model's calibration from held-out rows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._model.calibration import Calibration, learn_curve, split_inputs
from .._model.held_out import HeldOut
from .._model.model import Later, Model
from .._model.task import Target
from .._types import Array, Floats
from .examples import Examples
from .forward import THRICE, clock_for_later_answers, forward


def calibration_for(model: Model, raw: Floats, target: Target, weights: Floats) -> Calibration:
    """`raw` is what the model gives before any calibration; NaN for a row that was not held out."""
    weights = weights * ~np.isnan(raw[:, 0])
    if not weights.any():
        raise ValueError("No row was left out of any tree, so none can calibrate them.")
    pools, keeps_order = model.forest.readout.pools, model.forest.directions is not None
    inputs = split_inputs(raw, model.task.widths, pools)
    curves = tuple(
        learn_curve(frequencies, pooled, labels, weights, model.n_jobs, keeps_order)
        for (frequencies, pooled), labels in zip(inputs, target.y, strict=True)
    )
    return Calibration(curves, pools, target.task.stakes)


def calibrated_forward(model: Model, examples: Examples, fit: Callable[[Examples], Model]) -> Model:
    """Add a second calibration, for later rows. `fit` grows a smaller model with no calibration."""
    clock = clock_for_later_answers(examples.validation, model.forest.directions)
    if clock is None:
        return model

    def predict(known: Array, following: Array) -> Floats:
        return fit(examples.take(known)).predict(examples.table.rows.take(following))

    trials = forward(examples.validation, THRICE, predict)
    raw, target = np.vstack(trials.results), examples.take(trials.rows).target
    calibration = calibration_for(model, raw, target, trials.weights)
    scores = HeldOut.of(target, calibration(raw)).scores
    return replace(model, clock=clock, later=Later(np.ones(1), None, calibration, scores))
