"""What each estimator parameter accepts. The classes' docstrings say what it means."""

import math
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from .._data.outcomes import MAX_CAUSES
from .._model.readouts import ESTIMATES
from .._tasks.own_loss import Loss


class Check(NamedTuple):
    words: str
    passes: Callable[[Any], bool]


Accepted = Mapping[str, tuple[Check, ...]]  # any one check is enough


def _number(kind: type, words: str, passes: Callable[[Any], bool]) -> Check:
    return Check(words, lambda x: isinstance(x, kind) and not isinstance(x, bool) and passes(x))


def _whole(low: int, high: float = math.inf) -> Check:
    words = f"int >= {low}" if high == math.inf else f"int from {low} to {high:,}"
    return _number(Integral, words, lambda x: low <= x <= high)


def _real(low: float, high: float = 1e300) -> Check:
    words = f"float >= {low}" if high == 1e300 else f"float in [{low}, {high}]"
    return _number(Real, words, lambda x: low <= x <= high)


def _up_to(high: float) -> Check:
    return _number(Real, f"float in (0, {high}]", lambda x: 0 < x <= high)


def _among(*options: str) -> Check:
    return Check(", ".join(map(repr, options)), lambda x: isinstance(x, str) and x in options)


def _is_listing(x: Any) -> bool:
    return isinstance(x, Iterable) and hasattr(x, "__len__") and not isinstance(x, str | Mapping)


NONE = Check("None", lambda x: x is None)
FLAG = Check("bool", lambda x: isinstance(x, bool | np.bool_))
TEXT = Check("a name", lambda x: isinstance(x, str))
FUNCTION = Check("callable", callable)
LISTING = Check("a list", _is_listing)
MAPPING = Check("a dict", lambda x: isinstance(x, Mapping))
POSITIVE = _number(Real, "float > 0", lambda x: 0 < x <= 1e300)
SHARE = _number(Real, "float in (0, 1]", lambda x: 0 < x <= 1 and not isinstance(x, Integral))
INNER_SHARE = _number(Real, "float in (0, 1)", lambda x: 0 < x < 1)
OWN_LOSS = Check(
    "a function or Loss", lambda x: callable(x) or isinstance(x, Loss) or _among("own").passes(x)
)
QUANTILES = Check(
    "an ascending list of those",
    lambda x: (
        _is_listing(x) and len(x) > 0 and all(map(INNER_SHARE.passes, x)) and (np.diff(x) > 0).all()
    ),
)
COUNT, AUTO = _whole(1, 1_000_000), _among("auto")

