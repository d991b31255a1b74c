"""What held-out rows have shown of how far targets fall from their predictions.

Each row has a depth: the deeper, the nearer the middle of its prediction. The interval for a
coverage holds the targets that are as deep as that share of the held-out rows were.
"""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from .._types import Array, Floats, State
from .state.arrays import read_reals, require

NEIGHBOURS = 0.4  # the share of the forward errors, nearest in horizon, that speak for a later row
N_HORIZONS = 16
POWERS = np.linspace(0, 1.5, 16).tolist()
LEAST_SCALE = 0.01  # as a share of the mean one


def check_coverage(coverage: float) -> None:
    if not 0 < coverage < 1:
        raise ValueError(f"coverage must be between 0 and 1, not {coverage!r}.")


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


class Intervals(NamedTuple):
    depths: Floats  # ascending
    weights: Floats
    n_distinct: int  # of those rows, with copies counted once
    span: Floats  # the least and greatest training targets
    limits: Floats  # that the target cannot pass, by all signs
    table: Array | None = None  # a checksum of the training table

    drift: Drift | None = None

    @classmethod
    def of(cls, depths: Floats, weights: Floats, share_distinct: float, y: Floats) -> "Intervals":
        """Rows whose depth is NaN are left out. `y` has all training targets."""
        order = np.argsort(depths, kind="stable")[: np.count_nonzero(~np.isnan(depths))]
        limits = np.array([_floor_of(y), -_floor_of(-y)])
        span, n_distinct = np.array([y.min(), y.max()]), round(share_distinct * len(order))
        return cls(depths[order], weights[order], n_distinct, span, limits)

    def depth_for(self, coverage: float) -> float:
        """With the new row counted as one more, as in conformal prediction."""
        check_coverage(coverage)
        total, n_rows = self.weights.sum(), self.n_distinct
        own = total / max(n_rows, 1)
        allowed = (1 - coverage) * (total + own) - own
        if not n_rows or allowed < -1e-9 * own:
            raise ValueError(
                f"A coverage of {coverage:g} needs at least "
                f"{math.ceil(coverage / (1 - coverage) - 1e-9):,} held-out rows, and this model "
                f"has {n_rows:,}, with copies counted once. Ask for less, or fit on "
                "more rows."
            )
        return float(self.depths[np.searchsorted(np.cumsum(self.weights)[:-1], allowed, "right")])

    def bounds_for(self, coverage: float) -> Floats:
        """The span, unless new targets leave it often enough to matter."""
        return self.span if 2 / (self.n_distinct + 1) < (1 - coverage) / 10 else self.limits

    def joined(self, others: Sequence["Intervals"]) -> "Intervals":
        """For forests that grew apart. Their mean varies less than each, so this errs wide."""
        parts = [self, *others]
        depths = np.concatenate([x.depths for x in parts])
        weights = np.concatenate([x.weights for x in parts])
        span, limits = _hull([x.span for x in parts]), _hull([x.limits for x in parts])
        # Forests on the same table have checked the same rows.
        n_distinct = sum({str(x.table): x.n_distinct for x in parts}.values())
        order = np.argsort(depths, kind="stable")
        found = Intervals(depths[order], weights[order], n_distinct, span, limits)
        drifts = [x.drift for x in parts if x.drift]
        return found._replace(drift=drifts[0].joined(drifts[1:])) if drifts else found

    def to_state(self) -> State:
        return self._asdict() | {"drift": self.drift and self.drift._asdict()}

    @classmethod
    def from_state(cls, state: State) -> "Intervals":
        depths = read_reals(state, "depths", (len(state["depths"]),))
        span, limits = read_reals(state, "span", (2,)), state["limits"].astype(np.float64)
        require(limits.shape == (2,) and limits[0] <= span[0] <= span[1] <= limits[1], "intervals")
        require(state["n_distinct"] in range(len(depths) + 1), "intervals")
        weights = read_reals(state, "weights", depths.shape, low=0)
        found = cls(depths, weights, int(state["n_distinct"]), span, limits, state["table"])
        return found._replace(drift=state["drift"] and Drift.from_state(state["drift"]))


def _hull(ranges: list[Floats]) -> Floats:
    return np.array([np.min(ranges), np.max(ranges)])


def _floor_of(y: Floats) -> float:
    """The least target, where rows pile up on it as at the end of a scale; or else zero, if no
    target is below that."""
    least = y.min()
    if np.count_nonzero(y == least) > min(max(5, len(y) / 100), len(y) - 1):
        return float(least)
    return 0.0 if least >= 0 else -np.inf
