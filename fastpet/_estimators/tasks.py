"""The two tasks: classes, with their estimates of probability, and numbers."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from .._data.vectors import read_known_labels, read_weights
from .._model.calibration import learn_calibration
from .._model.estimates import CALIBRATED, MEAN, NAMES, Estimate
from .._model.tree import Labels
from .._types import Array, Data, Floats
from .base import Ensemble, TreeModel
from .parameters import check_value, with_parameters
from .training import warn_if_flattened

if TYPE_CHECKING:
    from .trees import SingleTree


@with_parameters
class Classifier(ClassifierMixin, TreeModel):
    """Trees whose leaves keep class counts."""

    criterion: str = "gini"
    class_weight: Any = None
    estimate: str = "frequency"
    m: float | str = 2.0

    def _estimate(self, name: str | None = None, m: float | str | None = None) -> Estimate:
        name, m = self.estimate if name is None else name, self.m if m is None else m
        if type(name) is not str or name not in NAMES:
            check_value(type(self), "estimate", name)
        if name == "m":
            check_value(type(self), "m", m)
        return Estimate.of(name, m, self._model.forest.n_classes)

    def _usable_estimate(self, name: str | None = None, m: float | str | None = None) -> Estimate:
        fitted, estimate = self._model, self._estimate(name, m)
        if estimate == CALIBRATED and fitted.forest.calibration is None:
            after = f" after {fitted.changed_by}" if fitted.changed_by else ""
            raise ValueError(
                f"This model has no calibration{after}. Call calibrate(X, y) on held-out rows, fit "
                "with estimate='calibrated', or choose another estimate."
            )
        warn_if_flattened(estimate, fitted.forest)
        return estimate

    def _view(self) -> "SingleTree":
        from .trees import ClassifierView

        # Calibration belongs to the trees together.
        estimate = "frequency" if self.estimate == "calibrated" else self.estimate
        return ClassifierView(estimate=estimate, m=self.m)

    def predict_proba(
        self, X: Data, estimate: str | None = None, m: float | str | None = None
    ) -> Floats:
        """Estimate each class's probability.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
        estimate, m : optional
            Take the place of the parameters of those names, for this call.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The columns follow `classes_`.
        """
        chosen = self._usable_estimate(estimate, m)
        probabilities: Floats = self._fitted.forest.predict(self._encode(X), chosen, self._n_jobs)
        return probabilities

    def predict_log_proba(
        self, X: Data, estimate: str | None = None, m: float | str | None = None
    ) -> Floats:
        """The natural logarithm of `predict_proba`, which has the same arguments."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X, estimate, m))

    def predict(self, X: Data, estimate: str | None = None, m: float | str | None = None) -> Array:
        """The first class with the highest `predict_proba`, which has the same arguments."""
        chosen, fitted = self._usable_estimate(estimate, m), self._fitted
        winners = fitted.forest.predict(self._encode(X), chosen, self._n_jobs, _first_maximum)
        labels: Array = fitted.classes[winners]
        return labels

    def staged_predict_proba(
        self, X: Data, estimate: str | None = None, m: float | str | None = None
    ) -> Iterator[Floats]:
        """Yield `predict_proba` of the first tree, the first two, and so on.

        A calibrated estimate applies the whole ensemble's calibration at every stage.
        """
        chosen = self._usable_estimate(estimate, m)
        stages: Iterator[Floats] = self._fitted.forest.staged(self._encode(X), chosen)
        return stages

    def recount(self, X: Data, y: Data, sample_weight: Data = None, add: bool = False) -> Self:
        """Count other rows in the leaves of the same trees.

        Out-of-bag results and calibration are dropped, as they describe the old counts.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
            Labels among `classes_`.
        sample_weight : array-like of shape (n_rows,), optional
            Multiplied by the factors that `class_weight` gave each class in `fit`.
        add : bool, default=False
            Add to the present counts instead of replacing them.

        Returns
        -------
        self
        """
        fitted, rows = self._model, self._encode(X)
        labels = Labels.of(read_known_labels(y, rows.size, fitted.classes), len(fitted.classes))
        weights = read_weights(sample_weight, rows.size) * fitted.class_factors[labels.of_row]
        if not weights.any():
            raise ValueError("class_weight leaves every row with a weight of zero.")
        forest = fitted.forest.recounted(rows, labels, weights, bool(add), self._n_jobs)
        self._fitted = replace(fitted, forest=forest, out_of_bag={}, changed_by="recount")
        return self

    def calibrate(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Learn the calibration from held-out rows, and set `estimate="calibrated"`.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
            Rows that the model has neither grown on nor counted; later ones, if time matters.
        y : array-like of shape (n_rows,)
            Labels among `classes_`.
        sample_weight : array-like of shape (n_rows,), optional
            `class_weight` plays no part: the probabilities are true rates.

        Returns
        -------
        self
        """
        fitted, rows = self._model, self._encode(X)
        labels = read_known_labels(y, rows.size, fitted.classes)
        weights = read_weights(sample_weight, rows.size)
        raw = replace(fitted.forest, calibration=None)
        frequencies, pooled = np.hsplit(raw.predict(rows, CALIBRATED, self._n_jobs), 2)
        calibration = learn_calibration(frequencies, pooled, labels, weights, self._n_jobs)
        forest = replace(raw, calibration=calibration)
        out_of_bag = {key: x for key, x in fitted.out_of_bag.items() if key != CALIBRATED}
        self._fitted = replace(fitted, forest=forest, out_of_bag=out_of_bag)
        self.estimate = "calibrated"
        return self

    @property
    def classes_(self) -> Array:
        """The labels, sorted."""
        classes: Array = self._model.classes
        return classes

    @property
    def n_classes_(self) -> int:
        """The number of classes."""
        return len(self.classes_)


def _first_maximum(probabilities: Floats) -> Array:
    return probabilities.argmax(axis=1)


@with_parameters
class Regressor(RegressorMixin, TreeModel):
    """Trees whose leaves keep the mean target of the rows that they grew on."""

    criterion: str = "squared_error"

    def _estimate(self, name: str | None = None, m: float | str | None = None) -> Estimate:
        if name is not None or m is not None:
            raise ValueError("A regressor predicts means: estimate and m are for classifiers.")
        return MEAN

    _usable_estimate = _estimate

    def _view(self) -> "SingleTree":
        from .trees import RegressorView

        return RegressorView()

    def predict(self, X: Data) -> Floats:
        """Predict each row's target.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        means: Floats = self._model.forest.predict(self._encode(X), MEAN, self._n_jobs)
        return means[:, 0]


@with_parameters
class EnsembleClassifier(Classifier, Ensemble):
    @property
    def oob_decision_function_(self) -> Floats:
        """Out-of-bag `predict_proba` of the training rows; NaN for one that every tree drew."""
        return self._out_of_bag("oob_decision_function_").predictions


@with_parameters
class EnsembleRegressor(Regressor, Ensemble):
    @property
    def oob_prediction_(self) -> Floats:
        """Out-of-bag `predict` of the training rows; NaN for one that every tree drew."""
        return self._out_of_bag("oob_prediction_").predictions[:, 0]