PARAMETERS: dict[str, tuple[Check, ...]] = {
    "n_estimators": (COUNT,),
    "criterion": (_among("gini", "entropy", "log_loss"),),
    "splitter": (_among("best", "random"),),
    "exact": (FLAG,),
    "max_depth": (_whole(1), NONE),
    "min_samples_split": (_whole(2), SHARE),
    "min_samples_leaf": (_whole(1), SHARE),
    "min_weight_fraction_leaf": (_real(0, 0.5),),
    "max_features": (_whole(1), SHARE, _among("sqrt", "log2"), NONE),
    "max_leaf_nodes": (_whole(2), NONE),
    "min_impurity_decrease": (_real(0),),
    "ccp_alpha": (_real(0),),
    "monotonic_cst": (LISTING, MAPPING, NONE),
    "categorical_features": (_among("from_dtype"), LISTING, NONE),
    "time_column": (AUTO, TEXT, _number(Integral, "an index", math.isfinite), NONE),
    "time_limit": (POSITIVE, NONE),
    "random_state": (
        _whole(0, 2**32 - 1),
        Check("RandomState", lambda x: isinstance(x, np.random.RandomState)),
        NONE,
    ),
    "bootstrap": (FLAG,),
    "max_samples": (POSITIVE, NONE),
    "oob_score": (FLAG, _among("brier_score", "log_loss", "roc_auc"), FUNCTION),
    "n_jobs": (_number(Integral, "non-zero int", bool), NONE),
    "verbose": (_whole(0), FLAG),
    "warm_start": (FLAG,),
    "class_weight": (
        MAPPING,
        Check("a list of dicts", lambda x: _is_listing(x) and all(map(MAPPING.passes, x))),
        _among("balanced", "balanced_subsample", "balanced_bootstrap"),
        NONE,
    ),
    "estimate": (_among(*ESTIMATES),),
    "m": (_real(0), _among("n_classes")),
    "threshold": (_real(0, 1), NONE),
    "estimation_set": (_among("all", "in_bag", "out_of_bag"),),
    "distribution": (_among("gaussian", "exponential"),),
    "noise": (_real(0, 1_000_000),),
    "n_best": (_whole(1, 10_000),),
    "n_combinations": (_whole(1, 10_000),),
    "combination_size": (_whole(1, 1_000),),
    "mode": (_among("weighting", "sampling"),),
    "initial_size": (_whole(1), SHARE, NONE),
    "increment": (_whole(1), NONE),
    "max_iter": (_whole(1, 1_000),),
    "fills_all": (FLAG,),
    "n_causes": (_whole(1, MAX_CAUSES), NONE),
    "sparse_output": (FLAG,),
    "max_stages": (_whole(1, 1_000),),
    "estimators": (
        Check("a list of (name, classifier)", lambda x: isinstance(x, list | tuple) and len(x) > 0),
        NONE,
    ),
    "final_estimator": (
        Check("a classifier with predict_proba", lambda x: hasattr(x, "predict_proba")),
        NONE,
    ),
    "cv": (
        _among("oob"),
        _whole(2),
        Check("a splitter", lambda x: hasattr(x, "get_n_splits")),
        LISTING,
        NONE,
    ),
}
REGRESSION_PARAMETERS = PARAMETERS | {
    "oob_score": (FLAG, FUNCTION),
    "criterion": (_among("squared_error", "absolute_error", "poisson", "friedman_mse"),),
}
RESIDUAL_PARAMETERS = PARAMETERS | {
    "criterion": (_among("squared_error", "absolute_error", "friedman_mse"),),
}
ISOLATION_PARAMETERS = PARAMETERS | {
    "max_samples": (AUTO, _whole(1), SHARE),
    "contamination": (AUTO, _up_to(0.5)),
    "max_features": (_whole(1), SHARE),
}
CAUSAL_PARAMETERS = PARAMETERS | {
    "n_estimators": (_whole(4, 1_000_000),),
    "max_samples": (_whole(2), _up_to(0.5), NONE),
    "min_samples_leaf": (_whole(1),),
    "max_features": (AUTO, *PARAMETERS["max_features"]),
}
BOOSTING_PARAMETERS = PARAMETERS | {
    "loss": (_among("log_loss"), OWN_LOSS),
    "subsample": (AUTO, _up_to(1)),
    "multi_strategy": (_among("one_output_per_tree", "multi_output_tree"),),
    "l1_regularization": (_real(0),),
    "min_child_weight": (_real(0), NONE),
    "min_split_gain": (_real(0),),
    "max_delta_step": (_real(0), NONE),
    "learning_rate": (POSITIVE,),
    "max_iter": (COUNT,),
    "min_samples_leaf": (_whole(1),),
    "l2_regularization": (_real(0), NONE),
    "max_features": (_up_to(1),),
    "max_bins": (_whole(2, 255),),
    "interaction_cst": (_among("pairwise", "no_interactions"), LISTING, NONE),
    "early_stopping": (FLAG, AUTO),
    "scoring": (
        TEXT,
        FUNCTION,
        NONE,
        Check(
            "a list or dict of those",
            lambda x: isinstance(x, list | tuple | Mapping) and len(x) > 0,
        ),
    ),
    "validation_fraction": (_whole(1), INNER_SHARE, NONE),
    "n_iter_no_change": (COUNT,),
    "tol": (_real(0),),
    "class_weight": (MAPPING, _among("balanced"), NONE),
}
AUTO_REGRESSION_PARAMETERS = BOOSTING_PARAMETERS | {
    "loss": (
        _among(
            "squared_error", "absolute_error", "huber", "quantile", "poisson", "tweedie", "gamma"
        ),
    ),
    "quantile": (INNER_SHARE, NONE),
    "power": (_real(1, 2),),
    "delta": (POSITIVE, NONE),
}
REGRESSION_BOOSTING_PARAMETERS = AUTO_REGRESSION_PARAMETERS | {
    "loss": (*AUTO_REGRESSION_PARAMETERS["loss"], OWN_LOSS),
    "quantile": (INNER_SHARE, QUANTILES, NONE),
}
