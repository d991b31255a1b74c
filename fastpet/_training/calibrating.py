"""Learn a model's calibration from held-out rows."""

import numpy as np

from .._model.calibration import Calibration, learn_curve, split_inputs
from .._model.model import Model
from .._model.task import Target
from .._threads import ONE_BLAS_THREAD, local_threads
from .._types import Floats


def calibration_for(model: Model, raw: Floats, target: Target, weights: Floats) -> Calibration:
    """`raw` is what the model gives before any calibration; NaN for a row that was not held out."""
    weights = weights * ~np.isnan(raw[:, 0])
    if not weights.any():
        raise ValueError("No row was left out of any tree, so none can calibrate them.")
    pools, keeps_order = model.forest.readout.pools, model.forest.directions is not None
    inputs = split_inputs(raw, model.task.widths, pools)
    n_threads = local_threads(model.n_jobs)
    with ONE_BLAS_THREAD:
        curves = tuple(
            learn_curve(frequencies, pooled, labels, weights, n_threads, keeps_order)
            for (frequencies, pooled), labels in zip(inputs, target.y, strict=True)
        )
    return Calibration(curves, pools, target.task.stakes)
