"""Trees whose leaves count classes, and their estimates of probability."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from .._data.labels import accuracy
from .._data.schema import Table
from .._data.vectors import read_weights
from .._model.forest import Forest
from .._model.readouts import CALIBRATED, ESTIMATES, Readout
from .._tasks.classification import Classification
from .._tasks.task import Target
from .._training.fingerprints import Fingerprint, are_mostly_in, fingerprint
from .._training.fit import calibrated
from .._training.fitted import Fitted
from .._training.recipe import Recipe, Rules
from .._training.recounting import recounted
from .._types import Array, Data, Floats
from .._warnings import warn
from .tree_model import TreeModel

MIN_MEAN_WEIGHT = 0.25


def _warn_if_flattened(readout: Readout, forest: Forest) -> None:
    if readout.mass == 0:
        return
    if (mean := forest.outputs[0].totals.sum() / forest.n_counted) < MIN_MEAN_WEIGHT:
        warn(
            f"Weights count as rows, and these average {mean:.2g}, so estimate={readout.name!r} "
            "is mostly its prior. Rescale the weights to average 1."
        )


def _refuse_training_rows(fitted: Fitted, found: Fingerprint, weights: Floats) -> None:
    forest = fitted.forest
    are_the_same = forest.n_counted >= len(weights) and any(
        tree.rows_digest == found.digest for tree in forest.trees
    )
    if are_the_same or (
        fitted.sketch is not None and are_mostly_in(fitted.sketch, found.hashes[weights > 0])
    ):
        raise ValueError(
            "These are training rows, on which the model is far surer than it should be, so they "
            "would make its probabilities worse. Use held-out rows, or fit with "
            "estimate='calibrated', which uses the out-of-bag ones."
        )


def _one_or_all(of_outputs: list[Any]) -> Any:
    return of_outputs[0] if len(of_outputs) == 1 else of_outputs


class Classifier(ClassifierMixin, TreeModel):
    criterion: str = "gini"
    class_weight: Any = None
    estimate: str = "frequency"
    m: float | str = 2.0
    threshold: float | None = None
    estimation_set: str = "in_bag"

    _task_class = Classification

    @property
    def _task(self) -> Classification:
        task = self._fitted.task
        assert isinstance(task, Classification)
        return task

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = self.monotonic_cst is None
        return tags

    def _learn_task(self, y: Data, weights: Floats) -> tuple[Classification, Array]:
        return Classification.learn(y, weights, self.class_weight)

    def _read(self, X: Data, y: Data, sample_weight: Data, groups: Data) -> tuple[Table, Target]:
        table, target = super()._read(X, y, sample_weight, groups)
        n_rows, n_classes = table.rows.size, max(target.task.widths)
        if n_rows > 20 and 2 * n_classes > n_rows:
            warn(
                "The number of unique classes is greater than 50% of the number of samples: y "
                f"has {n_classes} in {n_rows} rows. If it is a quantity, this looks "
                "like regression, and needs a regressor."
            )
        return table, target

    def _rules(self, table: Table) -> Rules:
        return (
            super()._rules(table)._replace(criterion=self.criterion.replace("log_loss", "entropy"))
        )

    def _recipe(self, table: Table, target: Target) -> Recipe:
        target.task.decided(np.zeros((0, 2)), self.threshold)  # refuses more classes
        return replace(
            super()._recipe(table, target),
            threshold=self.threshold,
            estimation_set=self.estimation_set,
            readout=target.task.readout(self.estimate, self.m),
            balances_each_tree=self.class_weight == "balanced_subsample",
        )

    def _fit_table(self, table: Table, target: Target) -> Fitted:
        fitted = super()._fit_table(table, target)
        _warn_if_flattened(target.task.readout(self.estimate, self.m), fitted.forest)
        return fitted

    def _readout(self, estimate: str | None = None, m: float | str | None = None) -> Readout:
        name = self.estimate if estimate is None else estimate
        m = self.m if m is None else m
        if type(name) is not str or name not in ESTIMATES:
            self._check_value("estimate", name)
        if name == "m":
            self._check_value("m", m)
        return self._fitted.task.readout(name, m)

    def _usable_readout(self, estimate: str | None = None, m: float | str | None = None) -> Readout:
        fitted, readout = self._fitted, self._readout(estimate, m)
        if readout.pools and not fitted.forest.is_calibrated:
            after = f" after {fitted.changed_by}" if fitted.changed_by else ""
            raise ValueError(
                f"This model has no calibration{after}. Call calibrate(X, y) on held-out rows, fit "
                "with estimate='calibrated', or choose another estimate."
            )
        _warn_if_flattened(readout, fitted.forest)
        return readout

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
        readout, fitted = self._usable_readout(estimate, m), self._fitted
        predictions = fitted.forest.predict(self._encode(X), readout, self._n_jobs)
        return _one_or_all(fitted.task.by_output(predictions))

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
        """The likeliest class, or that of `threshold`. The arguments are `predict_proba`'s."""
        readout, fitted = self._usable_readout(estimate, m), self._fitted
        task, threshold = fitted.task, self.threshold
        if threshold is not None:
            self._check_value("threshold", threshold)
        return fitted.forest.predict(
            self._encode(X),
            readout,
            self._n_jobs,
            lambda x: task.answer(task.decided(x, threshold)),
        )

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """The weighted share of the rows for which `predict` is right in every output."""
        return accuracy(y, self.predict(X), sample_weight)

    def staged_predict_proba(
        self, X: Data, estimate: str | None = None, m: float | str | None = None
    ) -> Iterator[Any]:
        """Yield `predict_proba` of the first tree, the first two, and so on.

        A calibrated estimate applies the whole ensemble's calibration at every stage.
        """
        readout, fitted = self._usable_readout(estimate, m), self._fitted
        stages = fitted.forest.staged(self._encode(X), readout)
        return (_one_or_all(fitted.task.by_output(stage)) for stage in stages)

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
        fitted, rows = self._fitted, self._encode(X)
        labels = fitted.task.read(y, rows.size)
        weights = read_weights(sample_weight, rows.size)
        target = fitted.task.target(labels, weights, None)
        forest = recounted(fitted.forest, rows, target, bool(add), self._n_jobs)
        self._learned = replace(fitted, forest=forest, out_of_bag={}, changed_by="recount")
        return self

    def calibrate(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Learn the calibration from held-out rows, and set `estimate="calibrated"`.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
            Rows that the model has neither grown on nor counted; later ones, if time matters.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            Labels among `classes_`.
        sample_weight : array-like of shape (n_rows,), optional
            `class_weight` plays no part: the probabilities are true rates.

        Returns
        -------
        self
        """
        fitted, rows = self._fitted, self._encode(X)
        labels = fitted.task.read(y, rows.size)
        weights = read_weights(sample_weight, rows.size)
        forest = fitted.forest
        _refuse_training_rows(fitted, fingerprint(rows.X, labels, 1), weights)
        sums = forest.sums(rows, CALIBRATED, self._n_jobs, np.asarray)
        means = forest.means(sums, CALIBRATED, forest.divisor)
        forest = calibrated(forest, means, labels, weights, self._n_jobs)
        out_of_bag = {key: x for key, x in fitted.out_of_bag.items() if key != CALIBRATED}
        self._learned = replace(fitted, forest=forest, out_of_bag=out_of_bag)
        self.estimate = "calibrated"
        return self

    @property
    def classes_(self) -> Any:
        """The labels, sorted; with several outputs, a list of such arrays."""
        return _one_or_all(list(self._task.classes))

    @property
    def n_classes_(self) -> Any:
        """The number of classes; with several outputs, a list of such numbers."""
        return _one_or_all(list(self._task.widths))
