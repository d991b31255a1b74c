"""Trees that differ in the splits that they may choose from (Gatnar and Rozmus, 2006)."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from .._data.schema import Table
from .._tasks.task import Target
from .._training.recipe import Recipe, Rules
from .._types import Seed
from .ensemble import EnsembleClassifier, IndependentTrees


class RandomSubspaceClassifier(IndependentTrees, EnsembleClassifier):
    """Random subspaces (Ho, 1998): each tree takes all rows, and its own draw of the features.

    `max_features` is drawn once for each tree, not at each node. The attributes are those of
    `RandomForestClassifier`, without the out-of-bag ones.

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
    max_features : int >= 1, float in (0, 1], 'sqrt', 'log2' or None, default=0.5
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
        max_features: float | str | None = 0.5,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        categorical_features: Any = "from_dtype",
        class_weight: Any = None,
        estimate: str = "vote",
        m: float | str = 2.0,
        threshold: float | None = None,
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
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.ccp_alpha = ccp_alpha
        self.categorical_features = categorical_features
        self.class_weight = class_weight
        self.estimate = estimate
        self.m = m
        self.threshold = threshold
        self.warm_start = warm_start
        self.exact = exact
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def _recipe(self, table: Table, target: Target) -> Recipe:
        recipe = super()._recipe(table, target)
        return replace(recipe, subspace_size=recipe.rules.max_features)


class RandomSplitClassifier(IndependentTrees, EnsembleClassifier):
    """Random split selection (Dietterich and Kong, 1995): each node draws one of its best splits.

    Every tree takes all rows, and several of the best splits may be on one feature. The
    attributes are those of `RandomForestClassifier`, without the out-of-bag ones.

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
    n_best : int from 1 to 10,000, default=20
        A node's split is drawn evenly from so many of its best.
    warm_start : bool, default=False
        Keep the fitted trees and add to them, on the same rows.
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
        class_weight: Any = None,
        estimate: str = "vote",
        m: float | str = 2.0,
        threshold: float | None = None,
        n_best: int = 20,
        warm_start: bool = False,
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
        self.class_weight = class_weight
        self.estimate = estimate
        self.m = m
        self.threshold = threshold
        self.n_best = n_best
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def _rules(self, table: Table) -> Rules:
        return super()._rules(table)._replace(n_best=self.n_best)


class ObliqueForestClassifier(IndependentTrees, EnsembleClassifier):
    """Forest-RC (Breiman, 2001): splits on random linear combinations of standardised features.

    Each node draws `n_combinations` sums of `combination_size` features, with coefficients
    uniform in [-1, 1], and takes the best threshold of the best sum. A categorical feature
    enters as the indicator of one level, drawn from the node's rows. A missing value adds nothing
    to a sum, as the feature's mean would. Where no sum can split a node, single features are
    tried. The attributes are those of `RandomForestClassifier`.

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
    bootstrap : bool, default=True
        Grow each tree on rows drawn with replacement.
    max_samples : int >= 1, float > 0 or None, default=None
        The draws in a bootstrap; a float is a share of the rows, or groups, of positive weight.
    oob_score : bool, 'brier_score', 'log_loss', 'roc_auc' or callable, default=False
        Predict each training row from the trees that never drew it, and score that by accuracy, by
        a named measure of the probabilities, or by `metric(y_true, y_pred)`.
    class_weight : dict, list of dicts, 'balanced', 'balanced_subsample' or None, default=None
        A factor on the weight of each class's rows. Several outputs take a dict each, and their
        factors multiply. 'balanced_subsample' grows each tree by its own bag's balance, and counts
        as 'balanced' does.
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
    n_combinations : int from 1 to 10,000, default=8
        The linear combinations tried at each node: the paper's L.
    combination_size : int from 1 to 1,000, default=3
        The features in each combination: the paper's K.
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
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: bool | str | Callable[[Any, Any], float] = False,
        class_weight: Any = None,
        estimate: str = "frequency",
        m: float | str = 2.0,
        threshold: float | None = None,
        estimation_set: str = "all",
        n_combinations: int = 8,
        combination_size: int = 3,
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
        self.bootstrap = bootstrap
        self.max_samples = max_samples
        self.oob_score = oob_score
        self.class_weight = class_weight
        self.estimate = estimate
        self.m = m
        self.threshold = threshold
        self.estimation_set = estimation_set
        self.n_combinations = n_combinations
        self.combination_size = combination_size
        self.warm_start = warm_start
        self.exact = exact
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def _rules(self, table: Table) -> Rules:
        n_terms = min(self.combination_size, table.schema.n_features)
        return super()._rules(table)._replace(max_features=self.n_combinations, n_terms=n_terms)
