"""Extremely randomised trees, with scikit-learn's parameters and defaults."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import sklearn.ensemble

from .._recipes.time.trainers import TimedForestTrainer
from .._training.forest import ForestTrainer
from .ensemble import Ensemble, EnsembleClassifier
from .regressor import Regressor


@dataclass(eq=False, repr=False, kw_only=True)
class ExtraTreesClassifier(EnsembleClassifier):
    """Extremely randomised trees: each drawn feature offers one random threshold.

    A categorical feature offers one random subset or level. The attributes are those of
    `RandomForestClassifier`.

    Parameters
    ----------
    n_estimators, criterion, max_depth, min_samples_split, min_samples_leaf, \
            min_weight_fraction_leaf, max_features, max_leaf_nodes, min_impurity_decrease, \
            ccp_alpha, monotonic_cst, categorical_features, bootstrap, max_samples, oob_score, \
            class_weight, estimate, m, threshold, estimation_set, time_column, warm_start, exact, \
            n_jobs, verbose, random_state
        As for `RandomForestClassifier`, but with bootstrap=False.
    """

    max_features: float | str | None = "sqrt"
    monotonic_cst: Any = None
    bootstrap: bool = False
    max_samples: float | None = None
    oob_score: bool | str | Callable[[Any, Any], float] = False
    estimation_set: str = "all"
    time_column: Any = "auto"
    warm_start: bool = False
    exact: bool = False

    def _trainer(self) -> ForestTrainer:
        return self._configure(TimedForestTrainer, splitter="random")


@dataclass(eq=False, repr=False, kw_only=True)
class ExtraTreesRegressor(Regressor, Ensemble):
    """Extremely randomised regression trees: each drawn feature offers one random threshold.

    The attributes are those of `RandomForestRegressor`.

    Parameters
    ----------
    n_estimators, criterion, max_depth, min_samples_split, min_samples_leaf, \
            min_weight_fraction_leaf, max_features, max_leaf_nodes, min_impurity_decrease, \
            ccp_alpha, monotonic_cst, categorical_features, bootstrap, max_samples, oob_score, \
            warm_start, exact, n_jobs, verbose, random_state
        As for `RandomForestRegressor`, but with bootstrap=False.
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
    monotonic_cst: Any = None
    bootstrap: bool = False
    max_samples: float | None = None
    oob_score: bool | Callable[[Any, Any], float] = False
    warm_start: bool = False
    exact: bool = False

    def _trainer(self) -> ForestTrainer:
        return self._configure(ForestTrainer, splitter="random")


# Tools that read `tree_` first ask whether an estimator is one of scikit-learn's.
sklearn.ensemble.ExtraTreesClassifier.register(ExtraTreesClassifier)
sklearn.ensemble.ExtraTreesRegressor.register(ExtraTreesRegressor)
