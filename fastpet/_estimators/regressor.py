"""Estimators that predict numbers."""

from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
from sklearn.base import RegressorMixin

from .._data.levels import UNSEEN
from .._data.sources import Cells, open_source
from .._engine.dependence import expectations
from .._model.monotonic import node_values
from .._model.task import Task
from .._sklearn import OwnPartialDependence
from .._tasks.regression import Regression
from .._types import Array, Data, Floats
from .parameters import REGRESSION_PARAMETERS
from .tree_model import TreeModel


class Predictor(TreeModel):
    """Its answer for a row is numbers, though they need not be estimates of y."""

    _accepted = REGRESSION_PARAMETERS

    def predict(self, X: Data) -> Floats:
        """Predict each row's target, or whatever number the class describes.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_outputs)
        """
        model = self._model()
        return model.task.answer(model.predict(X))

    @property
    def oob_prediction_(self) -> Floats:
        """Out-of-bag `predict` of the training rows; NaN for one that every tree drew."""
        return self._fitted.model.task.answer(self._held_out("oob_prediction_").predictions)


class Regressor(RegressorMixin, OwnPartialDependence, Predictor):
    _task_class: ClassVar[type[Task]] = Regression

    @property
    def _task_options(self) -> dict[str, Any]:
        criterion = getattr(self, "criterion", "squared_error")
        return {"n_outputs": None if self._takes_several_outputs else 1, "criterion": criterion}

    def _expected_at(self, grid: Array, places: Array, table: Data) -> Floats:
        forest = self._fitted.model.forest
        schema = self._schema
        features = _in_training_order(places, table, schema.names)
        order = np.argsort(features)
        columns = [schema.column(features[i]).encode(Cells(list(grid[:, i]))) for i in order]
        for values, index in zip(columns, features[order], strict=True):
            values[(values == UNSEEN) & (index in schema.categories)] = np.nan
        starts = np.arange(0, grid.size + 1, len(order), dtype=np.int32)
        stored = (
            np.transpose(columns).ravel(),
            np.tile(features[order], len(grid)).astype(np.int32),
            starts,
        )
        X = schema.checked(sp.csr_array(stored, (len(grid), schema.n_features))).X
        known = np.isin(np.arange(schema.n_features), features)
        totals = np.zeros((len(forest.totals), len(grid)))
        for tree, weight in zip(forest.trees, forest.tree_weights / forest.divisor, strict=True):
            for total, tallies in zip(totals, tree.leaves.tallies, strict=True):
                values = node_values(
                    tree.splits, tallies, forest.readout, forest.totals[0], forest.clipping
                )
                total += weight * expectations(
                    tree.splits, forest.kinds, tree.covers(), values.ravel(), X, known
                )
        return totals


def _in_training_order(features: Array, table: Data, names: tuple[str, ...] | None) -> Array:
    given = None if table is None else open_source(table).names
    if not names or not given:
        return features
    if lacking := [given[place] for place in features if given[place] not in names]:
        raise ValueError(f"The model was not fitted on the columns {lacking}.")
    return np.array([names.index(given[place]) for place in features])
