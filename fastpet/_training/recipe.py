"""How to train an ensemble, as plain values."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._model.readouts import MEAN, Readout
from .._types import Array, Floats

NO_LIMIT = 2**31 - 1


class Rules(NamedTuple):
    """How a tree grows; _engine/grower/state.pxi explains each field."""

    criterion: str
    max_features: int
    random_thresholds: bool = False
    exact: bool = False
    n_terms: int = 0
    n_best: int = 1
    max_depth: int = NO_LIMIT
    max_leaves: int = 0
    min_split_rows: int = 2
    min_leaf_rows: int = 1
    min_leaf_share: float = 0.0
    min_decrease: float = 0.0
    ccp_alpha: float = 0.0
    strategy: int = 0  # 0 chooses for each node; the tests force the others


@dataclass(frozen=True)
class Recipe:
    rules: Rules
    n_trees: int = 1
    random_state: Any = None

    # Each tree's rows and features; bags.py has the methods.
    method: str = "all"
    max_samples: float | None = None
    deviation: float = 0.0
    is_by_class: bool = False  # whether a bootstrap draws equally many of each
    subspace_size: int | None = None
    reweigh: Callable[[Array, Floats], Floats] | None = None  # from y and a bag's weights

    estimation_set: str = "in_bag"  # or "honest": half of the bag splits, and half is counted
    readout: Readout = MEAN
    oob_score: bool | str | Callable[[Any, Any], float] = False
    threshold: float | None = None
    directions: Array | None = None  # of the columns' monotonic constraints

    is_one_tree: bool = False  # and not an ensemble, of however few
    n_jobs: int | None = 1
    progress: str | None = None  # the title of a progress bar

    @property
    def needs_out_of_bag(self) -> bool:
        return bool(self.oob_score) or self.readout.pools
