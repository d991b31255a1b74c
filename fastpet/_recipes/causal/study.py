"""What the training rows of a causal forest say of average effects, with standard errors."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import stdtr, stdtrit

from ..._model.intervals import check_coverage
from ..._model.state.arrays import read_indices, read_reals, require
from ..._printing import as_frame, format_table
from ..._types import Array, Floats, State

# A row lacks overlap if it would weigh so many times what it does in a randomised trial.
MOST_INFLATION, MAX_SHARE_WITHOUT_OVERLAP = 20, 0.05
MIN_UNITS = 10
LONE_LEVERAGE = 0.9  # a unit with more has fitted its own residual away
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
        About how many independent rows or groups its error rests on.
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
    centres: Floats  # the treatments that the expected outcomes allow for, as learned from X
    expected: Floats  # the same, unless the design fixed them
    variances: Floats  # of the treatments about those

    @property
    def surprises(self) -> Floats:
        return self.treatments - self.expected

    @property
    def centred(self) -> Floats:
        """What the trees grow on: the outcomes and the treatments, less what X says of each."""
        return np.array([self.outcomes, self.treatments - self.centres])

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
    ) -> tuple[Floats, Floats, Floats]:
        """Doubly robust scores (Robins and others, 1994), the stakes, and the factor on each row's
        noise. The ratio of the first two's sums is the average effect, if either the models of the
        outcome or the expected treatments are right."""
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
        errors, pulls = self.outcomes - effects * self.centred[1], factors * self.surprises
        return stakes * effects + pulls * errors, stakes, pulls

    def error_of(self, influences: Floats, pulls: Floats, weights: Floats) -> tuple[float, int]:
        """An estimate's standard error, and its degrees of freedom (Bell and McCaffrey, 2002).

        A unit's leverage is its share of the squared `pulls`, the factors on the rows' noise. It
        draws the estimate towards itself by so much, which hides that share of its own error.
        """
        if (n_units := np.count_nonzero(np.bincount(self.units, weights))) < MIN_UNITS:
            raise ValueError(f"{n_units} independent rows or groups are too few for this estimate.")
        squares = np.bincount(self.units, weights * influences) ** 2
        sizes = np.bincount(self.units, weights * np.abs(pulls)) ** 2
        leverages = sizes / sizes.sum()
        is_lone = leverages > LONE_LEVERAGE
        variance = np.sum(squares[~is_lone] / (1 - leverages[~is_lone]))
        if is_lone.any():  # it is taken to be as noisy as the others
            variance /= leverages[~is_lone].sum() or np.nan
        degrees = 1 / np.sum(leverages[~is_lone] ** 2) - 1
        return float(np.nan_to_num(variance, nan=np.inf) ** 0.5), round(
            np.clip(degrees, 1, n_units - 1)
        )

    def average(self, effects: Floats, is_chosen: Array, target: str) -> Estimate:
        weights = self.weights * is_chosen
        scores, stakes, pulls = self.scores(effects, weights, target)
        mean = np.sum(weights * scores) / (total := np.sum(weights * stakes))
        return estimate_of(mean, *self.error_of((scores - mean * stakes) / total, pulls, weights))

    def regress(self, y: Floats, inputs: Floats, noise: Any = 1) -> list[tuple[float, float, int]]:
        """Least squares: each coefficient, its error and its degrees of freedom. `noise` is in
        proportion to each row's, as far as that is known."""
        scales = np.sqrt(np.average(inputs**2, axis=0, weights=self.weights))
        inputs = inputs / np.where(scales > 0, scales, 1)
        squares = (inputs.T * self.weights) @ inputs
        if np.linalg.matrix_rank(squares, hermitian=True) < len(squares):
            raise ValueError("One of these columns is constant, or follows from the others.")
        pulls = inputs @ np.linalg.inv(squares)
        found = (self.weights * y) @ pulls
        residuals = y - inputs @ found
        errors = (self.error_of(x * residuals, x * noise, self.weights) for x in pulls.T)
        return [
            (x / s, error / s, n) for x, s, (error, n) in zip(found, scales, errors, strict=True)
        ]

    def heterogeneity(self, effects: Floats) -> Estimate:
        """The calibration test of Chernozhukov and others (2018)."""
        varying = effects - np.average(effects, weights=self.weights)
        if not np.ptp(effects[self.weights > 0]):
            return estimate_of(0, np.inf, 1)
        inputs = np.column_stack([self.centred[1], self.centred[1] * varying])
        return estimate_of(*self.regress(self.outcomes, inputs)[1], is_one_sided=True)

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
        weights = read_reals(state, "weights", shape[:1], low=0)
        if isinstance(X, dict):
            X = sp.csr_array((X["values"], (X["rows"], X["columns"])), shape)
        require(X.shape == shape and X.dtype.kind == "f", "training rows")
        return cls(
            X=X.copy(),
            weights=weights,
            units=read_indices(state, "units", shape[0], shape[0]).astype(np.intp),
            variances=read_reals(state, "variances", shape[:1], low=5e-324),
            **{
                x: read_reals(state, x, shape[:1])
                for x in ("outcomes", "treatments", "centres", "expected")
            },
        )
