"""Single trees, and the views through which an ensemble shows its own."""

from dataclasses import replace
from typing import Any, NoReturn

import scipy.sparse as sp

from .._data.schema import Table
from .._tasks.task import Target
from .._training.recipe import Recipe
from .._types import Array, Data, Seed
from .classifier import Classifier
from .regressor import Regressor
from .tree_model import TreeModel, count_features


class SingleTree(TreeModel):
    def _recipe(self, table: Table, target: Target) -> Recipe:
        return replace(super()._recipe(table, target), is_one_tree=True)

    def apply(self, X: Data) -> Array:
        """Find the leaf that each row reaches.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
            Node numbers. Nodes are numbered breadth first, from 0 at the root.
        """
        return self._fitted.forest.leaves(self._encode(X), 1)[:, 0]

    def decision_path(self, X: Data) -> sp.csr_matrix:
        """Find the nodes that each row passes through.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        sparse matrix of shape (n_rows, n_nodes)
        """
        return self._fitted.forest.paths(self._encode(X), 1)[0]

    def get_depth(self) -> int:
        """The most splits on a path from the root to a leaf."""
        return self._fitted.forest.trees[0].splits.depth

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return self._fitted.forest.trees[0].splits.n_leaves

    @property
    def max_features_(self) -> int:
        """The number of features that `max_features` stands for."""
        return count_features(self.max_features, self.n_features_in_)


class DecisionTreeClassifier(Classifier, SingleTree):
    """One probability estimation tree, with exact splits.

    Parameters
    ----------
    criterion : {'gini', 'entropy', 'log_loss'}, default='gini'
        The impurity that splits lower. The last two agree.
    splitter : {'best', 'random'}, default='best'
        Try every threshold of a feature, or one drawn at random.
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
    monotonic_cst : None, default=None
        Monotonic constraints are not offered yet.
    categorical_features : 'from_dtype', None, or a list of names, indices or booleans, \
            default='from_dtype'
        The columns to split as unordered levels. 'from_dtype' takes category, enum and text
        columns.
    class_weight : dict, list of dicts, 'balanced', 'balanced_subsample' or None, default=None
        A factor on the weight of each class's rows. Several outputs take a dict each, and their
        factors multiply. 'balanced_subsample' grows each tree by its own bag's balance, and counts
        as 'balanced' does.
    estimate : {'frequency', 'vote', 'laplace', 'm', 'calibrated'}, default='frequency'
        How leaf counts become probabilities. It can change after fitting, except that 'calibrated'
        must have been learned, by `fit` or `calibrate`.
    m : float >= 0 or 'n_classes', default=2.0
        The weight that the m-estimate gives to the class shares of the counted rows.
    random_state : int in [0, 2**32), RandomState or None, default=None
        One seed gives one model, whatever `n_jobs` is.

    Attributes
    ----------
    classes_, n_classes_, n_features_in_, feature_names_in_, is_categorical_, categories_
    feature_importances_, max_features_, n_outputs_
    """

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        class_weight: Any = None,
        estimate: str = "frequency",
        m: float | str = 2.0,
        random_state: Seed = None,
    ) -> None:
        self.criterion = criterion
        self.splitter = splitter
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.ccp_alpha = ccp_alpha
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
        self.class_weight = class_weight
        self.estimate = estimate
        self.m = m
        self.random_state = random_state


class DecisionTreeRegressor(Regressor, SingleTree):
    """One regression tree, with exact splits.

    Parameters
    ----------
    criterion : {'squared_error', 'absolute_error', 'poisson', 'friedman_mse'}, \
            default='squared_error'
        The loss that splits lower. Under 'absolute_error' leaves keep medians. 'poisson' is for
        counts and rates. 'friedman_mse' is another name for 'squared_error'.
    splitter : {'best', 'random'}, default='best'
        Try every threshold of a feature, or one drawn at random.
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
    monotonic_cst : None, default=None
        Monotonic constraints are not offered yet.
    categorical_features : 'from_dtype', None, or a list of names, indices or booleans, \
            default='from_dtype'
        The columns to split as unordered levels. 'from_dtype' takes category, enum and text
        columns.
    random_state : int in [0, 2**32), RandomState or None, default=None
        One seed gives one model, whatever `n_jobs` is.

    Attributes
    ----------
    n_features_in_, feature_names_in_, is_categorical_, categories_, feature_importances_
    max_features_, n_outputs_
    """

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        random_state: Seed = None,
    ) -> None:
        self.criterion = criterion
        self.splitter = splitter
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.ccp_alpha = ccp_alpha
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
        self.random_state = random_state


class _View:
    """Its `random_state` is the tree's own seed, of 53 bits. NumPy's `RandomState` refuses that, so
    no other library can rebuild a wrong bootstrap from it."""

    def fit(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("This is a view of one tree of an ensemble, and cannot be fitted.")

    def _check_parameters(self) -> None:
        """They are the ensemble's, which has checked them."""


class ClassifierView(_View, DecisionTreeClassifier):
    """One tree of a fitted ensemble of classifiers."""


class RegressorView(_View, DecisionTreeRegressor):
    """One tree of a fitted ensemble of regressors."""
