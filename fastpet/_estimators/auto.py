"""The best predictions that fastpet can make with no tuning."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from .._data import vectors
from .._data.labels import accuracy
from .._data.schema import Table
from .._tasks.classification import Classification
from .._tasks.task import Target, Task
from .._training import auto
from .._training.fitted import Fitted
from .._training.recipe import Recipe, Rules
from .._types import Array, Data, Floats, Rows, Seed, State
from .ensemble import EnsembleRegressor
from .predictor import Predictor


class AutoForestClassifier(ClassifierMixin, Predictor[auto.Pool]):
    """Extra trees and boosted trees, pooled by their out-of-bag predictions, with nothing to tune.

    Out-of-bag rows choose when boosting stops and how much each member weighs. A member that adds
    nothing is dropped. The probabilities need no further calibration.

    Parameters
    ----------
    categorical_features : 'from_dtype', None, or a list of names, indices or booleans, \
            default='from_dtype'
        The columns to split as unordered levels. 'from_dtype' takes category, enum and text
        columns.
    threshold : float in [0, 1] or None, default=None
        Of two classes, `predict` gives the second where its probability is at least this. None
        gives the likelier class. It can change after fitting.
    n_jobs : non-zero int or None, default=None
        The number of workers, as in joblib: -1 uses every CPU.
    verbose : int >= 0 or bool, default=0
        Show a progress bar in `fit`.
    random_state : int in [0, 2**32), RandomState or None, default=None
        One seed gives one model, whatever `n_jobs` is.

    Attributes
    ----------
    members_ : dict
        The weight of each member that was kept, by name.
    oob_score_, oob_decision_function_
        The out-of-bag accuracy of the likeliest class, and the probabilities.
    classes_, n_classes_, n_features_in_, feature_names_in_, feature_importances_, n_outputs_
    """

    def __init__(
        self,
        *,
        categorical_features: Any = "from_dtype",
        threshold: float | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self.categorical_features = categorical_features
        self.threshold = threshold
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def _learn_task(self, y: Data, weights: Floats) -> tuple[Task, Array]:
        (labels,) = vectors.read_columns(y, len(weights), 1)
        task, numbers = Classification.learn(labels, weights, None)
        task.decided(np.zeros((0, 2)), self.threshold)  # refuses more classes
        return task, numbers

    def _fit_table(self, table: Table, target: Target) -> auto.Pool:
        recipe = Recipe(
            Rules("gini", 1),
            random_state=self.random_state,
            method="bootstrap",
            estimation_set="all",
            n_jobs=self.n_jobs,
            progress=type(self).__name__ if self.verbose else None,
        )
        return auto.fit_for_classes(recipe, table, target)

    def _from_state(self, state: State) -> auto.Pool:
        return auto.Pool.from_state(state)

    def _predict_rows(self, rows: Rows) -> Floats:
        return self._fitted.predict(rows, self.n_jobs)

    def predict_proba(self, X: Data) -> Floats:
        """Estimate each class's probability, as rows by `classes_`."""
        return self._predict_rows(self._encode(X))

    def predict_log_proba(self, X: Data) -> Floats:
        """The natural logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Data) -> Array:
        """The likeliest class, or that of `threshold`."""
        task = self._fitted.task
        self._check_value("threshold", self.threshold)
        return task.answer(task.decided(self.predict_proba(X), self.threshold))

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """The weighted share of the rows for which `predict` is right."""
        return accuracy(y, self.predict(X), sample_weight)

    @property
    def members_(self) -> dict[str, float]:
        pool = self._fitted
        return {x.name: float(weight) for x, weight in zip(pool.members, pool.weights, strict=True)}

    @property
    def classes_(self) -> Array:
        return self._fitted.task.classes[0]

    @property
    def n_classes_(self) -> int:
        return len(self.classes_)

    @property
    def feature_importances_(self) -> Floats:
        return auto.importances(self._fitted.members, self._fitted.weights)

    @property
    def oob_score_(self) -> float:
        return self._fitted.out_of_bag.score

    @property
    def oob_decision_function_(self) -> Floats:
        return self._fitted.out_of_bag.predictions.copy()


class AutoForestRegressor(EnsembleRegressor):
    """Two kinds of boosted trees, weighted by their out-of-bag predictions, with nothing to tune.

    Out-of-bag rows choose when boosting stops and how much each member weighs. A member that adds
    nothing is dropped.

    Parameters
    ----------
    categorical_features : 'from_dtype', None, or a list of names, indices or booleans, \
            default='from_dtype'
        The columns to split as unordered levels. 'from_dtype' takes category, enum and text
        columns.
    n_jobs : non-zero int or None, default=None
        The number of workers, as in joblib: -1 uses every CPU.
    verbose : int >= 0 or bool, default=0
        Show a progress bar in `fit`.
    random_state : int in [0, 2**32), RandomState or None, default=None
        One seed gives one model, whatever `n_jobs` is.

    Attributes
    ----------
    members_ : dict
        The weight of each member that was kept, by name.
    oob_score_, oob_prediction_
        The out-of-bag R squared, and the predictions.
    n_features_in_, feature_names_in_, is_categorical_, categories_, feature_importances_
    """

    bootstrap = True

    def __init__(
        self,
        *,
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags

    def _learn_task(self, y: Data, weights: Floats) -> tuple[Task, Array]:
        return super()._learn_task(vectors.read_columns(y, len(weights), 1)[0], weights)

    def _train(self, recipe: Recipe, table: Table, target: Target) -> Fitted:
        return auto.fit_for_numbers(recipe, table, target)

    @property
    def members_(self) -> dict[str, float]:
        history = self._fitted.history
        return dict(zip(history["members"].tolist(), history["weights"].tolist(), strict=True))

    @property
    def feature_importances_(self) -> Floats:
        return self._fitted.history["importances"].copy()
