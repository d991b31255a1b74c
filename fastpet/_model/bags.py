"""Rules for the weight that each tree gives each row. A tree's seed stands for its draws."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri
from sklearn.utils import check_random_state

from .._engine.draws import count_draws, uniforms
from .._types import Array, Floats
from .task import Target

METHODS = ("all", "bootstrap", "subsample", "gaussian", "exponential")
MAX_DRAWS = 2**31


@dataclass(frozen=True, eq=False)
class Bagging:
    method: str
    n_rows: int
    n_units: int  # what is drawn: the rows of positive weight, or their groups
    units: Array | None  # of each row, or n_units if it is never drawn; None if rows are the units
    n_draws: int  # of a bootstrap or a subsample
    deviation: float  # of Gaussian weights

    @classmethod
    def of(
        cls,
        method: str,
        weights: Floats,
        groups: Array | None,
        max_samples: float | None = None,
        deviation: float = 0.0,
    ) -> "Bagging":
        eligible = weights > 0
        units, n_units = None, len(weights)
        if groups is not None or not eligible.all():
            owners = np.flatnonzero(eligible) if groups is None else groups[eligible]
            distinct, places = np.unique(owners, return_inverse=True)
            n_units = len(distinct)
            units = np.full(len(weights), n_units, np.min_scalar_type(n_units))
            units[eligible] = places
        if isinstance(max_samples, int | np.integer):
            n_draws = int(max_samples)
        else:
            n_draws = max(int((max_samples or 1) * n_units), 1)
        if n_draws > MAX_DRAWS:
            raise ValueError(f"max_samples asks for {n_draws:,} draws; the limit is {MAX_DRAWS:,}.")
        return cls(method, len(weights), n_units, units, n_draws, float(deviation))

    @property
    def leaves_rows_out(self) -> bool:
        return self.method in ("bootstrap", "subsample", "gaussian")

    def keeps_together(self, groups: Array) -> bool:
        """Whether no group's rows are drawn apart."""
        is_drawn = self.unit_of_rows() < self.n_units
        units, groups = self.unit_of_rows()[is_drawn], groups[is_drawn]
        of_group = np.zeros(groups.max() + 1, units.dtype)
        of_group[groups] = units
        return np.array_equal(of_group[groups], units)

    def unit_of_rows(self) -> Array:
        return np.arange(self.n_rows) if self.units is None else self.units

    def draws(self, seed: int) -> Floats:
        """The factor on each row's weight in the tree with this seed."""
        if self.method == "bootstrap":
            draws = count_draws(seed, self.n_units, self.n_draws)
        elif self.method == "subsample":
            shares, last = uniforms(seed, self.n_units), min(self.n_draws, self.n_units) - 1
            draws = (shares <= np.partition(shares, last)[last]).astype(np.float64)
        elif self.method == "all":
            draws = np.ones(self.n_units)
        else:
            shares = uniforms(seed, self.n_units) + 2.0**-54
            if self.method == "exponential":
                draws = -np.log(shares * (1 - 2.0**-53))
            else:
                draws = np.maximum(1 + self.deviation * ndtri(shares * (1 - 2.0**-53)), 0)
            if not draws.any():
                draws += 1
        return draws if self.units is None else np.append(draws, 0)[self.units]

    def weigh_in_place(self, draws: Floats, target: Target) -> Floats:
        if not target.is_unweighted:
            draws *= target.weights
        if self.method in ("gaussian", "exponential"):
            draws *= target.weights.sum() / draws.sum()  # so that they count as rows
        return draws


class Origin(NamedTuple):
    """What it takes to grow a forest on, and to draw its bags again."""

    seed: int
    bagging: Bagging
    counted: str  # whose targets the leaves hold, as `estimation_set` names them
    setup: str  # must stay the same for the forest to grow on


def draw_seed(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**63, dtype=np.int64))


def tree_seeds(forest_seed: int, n_trees: int) -> list[int]:
    """The first seeds are the same however many follow, which lets a forest grow on."""
    seeds: list[int] = (uniforms(forest_seed, n_trees) * 2**53).astype(np.int64).tolist()
    return seeds


def draw_subspace(seed: int, n_features: int, size: int) -> Array:
    return np.sort(np.argsort(uniforms(seed + 1, n_features))[:size]).astype(np.int32)


def resample(seed: int, shares: Floats, n_draws: int) -> Floats:
    """How often each row comes up in draws with replacement, in proportion to `shares`."""
    ends = np.cumsum(shares)
    # With side="left" and points above zero, no row of share zero is ever hit.
    points = np.sort(1 - uniforms(seed, n_draws)) * ends[-1]
    return np.bincount(np.searchsorted(ends, points), minlength=len(shares)).astype(np.float64)
