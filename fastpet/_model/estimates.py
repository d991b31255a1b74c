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

from .._engine.left_out import TIE
from .._types import Array, Floats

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

    def scale(self, counts: Floats, sizes: Array) -> Floats:
        """The first terms for tallies that lie end to end in `counts`, with these sizes."""
        if self.name == "mean" or not len(counts):
            return counts
        sizes = sizes[sizes > 0]
        starts = np.cumsum(sizes) - sizes
        if self.name == "vote":
            top = np.repeat(np.maximum.reduceat(counts, starts), sizes)
            counts = (counts >= top * (1 - TIE)).astype(np.float64)
        return counts / np.repeat(np.add.reduceat(counts, starts) + self.mass, sizes)


FREQUENCY = Estimate("frequency")
CALIBRATED = Estimate("calibrated")
MEAN = Estimate("mean")


def add_prior(shares: Floats, prior: Floats) -> Floats:
    """Fill each row up to one with the prior, in place."""
    shares += np.maximum(1 - shares.sum(axis=1, keepdims=True), 0) * prior
    return shares
