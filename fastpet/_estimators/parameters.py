"""Every estimator parameter, once: what it accepts and what it means.

The same words make the error for a bad value. A test holds each class's docstring to them.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from .._data.outcomes import MAX_CAUSES
from .._model.readouts import ESTIMATES

Check = Callable[[Any], bool]


class Parameter(NamedTuple):
    allowed: str
    checks: tuple[Check, ...]  # any one is enough
    meaning: str


def _whole(low: float, high: float = math.inf) -> Check:
    return lambda x: isinstance(x, Integral) and not isinstance(x, bool) and low <= int(x) <= high


def _real(low: float, high: float = 1e300) -> Check:
    return lambda x: isinstance(x, Real) and not isinstance(x, bool) and low <= float(x) <= high


def _share(x: Any) -> bool:
    return _real(5e-324, 1)(x) and not isinstance(x, Integral)


def _among(*options: str) -> Check:
    return lambda x: isinstance(x, str) and x in options


def _none(x: Any) -> bool:
    return x is None


def _flag(x: Any) -> bool:
    return isinstance(x, bool | np.bool_)


def _mapping(x: Any) -> bool:
    return isinstance(x, Mapping)


def _listing(x: Any) -> bool:
    return isinstance(x, Iterable) and hasattr(x, "__len__") and not isinstance(x, str | Mapping)


def _choice(*options: str, meaning: str) -> Parameter:
    return Parameter("{" + ", ".join(map(repr, options)) + "}", (_among(*options),), meaning)


def _count(meaning: str, high: int = 1_000_000) -> Parameter:
    return Parameter(f"int from 1 to {high:,}", (_whole(1, high),), meaning)


PARAMETERS = {
    "n_estimators": _count("The number of trees."),
    "criterion": _choice(
        "gini", "entropy", "log_loss", meaning="The impurity that splits lower. The last two agree."
    ),
    "splitter": _choice(
        "best", "random", meaning="Try every threshold of a feature, or one drawn at random."
    ),
    "exact": Parameter(
        "bool",
        (_flag,),
        "Search every threshold on every row of every node. Otherwise a node may bin its values, "
        "and a large one may choose its feature on a sample where the evidence is clear.",
    ),
    "max_depth": Parameter("int >= 1 or None", (_whole(1), _none), "The most splits on a path."),
    "min_samples_split": Parameter(
        "int >= 2 or float in (0, 1]",
        (_whole(2), _share),
        "The fewest distinct rows in a node that may split; a float is a share of all rows.",
    ),
    "min_samples_leaf": Parameter(
        "int >= 1 or float in (0, 1]",
        (_whole(1), _share),
        "The fewest distinct rows that a split may leave on a side; a float is a share.",
    ),
    "min_weight_fraction_leaf": Parameter(
        "float in [0, 0.5]",
        (_real(0, 0.5),),
        "The least share of the tree's weight that a split may leave on a side.",
    ),
    "max_features": Parameter(
        "int >= 1, float in (0, 1], 'sqrt', 'log2' or None",
        (_whole(1), _share, _among("sqrt", "log2"), _none),
        "How many features are drawn; a float is a share, and None is all. A node counts only "
        "those that vary in it.",
    ),
    "max_leaf_nodes": Parameter(
        "int >= 2 or None", (_whole(2), _none), "Make the best splits first, up to so many leaves."
    ),
    "min_impurity_decrease": Parameter(
        "float >= 0",
        (_real(0),),
        "The least decrease in impurity, times the node's share of the weight, worth a split.",
    ),
    "ccp_alpha": Parameter(
        "float >= 0", (_real(0),), "The cost of a leaf in minimal cost-complexity pruning."
    ),
    "monotonic_cst": Parameter(
        "list of -1, 0 or 1, dict of those by column, or None",
        (_listing, _mapping, _none),
        "The columns with which the prediction, or the second class's probability, may only rise "
        "(1) or fall (-1). It needs one output, and at most two classes.",
    ),
    "categorical_features": Parameter(
        "'from_dtype', None, or a list of names, indices or booleans",
        (_among("from_dtype"), _none, _listing),
        "The columns to split as unordered levels. 'from_dtype' takes category, enum and text "
        "columns.",
    ),
    "time_column": Parameter(
        "'auto', a column's name or index, or None",
        (lambda x: isinstance(x, str), _whole(-math.inf), _none),
        "The column that orders the rows in time. What held-out rows teach is then learned again "
        "forward in time, for rows later than all of training's. 'auto' takes the table's date, "
        "and None says that there is none.",
    ),
    "time_limit": Parameter(
        "float > 0 or None",
        (_real(5e-324), _none),
        "The seconds that `fit` may take. To keep to them it grows fewer trees, and on a large "
        "table takes a sample of the rows. Such a fit depends on the machine's speed, and not on "
        "the seed alone.",
    ),
    "random_state": Parameter(
        "int in [0, 2**32), RandomState or None",
        (_whole(0, 2**32 - 1), lambda x: isinstance(x, np.random.RandomState), _none),
        "One seed gives one model, whatever `n_jobs` is.",
    ),
    "bootstrap": Parameter("bool", (_flag,), "Grow each tree on rows drawn with replacement."),
    "max_samples": Parameter(
        "int >= 1, float > 0 or None",
        (_real(5e-324), _none),
        "The draws in a bootstrap; a float is a share of the rows, or groups, of positive weight.",
    ),
    "oob_score": Parameter(
        "bool, 'brier_score', 'log_loss', 'roc_auc' or callable",
        (_flag, callable, _among("brier_score", "log_loss", "roc_auc")),
        "Predict each training row from the trees that never drew it, and score that by accuracy, "
        "by a named measure of the probabilities, or by `metric(y_true, y_pred)`.",
    ),
    "n_jobs": Parameter(
        "non-zero int or None",
        (_whole(1), _whole(-math.inf, -1), _none),
        "The number of workers, as in joblib: -1 uses every CPU.",
    ),
    "verbose": Parameter("int >= 0 or bool", (_whole(0), _flag), "Show a progress bar in `fit`."),
    "warm_start": Parameter(
        "bool", (_flag,), "Keep the fitted trees and add to them, on the same rows."
    ),
    "class_weight": Parameter(
        "dict, list of dicts, 'balanced', 'balanced_subsample', 'balanced_bootstrap' or None",
        (
            _mapping,
            lambda x: _listing(x) and all(map(_mapping, x)),
            _among("balanced", "balanced_subsample", "balanced_bootstrap"),
            _none,
        ),
        "A factor on the weight of each class's rows. Several outputs take a dict each, and their "
        "factors multiply. 'balanced_subsample' grows each tree by its own bag's balance, and "
        "'balanced_bootstrap' draws equally many rows of each class: by default, as many as the "
        "smallest has. Both count as 'balanced' does.",
    ),
    "estimate": _choice(
        *ESTIMATES,
        meaning="How leaf counts become probabilities. It can change after fitting, except that "
        "'calibrated' must have been learned, by `fit` or `calibrate`.",
    ),
    "m": Parameter(
        "float >= 0 or 'n_classes'",
        (_real(0), _among("n_classes")),
        "The weight that the m-estimate gives to the class shares of the counted rows.",
    ),
    "threshold": Parameter(
        "float in [0, 1] or None",
        (_real(0, 1), _none),
        "Of two classes, `predict` gives the second where its probability is at least this. None "
        "gives the likelier class. It can change after fitting.",
    ),
    "estimation_set": _choice(
        "all",
        "in_bag",
        "out_of_bag",
        meaning="Whose labels a tree's leaves count: every training row once, the rows and weights "
        "that it grew on, or the rows that it never drew.",
    ),
    "distribution": _choice(
        "gaussian",
        "exponential",
        meaning="A row's weight is 1 plus Gaussian noise, cut at zero, or exponential with mean 1.",
    ),
    "noise": Parameter(
        "float in [0, 1e6]", (_real(0, 1e6),), "The standard deviation of the Gaussian noise."
    ),
    "n_best": _count("A node's split is drawn evenly from so many of its best.", 10_000),
    "n_combinations": _count("The linear combinations tried at each node: the paper's L.", 10_000),
    "combination_size": _count("The features in each combination: the paper's K.", 1_000),
    "mode": _choice(
        "weighting",
        "sampling",
        meaning="Grow each tree on the weighted rows, or on a draw by weight.",
    ),
    "initial_size": Parameter(
        "int >= 1, float in (0, 1] or None",
        (_whole(1), _share, _none),
        "The rows in the first window; a float is a share. None takes a fifth of the rows, or "
        "twice their square root if that is more.",
    ),
    "increment": Parameter(
        "int >= 1 or None",
        (_whole(1), _none),
        "The misclassified rows added in a round, or half of them if that is more. None takes a "
        "fifth of the first window.",
    ),
    "max_iter": _count("The most rounds over the columns.", 1_000),
    "fills_all": Parameter(
        "bool",
        (_flag,),
        "Fit a forest for every column. Otherwise one that had no gap in training is filled with "
        "its median or its commonest level.",
    ),
    "n_causes": Parameter(
        "int from 1 to 32 or None",
        (_whole(1, MAX_CAUSES), _none),
        "The greatest number that an event may have. None takes the greatest in y, and refuses "
        "events of 1 and 2 with no 0, which in R mean censored and dead.",
    ),
    "sparse_output": Parameter("bool", (_flag,), "Give a CSR matrix, and not a dense array."),
    "max_stages": _count("The most stages of bagging, each of `n_estimators` trees.", 1_000),
    "estimators": Parameter(
        "list of (name, classifier) or None",
        (lambda x: isinstance(x, list | tuple) and len(x) > 0, _none),
        "The members, each with `predict_proba`. None takes a random forest, bootstrapped extra "
        "trees and an oblique forest.",
    ),
    "final_estimator": Parameter(
        "classifier with predict_proba, or None",
        (lambda x: hasattr(x, "fit") and hasattr(x, "predict_proba"), _none),
        "The model that combines the members' probabilities. None takes a logistic regression.",
    ),
    "cv": Parameter(
        "'oob', int >= 2, splitter, list of splits or None",
        (_among("oob"), _whole(2), lambda x: hasattr(x, "get_n_splits"), _listing, _none),
        "How rows are held out from the members. 'oob' uses out-of-bag rows and refits nothing. "
        "None does so for each member that can, and uses five folds for the others.",
    ),
}
REGRESSION_PARAMETERS = PARAMETERS | {
    "oob_score": Parameter(
        "bool or callable",
        (_flag, callable),
        "Predict each training row from the trees that never drew it, and score that as `score` "
        "does, or by `metric(y_true, y_pred)`.",
    ),
    "criterion": _choice(
        "squared_error",
        "absolute_error",
        "poisson",
        "friedman_mse",
        meaning="The loss that splits lower. Under 'absolute_error' leaves keep medians. 'poisson' "
        "is for counts and rates. 'friedman_mse' is another name for 'squared_error'.",
    ),
}
ISOLATION_PARAMETERS = PARAMETERS | {
    "max_samples": Parameter(
        "'auto', int >= 1 or float in (0, 1]",
        (_among("auto"), _whole(1), _share),
        "The rows that each tree draws; a float is a share, and 'auto' is at most 256.",
    ),
    "contamination": Parameter(
        "'auto' or float in (0, 0.5]",
        (_among("auto"), _real(5e-324, 0.5)),
        "The share of the training rows that `predict` calls anomalies. 'auto' takes the rows that "
        "score under -0.5.",
    ),
    "max_features": Parameter(
        "int >= 1 or float in (0, 1]",
        (_whole(1), _share),
        "How many features each tree is offered; a float is a share.",
    ),
    "bootstrap": Parameter("bool", (_flag,), "Draw each tree's rows with replacement."),
}
CAUSAL_PARAMETERS = PARAMETERS | {
    "n_estimators": Parameter(
        "int from 4 to 1,000,000", (_whole(4, 1_000_000),), "The trees, which grow in pairs."
    ),
    "max_samples": Parameter(
        "int >= 2, float in (0, 0.5] or None",
        (_whole(2), _real(5e-324, 0.5), _none),
        "The rows, or groups, that each tree draws from its pair's half; a float is a share of "
        "all. None takes that whole half, up to 100,000.",
    ),
    "min_samples_leaf": Parameter(
        "int >= 1",
        (_whole(1),),
        "A split must leave the weight of so many rows on each side, both of those that have more "
        "of the treatment than expected and of those that have less.",
    ),
    "max_features": Parameter(
        "'auto', int >= 1, float in (0, 1], 'sqrt', 'log2' or None",
        (_whole(1), _share, _among("auto", "sqrt", "log2"), _none),
        "How many features a node draws; a float is a share, None is all, and 'auto' is their "
        "square root plus 20.",
    ),
}
RESIDUAL_PARAMETERS = PARAMETERS | {
    "criterion": _choice(
        "squared_error",
        "absolute_error",
        "friedman_mse",
        meaning="The loss that splits lower. Residuals can be negative, which rules out 'poisson'.",
    )
}
BOOSTING_PARAMETERS = PARAMETERS | {
    "loss": _choice("log_loss", meaning="The loss that each round lowers."),
    "learning_rate": Parameter("float > 0", (_real(5e-324),), "The factor on each tree's values."),
    "max_iter": _count("The most rounds."),
    "min_samples_leaf": Parameter("int >= 1", (_whole(1),), "The fewest rows in a leaf."),
    "l2_regularization": Parameter(
        "float >= 0", (_real(0),), "Added to a leaf's curvature, which shrinks small leaves most."
    ),
    "max_features": Parameter(
        "float in (0, 1]", (_real(5e-324, 1),), "The share of the features that each node searches."
    ),
    "max_bins": Parameter(
        "int from 2 to 255", (_whole(2, 255),), "The most bins for a column's numbers."
    ),
    "interaction_cst": Parameter(
        "'pairwise', 'no_interactions', list of lists of columns, or None",
        (_among("pairwise", "no_interactions"), _listing, _none),
        "The columns that one path may combine: any two, just one, or those of one list. The "
        "columns of no list make one more.",
    ),
    "early_stopping": Parameter(
        "bool or 'auto'",
        (_flag, _among("auto")),
        "Stop when the score has stopped rising, and keep the best round. 'auto' does so above "
        "10,000 rows, or given `X_val`, and otherwise stops only a fit that clearly overfits.",
    ),
    "scoring": Parameter(
        "'loss', a scorer or its name, or None",
        (lambda x: isinstance(x, str), callable, _none),
        "What early stopping goes by. None takes `score`.",
    ),
    "validation_fraction": Parameter(
        "int >= 1, float in (0, 1) or None",
        (_whole(1), _real(5e-324, 1 - 1e-16), _none),
        "The rows that early stopping holds out; a float is a share. None goes by the training "
        "rows.",
    ),
    "n_iter_no_change": _count("Stop after so many rounds that gain no more than `tol`."),
    "tol": Parameter(
        "float >= 0",
        (_real(0),),
        "The least rise in the score that counts, as a share of all that has been gained.",
    ),
    "class_weight": Parameter(
        "dict, 'balanced' or None",
        (_mapping, _among("balanced"), _none),
        "A factor on the weight of each class's rows.",
    ),
    "warm_start": Parameter(
        "bool", (_flag,), "Keep the fitted rounds and add to them, on the same rows."
    ),
}
REGRESSION_BOOSTING_PARAMETERS = BOOSTING_PARAMETERS | {
    "loss": _choice(
        "squared_error",
        "absolute_error",
        "huber",
        "quantile",
        "poisson",
        "tweedie",
        "gamma",
        meaning="The loss that each round lowers. The last three predict positive means: of "
        "counts, of amounts that are often zero, and of amounts that never are.",
    ),
    "quantile": Parameter(
        "float in (0, 1) or None",
        (_real(5e-324, 1 - 1e-16), _none),
        "The one to predict, under loss='quantile'.",
    ),
    "power": Parameter(
        "float in [1, 2]",
        (_real(1, 2),),
        "Under loss='tweedie', the power of the mean that the variance follows.",
    ),
    "delta": Parameter(
        "float > 0 or None",
        (_real(5e-324), _none),
        "Under loss='huber', the error up to which the loss is squared. None takes, in each round, "
        "the one that holds nine tenths of the errors.",
    ),
}
