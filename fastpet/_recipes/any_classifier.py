"""Cross-validation that copes with rare classes, for stacking and for comparing estimates."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from .._data import vectors
from .._data.labels import read_labels
from .._data.learning import learn_table, open_for_training
from .._data.schema import Schema
from .._data.sources import take_rows
from .._data.validation import Validation
from .._tasks.regression import Regression
from .._training.examples import Examples
from .._types import Array, Data, Floats
from .time.timeline import Timeline, find_timeline


class LabelledTable:
    """A user's table with its checked vectors, for fitting any classifier on any of its rows."""

    def __init__(self, X: Data, y: Data, sample_weight: Data, groups: Data) -> None:
        self.X, self.source = X, open_for_training(X)
        self.n_rows = n_rows = self.source.shape[0]
        self.classes, self.labels = read_labels(y, n_rows)
        self.groups = vectors.read_groups(groups, n_rows)
        self._given_groups = groups
        self.validation = Validation(vectors.read_weights(sample_weight, n_rows), self.groups)
        self.weights = None if sample_weight is None else self.validation.weights

    def validate(self, time_column: Any) -> tuple[Schema, Timeline] | None:
        """Look for copies. If the table has a time, return its schema and that."""
        try:
            table = learn_table(self.X, "from_dtype", self.labels)
        except (TypeError, ValueError):  # other libraries' members may take what fastpet does not
            if time_column not in ("auto", None):
                raise
            return None
        target = Regression(1).target(self.labels[np.newaxis], self.validation.weights)
        examples = Examples(table, target, self.validation).with_copies()
        self.validation, self.groups = examples.validation, examples.validation.units
        timeline = find_timeline(examples, time_column)
        return timeline and (table.schema, timeline)

    def splits(self, cv: Any, seed: int) -> Iterator[tuple[Array, Array]]:
        """Rows to train on and to test. A number of folds means stratified and shuffled."""
        rows = np.arange(self.n_rows)
        if not isinstance(cv, Integral):
            pairs = check_cv(cv).split(self.X, self.classes[self.labels], self._given_groups)
            return ((rows[train], rows[test]) for train, test in pairs)
        n_folds = min(int(cv), self.validation.n_units)
        if n_folds < 2:
            raise ValueError(
                "Cross-validation needs at least 2 folds, and so more than one sample or group."
            )
        folds = self.validation.folds(n_folds, seed, self.labels)
        return ((rows[folds != fold], rows[folds == fold]) for fold in range(n_folds))

    def fit(self, estimator: Any, rows: Array | None = None) -> Any:
        """Fit a clone on some rows, by default on all."""
        chosen = slice(None) if rows is None else rows
        extras = {} if self.weights is None else {"sample_weight": self.weights[chosen]}
        if self.groups is not None and has_fit_parameter(estimator, "groups"):
            extras["groups"] = self.groups[chosen]
        if get_config()["enable_metadata_routing"] and not has_fit_parameter(
            estimator, "sample_weight"
        ):
            # A pipeline, for example, takes whatever its steps have asked for.
            offered = {"sample_weight": self.weights, "groups": self.groups}
            asked = get_routing_for_object(estimator).consumes("fit", offered)
            extras = {
                name: x[chosen] for name, x in offered.items() if name in asked and x is not None
            }
        X = self.X if rows is None else take_rows(self.X, rows)
        return clone(estimator).fit(X, self.classes[self.labels[chosen]], **extras)

    def predict(self, estimator: Any, train: Array, test: Array) -> Floats:
        """The probabilities of all classes, from a clone that is fitted on other rows."""
        fitted = self.fit(estimator, train)
        probabilities = fitted.predict_proba(take_rows(self.X, test))
        return in_columns(probabilities, fitted.classes_, self.classes)


def in_columns(probabilities: Floats, their_classes: Array, classes: Array) -> Floats:
    """Give probability zero to the classes that a model never saw."""
    widened = np.zeros((len(probabilities), len(classes)))
    widened[:, np.searchsorted(classes, their_classes)] = probabilities
    return widened
