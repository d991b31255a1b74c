"""Bagging in stages."""

from typing import Any

import numpy as np

from .._model.model import Model
from .._training.adaptive import fit_adaptively
from .._training.examples import Examples
from .._training.recipe import Recipe
from .._types import Floats, Seed
from .ensemble import Ensemble
from .parameters import RESIDUAL_PARAMETERS
from .regressor import Regressor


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
    n_estimators, max_depth, min_samples_split, min_samples_leaf, \
            min_weight_fraction_leaf, max_features, max_leaf_nodes, min_impurity_decrease, \
            ccp_alpha, categorical_features, max_samples, exact, n_jobs, verbose, random_state
        As for `RandomForestRegressor`.

    Attributes
    ----------
    n_stages_ : int
        The number of stages kept.
    stage_errors_ : ndarray
        The mean square of the out-of-bag residuals after each stage that was tried.
    """

    bootstrap = True
    max_stages: int
    _has_independent_trees = False
    _learns_from_held_out = True
    time_column = None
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
        self._keep(locals())

    def _train(self, recipe: Recipe, examples: Examples) -> Model:
        return fit_adaptively(recipe, examples, self.max_stages)

    @property
    def n_stages_(self) -> int:
        return int(np.argmin(self.stage_errors_)) + 1

    @property
    def stage_errors_(self) -> Floats:
        return np.array(self._fitted.trace.errors)
