"""What held-out rows have shown of how far targets fall from their predictions.

Each row has a depth: the deeper, the nearer the middle of its prediction. The interval for a
coverage holds the targets that are as deep as that share of the held-out rows were.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._data.schema import Schema
from .._types import Array, Floats, Rows, State
from .forest import Forest
from .state.arrays import read_reals, require
from .state.forest import forest_from_state, forest_to_state


def check_coverage(coverage: float) -> None:
    if not 0 < coverage < 1:
        raise ValueError(f"coverage must be between 0 and 1, not {coverage!r}.")


class Intervals(NamedTuple):
    depths: Floats  # ascending
    weights: Floats
    n_distinct: int  # of those rows, with copies counted once
    span: Floats  # the least and greatest training targets
    limits: Floats  # that the target cannot pass, by all signs
    table: Array | None = None  # a checksum of the training table
    spread: Forest | None = None  # predicts the logarithm of the size of errors, up to a constant
    residuals: Floats | None = (
        None  # evenly spaced quantiles of the errors, over their rows' scales
    )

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

    def scales(self, rows: Rows) -> Floats:
        """The likely size of each row's error, up to a factor. The rows have every feature."""
        return np.exp(self.spread.predict(rows)[:, 0]) if self.spread else np.ones(rows.size)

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
        return Intervals(depths[order], weights[order], n_distinct, span, limits)

    def to_state(self) -> State:
        return self._asdict() | {"spread": self.spread and forest_to_state(self.spread)}

    @classmethod
    def from_state(cls, state: State, schema: Schema) -> "Intervals":
        depths = read_reals(state, "depths", (len(state["depths"]),))
        span, limits = read_reals(state, "span", (2,)), state["limits"].astype(np.float64)
        require(limits.shape == (2,) and limits[0] <= span[0] <= span[1] <= limits[1], "intervals")
        require(state["n_distinct"] in range(len(depths) + 1), "intervals")
        weights = read_reals(state, "weights", depths.shape, low=0)
        spread = state["spread"] and forest_from_state(state["spread"], schema)
        residuals = state["residuals"]
        if residuals is not None:
            residuals = read_reals(state, "residuals", (max(len(residuals), 1),))
        n_distinct = int(state["n_distinct"])
        return cls(depths, weights, n_distinct, span, limits, state["table"], spread, residuals)


def _hull(ranges: list[Floats]) -> Floats:
    return np.array([np.min(ranges), np.max(ranges)])


def _floor_of(y: Floats) -> float:
    """The least target, where rows pile up on it as at the end of a scale; or else zero, if no
    target is below that."""
    least = y.min()
    if np.count_nonzero(y == least) > min(max(5, len(y) / 100), len(y) - 1):
        return float(least)
    return 0.0 if least >= 0 else -np.inf
