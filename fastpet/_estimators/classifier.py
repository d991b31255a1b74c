"""Estimators that predict classes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from .._data.fingerprints import are_mostly_in, fingerprint
from .._data.labels import accuracy
from .._data.validation import Validation
from .._data.vectors import read_weights
from .._model.model import Model
from .._model.readouts import CALIBRATED, ESTIMATES, Readout
from .._model.record import Fitted
from .._model.task import Target
from .._tasks.classification import Classification
from .._training.calibrating import calibration_for
from .._training.recounting import recounted
from .._types import Array, Data, Floats, Rows
from .tree_model import TreeModel


def _refuse_training_rows(fitted: Fitted, rows: Rows, target: Target) -> None:
    model, record = fitted
    forest, found = model.forest, fingerprint(model.schema.as_read(rows), target.y, 1)
    are_the_same = forest.n_counted >= rows.size and found.digest in record.digests
    counted = found.hashes[target.sample_weights > 0]
    if are_the_same or (record.sketch is not None and are_mostly_in(record.sketch, counted)):
        raise ValueError(
            "These are training rows, on which the model is far surer than it should be, so they "
            "would make its probabilities worse. Use held-out rows, or fit with "
            "estimate='calibrated', which uses the out-of-bag ones."
        )


def one_or_all(of_outputs: list[Any]) -> Any:
    return of_outputs[0] if len(of_outputs) == 1 else of_outputs


@dataclass(eq=False, repr=False, kw_only=True)
class Classifier(ClassifierMixin, TreeModel):
    threshold: float | None = None

    _task_class = Classification
    _balances_by_rows: ClassVar[bool] = False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output
        return tags

    @property
    def _task(self) -> Classification:
        task = self._fitted.model.task
        assert isinstance(task, Classification)
        return task

    @property
    def _task_options(self) -> dict[str, Any]:
        return {
            "class_weight": getattr(self, "class_weight", None),
            "n_outputs": None if self._takes_several_outputs else 1,
            "balances_by_rows": self._balances_by_rows,
        }

    def _read_more(self, X: Data, y: Data, sample_weight: Data) -> tuple[Rows, Target]:
        rows, task = self._served().encode(X), self._task
        labels, weights = task.read(y, rows.size), read_weights(sample_weight, rows.size)
        if isinstance(self._task_options["class_weight"], str) and self._schema.rounds_to_float32:
            task = task.rebalanced(labels, weights)  # scikit-learn's models keep no factors
        return rows, task.target(labels, weights)

    def _before_calibration(self) -> Model:
        return self._served().with_calibration(None)

    def predict_proba(
        self, X: Data, estimate: str | None = None, m: float | str | None = None
    ) -> Any:
        """Estimate each class's probability.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
        estimate, m : optional
            Take the place of the parameters of those names, for this call.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The columns follow `classes_`. With several outputs, there is a list of such arrays.
        """
        model = self._model(estimate, m)
        return one_or_all(model.task.by_output(model.predict(X)))

    def predict_log_proba(
        self, X: Data, estimate: str | None = None, m: float | str | None = None
    ) -> Any:
        """The natural logarithm of `predict_proba`, which has the same arguments."""
        probabilities = self.predict_proba(X, estimate, m)
        with np.errstate(divide="ignore"):
            return (
                np.log(probabilities) if self.n_outputs_ == 1 else list(map(np.log, probabilities))
            )

    def predict(self, X: Data, estimate: str | None = None, m: float | str | None = None) -> Array:
        """The likeliest class, or that of `threshold`. The arguments are `predict_proba`'s.

        Calibrated probabilities are true rates, so they are first multiplied by `class_weight`.
        """
        model = self._model(estimate, m)
        return model.predict(X, model.answer)

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """The weighted share of the rows for which `predict` is right in every output."""
        return accuracy(y, self.predict(X), sample_weight)

    def calibrate(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Learn the calibration from held-out rows. A forest's `estimate` becomes "calibrated".

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
            Rows that the model has neither grown on nor counted; later ones, if time matters.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            Labels among `classes_`.
        sample_weight : array-like of shape (n_rows,), optional
            The probabilities are true rates, and `class_weight` counts only in `predict`.

        Returns
        -------
        self
        """
        rows, target = self._read_more(X, y, sample_weight)
        model = self._before_calibration()
        _refuse_training_rows(self._fitted, rows, target)
        evidence = Validation(target.sample_weights).evidence()
        calibration = calibration_for(model, model.predict(rows), target, evidence)
        results = self._fitted.record.held_out.items()
        held_out = {key: x for key, x in results if key != model.forest.readout}
        calibrated = Fitted(model.with_calibration(calibration), self._fitted.record)
        self._learned = calibrated.noting(held_out=held_out)
        if "estimate" in self.get_params():
            self.estimate = "calibrated"
        return self

    @property
    def classes_(self) -> Any:
        """The labels, sorted; with several outputs, a list of such arrays."""
        return one_or_all(list(self._task.labels))

    @property
    def n_classes_(self) -> Any:
        """The number of classes; with several outputs, a list of such numbers."""
        return one_or_all(list(self._task.widths))

    @property
    def oob_decision_function_(self) -> Floats:
        """Out-of-bag `predict_proba` of the training rows; NaN for one that every tree drew.

        Several outputs make a third axis. Those with fewer classes are padded with zeros.
        """
        parts = self._task.by_output(self._held_out("oob_decision_function_").predictions)
        if len(parts) == 1:
            return parts[0]
        width = max(self._task.widths)
        return np.dstack([np.pad(part, [(0, 0), (0, width - part.shape[1])]) for part in parts])


