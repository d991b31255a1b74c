"""Rules for the weight that each tree gives each row. A tree's seed stands for its draws."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri
from sklearn.utils import check_random_state

from .._data.validation import rarest_classes
from .._engine.draws import count_draws, uniforms
from .._types import Array, Floats
from .task import Target

METHODS = ("all", "bootstrap", "subsample", "halves", "gaussian", "exponential")
MAX_DRAWS = 2**31


@dataclass(frozen=True, eq=False)
class Bagging:
    method: str
    n_rows: int
    n_units: int  # what is drawn: the rows of positive weight, or their groups
    units: Array | None  # of each row, or n_units if it is never drawn; None if rows are the units
    n_draws: int  # of a bootstrap or a subsample
    deviation: float  # of Gaussian weights
    strata: Array | None = None  # of the units, if a bootstrap draws equally many from each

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

    def by_class(self, labels: Array, max_samples: float | None) -> "Bagging":
        """A unit goes by the rarest class that it has. By default, each class gets as many draws as
        the smallest has units, and a float `max_samples` is a share of those."""
        units = self.unit_of_rows()
        sizes = np.bincount(labels[units < self.n_units], None, labels.max() + 1)
        strata = rarest_classes(units, self.n_units + 1, labels, sizes)
        _, strata, sizes = np.unique(strata[:-1], return_inverse=True, return_counts=True)
        n_draws = self.n_draws
        if not isinstance(max_samples, int | np.integer):
            n_draws = int((max_samples or 1) * sizes.min()) * len(sizes)
        strata = strata.astype(np.min_scalar_type(len(sizes)))
        return replace(self, n_draws=max(n_draws, len(sizes)), strata=strata)

    def seeds(self, forest_seed: int, n_trees: int) -> list[int]:
        """Under "halves", trees come in pairs whose seeds differ in the last bit."""
        seeds = tree_seeds(forest_seed, n_trees)
        if self.method != "halves":
            return seeds
        return [seeds[number // 2] ^ (number % 2) for number in range(n_trees)]

    @property
    def leaves_rows_out(self) -> bool:
        return self.method in ("bootstrap", "subsample", "halves", "gaussian")

    @property
    def is_plain_bootstrap(self) -> bool:
        """Of single rows, which the grower can draw itself."""
        return self.method == "bootstrap" and self.units is None and self.strata is None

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
        if self.strata is not None:
            draws, sizes = np.zeros(self.n_units), np.bincount(self.strata)
            for stratum, its_seed in enumerate(tree_seeds(seed, len(sizes))):
                found = count_draws(its_seed, sizes[stratum], self.n_draws // len(sizes))
                draws[self.strata == stratum] = found
        elif self.method == "bootstrap":
            draws = count_draws(seed, self.n_units, self.n_draws)
        elif self.method == "subsample":
            draws = _least(uniforms(seed, self.n_units), self.n_draws).astype(np.float64)
        elif self.method == "halves":  # a subsample of the half that a pair of trees shares
            half = np.flatnonzero(_least(uniforms(seed // 2, self.n_units), self.n_units // 2))
            draws = np.zeros(self.n_units)
            draws[half] = _least(uniforms(seed, len(half)), self.n_draws)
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

    def halve(self, draws: Floats, seed: int) -> Array:
        """A mask of the rows of half of the units that were drawn."""
        units, is_chosen = self.unit_of_rows(), np.zeros(self.n_units + 1, bool)
        is_chosen[units[draws > 0]] = True
        (drawn,) = np.nonzero(is_chosen)
        is_chosen[drawn] = _least(uniforms(seed + 2, len(drawn)), len(drawn) // 2)
        return is_chosen[units]

    def weigh_in_place(self, draws: Floats, target: Target) -> Floats:
        if not target.is_unweighted:  # strata have balanced the classes already
            draws *= target.weights if self.strata is None else target.sample_weights
        if self.method in ("gaussian", "exponential"):
            draws *= target.weights.sum() / draws.sum()  # so that they count as rows
        return draws


def _least(shares: Floats, count: int) -> Array:
    """A mask of so many."""
    if count >= len(shares):
        return np.ones(len(shares), bool)
    is_least: Array = shares < np.partition(shares, count)[count]
    return is_least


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


def draw_about(size: int, items: Array, seed: int = 0) -> Array:
    """About so many of the items, in their order; or all, if there are no more."""
    drawn: Array = items[uniforms(seed, len(items)) * len(items) < size]
    return drawn


def resample(seed: int, shares: Floats, n_draws: int) -> Floats:
    """How often each row comes up in draws with replacement, in proportion to `shares`."""
    ends = np.cumsum(shares)
    # With side="left" and points above zero, no row of share zero is ever hit.
    points = np.sort(1 - uniforms(seed, n_draws)) * ends[-1]
    return np.bincount(np.searchsorted(ends, points), minlength=len(shares)).astype(np.float64)
