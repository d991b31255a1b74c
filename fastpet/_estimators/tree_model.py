"""What every estimator that holds one model of trees shares."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
import scipy.sparse as sp
from sklearn.utils import Tags

from .._data.batches import LazyTable
from .._data.sources import is_lazy
from .._model.model import Model
from .._model.readouts import Readout
from .._model.record import Fitted, HeldOut
from .._model.task import Task
from .._recipes.saving import fitted_from_state, fitted_to_state
from .._sklearn import as_configured
from .._training.streaming import can_grow_on_a_sample, fit_lazy
from .._training.trainer import Trainer
from .._types import Array, Data, Floats, Seed, State
from .base import Estimator

SomeTrainer = TypeVar("SomeTrainer", bound=Trainer)


@dataclass(eq=False, repr=False, kw_only=True)
class TreeModel(Estimator[Fitted]):
    """A subclass lists its parameters, and writes `_trainer`."""

    categorical_features: Any = "from_dtype"
    random_state: Seed = None

    _task_class: ClassVar[type[Task]]
    _takes_several_outputs: ClassVar[bool] = True
    _default_jobs: ClassVar[int | None] = None  # what n_jobs=None stands for

    # With scikit-learn's metadata routing on, searches pass `groups` along without being asked.
    __metadata_request__fit: ClassVar[dict[str, Any]] = {"groups": True}

    def fit(self, X: Data, y: Data, sample_weight: Data = None, groups: Data = None) -> Self:
        """Grow the trees and fill their leaves. If this fails, the estimator stays as it was.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_rows, n_features)
            Numbers, booleans, text, categories, dates or durations; any cell may be missing. It may
            be a polars LazyFrame, a DuckDB relation or an Arrow dataset, whose columns y and the
            other vectors then name.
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
        trainer = self._trainer()
        if is_lazy(X) and y is not None and can_grow_on_a_sample(trainer):
            self._learned = fit_lazy(trainer, LazyTable(X, y, sample_weight, groups))
        else:
            self._learned = trainer.fit_table(X, y, sample_weight, groups)
        return self

    def _trainer(self) -> Trainer:
        raise NotImplementedError

    def _configure(self, kind: type[SomeTrainer], **others: Any) -> SomeTrainer:
        """A trainer with those of the parameters that it has a field for, and these others."""
        names = {x.name for x in fields(self)} & {x.name for x in fields(kind)}
        goes_on = getattr(self, "warm_start", False) and self.__sklearn_is_fitted__()
        others = {name: getattr(self, name) for name in names} | {"n_jobs": self._n_jobs} | others
        return kind(
            task_class=self._task_class,
            task_options=self._task_options,
            name=type(self).__name__,
            earlier=self._fitted if goes_on else None,
            **others,
        )

    @property
    def _n_jobs(self) -> int | None:
        return getattr(self, "n_jobs", 1) or self._default_jobs

    @property
    def _task_options(self) -> dict[str, Any]:
        return {}

    def _to_state(self, learned: Fitted) -> State:
        return fitted_to_state(learned)

    def _from_state(self, state: State) -> Fitted:
        return fitted_from_state(state, self._task_class)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        is_constrained = getattr(self, "monotonic_cst", None) is not None
        tags.target_tags.multi_output = self._takes_several_outputs and not is_constrained
        return tags

    def _model(self, estimate: str | None = None, m: float | str | None = None) -> Model:
        """The fitted model as `predict` would use it, given these arguments."""
        if estimate is not None or m is not None:
            raise ValueError(
                f"{type(self).__name__} has just one estimate: estimate and m are for classifiers "
                "whose leaves count rows."
            )
        return self._served()

    def _served(self, readout: Readout | None = None) -> Model:
        """With the parameters that can change after fitting."""
        if (threshold := getattr(self, "threshold", None)) is not None:
            self._check_value("threshold", threshold)
        return self._fitted.model.served(type(self).__name__, threshold, self._n_jobs, readout)

    def _held_out(self, attribute: str) -> HeldOut:
        record = self._fitted.record
        result = record.held_out.get(self._readout())
        if result is not None:
            return result._replace(predictions=result.predictions.copy())
        if record.changed_by:
            why = f"{record.changed_by} leaves no out-of-bag results"
        elif record.held_out:
            why = "it was worked out for another estimate. Fit again, or set the estimate back"
        else:
            why = "it needs a fit with oob_score=True, by an estimator that leaves rows out"
        raise AttributeError(f"{attribute} is not available: {why}.")

    def _readout(self) -> Readout:
        return self._fitted.model.forest.readout

    def apply(self, X: Data) -> Array:
        """Find the leaf that each row reaches in each tree.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_trees)
            Node numbers. A tree's nodes are numbered breadth first, from 0 at the root.
        """
        return self._served().leaves(X)

    def decision_path(self, X: Data) -> tuple[sp.csr_matrix, Array]:
        """Find the nodes that each row passes through.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        indicator : sparse matrix of shape (n_rows, n_nodes)
        n_nodes_ptr : ndarray of shape (n_trees + 1,)
            Tree `i` has the columns from `n_nodes_ptr[i]` to before `n_nodes_ptr[i + 1]`.
        """
        model = self._served()
        indicator, firsts = model.all_trees.paths(model.leaves(X), model.n_jobs)
        return as_configured(indicator), firsts

    @property
    def oob_score_(self) -> float:
        """The unweighted out-of-bag score, over the rows of positive weight that have a result."""
        return self._held_out("oob_score_").score

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the decrease in impurity."""
        return self._fitted.model.importances()

    @property
    def n_outputs_(self) -> int:
        """The number of columns of y."""
        return self._fitted.model.task.n_outputs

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
