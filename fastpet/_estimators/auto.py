"""The best predictions that fastpet can make with no tuning."""

from dataclasses import dataclass, replace
from typing import Any, Self

from .._data.vectors import read_levels
from .._recipes.auto import spread
from .._recipes.auto.deadline import Deadline
from .._recipes.auto.fit import AutoTrainer
from .._tasks.objectives import objective_named
from .._threads import ALLOWED
from .._types import Data, Floats
from .booster import Given
from .offsets import OffsetClassifier, OffsetRegressor, offsets_reader, with_offsets
from .parameters import AUTO_REGRESSION_PARAMETERS
from .tree_model import TreeModel


@dataclass(eq=False, repr=False, kw_only=True)
class _Auto(TreeModel):
    time_limit: float | None = None
    monotonic_cst: Any = None
    time_column: Any = "auto"
    n_jobs: int | None = None
    verbose: int = 0

    _takes_several_outputs = False
    _default_jobs = ALLOWED

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        groups: Data = None,
        *,
        offset: Data = None,
    ) -> Self:
        """As `HistGradientBoostingClassifier.fit`, with one column of labels."""
        return self._fit(Given(X, y, sample_weight, groups, offset))

    def _trainer(self) -> AutoTrainer:
        return self._configure(AutoTrainer)

    def _fit(self, given: Given) -> Self:
        self._check_parameters()
        trainer, deadline = self._trainer(), Deadline.after(self.time_limit)  # with the reading
        given = Given(*trainer.gather(*given))
        examples = with_offsets(trainer.read(*given[:4]), trainer.objective, *given[4:])
        trainer = replace(trainer, time_limit=deadline.left) if self.time_limit else trainer
        self._learned = trainer.fit(examples)
        return self

    @property
    def members_(self) -> dict[str, float]:
        return self._fitted.model.members


@dataclass(eq=False, repr=False, kw_only=True)
class AutoForestClassifier(OffsetClassifier, _Auto):
    """Boosted trees and forests, blended by held-out predictions, with nothing to tune.

    Held-out rows choose which features to make from the columns, when boosting stops, and how much
    each member weighs. The probabilities need no further calibration.

    Parameters
    ----------
    time_limit : float > 0 or None, default=None
        The seconds that `fit` may take. To keep to them it grows fewer trees, and on a large table
        takes a sample of the rows. Such a fit depends on the machine's speed, and not on the seed
        alone.
    monotonic_cst, categorical_features, threshold, time_column, n_jobs, verbose, random_state
        As for `HistGradientBoostingClassifier`.

    Attributes
    ----------
    members_ : dict
        The weight of each member that was kept, by name.
    oob_score_, oob_decision_function_
        The held-out accuracy of the likeliest class, and the probabilities.
    classes_, n_classes_, n_features_in_, feature_names_in_, feature_importances_, n_outputs_
    """

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        groups: Data = None,
        *,
        offset: Data = None,
    ) -> Self:
        """As `HistGradientBoostingClassifier.fit`, with one column of labels."""
        return self._fit(Given(X, y, sample_weight, groups, offset))


@dataclass(eq=False, repr=False, kw_only=True)
class AutoForestRegressor(OffsetRegressor, _Auto):
    """Boosted trees and forests, blended by held-out predictions, with nothing to tune.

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
        As for `HistGradientBoostingRegressor`.

    Attributes
    ----------
    members_ : dict
        The weight of each member that was kept, by name.
    oob_score_, oob_prediction_
        The held-out R squared, and the predictions.
    n_features_in_, feature_names_in_, is_categorical_, categories_, feature_importances_
    """

    loss: str = "squared_error"
    quantile: float | None = None
    power: float = 1.5
    delta: float | None = None

    _accepted = AUTO_REGRESSION_PARAMETERS

    def _trainer(self) -> AutoTrainer:
        loss = objective_named(self.loss, self.quantile, self.power, self.delta)
        return self._configure(AutoTrainer, objective=loss)

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        groups: Data = None,
        *,
        exposure: Data = None,
        offset: Data = None,
    ) -> Self:
        """As `HistGradientBoostingRegressor.fit`, with one target."""
        return self._fit(Given(X, y, sample_weight, groups, offset, exposure))

    def predict_quantiles(
        self, X: Data, quantiles: Data, *, exposure: Data = None, offset: Data = None
    ) -> Floats:
        """Predict quantiles of each row's target, from the held-out errors'. They never cross.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
        quantiles : float or array-like of floats in [0, 1]
        exposure, offset : optional
            As for `predict`.

        Returns
        -------
        ndarray of shape (n_rows, n_quantiles)
        """
        model = self._model()
        return spread.error_quantiles(
            model, X, read_levels(quantiles), offsets_reader(model, offset, exposure)
        )

    def predict_interval(
        self, X: Data, coverage: float = 0.9, *, exposure: Data = None, offset: Data = None
    ) -> Floats:
        """Predict a range for each row's target.

        It lies around the prediction, is wider for rows like those that had large errors, and held
        this share of the held-out rows. For a row that is later than all training rows, it also
        holds that share of the errors that earlier fits made so far ahead.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
        coverage : float in (0, 1), default=0.9
        exposure, offset : optional
            As for `predict`.

        Returns
        -------
        ndarray of shape (n_rows, 2)
        """
        model = self._model()
        return spread.interval(model, X, coverage, offsets_reader(model, offset, exposure))
