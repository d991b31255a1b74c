"""Bagging in stages."""

from dataclasses import dataclass

import numpy as np

from .._recipes.adaptive import AdaptiveTrainer
from .._training.forest import ForestTrainer
from .._types import Floats
from .ensemble import Ensemble
from .parameters import RESIDUAL_PARAMETERS
from .regressor import Regressor


@dataclass(eq=False, repr=False, kw_only=True)
class AdaptiveBaggingRegressor(Regressor, Ensemble):
    """Adaptive bagging (Breiman, 1999; eq. 11): stages of bagging on out-of-bag residuals.

    It stops when the residuals' mean square passes 1.1 times its lowest, and keeps the stages up
    to the lowest.

    Parameters
    ----------
    criterion : {'squared_error', 'absolute_error', 'friedman_mse'}, default='squared_error'
        The loss that splits lower. Residuals can be negative, which rules out 'poisson'.
    max_stages : int from 1 to 1,000, default=10
        The most stages of bagging, each of `n_estimators` trees.
    n_estimators, max_depth, min_samples_split, min_samples_leaf, min_weight_fraction_leaf, \
            max_features, max_leaf_nodes, min_impurity_decrease, ccp_alpha, categorical_features, \
            max_samples, exact, n_jobs, verbose, random_state
        As for `RandomForestRegressor`.

    Attributes
    ----------
    n_stages_ : int
        The number of stages kept.
    stage_errors_ : ndarray
        The mean square of the out-of-bag residuals after each stage that was tried.
    """

    criterion: str = "squared_error"
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: float | str | None = 1.0
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    max_samples: float | None = None
    max_stages: int = 10
    exact: bool = False

    _accepted = RESIDUAL_PARAMETERS

    def _trainer(self) -> ForestTrainer:
        return self._configure(AdaptiveTrainer, bootstrap=True, time_column=None)

    @property
    def n_stages_(self) -> int:
        return int(np.argmin(self.stage_errors_)) + 1

    @property
    def stage_errors_(self) -> Floats:
        return np.array(self._fitted.record.trace.errors)
