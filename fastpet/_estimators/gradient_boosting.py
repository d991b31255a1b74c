"""Gradient boosting on histograms, with scikit-learn's parameters and defaults."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from .._data import vectors
from .._model.links import IDENTITY
from .._model.model import Model
from .._tasks.losses import loss_named
from .._training.boosting.trainer import BoosterTrainer
from .._types import Data, Floats
from .booster import BoostedTrees
from .classifier import Classifier
from .parameters import BOOSTING_PARAMETERS, REGRESSION_BOOSTING_PARAMETERS
from .regressor import Regressor


@dataclass(eq=False, repr=False, kw_only=True)
class HistGradientBoostingClassifier(Classifier, BoostedTrees):
    """Gradient boosting (Friedman, 2001) of trees on binned columns, under the log loss.

    Each round adds a tree for each class, or one for two classes.

    Parameters
    ----------
    loss : {'log_loss'}, default='log_loss'
        The loss that each round lowers.
    learning_rate : float > 0, default=0.1
        The factor on each tree's values.
    max_iter : int from 1 to 1,000,000, default=100
        The most rounds.
    min_samples_leaf : int >= 1, default=20
        The fewest rows in a leaf.
    l2_regularization : float >= 0, default=0.0
        Added to a leaf's curvature, which shrinks small leaves most.
    max_features : float in (0, 1], default=1.0
        The share of the features that each node searches.
    max_bins : int from 2 to 255, default=255
        The most bins for a column's numbers.
    interaction_cst : 'pairwise', 'no_interactions', list of lists of columns, or None, default=None
        The columns that one path may combine: any two, just one, or those of one list. The columns
        of no list make one more.
    warm_start : bool, default=False
        Keep the fitted rounds and add to them, on the same rows.
    early_stopping : bool or 'auto', default='auto'
        Stop when the score has stopped rising, and keep the best round. 'auto' does so above
        10,000 rows, or given `X_val`, and otherwise stops only a fit that clearly overfits.
    scoring : 'loss', a scorer or its name, or None, default='loss'
        What early stopping goes by. None takes `score`.
    validation_fraction : int >= 1, float in (0, 1) or None, default=0.1
        The rows that early stopping holds out; a float is a share. None goes by the training rows.
    n_iter_no_change : int from 1 to 1,000,000, default=10
        Stop after so many rounds that gain no more than `tol`.
    tol : float >= 0, default=1e-07
        The least rise in the score that counts, as a share of all that has been gained.
    class_weight : dict, 'balanced' or None, default=None
        A factor on the weight of each class's rows.
    max_leaf_nodes, max_depth, categorical_features, monotonic_cst, time_column, threshold, \
            n_jobs, verbose, random_state
        As for `RandomForestClassifier`, but with max_leaf_nodes=31, n_jobs=-1.

    Attributes
    ----------
    n_iter_, n_trees_per_iteration_, do_early_stopping_
    train_score_, validation_score_ : ndarray
        With early stopping, the scores before the first round and after each. Higher is better.
    classes_, n_features_in_, feature_names_in_, is_categorical_, feature_importances_
    """

    loss: str = field(default="log_loss", kw_only=False)
    class_weight: Any = None

    _accepted = BOOSTING_PARAMETERS
    _balances_by_rows = True

    def decision_function(self, X: Data) -> Floats:
        """The scores that the trees add up to: log odds for two classes, or else one for each."""
        model = self._unlinked()
        return _squeezed(model.predict(X))

    def staged_decision_function(self, X: Data) -> Iterator[Floats]:
        """Yield `decision_function` after each round."""
        return map(_squeezed, self._stages(self._unlinked(), X))

    def staged_predict_proba(self, X: Data) -> Iterator[Floats]:
        """Yield `predict_proba` after each round."""
        return self._stages(self._model(), X)

    def _unlinked(self) -> Model:
        """A calibration is left out too."""
        return replace(self._model().uncalibrated(), link=IDENTITY)


def _squeezed(scores: Floats) -> Floats:
    return scores[:, 0] if scores.shape[1] == 1 else scores


@dataclass(eq=False, repr=False, kw_only=True)
class HistGradientBoostingRegressor(Regressor, BoostedTrees):
    """Gradient boosting (Friedman, 2001) of trees on binned columns, for numbers.

    The attributes are those of `HistGradientBoostingClassifier`.

    Parameters
    ----------
    loss : {'squared_error', 'absolute_error', 'huber', 'quantile', 'poisson', 'tweedie', 'gamma'},
            default='squared_error'
        The loss that each round lowers. The last three predict positive means: of counts, of
        amounts that are often zero, and of amounts that never are.
    quantile : float in (0, 1) or None, default=None
        The one to predict, under loss='quantile'.
    power : float in [1, 2], default=1.5
        Under loss='tweedie', the power of the mean that the variance follows.
    delta : float > 0 or None, default=None
        Under loss='huber', the error up to which the loss is squared. None takes, in each round,
        the one that holds nine tenths of the errors.
    learning_rate, max_iter, max_leaf_nodes, max_depth, min_samples_leaf, l2_regularization, \
            max_features, max_bins, categorical_features, monotonic_cst, interaction_cst, \
            warm_start, early_stopping, scoring, validation_fraction, n_iter_no_change, tol, \
            time_column, n_jobs, verbose, random_state
        As for `HistGradientBoostingClassifier`.
    """

    loss: str = field(default="squared_error", kw_only=False)
    quantile: float | None = None
    power: float = 1.5
    delta: float | None = None

    _accepted = REGRESSION_BOOSTING_PARAMETERS

    def _trainer(self) -> BoosterTrainer:
        loss = loss_named(self.loss, self.quantile, self.power, self.delta)
        return replace(super()._trainer(), objective=loss)

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        groups: Data = None,
        *,
        exposure: Data = None,
        X_val: Data = None,
        y_val: Data = None,
        sample_weight_val: Data = None,
        exposure_val: Data = None,
    ) -> Self:
        """As `HistGradientBoostingClassifier.fit`.

        Parameters
        ----------
        exposure, exposure_val : array-like of shape (n_rows,), optional
            For the Poisson and Tweedie losses: a row's mean is its exposure times the rate that
            the trees give.
        """
        y, sample_weight = self._as_rates(y, sample_weight, exposure)
        y_val, sample_weight_val = self._as_rates(y_val, sample_weight_val, exposure_val)
        return super().fit(
            X,
            y,
            sample_weight,
            groups,
            X_val=X_val,
            y_val=y_val,
            sample_weight_val=sample_weight_val,
        )

    def _read_exposure(self, exposure: Data, n_rows: int) -> Floats:
        if self.loss not in ("poisson", "tweedie"):
            raise ValueError(f"exposure is for loss='poisson' or 'tweedie', not {self.loss!r}.")
        exposure = np.full(n_rows, exposure) if np.isscalar(exposure) else exposure
        amounts = vectors.finite_numbers(
            vectors.read_vector(exposure, n_rows, "exposure"), "exposure"
        )
        if (amounts < 0).any():
            raise ValueError(
                f"exposure cannot be negative, but row {amounts.argmin()} has {amounts.min():g}."
            )
        return amounts

    def _as_rates(self, y: Data, sample_weight: Data, exposure: Data) -> tuple[Data, Data]:
        """y's deviance from exposure * rate is exposure^(2 - power) times that of y / exposure."""
        if exposure is None:
            return y, sample_weight
        amounts = self._read_exposure(exposure, len(y))
        totals = vectors.finite_numbers(vectors.read_columns(y, len(y), 1)[0], "y")
        if len(rows := np.flatnonzero((amounts == 0) & (totals != 0))):
            raise ValueError(
                f"Row {rows[0]} has an exposure of zero, but a target of {totals[rows[0]]:g}."
            )
        factors = amounts ** (1 if self.loss == "poisson" else 2 - self.power) * (amounts > 0)
        weights = vectors.read_weights(sample_weight, len(y)) * factors
        return totals / np.where(amounts > 0, amounts, 1), weights

    def predict(self, X: Data, exposure: Data = None) -> Floats:
        """Predict each row's target: or given its `exposure`, that times its rate."""
        rates = super().predict(X)
        return rates if exposure is None else rates * self._read_exposure(exposure, len(rates))
