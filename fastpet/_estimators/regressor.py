"""Trees whose leaves keep a number."""

from typing import ClassVar

import numpy as np
import scipy.sparse as sp
from sklearn.base import RegressorMixin

from .._data.levels import UNSEEN
from .._data.schema import Table
from .._data.sources import Cells
from .._engine.dependence import expectations
from .._model.monotonic import node_values
from .._model.readouts import MEAN
from .._tasks.regression import BY_CRITERION, Regression
from .._tasks.task import Task
from .._training.recipe import Rules
from .._types import Array, Data, Floats
from .parameters import REGRESSION_PARAMETERS
from .tree_model import TreeModel


class Regressor(RegressorMixin, TreeModel):
    criterion: str = "squared_error"

    _accepted = REGRESSION_PARAMETERS
    _task_class: ClassVar[type[Task]] = Regression

    def _learn_task(self, y: Data, weights: Floats) -> tuple[Task, Array]:
        return BY_CRITERION[self.criterion][0].learn(y, weights)

    def _rules(self, table: Table) -> Rules:
        return super()._rules(table)._replace(criterion=BY_CRITERION[self.criterion][1])

    def predict(self, X: Data) -> Floats:
        """Predict each row's target.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_outputs)
        """
        fitted = self._fitted
        return fitted.task.answer(
            fitted.forest.predict(self._encode(X), self._readout(), self._n_jobs)
        )

    def _compute_partial_dependence_recursion(self, grid: Array, features: Array) -> Floats:
        """scikit-learn's `partial_dependence` calls this for what it takes to be its own trees."""
        forest = self._fitted.forest
        schema = self._schema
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
        totals = np.zeros((len(forest.outputs), len(grid)))
        for tree, weight in zip(forest.trees, forest.tree_weights / forest.divisor, strict=True):
            for total, tallies, output in zip(
                totals, tree.leaves.tallies, forest.outputs, strict=True
            ):
                values = node_values(tree.splits, tallies, MEAN, output, forest.directions).ravel()
                total += weight * expectations(
                    tree.splits, forest.kinds, tree.covers(), values, X, known
                )
        return totals
