"""The forests that scikit-learn also has, with its parameters and defaults."""

from collections.abc import Callable
from dataclasses import field
from typing import Any

from .parameters import public, with_parameters
from .tasks import EnsembleClassifier, EnsembleRegressor


@with_parameters
class IndependentTrees:
    """Trees that grow apart from one another, and so in parallel."""

    n_estimators: int = field(default=100, kw_only=False)
    warm_start: bool = False


@with_parameters
class _Forest(IndependentTrees):
    max_features: float | str | None = "sqrt"
    bootstrap: bool = True
    max_samples: float | None = None
    oob_score: bool | Callable[[Any, Any], float] = False
    monotonic_cst: None = None


@public
@with_parameters
class RandomForestClassifier(_Forest, EnsembleClassifier):
    """A random forest of probability estimation trees (Breiman's Forest-RV; Boström, 2007).

    Each tree grows on a bootstrap, taking at each node the exact best split of a few random
    features. Leaves keep class counts, so one fitted forest serves every estimate.

    Attributes
    ----------
    classes_, n_classes_, n_features_in_, feature_names_in_, is_categorical_, categories_
    feature_importances_, estimators_, estimators_samples_, n_outputs_
    oob_score_, oob_decision_function_
        With `oob_score`, for the estimate in use.
    """

    estimation_set: str = "all"


@public
@with_parameters
class RandomForestRegressor(_Forest, EnsembleRegressor):
    """A random forest of regression trees, whose leaves average the rows that they grew on.

    Attributes
    ----------
    n_features_in_, feature_names_in_, is_categorical_, categories_, feature_importances_
    estimators_, estimators_samples_, n_outputs_
    oob_score_, oob_prediction_
        With `oob_score`.
    """

    max_features: float | str | None = 1.0


@public
@with_parameters
class ExtraTreesClassifier(_Forest, EnsembleClassifier):
    """Extremely randomised trees: each drawn feature offers one random threshold.

    A categorical feature offers one random subset or level. The attributes are those of
    `RandomForestClassifier`.
    """

    bootstrap: bool = False
    estimation_set: str = "all"
    splitter = "random"


@public
@with_parameters
class ExtraTreesRegressor(_Forest, EnsembleRegressor):
    """Extremely randomised regression trees: each drawn feature offers one random threshold.

    The attributes are those of `RandomForestRegressor`.
    """

    max_features: float | str | None = 1.0
    bootstrap: bool = False
    splitter = "random"
