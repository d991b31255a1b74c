"""What both gradient boosters share."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from .._data.batches import in_memory
from .._data.schema import Table
from .._data.sources import take_rows
from .._data.validation import Validation
from .._data.vectors import read_groups, read_weights
from .._model.model import Model
from .._model.record import Fitted
from .._recipes.time.trainers import TimedBoosterTrainer
from .._threads import ALLOWED
from .._training.boosting.trainer import BoosterTrainer
from .._training.boosting.watching import Watched
from .._training.examples import Examples
from .._types import Array, Data, Floats
from .offsets import offsets_reader, with_offsets
from .scoring import by_name, of_predictions, rate
from .tree_model import TreeModel

OWN = "own"  # what a saved model has in place of a loss that the user wrote


class Given(NamedTuple):
    """The arguments of `fit` for one set of rows."""

    X: Data
    y: Data
    sample_weight: Data
    groups: Data
    offset: Data = None
    exposure: Data = None

    def check_beside(self, own: "Given") -> None:
        """These are the rows to watch."""
        if self.X is None or self.y is None:
            if any(x is not None for x in self):
                raise ValueError(
                    "X_val and y_val go together, and the other vectors for them need both."
                )
            return
        for name in ("offset", "exposure"):
            if (getattr(own, name) is None) != (getattr(self, name) is None):
                raise ValueError(f"With X_val, {name} and {name}_val go together.")

    def read_like(self, own: Examples, trainer: BoosterTrainer) -> Examples:
        schema, task = own.table.schema, own.target.task
        rows = schema.encode(self.X, trainer.name)
        weights = read_weights(self.sample_weight, rows.size)
        target = task.target(task.read(self.y, rows.size), weights)
        validation = Validation(weights, read_groups(self.groups, rows.size))
        examples = Examples(Table(schema, rows), target, validation)
        return with_offsets(examples, trainer.objective, self.offset, self.exposure)


@dataclass(eq=False, repr=False, kw_only=True)
class BoostedTrees(TreeModel):
    learning_rate: float = 0.1
    max_iter: int = 100
    max_leaf_nodes: int | None = 31
    max_depth: int | None = None
    min_samples_leaf: int = 20
    l2_regularization: float | None = None
    max_features: float = 1.0
    max_bins: int = 255
    subsample: float | str = "auto"
    l1_regularization: float = 0.0
    min_child_weight: float | None = None
    min_split_gain: float = 0.0
    max_delta_step: float | None = None
    monotonic_cst: Any = None
    interaction_cst: Any = None
    warm_start: bool = False
    early_stopping: bool | str = "auto"
    validation_fraction: float | None = 0.1
    n_iter_no_change: int = 10
    tol: float = 1e-7
    n_jobs: int | None = None
    verbose: int = 0

    _default_jobs = ALLOWED

    @property
    def _scoring(self) -> dict[str, Any]:
        return by_name(getattr(self, "scoring", "loss"))

    def _trainer(self) -> BoosterTrainer:
        threshold = getattr(self, "threshold", None)
        scorers = {
            name: None if x == "loss" else partial(of_predictions, x, threshold)
            for name, x in self._scoring.items()
        }
        return self._configure(TimedBoosterTrainer, scorers=scorers)

    def _fit(self, own: Given, held_out: Given, callbacks: Any) -> Self:
        self._check_parameters()
        held_out.check_beside(own)
        callbacks = [callbacks] if callable(callbacks) else list(callbacks or ())
        if not all(map(callable, callbacks)):
            raise ValueError("callbacks must be a list of functions of the round and the scores.")
        trainer = replace(self._trainer(), callbacks=callbacks)
        own, held_out = Given(*trainer.gather(*own)), Given(*in_memory(*held_out))
        examples = trainer.read(*own[:4])
        examples = with_offsets(examples, trainer.objective, own.offset, own.exposure)
        if held_out.X is not None:
            trainer = replace(trainer, kept_back=held_out.read_like(examples, trainer))

        def score_model(scorer: Any, watched: Watched) -> float:
            """A user's function may do anything, so it gets an estimator and their own rows."""
            rows, n_own = watched.rows, examples.table.rows.size
            if rows[0] >= n_own:
                X = take_rows(held_out.X, rows - n_own)
            else:
                X = own.X.rows.take(rows) if isinstance(own.X, Table) else take_rows(own.X, rows)
            return rate(scorer, self._with(Fitted(watched.model_so_far())), X, watched)

        scorers = dict(trainer.scorers)
        if examples.target.offsets is None:  # or else only the scores so far hold the offsets
            scorers |= {k: partial(score_model, x) for k, x in self._scoring.items() if callable(x)}
        self._learned = replace(trainer, scorers=scorers).fit(examples)
        return self

    def _saved_parameters(self) -> dict[str, Any]:
        given = super()._saved_parameters()
        return given if isinstance(given.get("loss", ""), str) else given | {"loss": OWN}

    def _stages(
        self, model: Model, X: Data, offset: Data, exposure: Data = None
    ) -> Iterator[Floats]:
        rows = model.encode(X)
        offsets = offsets_reader(model, offset, exposure)(rows.size)
        return model.staged(rows, self.n_trees_per_iteration_, offsets)

    def staged_predict(
        self, X: Data, *, offset: Data = None, exposure: Data = None
    ) -> Iterator[Array]:
        """Yield `predict` after each round."""
        model = self._model()
        return map(model.answer, self._stages(model, X, offset, exposure))

    @property
    def n_trees_per_iteration_(self) -> int:
        return self._fitted.model.forest.n_trees_a_round

    @property
    def best_iteration_(self) -> int:
        return self.n_iter_

    @property
    def evals_result_(self) -> dict[str, dict[str, Floats]]:
        return copy.deepcopy(self._fitted.record.watched)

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
        return bool(len(self.train_score_)) and self.early_stopping is not False
