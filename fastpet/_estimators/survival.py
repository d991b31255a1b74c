"""A forest for times to an event."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import Tags

from .._data.vectors import read_weights
from .._tasks.survival import Survival, read_times
from .._tasks.task import Task
from .._training.intervals import members_of
from .._types import Array, Data, Floats, Seed
from .ensemble import Ensemble, IndependentTrees
from .parameters import REGRESSION_PARAMETERS
from .trees import RegressorView, SingleTree


class SurvivalForest(IndependentTrees, Ensemble):
    """A random survival forest (Ishwaran and others, 2008), for right-censored times.

    Trees split by the log-rank test, and the forest averages its leaves' Kaplan-Meier and
    Nelson-Aalen curves. y is scikit-survival's structured array of an event and a time, or a frame
    with the columns `time` and `event`.

    Parameters
    ----------
    n_estimators : int from 1 to 1,000,000, default=100
        The number of trees.
    max_depth : int >= 1 or None, default=None
        The most splits on a path.
    min_samples_split : int >= 2 or float in (0, 1], default=2
        The fewest distinct rows in a node that may split; a float is a share of all rows.
    min_samples_leaf : int >= 1 or float in (0, 1], default=5
        The fewest distinct rows that a split may leave on a side; a float is a share.
    min_weight_fraction_leaf : float in [0, 0.5], default=0.0
        The least share of the tree's weight that a split may leave on a side.
    max_features : int >= 1, float in (0, 1], 'sqrt', 'log2' or None, default='sqrt'
        How many features are drawn; a float is a share, and None is all. A node counts only those
        that vary in it.
    max_leaf_nodes : int >= 2 or None, default=None
        Make the best splits first, up to so many leaves.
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
    unique_times_ : ndarray
        The distinct training times. The other attributes are those of `RandomForestRegressor`,
        where a prediction is a risk and a score is a concordance.
    """

    criterion = "log_rank"
    _accepted = REGRESSION_PARAMETERS
    _task_class = Survival

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 5,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        categorical_features: Any = "from_dtype",
        bootstrap: bool = True,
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
        self.bootstrap = bootstrap
        self.max_samples = max_samples
        self.oob_score = oob_score
        self.warm_start = warm_start
        self.exact = exact
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def _learn_task(self, y: Data, weights: Floats) -> tuple[Task, Array]:
        return Survival.learn(y, weights)

    def _view(self) -> SingleTree:
        return RegressorView()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required, tags.target_tags.multi_output = True, False
        return tags

    def predict(self, X: Data) -> Floats:
        """Predict each row's risk: its cumulative hazard, summed over training's event times.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
            A higher risk means an earlier event.
        """
        return self._fitted.forest.predict(self._encode(X), self._readout(), self.n_jobs)[:, 0]

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """Harrell's concordance: how often, of two rows, the earlier event has the higher risk."""
        risks, task = self.predict(X)[:, np.newaxis], self._fitted.task
        weights = read_weights(sample_weight, len(risks))
        return task.metrics["concordance"].score(task.read(y, len(risks)), risks, weights)

    def predict_survival(self, X: Data, times: Data) -> Floats:
        """Predict the probability that each row has had no event up to and at each time.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
        times : float or array-like of floats
            In any order. Past the last training time, a curve stays level.

        Returns
        -------
        ndarray of shape (n_rows, n_times)
        """
        return self._fitted.forest.leaves(
            self._encode(X), self.n_jobs, partial(self._curves, True, times)
        )

    def predict_cumulative_hazard(self, X: Data, times: Data) -> Floats:
        """Predict the cumulative hazard, with the arguments and shape of `predict_survival`."""
        return self._fitted.forest.leaves(
            self._encode(X), self.n_jobs, partial(self._curves, False, times)
        )

    def predict_survival_function(self, X: Data) -> list[Callable[[Data], Floats]]:
        """Each row's survival as a function of time, which scikit-survival's scorers ask for."""
        curves = partial(self._with(self._fitted)._curves, True)

        def of_row(leaves: Array, times: Data) -> Floats:
            return curves(times, leaves[np.newaxis]).reshape(np.shape(times))

        return [partial(of_row, x) for x in self.apply(X)]

    def _curves(self, of_survival: bool, times: Data, leaves: Array) -> Floats:
        asked = read_times(np.ravel(times), "times")
        ascending, places = np.unique(asked, return_inverse=True)
        bins = np.searchsorted(ascending, self.unique_times_).astype(np.int32)
        steps = members_of(self._fitted).steps(leaves, bins, len(ascending) + 1, of_survival)
        totals = np.cumsum(steps, axis=1)[:, places] / leaves.shape[1]
        return np.maximum(1 - totals, 0) if of_survival else totals

    @property
    def unique_times_(self) -> Floats:
        task = self._fitted.task
        assert isinstance(task, Survival)
        return task.times.copy()

    @property
    def oob_prediction_(self) -> Floats:
        """Out-of-bag `predict` of the training rows; NaN for one that every tree drew."""
        return self._out_of_bag("oob_prediction_").predictions[:, 0]
