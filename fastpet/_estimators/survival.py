"""A forest for times to an event."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import Tags

from .._data.vectors import finite_numbers, read_vector, read_weights
from .._tasks.survival import Survival
from .._training.forest import ForestTrainer
from .._types import Array, Data, Floats, Rows
from .ensemble import Ensemble
from .regressor import Predictor


def _survival(incidences: Floats) -> Floats:
    return np.maximum(1 - incidences.sum(axis=1), 0)


@dataclass(eq=False, repr=False, kw_only=True)
class SurvivalForest(Predictor, Ensemble):
    """A random survival forest (Ishwaran and others, 2008 and 2014), for right-censored times.

    y is a frame with the columns `time` and `event`, or scikit-survival's structured array. An
    event is 0 for being censored, and otherwise the number of its cause. A column `entry` says when
    each row came under observation. Trees split by the log-rank test, summed over the causes.
    `predict` gives a risk, which is higher where an event of any cause comes sooner.

    Parameters
    ----------
    n_causes : int from 1 to 32 or None, default=None
        The greatest number that an event may have. None takes the greatest in y, and refuses events
        of 1 and 2 with no 0, which in R mean censored and dead.
    n_estimators, max_depth, min_samples_split, min_samples_leaf, min_weight_fraction_leaf, \
            max_features, max_leaf_nodes, categorical_features, bootstrap, max_samples, \
            oob_score, warm_start, exact, n_jobs, verbose, random_state
        As for `RandomForestRegressor`, but with min_samples_leaf=5, max_features='sqrt'.

    Attributes
    ----------
    unique_times_ : ndarray
        The distinct training times, with those of late entries.
    n_causes_ : int
        The other attributes are those of `RandomForestRegressor`, where a prediction is a risk and
        a score is a concordance.
    """

    n_causes: int | None = None
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 5
    min_weight_fraction_leaf: float = 0.0
    max_features: float | str | None = "sqrt"
    max_leaf_nodes: int | None = None
    bootstrap: bool = True
    max_samples: float | None = None
    oob_score: bool | Callable[[Any, Any], float] = False
    warm_start: bool = False
    exact: bool = False

    _takes_several_outputs = False
    _task_class = Survival

    def _trainer(self) -> ForestTrainer:
        return self._configure(ForestTrainer, criterion="log_rank")

    @property
    def _task_options(self) -> dict[str, Any]:
        return {"n_causes": self.n_causes}

    @property
    def _task(self) -> Survival:
        task = self._fitted.model.task
        assert isinstance(task, Survival)
        return task

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """Harrell's concordance: how often, of two rows, the earlier event has the higher risk."""
        risks, task = self.predict(X)[:, np.newaxis], self._fitted.model.task
        weights = read_weights(sample_weight, len(risks))
        return task.metrics["concordance"].score(task.read(y, len(risks)), risks, weights)

    def predict_survival(self, X: Data, times: Data, given: Data = None) -> Floats:
        """Predict the probability that each row has had no event up to and at each time.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
        times : float or array-like of floats
            In any order. Past the last training time, a curve stays level.
        given : float or array-like of shape (n_rows,), optional
            A time that the row is known to have reached with no event, such as its entry.

        Returns
        -------
        ndarray of shape (n_rows, n_times)
        """
        return self._curves(X, times, given, True, _survival)

    def predict_incidence(self, X: Data, times: Data, given: Data = None) -> Floats:
        """Predict the probability that each row has had an event of each cause by each time.

        Parameters
        ----------
        X, times, given
            As for `predict_survival`, with which the incidences add up to one.

        Returns
        -------
        ndarray of shape (n_rows, n_causes, n_times)
            Cause 1 comes first.
        """
        return self._curves(X, times, given, True, np.asarray)

    def predict_cumulative_hazard(self, X: Data, times: Data) -> Floats:
        """Predict the cumulative hazard of any event, shaped as `predict_survival` is."""
        return self._curves(X, times, None, False, partial(np.sum, axis=1))

    def predict_survival_function(self, X: Data) -> list[Callable[[Data], Floats]]:
        """Each row's survival as a function of time, which scikit-survival's scorers ask for."""
        curves = partial(self._task.curves, self._fitted.model.forest, True)

        def of_row(leaves: Array, times: Data) -> Floats:
            asked = finite_numbers(np.ravel(times), "times")
            found = curves(asked, leaves[np.newaxis], np.array([-np.inf]))
            return _survival(found).reshape(np.shape(times))

        return [partial(of_row, x) for x in self.apply(X)]

    def _curves(
        self,
        X: Data,
        times: Data,
        given: Data,
        of_incidence: bool,
        then: Callable[[Floats], Floats],
    ) -> Floats:
        """`then` takes a block's curves by cause, so that only its results are held whole."""
        model, task, asked = self._served(), self._task, finite_numbers(np.ravel(times), "times")
        forest, starts = model.forest, None
        if given is not None:
            X = model.encode(X)
            given = np.full(X.size, given) if np.ndim(given) == 0 else given
            starts = finite_numbers(read_vector(given, X.size, "given"), "given")

        def of_block(rows: Rows, place: slice) -> Floats:
            own = np.full(rows.size, -np.inf) if starts is None else starts[place]
            return then(task.curves(forest, of_incidence, asked, forest.leaves(rows), own))

        return model.in_blocks(X, of_block, len(forest.trees) + len(asked) * task.n_causes)

    @property
    def unique_times_(self) -> Floats:
        return self._task.times.copy()

    @property
    def n_causes_(self) -> int:
        return self._task.n_causes
