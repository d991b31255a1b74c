"""Boström's four estimates of class probabilities from a leaf's counts c, with total n.

    vote        1 for the top class, shared equally in a tie
    frequency   c / n
    Laplace     (c + 1) / (n + K)       = c / (n + K) + K / (n + K) * uniform
    m           (c + m prior) / (n + m) = c / (n + m) + m / (n + m) * prior

The kernel adds up the first terms, which are as sparse as the counts. The prior's share is
whatever those leave short of one.
"""

from typing import NamedTuple

import numpy as np

from .._engine.shares import votes
from .._types import Floats
from .tree import Tallies

NAMES = ("frequency", "vote", "laplace", "m", "calibrated")


class Estimate(NamedTuple):
    name: str  # one of NAMES, or "mean" in regression
    mass: float = 0.0  # added to each leaf's total

    @classmethod
    def of(cls, name: str, m: float | str, n_classes: int) -> "Estimate":
        if name == "laplace" or (name == "m" and m == "n_classes"):
            return cls(name, float(n_classes))
        return cls(name, float(m) if name == "m" else 0.0)

    def prior(self, class_totals: Floats) -> Floats:
        if self.name == "laplace":
            return np.full(len(class_totals), 1 / len(class_totals))
        return class_totals / class_totals.sum()

    def fractions(self, tallies: Tallies, weight: float = 1) -> tuple[Floats, Floats | None]:
        """The first terms, times a tree's weight: a numerator for each entry, and a divisor for
        each tally, or None."""
        amounts = votes(tallies) if self.name == "vote" else tallies.amounts
        if self.name in ("mean", "vote"):
            return amounts, None if weight == 1 else np.full(len(tallies.totals), 1 / weight)
        is_plain = weight == 1 and not self.mass
        return amounts, tallies.totals if is_plain else (tallies.totals + self.mass) / weight

    def shares(self, tallies: Tallies, weight: float = 1) -> Floats:
        """The same, divided out."""
        amounts, divisors = self.fractions(tallies, weight)
        return amounts if divisors is None else amounts / divisors.repeat(np.diff(tallies.starts))


FREQUENCY = Estimate("frequency")
CALIBRATED = Estimate("calibrated")
MEAN = Estimate("mean")


def add_prior(shares: Floats, prior: Floats) -> Floats:
    """Fill each row up to one with the prior, in place."""
    shares += np.maximum(1 - shares.sum(axis=1, keepdims=True), 0) * prior
    return shares
