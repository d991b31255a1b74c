"""Readouts: how the leaves of all trees become an answer.

Numbers are averaged. For a leaf's class counts c, with total n, Boström has four estimates:

    vote        1 for the top class, shared equally in a tie
    frequency   c / n
    Laplace     (c + 1) / (n + K)       = c / (n + K) + K / (n + K) * uniform
    m           (c + m prior) / (n + m) = c / (n + m) + m / (n + m) * prior

The router adds up the first terms, which are as sparse as the counts. The prior's share is
whatever those leave short of one.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import scipy.sparse as sp

from .._engine.leaf_estimates import votes
from .._types import Floats
from .tallies import Tallies


class LeafValues(NamedTuple):
    """What a tree's leaves add to a row's sums: each entry's amount over its tally's divisor."""

    tallies: Tallies
    amounts: Floats
    divisors: Floats | None = None

    @property
    def shares(self) -> Floats:
        if self.divisors is None:
            return self.amounts
        return self.amounts / self.tallies.for_entries(self.divisors)

    def as_sparse(self, width: int, pools: bool = False) -> sp.csr_array:
        """Tallies by sums. If it `pools`, the amounts follow the shares."""
        halves = [self.tallies.as_sparse(width, x) for x in (self.shares, self.amounts)]
        return sp.csr_array(sp.hstack(halves, "csr")) if pools else halves[0]


@dataclass(frozen=True)
class Readout:
    """The trees' weighted mean of what their leaves hold. The other readouts build on it."""

    mass: float | None = 0.0  # added to each leaf's total; None for the number of classes
    name: ClassVar[str] = "mean"
    gives_shares: ClassVar[bool] = False  # which add up to one
    pools: ClassVar[bool] = False  # whether the sums of the plain counts follow the means

    def mass_for(self, width: int) -> float:
        return float(width) if self.mass is None else self.mass

    def values(self, tallies: Tallies, width: int, weight: float = 1) -> LeafValues:
        """What a tree of this weight adds."""
        return LeafValues(tallies, tallies.amounts if weight == 1 else tallies.amounts * weight)

    def n_sums(self, width: int) -> int:
        return 2 * width if self.pools else width

    def prior(self, totals: Floats) -> Floats:
        """From the weight of the counted rows in each class."""
        return totals / totals.sum()


class Vote(Readout):
    name = "vote"
    gives_shares = True

    def values(self, tallies: Tallies, width: int, weight: float = 1) -> LeafValues:
        divisors = None if weight == 1 else np.full(len(tallies.totals), 1 / weight)
        return LeafValues(tallies, votes(tallies), divisors)


class Frequency(Readout):
    name = "frequency"
    gives_shares = True

    def values(self, tallies: Tallies, width: int, weight: float = 1) -> LeafValues:
        mass, totals = self.mass_for(width), tallies.totals
        divisors = totals if weight == 1 and not mass else (totals + mass) / weight
        return LeafValues(tallies, tallies.amounts, divisors)


class MEstimate(Frequency):
    name = "m"


class Laplace(Frequency):
    name = "laplace"

    def prior(self, totals: Floats) -> Floats:
        return np.full(len(totals), 1 / len(totals))


class Calibrated(Frequency):
    """What a calibration takes."""

    name = "calibrated"
    pools = True


ESTIMATES = {cls.name: cls for cls in (Frequency, Vote, Laplace, MEstimate, Calibrated)}
READOUTS = {Readout.name: Readout, **ESTIMATES}
MEAN, FREQUENCY, CALIBRATED = Readout(), Frequency(), Calibrated()


def add_prior(shares: Floats, prior: Floats) -> Floats:
    """Fill each row up to one with the prior, in place."""
    shares += np.maximum(1 - shares.sum(axis=1, keepdims=True), 0) * prior
    return shares
