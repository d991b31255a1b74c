"""Estimators whose sum takes an offset before its link. An exposure's offset is its logarithm."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.metrics import d2_pinball_score, r2_score

from .._data.labels import accuracy
from .._data.vectors import finite_numbers, read_vector, read_weights
from .._model.links import IDENTITY, Exp, Link, SecondClass, Softmax
from .._model.model import Model
from .._model.record import Fitted
from .._tasks.objectives import Objective, objective_for
from .._tasks.regression import SeveralQuantiles
from .._training.examples import Examples
from .._types import Array, Data, Floats
from .classifier import Classifier, one_or_all
from .regressor import Regressor

NO_EXPOSURE = -700.0  # the logarithm that stands for an exposure of zero


def read_offsets(
    offset: Data, exposure: Data, n_rows: int, n_scores: int, link: Link
) -> Floats | None:
    """Rows by scores."""
    offsets = None
    if offset is not None:
        offset = np.full(n_rows, offset) if np.ndim(offset) == 0 else offset
        columns = (
            [read_vector(offset, n_rows, "offset")]
            if np.ndim(offset) == 1
            else np.asarray(offset).T
        )
        is_shared = len(columns) == 1 and link != Softmax()
        if (len(columns) != n_scores and not is_shared) or len(columns[0]) != n_rows:
            raise ValueError(
                f"offset needs the shape {(n_rows, n_scores)}, not {np.shape(offset)}."
            )
        offsets = np.column_stack([finite_numbers(x, "offset") for x in columns]) + np.zeros(
            n_scores
        )
    if exposure is None:
        return offsets
    if link != Exp():
        raise ValueError("exposure is for the losses 'poisson', 'tweedie' and 'gamma'. See offset.")
    exposure = np.full(n_rows, exposure) if np.ndim(exposure) == 0 else exposure
    amounts = finite_numbers(read_vector(exposure, n_rows, "exposure"), "exposure")
    if (amounts < 0).any():
        raise ValueError(
            f"exposure cannot be negative, but row {amounts.argmin()} has {amounts.min():g}."
        )
    logs = np.log(amounts, out=np.full(n_rows, NO_EXPOSURE), where=amounts > 0)[:, np.newaxis]
    return logs + (np.zeros(n_scores) if offsets is None else offsets)


def with_offsets(
    examples: Examples, objective: Objective | None, offset: Data, exposure: Data
) -> Examples:
    """A row that had no exposure could show nothing, and is left out."""
    if offset is None and exposure is None:
        return examples
    table, target, validation = examples
    objective, y = objective_for(target.task, objective).bound_to(target, validation.groups)
    n_scores = len(objective.start(y, target.weights))
    offsets = np.asarray(read_offsets(offset, exposure, table.rows.size, n_scores, objective.link))
    if exposure is not None and (is_absent := offsets[:, 0] < NO_EXPOSURE / 2).any():
        if len(rows := np.flatnonzero(is_absent & target.y.any(axis=0))):
            raise ValueError(f"Row {rows[0]} has an exposure of zero, but a target that is not.")
        weights, offsets[is_absent] = (
            read_weights(validation.weights * ~is_absent, len(is_absent)),
            0,
        )
        examples = Examples(
            table, target.task.target(target.y, weights), replace(validation, weights=weights)
        )
    return examples.with_offsets(np.ascontiguousarray(offsets.T))


def offsets_reader(
    model: Model, offset: Data, exposure: Data = None
) -> Callable[[int], Floats | None]:
    """For a model's prediction of so many rows."""
    n_scores = 1 if model.start is None else len(model.start)
    if offset is not None and n_scores == 2 and model.link == Softmax() and np.ndim(offset) < 2:
        return lambda n: SecondClass()(np.asarray(read_offsets(offset, None, n, 1, IDENTITY)))
    return partial(read_offsets, offset, exposure, n_scores=n_scores, link=model.link)


