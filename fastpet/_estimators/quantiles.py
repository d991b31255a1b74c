"""A forest that predicts the whole distribution of a number."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._model.model import Model
from .._model.task import Task
from .._tasks.quantiles import QuantileRegression, interval
from .._tasks.quantiles import quantiles as quantiles_of
from .._training.examples import Examples
from .._training.quantiles import with_intervals
from .._training.recipe import Recipe
from .._types import Array, Data, Floats, Seed
from .ensemble import Ensemble
from .regressor import Regressor


class QuantileForestRegressor(Regressor, Ensemble):
    """A quantile regression forest (Meinshausen, 2006), whose leaves keep their rows' targets.

    One fit gives the mean, any quantiles, and intervals whose coverage is set by out-of-bag rows.
    The attributes are those of `RandomForestRegressor`.

    Parameters
    ----------
    min_samples_leaf : int >= 1 or float in (0, 1], default=3
        The fewest distinct rows that a split may leave on a side; a float is a share.
    time_column : 'auto', a column's name or index, or None, default='auto'
        The column that orders the rows in time. What held-out rows teach is then learned again
        forward in time, for rows later than all of training's. 'auto' takes the table's date,
        and None says that there is none.
    n_estimators, max_depth, min_samples_split, min_weight_fraction_leaf, max_features, \
            max_leaf_nodes, categorical_features, max_samples, oob_score, warm_start, exact, \
            n_jobs, verbose, random_state
        As for `RandomForestRegressor`.
    """

    bootstrap = True
    _task_class = QuantileRegression
    _takes_several_outputs = False
    _learns_from_held_out = True

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 3,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        categorical_features: Any = "from_dtype",
        max_samples: float | None = None,
        oob_score: bool | Callable[[Any, Any], float] = False,
        time_column: Any = "auto",
        warm_start: bool = False,
        exact: bool = False,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self._keep(locals())

    def _learn_task(self, y: Data, weights: Floats) -> tuple[Task, Array]:
        return QuantileRegression.learn(y, weights)

    def _train(self, recipe: Recipe, examples: Examples) -> Model:
        return with_intervals(super()._train(recipe, examples), recipe, examples)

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
        return quantiles_of(self._model(), self._encode(X), levels, out_of_bag)

    def predict_interval(self, X: Data, coverage: float = 0.9) -> Floats:
        """Predict a range for each row's target.

        Its ends are the pair of quantiles that held this share of the out-of-bag rows. For a row
        that is later than all training rows, it also holds that share of the errors that earlier
        fits made so far ahead.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
        coverage : float in (0, 1), default=0.9

        Returns
        -------
        ndarray of shape (n_rows, 2)
            The low and high ends, both included.
        """
        return interval(self._model(), self._encode(X), coverage)