@dataclass(eq=False, repr=False, kw_only=True)
class CountingClassifier(Classifier):
    """Its leaves count rows by class, and an estimate turns the counts into probabilities."""

    criterion: str = "gini"
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    class_weight: Any = None
    estimate: str = "frequency"
    m: float | str = 2.0

    def _readout(self, estimate: str | None = None, m: float | str | None = None) -> Readout:
        name = self.estimate if estimate is None else estimate
        m = self.m if m is None else m
        if type(name) is not str or name not in ESTIMATES:
            self._check_value("estimate", name)
        if name == "m":
            self._check_value("m", m)
        return self._task.readout(name, m)

    def _model(self, estimate: str | None = None, m: float | str | None = None) -> Model:
        (model, record), readout = self._fitted, self._readout(estimate, m)
        if readout.pools and model.calibration is None:
            after = f" after {record.changed_by}" if record.changed_by else ""
            raise ValueError(
                f"This model has no calibration{after}. Call calibrate(X, y) on held-out rows, fit "
                "with estimate='calibrated', or choose another estimate."
            )
        model.forest.warn_if_flattened(readout)
        return self._served(readout)

    def _before_calibration(self) -> Model:
        return super()._before_calibration().reading(CALIBRATED)

    def staged_predict_proba(
        self, X: Data, estimate: str | None = None, m: float | str | None = None
    ) -> Iterator[Any]:
        """Yield `predict_proba` of the first tree, the first two, and so on.

        A calibrated estimate applies the whole ensemble's calibration at every stage.
        """
        model = self._model(estimate, m)
        stages = model.staged(model.encode(X))
        return (one_or_all(model.task.by_output(stage)) for stage in stages)

    def recount(self, X: Data, y: Data, sample_weight: Data = None, add: bool = False) -> Self:
        """Count other rows in the leaves of the same trees.

        Out-of-bag results and calibration are dropped, as they describe the old counts.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            Labels among `classes_`.
        sample_weight : array-like of shape (n_rows,), optional
            Multiplied by the factors that `class_weight` gave each class in `fit`.
        add : bool, default=False
            Add to the present counts instead of replacing them.

        Returns
        -------
        self
        """
        rows, target = self._read_more(X, y, sample_weight)
        model = self._served().uncalibrated()
        forest = recounted(model.forest, rows, target, bool(add), model.n_jobs)
        fitted = Fitted(model.with_forest(forest), self._fitted.record)
        self._learned = fitted.noting(held_out={}, changed_by="recount")
        return self
