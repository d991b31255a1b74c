"""Trees that vote, and differ only in the weights of their rows (Gatnar and Rozmus, 2006)."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from .._data.schema import Table
from .._tasks.task import Target
from .._training.recipe import Recipe
from .._types import Seed
from .ensemble import EnsembleClassifier, IndependentTrees


class BaggedTreesClassifier(IndependentTrees, EnsembleClassifier):
    """Bagging (Breiman, 1996): trees on bootstraps, with every feature tried at every node.

    The attributes are those of `RandomForestClassifier`.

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
    """

    bootstrap = True

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        categorical_features: Any = "from_dtype",
        max_samples: float | None = None,
        oob_score: bool | str | Callable[[Any, Any], float] = False,
        class_weight: Any = None,
        estimate: str = "vote",
        m: float | str = 2.0,
        threshold: float | None = None,
        estimation_set: str = "in_bag",
        warm_start: bool = False,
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
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.ccp_alpha = ccp_alpha
        self.categorical_features = categorical_features
        self.max_samples = max_samples
        self.oob_score = oob_score
        self.class_weight = class_weight
        self.estimate = estimate
        self.m = m
        self.threshold = threshold
        self.estimation_set = estimation_set
        self.warm_start = warm_start
        self.exact = exact
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state


class WaggedTreesClassifier(IndependentTrees, EnsembleClassifier):
    """Wagging (Bauer and Kohavi, 1999): trees on all rows, with random weights.

    Each tree's weights are rescaled to the rows' original total. A row whose Gaussian weight is
    cut to zero is out of that tree's bag; exponential weights leave no row out. The attributes
    are those of `RandomForestClassifier`.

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
    distribution : {'gaussian', 'exponential'}, default='gaussian'
        A row's weight is 1 plus Gaussian noise, cut at zero, or exponential with mean 1.
    noise : float in [0, 1e6], default=2.0
        The standard deviation of the Gaussian noise.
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
        distribution: str = "gaussian",
        noise: float = 2.0,
        warm_start: bool = False,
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
        self.distribution = distribution
        self.noise = noise
        self.warm_start = warm_start
        self.exact = exact
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def _recipe(self, table: Table, target: Target) -> Recipe:
        return replace(
            super()._recipe(table, target), method=self.distribution, deviation=self.noise
        )

    @property
    def _leaves_rows_out(self) -> bool:
        return self.distribution == "gaussian"
