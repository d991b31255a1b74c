"""What both gradient boosters share."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.metrics import check_scoring

from .._data.schema import Schema
from .._data.sources import take_rows
from .._data.validation import Validation
from .._data.vectors import read_weights
from .._model.bags import draw_seed
from .._model.model import Model
from .._model.task import Task
from .._tasks.losses import Loss
from .._training.boosting.booster import BoostingRules
from .._training.boosting.fit import Boosting, Scorer, Stopping, fit_booster
from .._training.examples import Examples
from .._training.fit import marks_of
from .._training.forgetting import without_unread_columns
from .._training.recipe import NO_LIMIT, Recipe
from .._types import Array, Data, Floats
from .tree_model import TreeModel

AUTO_STOPPING_ROWS = 10_000
MAX_COLUMNS = {"no_interactions": 1, "pairwise": 2}


class Booster(TreeModel):
    loss: str
    learning_rate: float
    max_iter: int
    l2_regularization: float
    max_bins: int
    interaction_cst: Any
    warm_start: bool
    early_stopping: bool | str
    scoring: Any
    validation_fraction: float | None
    n_iter_no_change: int
    tol: float

    _takes_several_outputs = False

    def _loss_for(self, task: Task) -> Loss:
        raise NotImplementedError

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        groups: Data = None,
        *,
        X_val: Data = None,
        y_val: Data = None,
        sample_weight_val: Data = None,
    ) -> Self:
        """Grow the rounds. If this fails, the estimator stays as it was.

        Parameters
        ----------
        X, y, sample_weight
            As for `RandomForestClassifier.fit`, with one output.
        groups : array-like of shape (n_rows,), optional
            Rows that early stopping holds out together, as it does a row's copies.
        X_val, y_val, sample_weight_val : optional
            The rows to stop by, in place of a share of X.

        Returns
        -------
        self
        """
        examples = own = self._read(X, y, sample_weight, groups)
        tables = [X]
        if (X_val is None) != (y_val is None) or (X_val is None and sample_weight_val is not None):
            raise ValueError("X_val and y_val go together, and sample_weight_val needs both.")
        if X_val is not None and self.early_stopping is False:
            raise ValueError("X_val is for early stopping, but early_stopping is False.")
        n_rows, n_given = examples.table.rows.size, 0
        if X_val is not None:
            more = examples.table.schema.encode(X_val, type(self).__name__)
            truth = examples.target.task.read(y_val, more.size)
            examples = examples.extended(more, truth, read_weights(sample_weight_val, more.size))
            tables, n_given = [X, X_val], more.size

        def rows_of(rows: Array) -> Data:
            return take_rows(tables[-1], rows - n_rows) if rows[0] >= n_rows else take_rows(X, rows)

        model = self._fit_examples(examples, n_given, rows_of)
        if n_given and model.sketch is not None:
            model = replace(model, sketch=marks_of(self._recipe(own), own)[2])
        self._learned = without_unread_columns(model, own)
        return self

    def _fit_examples(
        self, examples: Examples, n_given: int = 0, rows_of: Callable[[Array], Data] | None = None
    ) -> Model:
        """The last `n_given` rows are for early stopping. `rows_of` gives rows as the user did."""
        schema, target = examples.table.schema, examples.target
        loss = self._loss_for(target.task)
        loss.check(target.y[0], target.weights)
        earlier = self._fitted if self.warm_start and self.__sklearn_is_fitted__() else None
        seed = earlier.forest.trees[0].seed if earlier else draw_seed(self.random_state) >> 11
        stopping, n_rows = None, examples.table.rows.size
        is_long = np.count_nonzero(target.weights) > AUTO_STOPPING_ROWS
        stops_early = is_long if self.early_stopping == "auto" else self.early_stopping
        if n_given or stops_early:
            is_held_out = np.arange(n_rows) >= n_rows - n_given if n_given else None
            if not n_given and self.validation_fraction is not None:
                examples = examples.validated(self.time_column)
                is_held_out = self._hold_out(examples, seed)
            weights = examples.evidence()
            if n_given:  # as in scikit-learn, class_weight is not for rows that the user kept back
                weights[-n_given:] = Validation(target.sample_weights[-n_given:]).evidence()
            scorer = (
                None if self.scoring == "loss" else self._scorer(examples, weights, loss, rows_of)
            )
            stopping = Stopping(self.n_iter_no_change, self.tol, is_held_out, weights, scorer)
        checks = self.early_stopping == "auto" and not (stopping or self.warm_start)
        examples = examples.validated(None) if checks else examples
        how = Boosting(
            self._boosting_rules(schema),
            loss,
            seed,
            self._companies(schema),
            self.max_bins,
            stopping,
            checks,
        )
        recipe: Recipe = replace(self._recipe(examples), n_trees=self.max_iter)
        return fit_booster(recipe, how, examples, earlier)

    def _hold_out(self, examples: Examples, seed: int) -> Array:
        _, target, validation = examples
        share: Any = self.validation_fraction
        share = share / np.count_nonzero(target.weights) if isinstance(share, Integral) else share
        labels = None if target.labels is None else target.labels[0]
        is_held_out = validation.hold_out(share, seed, labels)
        if not (target.weights[is_held_out].any() and target.weights[~is_held_out].any()):
            raise ValueError(
                f"validation_fraction={self.validation_fraction} leaves no rows to stop by, or "
                f"none to grow on: X has {validation.n_units:,} samples or groups."
            )
        return is_held_out

    def _scorer(self, examples: Examples, weights: Floats, loss: Loss, rows_of: Any) -> Scorer:
        (schema, _), target, _ = examples
        task, rate = target.task, check_scoring(self, self.scoring)
        truth = target.y[0] if task.classes is None else task.classes[target.y[0]]

        def score(rows: Array, scores: Floats, model_so_far: Callable[[], Model]) -> float:
            extra = {} if target.is_unweighted else {"sample_weight": weights[rows]}
            if callable(self.scoring) and rows_of:
                return float(rate(self._with(model_so_far()), rows_of(rows), truth[rows], **extra))
            # A named scorer only predicts the rows that it is given, so their scores can stand in.
            stand_in = self._with(_OfScores(schema, task, (), link=loss.link))
            return float(rate(stand_in, scores, truth[rows], **extra))

        return score

    def _boosting_rules(self, schema: Schema) -> BoostingRules:
        share: Any = self.max_features
        return BoostingRules(
            rate=self.learning_rate,
            max_leaves=min(self.max_leaf_nodes or NO_LIMIT, NO_LIMIT),
            min_leaf_rows=min(int(self.min_samples_leaf), NO_LIMIT),
            max_features=NO_LIMIT if share == 1 else math.ceil(share * schema.n_features),
            max_depth=min(self.max_depth or NO_LIMIT, NO_LIMIT),
            max_columns=MAX_COLUMNS.get(str(self.interaction_cst), NO_LIMIT),
            l2=self.l2_regularization,
        )

    def _companies(self, schema: Schema) -> Array:
        """Sets by columns. The columns that `interaction_cst` leaves out make one more set."""
        if isinstance(self.interaction_cst, str | None):
            return np.zeros((0, schema.n_features), bool)
        companies = np.zeros((len(self.interaction_cst) + 1, schema.n_features), bool)
        for company, columns in zip(companies, self.interaction_cst, strict=False):
            if isinstance(columns, str) or not hasattr(columns, "__iter__"):
                raise ValueError(f"interaction_cst needs lists of columns, but has {columns!r}.")
            company[[schema.index_of(column, "interaction_cst") for column in columns]] = True
        companies[-1] = ~companies.any(axis=0)
        return companies

    def _stages(self, model: Model, X: Data) -> Iterator[Floats]:
        return model.staged(model.encode(X), self.n_trees_per_iteration_)

    def staged_predict(self, X: Data) -> Iterator[Array]:
        """Yield `predict` after each round."""
        model = self._model()
        return map(model.answer, self._stages(model, X))

    @property
    def n_trees_per_iteration_(self) -> int:
        return self._fitted.forest.width

    @property
    def is_categorical_(self) -> Any:
        """A mask of the columns that hold categories, or None if there are none."""
        return super().is_categorical_ if self._schema.categories else None

    @property
    def n_iter_(self) -> int:
        return len(self._fitted.all_trees.trees) // self.n_trees_per_iteration_

    @property
    def train_score_(self) -> Floats:
        return -np.asarray(self._fitted.trace.errors)

    @property
    def validation_score_(self) -> Floats:
        return -np.asarray(self._fitted.trace.held_out_errors)

    @property
    def do_early_stopping_(self) -> bool:
        return bool(len(self.train_score_))


class _OfScores(Model):
    """Takes scores in place of a table."""

    def encode(self, X: Data) -> Any:
        return X

    def predict(self, rows: Any, then: Callable[[Floats], Array] = np.asarray) -> Array:
        return then(self.link(rows))
