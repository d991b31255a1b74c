"""Trees whose leaves keep a number."""

from sklearn.base import RegressorMixin

from .._data.schema import Table
from .._tasks.regression import BY_CRITERION, Regression
from .._tasks.task import Task
from .._training.recipe import Rules
from .._types import Array, Data, Floats
from .parameters import REGRESSION_PARAMETERS
from .tree_model import TreeModel


class Regressor(RegressorMixin, TreeModel):
    criterion: str = "squared_error"

    _accepted = REGRESSION_PARAMETERS
    _task_class = Regression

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
            fitted.forest.predict(self._encode(X), self._readout(), self.n_jobs)
        )
