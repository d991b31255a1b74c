"""Extremely randomised trees, with scikit-learn's parameters and defaults."""

from collections.abc import Callable
from typing import Any

import sklearn.ensemble

from .._types import Seed
from .ensemble import Ensemble, EnsembleClassifier
from .regressor import Regressor


class ExtraTreesClassifier(EnsembleClassifier):
    """Extremely randomised trees: each drawn feature offers one random threshold.

    A categorical feature offers one random subset or level. The attributes are those of
    `RandomForestClassifier`.

    Parameters
    ----------
    bootstrap : bool, default=False
        Grow each tree on rows drawn with replacement.
    n_estimators, criterion, max_depth, min_samples_split, min_samples_leaf, \
            min_weight_fraction_leaf, max_features, max_leaf_nodes, min_impurity_decrease, \
            ccp_alpha, monotonic_cst, categorical_features, max_samples, oob_score, class_weight, \
            estimate, m, threshold, estimation_set, time_column, warm_start, exact, n_jobs, \
            verbose, random_state
        As for `RandomForestClassifier`.
    """

    splitter = "random"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        bootstrap: bool = False,
        max_samples: float | None = None,
        oob_score: bool | str | Callable[[Any, Any], float] = False,
        class_weight: Any = None,
        estimate: str = "frequency",
        m: float | str = 2.0,
        threshold: float | None = None,
        estimation_set: str = "all",
        time_column: Any = "auto",
        warm_start: bool = False,
        exact: bool = False,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self._keep(locals())


class ExtraTreesRegressor(Regressor, Ensemble):
    """Extremely randomised regression trees: each drawn feature offers one random threshold.

    The attributes are those of `RandomForestRegressor`.

    Parameters
    ----------
    bootstrap : bool, default=False
        Grow each tree on rows drawn with replacement.
    n_estimators, criterion, max_depth, min_samples_split, min_samples_leaf, \
            min_weight_fraction_leaf, max_features, max_leaf_nodes, min_impurity_decrease, \
            ccp_alpha, monotonic_cst, categorical_features, max_samples, oob_score, warm_start, \
            exact, n_jobs, verbose, random_state
        As for `RandomForestRegressor`.
    """

    splitter = "random"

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
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        bootstrap: bool = False,
        max_samples: float | None = None,
        oob_score: bool | Callable[[Any, Any], float] = False,
        warm_start: bool = False,
        exact: bool = False,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self._keep(locals())


# Tools that read `tree_` first ask whether an estimator is one of scikit-learn's.
sklearn.ensemble.ExtraTreesClassifier.register(ExtraTreesClassifier)
sklearn.ensemble.ExtraTreesRegressor.register(ExtraTreesRegressor)
