"""Learn a model's calibration from held-out rows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._model.calibration import Calibration, learn_curve, split_inputs
from .._model.held_out import HeldOut
from .._model.model import Later, Model
from .._model.task import Target
from .._types import Floats
from .examples import Examples

FORWARD_SHARES = (0.55, 0.7, 0.85)  # of the rows, after which time is stopped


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
    clock, directions = examples.validation.clock, model.forest.directions
    if clock is None or (directions is not None and directions[clock.column]):
        return model  # two calibrations could not be monotonic in time
    raw, tested = [], []
    for known, following, _ in examples.validation.forward(FORWARD_SHARES):
        raw.append(fit(examples.take(known)).predict(examples.table.rows.take(following)))
        tested.append(following)
    rows = np.concatenate(tested)
    target = model.task.target(examples.target.y[:, rows], examples.target.sample_weights[rows])
    # A row that was predicted from several times is still one observation.
    weights = examples.validation.evidence()[rows] / np.bincount(rows)[rows]
    calibration = calibration_for(model, np.vstack(raw), target, weights)
    scores = HeldOut.of(target, calibration(np.vstack(raw))).scores
    return replace(model, clock=clock, later=Later(np.ones(1), None, calibration, scores))
