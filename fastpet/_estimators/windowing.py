"""One tree, on a sample that grows."""

from functools import partial
from typing import Any

import numpy as np

from .._data.schema import Table
from .._tasks.task import Target
from .._training import sequential
from .._training.fit import fit_in_sequence
from .._training.fitted import Fitted
from .._training.recipe import Recipe
from .._types import Array, Seed
from .classifier import Classifier
from .tree_model import count_rows
from .trees import SingleTree


class WindowingClassifier(Classifier, SingleTree):
    """C4.5's windowing (Quinlan, 1993): one tree, on a sample that grows by the rows it gets wrong.

    It ends when every row outside the window is classified rightly. Leaves count the window.

    Parameters
    ----------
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
    initial_size : int >= 1, float in (0, 1] or None, default=None
        The rows in the first window; a float is a share. None takes a fifth of the rows, or twice
        their square root if that is more.
    increment : int >= 1 or None, default=None
        The misclassified rows added in a round, or half of them if that is more. None takes a fifth
        of the first window.
    random_state : int in [0, 2**32), RandomState or None, default=None
        One seed gives one model, whatever `n_jobs` is.

    Attributes
    ----------
    window_ : ndarray
        The rows in the last window.
    window_sizes_ : ndarray
        The window's size in each round. The other attributes are those of `DecisionTreeClassifier`.
    """

    def __init__(
        self,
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
        class_weight: Any = None,
        estimate: str = "frequency",
        m: float | str = 2.0,
        threshold: float | None = None,
        initial_size: float | None = None,
        increment: int | None = None,
        random_state: Seed = None,
    ) -> None:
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
        self.initial_size = initial_size
        self.increment = increment
        self.random_state = random_state

    def _train(self, recipe: Recipe, table: Table, target: Target) -> Fitted:
        n_rows = int(np.count_nonzero(target.weights))
        size = count_rows(self.initial_size, n_rows) if self.initial_size else None
        scheme = partial(sequential.grow_window, size, self.increment)
        return fit_in_sequence(scheme, recipe, table, target)

    @property
    def window_(self) -> Array:
        return np.array(self._fitted.history["window"])

    @property
    def window_sizes_(self) -> Array:
        return np.array(self._fitted.history["sizes"])
