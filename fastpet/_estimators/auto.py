"""The best predictions that fastpet can make with no tuning."""

from typing import Any

import numpy as np

from .._model.model import Model
from .._model.task import Task
from .._tasks.losses import Loss, log_loss_for
from .._training.auto.deadline import Deadline
from .._training.auto.fit import Wishes, fit_auto
from .._training.examples import Examples
from .._training.forgetting import without_unread_columns
from .._types import Data, Floats, Seed
from .classifier import Classifier
from .losses import RegressionLoss
from .parameters import REGRESSION_BOOSTING_PARAMETERS
from .regressor import Regressor
from .tree_model import TreeModel


class _Auto(TreeModel):
    time_limit: float | None = None

    _takes_several_outputs = False
    _learns_from_held_out = True
    _reads_words = True

    def _loss_for(self, task: Task) -> Loss:
        return log_loss_for(task.widths[0])

    def _fit_given(self, X: Data, y: Data, sample_weight: Data, groups: Data) -> Model:
        self._check_parameters()
        deadline = Deadline.after(self.time_limit)  # which counts the reading of the table
        examples = self._read(X, y, sample_weight, groups)
        return without_unread_columns(self._fit_examples(examples, deadline), examples)

    def _fit_examples(self, examples: Examples, deadline: Deadline | None = None) -> Model:
        loss = self._loss_for(examples.target.task)
        loss.check(examples.target.y[0], examples.target.weights)
        wishes = Wishes(loss, deadline or Deadline.after(self.time_limit))
        return fit_auto(self._recipe(examples), examples, wishes)

    @property
    def members_(self) -> dict[str, float]:
        return self._fitted.members


class AutoForestClassifier(Classifier, _Auto):
    """Boosted trees and extra trees, blended by held-out predictions, with nothing to tune.

    Held-out rows choose which features to make from the columns, when boosting stops, and how much
    each member weighs. The probabilities need no further calibration.

    Parameters
    ----------
    time_limit : float > 0 or None, default=None
        The seconds that `fit` may take. To keep to them it grows fewer trees, and on a large table
        takes a sample of the rows. Such a fit depends on the machine's speed, and not on the seed
        alone.
    monotonic_cst, categorical_features, threshold, time_column, n_jobs, verbose, random_state
        As for `RandomForestClassifier`.

    Attributes
    ----------
    members_ : dict
        The weight of each member that was kept, by name.
    oob_score_, oob_decision_function_
        The held-out accuracy of the likeliest class, and the probabilities.
    classes_, n_classes_, n_features_in_, feature_names_in_, feature_importances_, n_outputs_
    """

    def __init__(
        self,
        *,
        time_limit: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        threshold: float | None = None,
        time_column: Any = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self._keep(locals())


class AutoForestRegressor(RegressionLoss, Regressor, _Auto):
    """Boosted trees, blended by held-out predictions, with nothing to tune.

    Held-out rows choose which features to make from the columns, when boosting stops, and how much
    each member weighs. A target with no negatives gets no negative predictions.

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
    time_limit : float > 0 or None, default=None
        The seconds that `fit` may take. To keep to them it grows fewer trees, and on a large table
        takes a sample of the rows. Such a fit depends on the machine's speed, and not on the seed
        alone.
    time_column : 'auto', a column's name or index, or None, default='auto'
        The column that orders the rows in time. What held-out rows teach is then learned again
        forward in time, for rows later than all of training's. 'auto' takes the table's date,
        and None says that there is none.
    monotonic_cst, categorical_features, n_jobs, verbose, random_state
        As for `RandomForestRegressor`.

    Attributes
    ----------
    members_ : dict
        The weight of each member that was kept, by name.
    oob_score_, oob_prediction_
        The held-out R squared, and the predictions.
    n_features_in_, feature_names_in_, is_categorical_, categories_, feature_importances_
    """

    _accepted = REGRESSION_BOOSTING_PARAMETERS

    def __init__(
        self,
        *,
        loss: str = "squared_error",
        quantile: float | None = None,
        power: float = 1.5,
        delta: float | None = None,
        time_limit: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        time_column: Any = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self._keep(locals())

    def predict_interval(self, X: Data, coverage: float = 0.9) -> Floats:
        """Predict a range for each row's target.

        It lies around the prediction, is wider for rows like those that had large errors, and held
        this share of the held-out rows. For a row that is later than all training rows, it also
        holds that share of the errors that earlier fits made so far ahead.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
        coverage : float in (0, 1), default=0.9

        Returns
        -------
        ndarray of shape (n_rows, 2)
        """
        model = self._model()
        if model.intervals is None:
            raise ValueError("This model was saved without intervals. Fit it again to have them.")
        rows, sides = model.encode(X), model.intervals.depth_for(coverage) * np.array([1.0, -1.0])
        scales = model.scales(model.features.extend(rows))
        ends = model.predict(rows) + np.outer(scales, sides)
        return model.finish_intervals(ends, scales, rows, coverage)