def predicted(model: Model, X: Data, offset: Data, exposure: Data = None) -> Floats:
    if offset is None and exposure is None:
        return model.predict(X)
    found = model.predict_beside(X, offsets_reader(model, offset, exposure))
    return found if exposure is None else np.where(found < np.exp(NO_EXPOSURE / 2), 0, found)


def require_offsets(fitted: Fitted, *given: Data) -> None:
    if fitted.record.has_offsets and all(x is None for x in given):
        raise ValueError(
            "This model was fitted with an offset or exposure, so `score` needs it too. For a "
            "search, call sklearn.set_config(enable_metadata_routing=True), which passes it on."
        )


class OffsetClassifier(Classifier):
    __metadata_request__fit: ClassVar[dict[str, Any]] = {"groups": True, "offset": True}
    __metadata_request__score: ClassVar[dict[str, Any]] = {"offset": True}

    def predict_proba(
        self, X: Data, estimate: Any = None, m: Any = None, *, offset: Data = None
    ) -> Any:
        """Estimate each class's probability.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
        estimate, m : None
            They are for forests.
        offset : array-like of shape (n_rows,) or (n_rows, n_classes), optional
            Added to the log odds of the second of two classes, or else to each class's.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            With several columns of labels, there is a list of such arrays.
        """
        model = self._model(estimate, m)
        return one_or_all(model.task.by_output(predicted(model, X, offset)))

    def predict_log_proba(
        self, X: Data, estimate: Any = None, m: Any = None, *, offset: Data = None
    ) -> Any:
        """The natural logarithm of `predict_proba`, which has the same arguments."""
        found = self.predict_proba(X, estimate, m, offset=offset)
        with np.errstate(divide="ignore"):
            return list(map(np.log, found)) if isinstance(found, list) else np.log(found)

    def predict(
        self, X: Data, estimate: Any = None, m: Any = None, *, offset: Data = None
    ) -> Array:
        """The likeliest class, or that of `threshold`. The arguments are `predict_proba`'s."""
        model = self._model(estimate, m)
        return (
            model.predict(X, model.answer)
            if offset is None
            else model.answer(predicted(model, X, offset))
        )

    def score(self, X: Data, y: Data, sample_weight: Data = None, *, offset: Data = None) -> float:
        """The weighted share of the rows for which `predict` is right."""
        require_offsets(self._fitted, offset)
        return accuracy(y, self.predict(X, offset=offset), sample_weight)


class OffsetRegressor(Regressor):
    __metadata_request__fit: ClassVar[dict[str, Any]] = {
        "groups": True,
        "offset": True,
        "exposure": True,
    }
    __metadata_request__score: ClassVar[dict[str, Any]] = {"offset": True, "exposure": True}

    def predict(self, X: Data, exposure: Data = None, *, offset: Data = None) -> Floats:
        """Predict each row's target.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
        exposure : float or array-like of shape (n_rows,), optional
            Multiplies the rate that a Poisson, Tweedie or gamma model gives.
        offset : float or array-like of shape (n_rows,), optional
            Added to the trees' sum before the link.

        Returns
        -------
        ndarray of shape (n_rows,), or with a column for each target or quantile
        """
        model = self._model()
        return model.task.answer(predicted(model, X, offset, exposure))

    def score(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        *,
        exposure: Data = None,
        offset: Data = None,
    ) -> float:
        """R squared or, for several quantiles, the mean share of their loss that is explained."""
        require_offsets(self._fitted, offset, exposure)
        found = self.predict(X, exposure, offset=offset)
        if not isinstance(self._fitted.model.task, SeveralQuantiles):
            return float(r2_score(y, found, sample_weight=sample_weight))
        pairs = zip(found.T, self.get_params()["quantile"], strict=True)
        return float(
            np.mean(
                [d2_pinball_score(y, x, sample_weight=sample_weight, alpha=a) for x, a in pairs]
            )
        )
