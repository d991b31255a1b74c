"""Bagging in stages."""

from typing import Any

import numpy as np

from .._data.schema import Table
from .._tasks.task import Target
from .._training.adaptive import fit_adaptively
from .._training.fitted import Fitted
from .._training.recipe import Recipe
from .._types import Floats, Seed
from .ensemble import EnsembleRegressor
from .parameters import RESIDUAL_PARAMETERS


class AdaptiveBaggingRegressor(EnsembleRegressor):
    """Adaptive bagging (Breiman, 1999; eq. 11): stages of bagging on out-of-bag residuals.

    It stops when the residuals' mean square passes 1.1 times its lowest, and keeps the stages up
    to the lowest.

    Parameters
    ----------
    n_estimators : int from 1 to 1,000,000, default=100
        The number of trees.
    criterion : {'squared_error', 'absolute_error', 'friedman_mse'}, default='squared_error'
        The loss that splits lower. Residuals can be negative, which rules out 'poisson'.
    max_depth : int >= 1 or None, default=None
        The most splits on a path.
    min_samples_split : int >= 2 or float in (0, 1], default=2
        The fewest distinct rows in a node that may split; a float is a share of all rows.
    min_samples_leaf : int >= 1 or float in (0, 1], default=1
        The fewest distinct rows that a split may leave on a side; a float is a share.
    min_weight_fraction_leaf : float in [0, 0.5], default=0.0
        The least share of the tree's weight that a split may leave on a side.
    max_features : int >= 1, float in (0, 1], 'sqrt', 'log2' or None, default=1.0
        How many features are drawn; a float is a share, and None is all. A node counts only those
        that vary in it.
    max_leaf_nodes : int >= 2 or None, default=None
        Make the best splits first, up to so many leaves.
    min_impurity_decrease : float >= 0, default=0.0
        The least decrease in impurity, times the node's share of the weight, worth a split.
    ccp_alpha : float >= 0, default=0.0
        The cost of a leaf in minimal cost-complexity pruning.
    categorical_features : 'from_dtype', None, or a list of names, indices or booleans, \
            default='from_dtype'
        The columns to split as unordered levels. 'from_dtype' takes category, enum and text
        columns.
    max_samples : int >= 1, float > 0 or None, default=None
        The draws in a bootstrap; a float is a share of the rows, or groups, of positive weight.
    max_stages : int from 1 to 1,000, default=10
        The most stages of bagging, each of `n_estimators` trees.
    exact : bool, default=False
        Search every threshold on every row of every node. Otherwise a node may bin its values, and
        a large one may choose its feature on a sample where the evidence is clear.
    n_jobs : non-zero int or None, default=None
        The number of workers, as in joblib: -1 uses every CPU.
    verbose : int >= 0 or bool, default=0
        Show a progress bar in `fit`.
    random_state : int in [0, 2**32), RandomState or None, default=None
        One seed gives one model, whatever `n_jobs` is.

    Attributes
    ----------
    n_stages_ : int
        The number of stages kept.
    stage_errors_ : ndarray
        The mean square of the out-of-bag residuals after each stage that was tried.
    """

    bootstrap = True
    _accepted = RESIDUAL_PARAMETERS

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        categorical_features: Any = "from_dtype",
        max_samples: float | None = None,
        max_stages: int = 10,
        exact: bool = False,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.ccp_alpha = ccp_alpha
        self.categorical_features = categorical_features
        self.max_samples = max_samples
        self.max_stages = max_stages
        self.exact = exact
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def _train(self, recipe: Recipe, table: Table, target: Target) -> Fitted:
        return fit_adaptively(recipe, table, target, self.max_stages)

    @property
    def n_stages_(self) -> int:
        return int(np.argmin(self.stage_errors_)) + 1

    @property
    def stage_errors_(self) -> Floats:
        return np.array(self._fitted.history["errors"])
