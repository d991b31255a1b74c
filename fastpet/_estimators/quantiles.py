"""A forest that predicts the whole distribution of a number."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._data.schema import Table
from .._tasks.quantiles import QuantileRegression
from .._tasks.task import Target, Task
from .._training import intervals
from .._training.fitted import Fitted
from .._training.recipe import Recipe
from .._types import Array, Data, Floats, Seed
from .ensemble import EnsembleRegressor, IndependentTrees


class QuantileForestRegressor(IndependentTrees, EnsembleRegressor):
    """A quantile regression forest (Meinshausen, 2006), whose leaves keep their rows' targets.

    One fit gives the mean, any quantiles, and intervals whose coverage is set by out-of-bag rows.
    The attributes are those of `RandomForestRegressor`.

    Parameters
    ----------
    n_estimators : int from 1 to 1,000,000, default=100
        The number of trees.
    max_depth : int >= 1 or None, default=None
        The most splits on a path.
    min_samples_split : int >= 2 or float in (0, 1], default=2
        The fewest distinct rows in a node that may split; a float is a share of all rows.
    min_samples_leaf : int >= 1 or float in (0, 1], default=3
        The fewest distinct rows that a split may leave on a side; a float is a share.
    min_weight_fraction_leaf : float in [0, 0.5], default=0.0
        The least share of the tree's weight that a split may leave on a side.
    max_features : int >= 1, float in (0, 1], 'sqrt', 'log2' or None, default=0.5
        How many features are drawn; a float is a share, and None is all. A node counts only those
        that vary in it.
    max_leaf_nodes : int >= 2 or None, default=None
        Make the best splits first, up to so many leaves.
    categorical_features : 'from_dtype', None, or a list of names, indices or booleans, \
            default='from_dtype'
        The columns to split as unordered levels. 'from_dtype' takes category, enum and text
        columns.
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
    """

    bootstrap = True
    _task_class = QuantileRegression

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 3,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 0.5,
        max_leaf_nodes: int | None = None,
        categorical_features: Any = "from_dtype",
        max_samples: float | None = None,
        oob_score: bool | Callable[[Any, Any], float] = False,
        warm_start: bool = False,
        exact: bool = False,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.categorical_features = categorical_features
        self.max_samples = max_samples
        self.oob_score = oob_score
        self.warm_start = warm_start
        self.exact = exact
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def _learn_task(self, y: Data, weights: Floats) -> tuple[Task, Array]:
        return QuantileRegression.learn(y, weights)

    def _train(self, recipe: Recipe, table: Table, target: Target) -> Fitted:
        fitted = super()._train(recipe, table, target)
        return replace(fitted, history=intervals.learn(fitted, table.rows, target, self.n_jobs))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags

    def predict_quantiles(self, X: Data, quantiles: Data, *, out_of_bag: bool = False) -> Floats:
        """Predict quantiles of each row's target. They are training targets, and never cross.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
        quantiles : float or array-like of floats in [0, 1]
            In any order.
        out_of_bag : bool, default=False
            X is the training table, and each row is predicted by the trees that never drew it. A
            row that every tree drew gets NaN.

        Returns
        -------
        ndarray of shape (n_rows, n_quantiles)
        """
        levels = np.atleast_1d(np.asarray(quantiles, np.float64))
        if levels.ndim != 1 or not ((levels >= 0) & (levels <= 1)).all():
            raise ValueError(f"quantiles must be numbers from 0 to 1, not {quantiles!r}.")
        return intervals.quantiles(self._fitted, self._encode(X), levels, out_of_bag, self.n_jobs)

    def predict_interval(self, X: Data, coverage: float = 0.9) -> Floats:
        """Predict a range for each row's target, which never leaves that of the training targets.

        Its ends are the pair of quantiles that held this share of the out-of-bag rows.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
        coverage : float in (0, 1), default=0.9

        Returns
        -------
        ndarray of shape (n_rows, 2)
            The low and high ends, both included.
        """
        if not 0 < coverage < 1:
            raise ValueError(f"coverage must be between 0 and 1, not {coverage!r}.")
        return intervals.predict(self._fitted, self._encode(X), coverage, self.n_jobs)
