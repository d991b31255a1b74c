"""What the training rows of a causal forest say of average effects, with standard errors."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import stdtr, stdtrit

from .._model.intervals import check_coverage
from .._model.state.arrays import read_indices, read_reals, require
from .._printing import as_frame, format_table
from .._types import Array, Floats, State

# A row lacks overlap if it would weigh so many times what it does in a randomised trial.
MOST_INFLATION, MAX_SHARE_WITHOUT_OVERLAP = 20, 0.05
MIN_UNITS = 10
TARGETS = ("all", "treated", "control", "overlap")


@dataclass(frozen=True)
class Estimate:
    """A number that was estimated from a sample.

    Attributes
    ----------
    estimate, standard_error : float
    p_value : float
        The chance of such an estimate if the truth were zero.
    degrees_of_freedom : int
        The independent rows or groups, less the numbers that were estimated from them.
    """

    estimate: float
    standard_error: float
    p_value: float
    degrees_of_freedom: int

    def interval(self, coverage: float = 0.95) -> tuple[float, float]:
        """The ends of a confidence interval."""
        check_coverage(coverage)
        reach = float(stdtrit(self.degrees_of_freedom, (1 + coverage) / 2)) * self.standard_error
        return self.estimate - reach, self.estimate + reach


def estimate_of(value: float, error: float, degrees: int, is_one_sided: bool = False) -> Estimate:
    ratio = value / error if error else np.sign(value) * 1e300
    chance = stdtr(degrees, -ratio) if is_one_sided else 2 * stdtr(degrees, -abs(ratio))
    return Estimate(float(value), float(error), float(chance), degrees)


class Projection(dict[str, Estimate]):
    """The coefficients of a line through the effects: a dict of `Estimate` by term."""

    def to_frame(self) -> Any:
        """A pandas frame with a row for each term."""
        names = "estimate", "standard_error", "p_value"
        return as_frame({x: [getattr(y, x) for y in self.values()] for x in names}, list(self))

    def __repr__(self) -> str:
        rows = (
            [name, f"{x.estimate:.4g}", f"{x.standard_error:.4g}", f"{x.p_value:.3g}"]
            for name, x in self.items()
        )
        return format_table([["", "estimate", "standard error", "p"], *rows])


class Study(NamedTuple):
    """The training rows. What is expected of each comes from models that never saw it."""

    X: Any
    weights: Floats
    units: Array  # rows that share one are not independent
    outcomes: Floats  # less those expected
    treatments: Floats
    expected: Floats  # treatments
    variances: Floats  # of the treatments about those

    @property
    def surprises(self) -> Floats:
        return self.treatments - self.expected

    def _stakes(self, target: str) -> tuple[Floats, Floats]:
        """Each row's part in the target, and what is expected of that from its columns."""
        if not isinstance(target, str) or target not in TARGETS:
            raise ValueError(f"target must be one of {TARGETS}. To choose rows, pass subset=...")
        if target == "all":
            return np.ones(len(self.weights)), np.ones(len(self.weights))
        if target == "overlap":
            return self.surprises**2, self.variances
        doses = np.unique(self.treatments[self.weights > 0])
        if len(doses) > 2:
            raise ValueError(f"target={target!r} needs a treatment of two values.")
        other, own = doses if target == "treated" else doses[::-1]
        return 1.0 * (self.treatments == own), (self.expected - other) / (own - other)

    def scores(
        self, effects: Floats, weights: Floats, target: str = "all"
    ) -> tuple[Floats, Floats]:
        """Doubly robust scores (Robins and others, 1994), and the stakes. Their sums' ratio is the
        average effect, if either the rows' `effects` or the expected treatments are right."""
        stakes, expected_stakes = self._stakes(target)
        if not (weights * stakes).any():
            raise ValueError(f"None of the chosen rows is among those of target={target!r}.")
        factors = expected_stakes / self.variances
        spread = np.cov(self.treatments, aweights=self.weights, bias=True)
        usual = np.average(expected_stakes, weights=weights) / spread
        lacking = np.average(factors > MOST_INFLATION * usual, weights=weights * stakes)
        if lacking > MAX_SHARE_WITHOUT_OVERLAP and target != "overlap":
            raise ValueError(
                f"{lacking:.0%} of these rows lack overlap: their columns all but decide the "
                "treatment, so no row shows what the other choice does to them. Average over the "
                "rest, with average_effect(target='overlap') or a subset; see propensity_."
            )
        errors = self.outcomes - effects * self.surprises
        return stakes * effects + factors * self.surprises * errors, stakes

    def errors_of(self, influences: Floats, weights: Floats) -> tuple[Floats, int]:
        """From rows by estimates, to standard errors and their degrees of freedom."""
        n_units = int(np.count_nonzero(np.bincount(self.units, weights)))
        degrees = n_units - influences.shape[1]
        if degrees < MIN_UNITS - 1:
            raise ValueError(f"{n_units} independent rows or groups are too few for this estimate.")
        sums = np.array([np.bincount(self.units, weights * x) for x in influences.T])
        return np.sqrt((sums**2).sum(axis=1) * n_units / degrees), degrees

    def average(self, effects: Floats, is_chosen: Array, target: str) -> Estimate:
        weights = self.weights * is_chosen
        scores, stakes = self.scores(effects, weights, target)
        mean = np.sum(weights * scores) / (total := np.sum(weights * stakes))
        errors, degrees = self.errors_of((scores - mean * stakes)[:, np.newaxis] / total, weights)
        return estimate_of(mean, errors[0], degrees)

    def regress(self, y: Floats, inputs: Floats) -> tuple[Floats, Floats, int]:
        """Least squares, with errors that allow for units and for uneven noise."""
        scales = np.sqrt(np.average(inputs**2, axis=0, weights=self.weights))
        inputs = inputs / np.where(scales > 0, scales, 1)
        squares = (inputs.T * self.weights) @ inputs
        if np.linalg.matrix_rank(squares, hermitian=True) < len(squares):
            raise ValueError("One of these columns is constant, or follows from the others.")
        pulls = inputs @ np.linalg.inv(squares)
        found = (self.weights * y) @ pulls
        errors, degrees = self.errors_of(pulls * (y - inputs @ found)[:, np.newaxis], self.weights)
        return found / scales, errors / scales, degrees

    def heterogeneity(self, effects: Floats) -> Estimate:
        """The calibration test of Chernozhukov and others (2018)."""
        varying = effects - np.average(effects, weights=self.weights)
        if not np.ptp(effects[self.weights > 0]):
            return estimate_of(0, np.inf, 1)
        inputs = np.column_stack([self.surprises, self.surprises * varying])
        found, errors, degrees = self.regress(self.outcomes, inputs)
        return estimate_of(found[1], errors[1], degrees, is_one_sided=True)

    def to_state(self) -> State:
        cells = sp.coo_array(self.X) if sp.issparse(self.X) else None
        X = (
            self.X
            if cells is None
            else {
                "values": cells.data,
                "rows": cells.row.astype(np.uint32),
                "columns": cells.col.astype(np.uint32),
            }
        )
        units = self.units.astype(np.uint32)
        return self._asdict() | {"X": X, "n_columns": self.X.shape[1], "units": units}

    @classmethod
    def from_state(cls, state: State) -> "Study":
        X, shape = state["X"], (len(state["weights"]), int(state["n_columns"]))
        if isinstance(X, dict):
            X = sp.csr_array((X["values"], (X["rows"], X["columns"])), shape)
        require(X.shape == shape and X.dtype.kind == "f", "training rows")
        return cls(
            X=X.copy(),
            weights=read_reals(state, "weights", shape[:1], low=0),
            units=read_indices(state, "units", shape[0], shape[0]).astype(np.intp),
            variances=read_reals(state, "variances", shape[:1], low=5e-324),
            **{x: read_reals(state, x, shape[:1]) for x in ("outcomes", "treatments", "expected")},
        )
