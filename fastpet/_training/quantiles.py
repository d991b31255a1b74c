"""Check a quantile forest's intervals on held-out rows."""

from dataclasses import replace

import numpy as np

from .._data.fingerprints import digest_table
from .._model.bags import draw_about
from .._model.intervals import Intervals
from .._model.model import Model
from .._tasks.quantiles import SCALE_LEVELS, depths_of, quantiles
from .._types import Array, Floats
from .examples import Examples
from .fit import fit, trial_of
from .forward import OFTEN, with_drift
from .recipe import Recipe

MAX_CHECKED_ROWS = 20_000  # these fix a coverage of 90% to within half a point


def with_intervals(model: Model, recipe: Recipe, examples: Examples) -> Model:
    table, target, validation = examples
    (chosen,) = np.nonzero(target.weights)
    y, share_distinct = target.y[0, chosen], 1 - validation.n_copies / len(chosen)
    chosen = draw_about(MAX_CHECKED_ROWS, chosen)
    depths = depths_of(model, table.rows, target, chosen)
    intervals = Intervals.of(depths, validation.evidence()[chosen], share_distinct, y)
    model = replace(model, intervals=intervals._replace(table=digest_table(table.rows.X)))
    assert model.origin is not None
    trial = trial_of(recipe, model.origin.seed, len(OFTEN))

    def predict(known: Array, following: Array) -> tuple[Floats, Floats]:
        fitted, rows = fit(trial, examples.take(known)), table.rows.take(following)
        return fitted.predict(rows)[:, 0], np.ptp(quantiles(fitted, rows, SCALE_LEVELS), axis=1)

    return with_drift(model, examples, predict)
