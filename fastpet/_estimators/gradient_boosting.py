"""Gradient boosting on histograms, with scikit-learn's parameters and defaults."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

from .._model.links import IDENTITY
from .._model.model import Model
from .._tasks.objectives import EachOutput, objective_named
from .._tasks.own_loss import OwnLoss
from .._tasks.regression import SeveralQuantiles
from .._training.boosting.trainer import BoosterTrainer
from .._types import Data, Floats
from .booster import OWN, BoostedTrees, Given
from .classifier import one_or_all
from .offsets import OffsetClassifier, OffsetRegressor, predicted
from .parameters import BOOSTING_PARAMETERS, REGRESSION_BOOSTING_PARAMETERS


@dataclass(eq=False, repr=False, kw_only=True)
class HistGradientBoostingClassifier(OffsetClassifier, BoostedTrees):
    """Gradient boosting (Friedman, 2001) of trees on binned columns, under the log loss.

    Each round adds a tree for each class, or one for two classes.

    Parameters
    ----------
    loss : 'log_loss', function or Loss, default='log_loss'
        The loss that each round lowers. A function takes y and the trees' sum, and returns the
        gradient and the curvature, as `Loss.slopes` does.
    learning_rate : float > 0, default=0.1
        The factor on each tree's values.
    max_iter : int from 1 to 1,000,000, default=100
        The most rounds.
    min_samples_leaf : int >= 1, default=20
        The fewest rows in a leaf.
    l2_regularization : float >= 0 or None, default=None
        Added to a leaf's curvature, which shrinks small leaves most. None takes 0.25 under the log
        loss, or less in step if the weights average under 1, and otherwise 0.
    l1_regularization : float >= 0, default=0.0
        Taken off the size of a leaf's summed gradient.
    min_child_weight : float >= 0 or None, default=None
        The least curvature in a leaf. None takes a thousandth of a usual row's.
    min_split_gain : float >= 0, default=0.0
        The least gain that is worth a split, as XGBoost's `gamma`.
    max_delta_step : float >= 0 or None, default=None
        The cap on a leaf's value before the learning rate; 0 is no cap. None takes 4 for log odds,
        2 under the Poisson, Tweedie and gamma losses, and otherwise no cap.
    subsample : 'auto' or float in (0, 1], default='auto'
        The share of the rows on which a tree's splits are chosen, drawn by their gradients' size.
        'auto' follows what the trees need, and 1.0 reads every row. Leaves always take all rows.
    multi_strategy : {'one_output_per_tree', 'multi_output_tree'}, default='one_output_per_tree'
        Grow a tree for each class or target in each round, or one for all of them.
    max_features : float in (0, 1], default=1.0
        The share of the features that each node searches.
    max_bins : int from 2 to 255, default=255
        The most bins for a column's numbers.
    interaction_cst : 'pairwise', 'no_interactions', list of lists of columns, or None, default=None
        The columns that one path may combine: any two, just one, or those of one list. The columns
        of no list make one more.
    warm_start : bool, default=False
        Keep the fitted rounds, and add to them on any rows, up to `max_iter` in all.
    early_stopping : bool or 'auto', default='auto'
        Stop when the score has stopped rising, and keep the best round. 'auto' does so above
        10,000 rows, or given `X_val`, and otherwise stops only a fit that clearly overfits.
    scoring : 'loss', a scorer or its name, None, or a list or dict of those, default='loss'
        What is watched after each round. Early stopping goes by the first. None takes `score`.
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
        As for `RandomForestClassifier`, but with max_leaf_nodes=31. With n_jobs=None it takes
        every CPU, within any limit that OMP_NUM_THREADS, threadpoolctl or a joblib worker sets.

    Attributes
    ----------
    n_iter_, best_iteration_ : int
        The rounds that were kept, which indexes `validation_score_`.
    evals_result_ : dict
        For the "training" and any "validation" rows, each metric by round. The loss is positive.
    n_trees_per_iteration_, do_early_stopping_
    train_score_, validation_score_ : ndarray
        With early stopping, the scores before the first round and after each. Higher is better.
    classes_, n_features_in_, feature_names_in_, is_categorical_, feature_importances_
    """

    loss: Any = field(default="log_loss", kw_only=False)
    multi_strategy: str = "one_output_per_tree"
    scoring: Any = "loss"
    time_column: Any = "auto"
    class_weight: Any = None

    _accepted = BOOSTING_PARAMETERS
    _balances_by_rows = True

    def _trainer(self) -> BoosterTrainer:
        objective = None if self.loss == "log_loss" else OwnLoss.of(self.loss)
        return replace(super()._trainer(), objective=objective)

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        groups: Data = None,
        *,
        offset: Data = None,
        X_val: Data = None,
        y_val: Data = None,
        sample_weight_val: Data = None,
        offset_val: Data = None,
        callbacks: Any = None,
    ) -> Self:
        """Grow the rounds. If this fails, the estimator stays as it was.

        Parameters
        ----------
        X, y, sample_weight
            As for `RandomForestClassifier.fit`. Several columns of labels need two classes each.
        groups : array-like of shape (n_rows,), optional
            Rows that early stopping holds out together, as it does a row's copies.
        offset : array-like of shape (n_rows,) or (n_rows, n_classes), optional
            Added to the trees' sum before the link, such as another model's log odds.
        X_val, y_val, sample_weight_val, offset_val : optional
            The rows to watch, and to stop by, in place of a share of X.
        callbacks : list of functions, optional
            After each round, each gets its number, from 1, and a dict of the watched rows' scores
            by metric. It stops the fit by returning true.

        Returns
        -------
        self
        """
        own = Given(X, y, sample_weight, groups, offset)
        return self._fit(own, Given(X_val, y_val, sample_weight_val, None, offset_val), callbacks)

    def decision_function(self, X: Data, *, offset: Data = None) -> Floats:
        """The scores that the trees add up to: log odds for two classes, or else one for each."""
        return _squeezed(predicted(self._unlinked(), X, offset))

    def staged_decision_function(self, X: Data, *, offset: Data = None) -> Iterator[Floats]:
        """Yield `decision_function` after each round."""
        return map(_squeezed, self._stages(self._unlinked(), X, offset))

    def staged_predict_proba(self, X: Data, *, offset: Data = None) -> Iterator[Any]:
        """Yield `predict_proba` after each round."""
        stages = map(self._task.by_output, self._stages(self._model(), X, offset))
        return map(one_or_all, stages)

    def _unlinked(self) -> Model:
        """A calibration is left out too."""
        return replace(self._model().uncalibrated(), link=IDENTITY)


def _squeezed(scores: Floats) -> Floats:
    return scores[:, 0] if scores.shape[1] == 1 else scores


@dataclass(eq=False, repr=False, kw_only=True)
class HistGradientBoostingRegressor(OffsetRegressor, BoostedTrees):
    """Gradient boosting (Friedman, 2001) of trees on binned columns, for numbers.

    The attributes are those of `HistGradientBoostingClassifier`.

    Parameters
    ----------
    loss : {'squared_error', 'absolute_error', 'huber', 'quantile', 'poisson', 'tweedie', 'gamma'},
            default='squared_error'
        The loss that each round lowers. The last three predict positive means: of counts, of
        amounts that are often zero, and of amounts that never are. It may also be a function or a
        `Loss`, as for the classifier.
    quantile : float in (0, 1), ascending list of those, or None, default=None
        What to predict under loss='quantile'. A list gives a column for each, and they never cross.
    power : float in [1, 2], default=1.5
        Under loss='tweedie', the power of the mean that the variance follows.
    delta : float > 0 or None, default=None
        Under loss='huber', the error up to which the loss is squared. None takes, in each round,
        the one that holds nine tenths of the errors.
    learning_rate, max_iter, max_leaf_nodes, max_depth, min_samples_leaf, l2_regularization, \
            l1_regularization, min_child_weight, min_split_gain, max_delta_step, subsample, \
            max_features, max_bins, categorical_features, monotonic_cst, interaction_cst, \
            warm_start, early_stopping, validation_fraction, n_iter_no_change, tol, n_jobs, \
            verbose, random_state, multi_strategy, scoring, time_column
        As for `HistGradientBoostingClassifier`.
    """

    loss: Any = field(default="squared_error", kw_only=False)
    multi_strategy: str = "one_output_per_tree"
    scoring: Any = "loss"
    time_column: Any = "auto"
    quantile: Any = None
    power: float = 1.5
    delta: float | None = None

    _accepted = REGRESSION_BOOSTING_PARAMETERS

    def _trainer(self) -> BoosterTrainer:
        trainer = super()._trainer()
        if not isinstance(self.loss, str) or self.loss == OWN:
            return replace(trainer, objective=OwnLoss.of(self.loss))
        objective = objective_named(self.loss, self.quantile, self.power, self.delta)
        if isinstance(objective, EachOutput):
            options = {"n_outputs": len(objective.objectives)}
            trainer = replace(trainer, task_class=SeveralQuantiles, task_options=options)
        return replace(trainer, objective=objective)

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        groups: Data = None,
        *,
        exposure: Data = None,
        offset: Data = None,
        X_val: Data = None,
        y_val: Data = None,
        sample_weight_val: Data = None,
        exposure_val: Data = None,
        offset_val: Data = None,
        callbacks: Any = None,
    ) -> Self:
        """As `HistGradientBoostingClassifier.fit`. y may have a column for each of several targets.

        Parameters
        ----------
        exposure, exposure_val : array-like of shape (n_rows,), optional
            For the Poisson, Tweedie and gamma losses: a row's mean is its exposure times the rate
            that the trees give.
        """
        own = Given(X, y, sample_weight, groups, offset, exposure)
        return self._fit(
            own, Given(X_val, y_val, sample_weight_val, None, offset_val, exposure_val), callbacks
        )
