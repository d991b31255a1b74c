"""A forest that predicts the whole distribution of a number."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .._data.vectors import read_levels
from .._model.record import Fitted
from .._recipes.quantiles import QuantileTrainer, interval, out_of_bag_quantiles
from .._recipes.quantiles import quantiles as quantiles_of
from .._tasks.quantiles import QuantileRegression
from .._training.forest import ForestTrainer
from .._types import Data, Floats
from .ensemble import Ensemble
from .regressor import Regressor


@dataclass(eq=False, repr=False, kw_only=True)
class QuantileForestRegressor(Regressor, Ensemble):
    """A quantile regression forest (Meinshausen, 2006), whose leaves keep their rows' targets.

    One fit gives the mean, any quantiles, and intervals whose coverage is set by out-of-bag rows.
    The attributes are those of `RandomForestRegressor`.

    Parameters
    ----------
    time_column : 'auto', a column's name or index, or None, default='auto'
        The column that orders the rows in time. What held-out rows teach is then learned again
        forward in time, for rows later than all of training's. 'auto' takes the table's date,
        and None says that there is none.
    n_estimators, max_depth, min_samples_split, min_samples_leaf, min_weight_fraction_leaf, \
            max_features, max_leaf_nodes, categorical_features, max_samples, oob_score, \
            warm_start, exact, n_jobs, verbose, random_state
        As for `RandomForestRegressor`, but with min_samples_leaf=3.
    """

    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 3
    min_weight_fraction_leaf: float = 0.0
    max_features: float | str | None = 1.0
    max_leaf_nodes: int | None = None
    max_samples: float | None = None
    oob_score: bool | Callable[[Any, Any], float] = False
    time_column: Any = "auto"
    warm_start: bool = False
    exact: bool = False

    _task_class = QuantileRegression
    _takes_several_outputs = False

    def _trainer(self) -> ForestTrainer:
        return self._configure(QuantileTrainer, bootstrap=True)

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
        levels = read_levels(quantiles)
        if out_of_bag:
            return out_of_bag_quantiles(Fitted(self._model(), self._fitted.record), X, levels)
        return quantiles_of(self._model(), X, levels)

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
        return interval(self._model(), X, coverage)
