"""What both gradient boosters share."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.metrics import check_scoring

from .._data.sources import take_rows
from .._data.vectors import read_weights
from .._model.model import Model, at_threshold
from .._model.record import Fitted
from .._recipes.time.trainers import TimedBoosterTrainer
from .._sklearn import Predicted
from .._training.boosting.stopping import Watched
from .._training.boosting.trainer import BoosterTrainer
from .._types import Array, Data, Floats
from .tree_model import TreeModel


@dataclass(eq=False, repr=False, kw_only=True)
class BoostedTrees(TreeModel):
    learning_rate: float = 0.1
    max_iter: int = 100
    max_leaf_nodes: int | None = 31
    max_depth: int | None = None
    min_samples_leaf: int = 20
    l2_regularization: float = 0.0
    max_features: float = 1.0
    max_bins: int = 255
    monotonic_cst: Any = None
    interaction_cst: Any = None
    warm_start: bool = False
    early_stopping: bool | str = "auto"
    scoring: Any = "loss"
    validation_fraction: float | None = 0.1
    n_iter_no_change: int = 10
    tol: float = 1e-7
    time_column: Any = "auto"
    n_jobs: int | None = -1
    verbose: int = 0

    _takes_several_outputs = False

    def _trainer(self) -> BoosterTrainer:
        scorer = None if self.scoring == "loss" else self._score_predictions
        return self._configure(TimedBoosterTrainer, scorer=scorer)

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
        self._check_parameters()
        if (X_val is None) != (y_val is None) or (X_val is None and sample_weight_val is not None):
            raise ValueError("X_val and y_val go together, and sample_weight_val needs both.")
        if X_val is not None and self.early_stopping is False:
            raise ValueError("X_val is for early stopping, but early_stopping is False.")
        trainer = self._trainer()
        examples = trainer.read(X, y, sample_weight, groups)
        (schema, own), task = examples.table, examples.target.task
        if X_val is not None:
            more = schema.encode(X_val, trainer.name)
            vectors = task.read(y_val, more.size), read_weights(sample_weight_val, more.size)
            trainer = replace(trainer, kept_back=(more, *vectors))

        def score_model(watched: Watched) -> float:
            """A user's function may do anything, so it gets an estimator and their own rows."""
            rows = watched.rows
            table = take_rows(X_val, rows - own.size) if rows[0] >= own.size else take_rows(X, rows)
            return self._score(self._with(Fitted(watched.model_so_far())), table, watched)

        trainer = replace(trainer, scorer=score_model) if callable(self.scoring) else trainer
        self._learned = trainer.fit(examples)
        return self

    def _score(self, estimator: Any, X: Data, watched: Watched) -> float:
        target, y = watched.target, watched.target.y[0, watched.rows]
        classes, extra = target.task.classes, {"sample_weight": watched.weights}
        default = "r2" if classes is None else "accuracy"
        rate = check_scoring(self, self.scoring or default)
        truth = y if classes is None else classes[y]
        return float(rate(estimator, X, truth, **{} if target.is_unweighted else extra))

    def _score_predictions(self, watched: Watched) -> float:
        task, means = watched.target.task, watched.link(watched.scores)
        threshold = getattr(self, "threshold", None)
        answers = task.answer(means if threshold is None else at_threshold(means, threshold))
        return self._score(Predicted(task.classes, watched.scores, means, answers), means, watched)

    def _stages(self, model: Model, X: Data) -> Iterator[Floats]:
        return model.staged(model.encode(X), self.n_trees_per_iteration_)

    def staged_predict(self, X: Data) -> Iterator[Array]:
        """Yield `predict` after each round."""
        model = self._model()
        return map(model.answer, self._stages(model, X))

    @property
    def n_trees_per_iteration_(self) -> int:
        return self._fitted.model.forest.width

    @property
    def is_categorical_(self) -> Any:
        """A mask of the columns that hold categories, or None if there are none."""
        return super().is_categorical_ if self._schema.categories else None

    @property
    def n_iter_(self) -> int:
        return len(self._fitted.model.all_trees.trees) // self.n_trees_per_iteration_

    @property
    def train_score_(self) -> Floats:
        return -np.asarray(self._fitted.record.trace.errors)

    @property
    def validation_score_(self) -> Floats:
        return -np.asarray(self._fitted.record.trace.held_out_errors)

    @property
    def do_early_stopping_(self) -> bool:
        return bool(len(self.train_score_))
