"""Ensembles in which each tree attends to the rows that the earlier ones got wrong."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._data.schema import Table
from .._tasks.task import Target
from .._training import sequential
from .._training.fit import fit_in_sequence
from .._training.fitted import Fitted
from .._training.recipe import Recipe
from .._types import Floats, Seed
from .ensemble import EnsembleClassifier


class AdaBoostM1Classifier(EnsembleClassifier):
    """AdaBoost.M1 (Freund and Schapire, 1997; eq. 12 to 15), with probabilities by weighted vote.

    Boosting ends at a tree that makes no error, which an unpruned tree would be: hence the
    default `min_samples_leaf`. A tree that errs on half of the weight is dropped; weighting then
    ends, and sampling starts again from even weights. Only sampling leaves rows out, and as it
    draws the hard rows most, `oob_score_` is only a rough guide.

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
    min_samples_leaf : int >= 1 or float in (0, 1], default=3
        The fewest distinct rows that a split may leave on a side; a float is a share.
    min_weight_fraction_leaf : float in [0, 0.5], default=0.0
        The least share of the tree's weight that a split may leave on a side.
    max_features : int >= 1, float in (0, 1], 'sqrt', 'log2' or None, default=None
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
    oob_score : bool, 'brier_score', 'log_loss', 'roc_auc' or callable, default=False
        Predict each training row from the trees that never drew it, and score that by accuracy, by
        a named measure of the probabilities, or by `metric(y_true, y_pred)`.
    class_weight : dict, list of dicts, 'balanced', 'balanced_subsample' or None, default=None
        A factor on the weight of each class's rows. Several outputs take a dict each, and their
        factors multiply. 'balanced_subsample' grows each tree by its own bag's balance, and counts
        as 'balanced' does.
    estimate : {'frequency', 'vote', 'laplace', 'm', 'calibrated'}, default='vote'
        How leaf counts become probabilities. It can change after fitting, except that 'calibrated'
        must have been learned, by `fit` or `calibrate`.
    m : float >= 0 or 'n_classes', default=2.0
        The weight that the m-estimate gives to the class shares of the counted rows.
    threshold : float in [0, 1] or None, default=None
        Of two classes, `predict` gives the second where its probability is at least this. None
        gives the likelier class. It can change after fitting.
    estimation_set : {'all', 'in_bag', 'out_of_bag'}, default='in_bag'
        Whose labels a tree's leaves count: every training row once, the rows and weights that it
        grew on, or the rows that it never drew.
    mode : {'weighting', 'sampling'}, default='weighting'
        Grow each tree on the weighted rows, or on a draw by weight.
    n_jobs : non-zero int or None, default=None
        The number of workers, as in joblib: -1 uses every CPU.
    verbose : int >= 0 or bool, default=0
        Show a progress bar in `fit`.
    random_state : int in [0, 2**32), RandomState or None, default=None
        One seed gives one model, whatever `n_jobs` is.

    Attributes
    ----------
    estimator_weights_, estimator_errors_ : ndarray of shape (n_trees,)
        Each tree's weight (eq. 13) and weighted error (eq. 14). The other attributes are those of
        `RandomForestClassifier`, without `estimators_samples_`.
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 3,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        categorical_features: Any = "from_dtype",
        oob_score: bool | str | Callable[[Any, Any], float] = False,
        class_weight: Any = None,
        estimate: str = "vote",
        m: float | str = 2.0,
        threshold: float | None = None,
        estimation_set: str = "in_bag",
        mode: str = "weighting",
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
        self.oob_score = oob_score
        self.class_weight = class_weight
        self.estimate = estimate
        self.m = m
        self.threshold = threshold
        self.estimation_set = estimation_set
        self.mode = mode
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def _train(self, recipe: Recipe, table: Table, target: Target) -> Fitted:
        recipe = replace(recipe, method="bootstrap" if self.mode == "sampling" else "all")
        return fit_in_sequence(sequential.boost, recipe, table, target)

    @property
    def estimator_weights_(self) -> Floats:
        return np.array(self._fitted.forest.tree_weights)

    @property
    def estimator_errors_(self) -> Floats:
        return np.array(self._fitted.history["errors"])


class ArcX4Classifier(EnsembleClassifier):
    """Arc-x4 (Breiman, 1998; eq. 16): rows are drawn in proportion to 1 + misses^4.

    As the hard rows are drawn most, `oob_score_` is only a rough guide. The attributes are those
    of `RandomForestClassifier`, without `estimators_samples_`.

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
    max_features : int >= 1, float in (0, 1], 'sqrt', 'log2' or None, default=None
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
    oob_score : bool, 'brier_score', 'log_loss', 'roc_auc' or callable, default=False
        Predict each training row from the trees that never drew it, and score that by accuracy, by
        a named measure of the probabilities, or by `metric(y_true, y_pred)`.
    class_weight : dict, list of dicts, 'balanced', 'balanced_subsample' or None, default=None
        A factor on the weight of each class's rows. Several outputs take a dict each, and their
        factors multiply. 'balanced_subsample' grows each tree by its own bag's balance, and counts
        as 'balanced' does.
    estimate : {'frequency', 'vote', 'laplace', 'm', 'calibrated'}, default='vote'
        How leaf counts become probabilities. It can change after fitting, except that 'calibrated'
        must have been learned, by `fit` or `calibrate`.
    m : float >= 0 or 'n_classes', default=2.0
        The weight that the m-estimate gives to the class shares of the counted rows.
    threshold : float in [0, 1] or None, default=None
        Of two classes, `predict` gives the second where its probability is at least this. None
        gives the likelier class. It can change after fitting.
    estimation_set : {'all', 'in_bag', 'out_of_bag'}, default='in_bag'
        Whose labels a tree's leaves count: every training row once, the rows and weights that it
        grew on, or the rows that it never drew.
    n_jobs : non-zero int or None, default=None
        The number of workers, as in joblib: -1 uses every CPU.
    verbose : int >= 0 or bool, default=0
        Show a progress bar in `fit`.
    random_state : int in [0, 2**32), RandomState or None, default=None
        One seed gives one model, whatever `n_jobs` is.
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        categorical_features: Any = "from_dtype",
        oob_score: bool | str | Callable[[Any, Any], float] = False,
        class_weight: Any = None,
        estimate: str = "vote",
        m: float | str = 2.0,
        threshold: float | None = None,
        estimation_set: str = "in_bag",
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
        self.oob_score = oob_score
        self.class_weight = class_weight
        self.estimate = estimate
        self.m = m
        self.threshold = threshold
        self.estimation_set = estimation_set
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def _train(self, recipe: Recipe, table: Table, target: Target) -> Fitted:
        return fit_in_sequence(sequential.arc, replace(recipe, method="bootstrap"), table, target)
