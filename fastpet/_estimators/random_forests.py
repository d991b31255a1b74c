"""Random forests, with scikit-learn's parameters and defaults."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import sklearn.ensemble

from .._recipes.time.trainers import TimedForestTrainer
from .._training.forest import ForestTrainer
from .ensemble import Ensemble, EnsembleClassifier
from .regressor import Regressor


@dataclass(eq=False, repr=False, kw_only=True)
class RandomForestClassifier(EnsembleClassifier):
    """A random forest of probability estimation trees (Breiman's Forest-RV; Boström, 2007).

    Each tree grows on a bootstrap, taking at each node the best split that it finds among a few
    random features. Leaves keep class counts, so one fitted forest serves every estimate.

    Parameters
    ----------
    n_estimators : int from 1 to 1,000,000, default=100
        The number of trees.
    criterion : {'gini', 'entropy', 'log_loss'}, default='gini'
        The impurity that splits lower. The last two agree.
    max_depth : int >= 1 or None, default=None
        The most splits on a path.
    min_samples_split : int >= 2 or float in (0, 1], default=2
        The fewest distinct rows in a node that may split; a float is a share of all rows.
    min_samples_leaf : int >= 1 or float in (0, 1], default=1
        The fewest distinct rows that a split may leave on a side; a float is a share.
    min_weight_fraction_leaf : float in [0, 0.5], default=0.0
        The least share of the tree's weight that a split may leave on a side.
    max_features : int >= 1, float in (0, 1], 'sqrt', 'log2' or None, default='sqrt'
        How many features are drawn; a float is a share, and None is all. A node counts only those
        that vary in it.
    max_leaf_nodes : int >= 2 or None, default=None
        Make the best splits first, up to so many leaves.
    min_impurity_decrease : float >= 0, default=0.0
        The least decrease in impurity, times the node's share of the weight, worth a split.
    ccp_alpha : float >= 0, default=0.0
        The cost of a leaf in minimal cost-complexity pruning.
    monotonic_cst : list of -1, 0 or 1, dict of those by column, or None, default=None
        The columns with which the prediction, or the second class's probability, may only rise (1)
        or fall (-1). It needs one output, and at most two classes.
    categorical_features : 'from_dtype', None, or a list of names, indices or booleans,
            default='from_dtype'
        The columns to split as unordered levels. 'from_dtype' takes category, enum and text
        columns.
    bootstrap : bool, default=True
        Grow each tree on rows drawn with replacement.
    max_samples : int >= 1, float > 0 or None, default=None
        The draws in a bootstrap; a float is a share of the rows, or groups, of positive weight.
    oob_score : bool, 'brier_score', 'log_loss', 'roc_auc' or callable, default=False
        Predict each training row from the trees that never drew it, and score that by accuracy, by
        a named measure of the probabilities, or by `metric(y_true, y_pred)`.
    class_weight : dict, list of dicts, 'balanced', 'balanced_subsample', 'balanced_bootstrap' or
            None, default=None
        A factor on the weight of each class's rows. Several outputs take a dict each, and their
        factors multiply. 'balanced_subsample' grows each tree by its own bag's balance, and
        'balanced_bootstrap' draws equally many rows of each class: by default, as many as the
        smallest has. Both count as 'balanced' does.
    estimate : {'frequency', 'vote', 'laplace', 'm', 'calibrated'}, default='frequency'
        How leaf counts become probabilities. It can change after fitting, except that 'calibrated'
        must have been learned, by `fit` or `calibrate`.
    m : float >= 0 or 'n_classes', default=2.0
        The weight that the m-estimate gives to the class shares of the counted rows.
    threshold : float in [0, 1] or None, default=None
        Of two classes, `predict` gives the second where its probability is at least this. None
        gives the likelier class. It can change after fitting.
    estimation_set : {'all', 'in_bag', 'out_of_bag'}, default='all'
        Whose labels a tree's leaves count: every training row once, the rows and weights that it
        grew on, or the rows that it never drew.
    time_column : 'auto', a column's name or index, or None, default='auto'
        The column that orders the rows in time. What held-out rows teach is then learned again
        forward in time, for rows later than all of training's. 'auto' takes the table's date,
        and None says that there is none.
    warm_start : bool, default=False
        Keep the fitted trees and add to them, on the same rows.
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
    classes_, n_classes_, n_features_in_, feature_names_in_, is_categorical_, categories_
    feature_importances_, estimators_, estimators_samples_, n_outputs_
    oob_score_, oob_decision_function_
        With `oob_score`, for the estimate in use.
    """

    max_features: float | str | None = "sqrt"
    monotonic_cst: Any = None
    bootstrap: bool = True
    max_samples: float | None = None
    oob_score: bool | str | Callable[[Any, Any], float] = False
    estimation_set: str = "all"
    time_column: Any = "auto"
    warm_start: bool = False
    exact: bool = False

    def _trainer(self) -> ForestTrainer:
        return self._configure(TimedForestTrainer)


@dataclass(eq=False, repr=False, kw_only=True)
class RandomForestRegressor(Regressor, Ensemble):
    """A random forest of regression trees, whose leaves average the rows that they grew on.

    Parameters
    ----------
    n_estimators : int from 1 to 1,000,000, default=100
        The number of trees.
    criterion : {'squared_error', 'absolute_error', 'poisson', 'friedman_mse'}, \
            default='squared_error'
        The loss that splits lower. Under 'absolute_error' leaves keep medians. 'poisson' is for
        counts and rates. 'friedman_mse' is another name for 'squared_error'.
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
    monotonic_cst : list of -1, 0 or 1, dict of those by column, or None, default=None
        The columns with which the prediction, or the second class's probability, may only rise (1)
        or fall (-1). It needs one output, and at most two classes.
    categorical_features : 'from_dtype', None, or a list of names, indices or booleans, \
            default='from_dtype'
        The columns to split as unordered levels. 'from_dtype' takes category, enum and text
        columns.
    bootstrap : bool, default=True
        Grow each tree on rows drawn with replacement.
    max_samples : int >= 1, float > 0 or None, default=None
        The draws in a bootstrap; a float is a share of the rows, or groups, of positive weight.
    oob_score : bool or callable, default=False
        Predict each training row from the trees that never drew it, and score that as `score` does,
        or by `metric(y_true, y_pred)`.
    warm_start : bool, default=False
        Keep the fitted trees and add to them, on the same rows.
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
    n_features_in_, feature_names_in_, is_categorical_, categories_, feature_importances_
    estimators_, estimators_samples_, n_outputs_
    oob_score_, oob_prediction_
        With `oob_score`.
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
    bootstrap: bool = True
    max_samples: float | None = None
    oob_score: bool | Callable[[Any, Any], float] = False
    warm_start: bool = False
    exact: bool = False


# Tools that read `tree_` first ask whether an estimator is one of scikit-learn's.
sklearn.ensemble.RandomForestClassifier.register(RandomForestClassifier)
sklearn.ensemble.RandomForestRegressor.register(RandomForestRegressor)
