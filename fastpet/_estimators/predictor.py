"""What every estimator that learns a task from a table shares."""

from typing import Any, ClassVar, Self

import numpy as np

from .._data import vectors
from .._data.learning import learn_table
from .._data.schema import Table
from .._tasks.task import Target, Task
from .._types import Array, Data, Floats, Rows, Seed
from .base import Estimator, Learned


class Predictor(Estimator[Learned]):
    """A subclass names its task, and says how it fits and predicts tables that are already read."""

    categorical_features: Any = "from_dtype"
    random_state: Seed = None

    # With scikit-learn's metadata routing on, searches pass `groups` along without being asked.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def fit(self, X: Data, y: Data, sample_weight: Data = None, groups: Data = None) -> Self:
        """Grow the trees and fill their leaves. If this fails, the estimator stays as it was.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_rows, n_features)
            Numbers, booleans, text, categories, dates or durations; any cell may be missing.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            Labels, or targets.
        sample_weight : array-like of shape (n_rows,), optional
            A row of weight 2 counts as two rows; one of weight 0 is never drawn or counted.
        groups : array-like of shape (n_rows,), optional
            Rows that repeat a subject. Bags draw whole groups, and out-of-bag results leave out
            the whole group. It has no effect where every tree takes all rows. `GridSearchCV`
            passes it on only after `sklearn.set_config(enable_metadata_routing=True)`.

        Returns
        -------
        self
        """
        self._check_parameters()
        table, target = self._read(X, y, sample_weight, groups)
        self._learned = self._fit_table(table, target)
        return self

    def _read(self, X: Data, y: Data, sample_weight: Data, groups: Data) -> tuple[Table, Target]:
        table = learn_table(X, self.categorical_features)
        weights = vectors.read_weights(sample_weight, table.rows.size)
        task, numbers = self._learn_task(y, weights)
        target = task.target(numbers, weights, vectors.read_groups(groups, table.rows.size))
        vectors.warn_if_too_uneven(target.weights)
        return table, target

    def _learn_task(self, y: Data, weights: Floats) -> tuple[Task, Array]:
        raise NotImplementedError

    def _fit_table(self, table: Table, target: Target) -> Learned:
        raise NotImplementedError

    def _predict_rows(self, rows: Rows) -> Floats:
        """Rows by classes, or by outputs."""
        raise NotImplementedError

    def _encode(self, X: Data) -> Rows:
        return self._schema.encode(X, type(self).__name__)

    @property
    def n_outputs_(self) -> int:
        """The number of columns of y."""
        return int(self._fitted.task.n_outputs)  # type: ignore[attr-defined]

    @property
    def is_categorical_(self) -> Array:
        """A mask of the columns that hold categories, ordered or not."""
        return np.isin(np.arange(self.n_features_in_), list(self._schema.categories))

    @property
    def categories_(self) -> list[Array | None]:
        """For each column, its levels in declared or else sorted order; None if it has none."""
        schema = self._schema
        return [
            np.array(schema.column(index).levels, object) if index in schema.categories else None
            for index in range(schema.n_features)
        ]


def check_predictor(model: Any, purpose: str) -> None:
    if not isinstance(model, Predictor):
        raise TypeError(
            f"{purpose} needs one of fastpet's trees or ensembles of trees, not "
            f"{type(model).__name__}. Of a stack, pass a member, and of a pipeline its last step."
        )
