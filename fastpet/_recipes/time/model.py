"""A model that answers rows past the end of training as trials forward in time have taught."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np

from ..._model.calibration import Calibration
from ..._model.model import Model
from ..._model.state.arrays import read_reals, require
from ..._model.state.model import check_parts, read_ending
from ..._types import Array, Floats, Rows, State
from .timeline import Clock

NEIGHBOURS = 0.4  # the share of the forward errors, nearest in horizon, that speak for a later row
N_HORIZONS = 16
POWERS = np.linspace(0, 1.5, 16).tolist()
LEAST_SCALE = 0.01  # as a share of the mean one


class Later(NamedTuple):
    """What takes the place of a model's own values, for later rows."""

    weights: Floats  # of the parts
    start: Floats | None
    calibration: Calibration | None
    scores: dict[str, float]  # of the rows that were predicted forward in time


class Drift(NamedTuple):
    """The errors of rows that were predicted forward in time.

    A large series strays further than a small one, so each error is divided by powers of its row's
    two scales: how uncertain the model takes that row to be, and the size of its prediction.
    """

    horizons: Floats  # how far ahead, ascending
    errors: Floats
    powers: Floats = np.zeros(2)
    units: Floats = np.ones(2)  # of the scales

    @classmethod
    def of(cls, horizons: Floats, errors: Floats, scales: Floats) -> "Drift":
        """With the powers under which the errors are likeliest, were they exponential."""
        units = np.where(scales.any(axis=0), scales.mean(axis=0), 1)
        logs = np.log(scales / units + LEAST_SCALE)
        logs -= logs.mean(axis=0)
        powers = min(product(POWERS, POWERS), key=lambda x: np.mean(errors / np.exp(logs @ x)))
        best = cls(horizons, errors, np.array(powers), units)
        return best._replace(errors=errors / best._factors(scales))

    def _factors(self, scales: Floats) -> Floats:
        factors: Floats = np.prod((scales / self.units + LEAST_SCALE) ** self.powers, axis=-1)
        return factors

    def reach(self, horizons: Floats, scales: Floats, coverage: float) -> Floats:
        """How far targets fall from their predictions, so long after the end of training."""
        size = math.ceil(NEIGHBOURS * len(self.errors))
        level = min(coverage * (size + 1) / size, 1)
        starts = np.linspace(0, len(self.errors) - size, N_HORIZONS).astype(np.intp)
        reaches = np.maximum.accumulate(
            [np.quantile(self.errors[x : x + size], level, method="higher") for x in starts]
        )
        # Each stretch speaks for its middle. Past the last, errors grow as a steady trend would.
        middles = self.horizons[starts + size // 2]
        rise = (reaches[-1] - reaches[0]) / (middles[-1] - middles[0] or np.inf)
        beyond = np.maximum(horizons - middles[-1], 0)
        growth = np.interp(horizons, middles, reaches) + rise * beyond - reaches[0]
        # Few stretches so long fit into the past, so the drift that they showed may be a mild one.
        reach = reaches[0] + growth * (1 + np.minimum(horizons / middles[-1], 1))
        return reach * self._factors(scales)

    def joined(self, others: Sequence["Drift"]) -> "Drift":
        """Each part's errors are taken at this one's units."""
        parts, unit = [self, *others], self.units
        horizons = np.concatenate([x.horizons for x in parts])
        errors = np.concatenate([x.errors * x._factors(unit) for x in parts]) / self._factors(unit)
        order = np.argsort(horizons, kind="stable")
        return self._replace(horizons=horizons[order], errors=errors[order])

    @classmethod
    def from_state(cls, state: State) -> "Drift":
        errors = read_reals(state, "errors", (max(len(state["errors"]), 1),), low=0)
        powers, units = (read_reals(state, key, (2,), low=0) for key in ("powers", "units"))
        require(powers.max() <= POWERS[-1] and units.all(), "intervals")
        return cls(read_reals(state, "horizons", errors.shape), errors, powers, units)


@dataclass(frozen=True, eq=False, kw_only=True)
class TimedModel(Model):
    clock: Clock
    later: Later | None = None
    drift: Drift | None = None  # which widens intervals

    @classmethod
    def of(cls, model: Model, clock: Clock, **more: Any) -> "TimedModel":
        own: State = {x.name: getattr(model, x.name) for x in fields(model)}
        own.update(clock=clock, **more)
        return cls(**own)

    @cached_property
    def is_read(self) -> Array:
        return super().is_read | (np.arange(self.schema.n_features) == self.clock.column)

    @cached_property
    def for_later_rows(self) -> Model:
        assert self.later is not None
        weights, start, calibration, _ = self.later
        parts = tuple(x._replace(weight=y) for x, y in zip(self.parts, weights, strict=True))
        return replace(self, parts=parts, start=start, calibration=calibration, later=None)

    @cached_property
    def has_versions(self) -> bool:
        return self.later is not None

    def versions_for(self, rows: Rows) -> list[tuple[Model, Array | slice]]:
        if self.later is None or not (is_later := self.clock.horizons(rows) > 0).any():
            return [(self, slice(None))]
        if is_later.all():
            return [(self.for_later_rows, slice(None))]
        return [(self, ~is_later), (self.for_later_rows, is_later)]

    def with_calibration(self, calibration: Calibration | None) -> Self:
        """It serves all rows. So do the parts' weights that it was learned under."""
        later = self.later and self.later._replace(calibration=calibration)
        return replace(self, calibration=calibration, later=None if self.is_plain else later)

    def finish_intervals(self, ends: Floats, scales: Floats, rows: Rows, coverage: float) -> Floats:
        ends, horizons = (
            super().finish_intervals(ends, scales, rows, coverage),
            self.clock.horizons(rows),
        )
        if self.intervals is None or self.drift is None or not (is_later := horizons > 0).any():
            return ends
        centres = self.predict_block(rows.take(is_later))[:, 0]
        both = np.c_[scales[is_later], np.abs(centres)]
        reach = self.drift.reach(horizons[is_later], both, coverage)
        ends[is_later, 0] = np.minimum(ends[is_later, 0], centres - reach)
        ends[is_later, 1] = np.maximum(ends[is_later, 1], centres + reach)
        return np.clip(ends, *self.intervals.limits)

    def describe(self) -> list[list[str]]:
        """For a summary."""
        (end,) = self.schema.column(self.clock.column).decode(np.array([self.clock.end]))
        return [
            ["time column", self.schema.name_of(self.clock.column)],
            [f"rows up to {end}", "validated by rows held out at random"],
            ["later rows", "validated forward in time"],
        ]


def with_drift_of(joined: Model, parts: Sequence[Model]) -> Model:
    """For forests that grew apart."""
    drifts = [(x.clock, x.drift) for x in parts if isinstance(x, TimedModel) and x.drift]
    if not drifts or joined.intervals is None:
        return joined
    clock = max((clock for clock, _ in drifts), key=lambda clock: clock.end)
    return TimedModel.of(joined, clock, drift=drifts[0][1].joined([x for _, x in drifts[1:]]))


def timing_to_state(model: Model) -> State:
    if not isinstance(model, TimedModel):
        return dict.fromkeys(("clock", "later", "drift"))
    calibration = model.later and model.later.calibration and model.later.calibration.to_state()
    return {
        "clock": model.clock._asdict(),
        "later": model.later and model.later._asdict() | {"calibration": calibration},
        "drift": model.drift and model.drift._asdict(),
    }


def with_timing_from(state: State, model: Model) -> Model:
    clock, later, drift = state["clock"], state["later"], state["drift"]
    if clock is None:
        return model
    require(
        type(clock["column"]) is int and 0 <= clock["column"] < model.schema.n_features, "times"
    )
    if later is not None:
        scores = {str(name): float(score) for name, score in later["scores"].items()}
        weights = read_reals(later, "weights", (len(model.parts),), low=0)
        later = Later(weights, scores=scores, **read_ending(later, model.task))
    drift = None if drift is None else Drift.from_state(drift)
    timed = TimedModel.of(
        model, Clock(clock["column"], float(clock["end"])), later=later, drift=drift
    )
    check_parts(timed.for_later_rows if later else timed)
    return timed
