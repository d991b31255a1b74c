"""One tree: splits that partition the space and, apart from them, what its leaves keep."""

from typing import NamedTuple

import numpy as np

from .._types import Array, Floats
from .leaves import Leaves
from .splits import Splits
from .tallies import Tallies


class Tree(NamedTuple):
    splits: Splits
    leaves: Leaves
    features: Array  # the columns that it splits on
    decreases: Floats  # in impurity, due to each of those
    seed: int = 0

    @property
    def tallies(self) -> Tallies:
        """Of the first output, which is mostly the only one."""
        return self.leaves.tallies[0]

    def covers(self) -> Floats:
        """The weight of the counted rows that reach each node."""
        return self.tallies.covers(self.splits)

    def leaf_sizes(self) -> Floats:
        """The number of counted rows in each leaf."""
        sizes = self.leaves.sizes
        return np.ceil(self.covers()[self.splits.is_leaf]) if sizes is None else sizes.astype(float)
