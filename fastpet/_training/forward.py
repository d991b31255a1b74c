"""How far a model's numbers miss on later rows, from smaller fits on earlier ones."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._model.bags import resample
from .._model.model import Model
from .._types import Array, Floats
from .examples import Examples

# A drift shows itself just once from each point in time, so it takes several.
FORWARD_SHARES = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
MAX_ERRORS = 5_000  # that are kept


def with_forward_errors(
    model: Model, examples: Examples, predict: Callable[[Array, Array], Floats]
) -> Model:
    """`predict` learns from some rows, and gives a number for each of some others."""
    _, target, validation = examples
    if validation.clock is None or model.intervals is None:
        return model
    found, evidence = [], validation.evidence()
    for known, following, horizons in validation.forward(FORWARD_SHARES):
        errors = np.abs(target.y[0, following] - predict(known, following))
        found.append([horizons, errors, evidence[following]])
    horizons, errors, weights = np.hstack(found)
    kept = np.argsort(horizons, kind="stable")
    if len(kept) > MAX_ERRORS or np.ptp(weights):
        kept = kept.repeat(resample(0, weights[kept], MAX_ERRORS).astype(np.intp))
    intervals = model.intervals._replace(horizons=horizons[kept], errors=errors[kept])
    return replace(model, clock=validation.clock, intervals=intervals)
