"""A trainer is a frozen value that turns a user's table into a model, and the record of its fit."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
from tqdm.auto import tqdm

from .._data import vectors
from .._data.batches import in_memory
from .._data.columnar import is_binned
from .._data.copies import count_repeats
from .._data.fingerprints import digest_table, fingerprint, hash_rows, sketch_of
from .._data.learning import learn_table
from .._data.schema import Schema, Table
from .._data.validation import Repeats, Validation
from .._model.model import Serving
from .._model.record import Fitted
from .._model.task import Task
from .._threads import local_threads
from .._types import Array, Data, Floats, Seed
from .._warnings import warn
from .examples import Examples


@dataclass(frozen=True, kw_only=True)
class Trainer(ABC):
    """Its fields are named as the estimators' parameters are. A subclass writes `train`."""

    task_class: type[Task]
    task_options: Mapping[str, Any] = field(default_factory=dict)  # for its `learn`
    name: str = "the model"
    earlier: Fitted | None = None  # which the fit adds to

    categorical_features: Any = "from_dtype"
    monotonic_cst: Any = None
    time_column: Any = "auto"  # only passed on
    threshold: float | None = None
    n_jobs: int | None = 1
    verbose: int = 0
    random_state: Seed = None

    reads_words: ClassVar[bool] = False

    @property
    def learns_from_held_out(self) -> bool:
        """Whether held-out rows shape its answers, so that copies matter."""
        return False

    def fit_table(self, X: Data, y: Data, sample_weight: Data, groups: Data) -> Fitted:
        return self.fit(self.read(*self.gather(X, y, sample_weight, groups)))

    def gather(self, X: Data, *vectors: Data) -> tuple[Data, ...]:
        """X, y, the weights and any other vectors, in memory. Of a lazy X, they name columns."""
        return in_memory(X, *vectors)

    def read(self, X: Data, y: Data, sample_weight: Data, groups: Data) -> Examples:
        table = self.read_table(X, y)
        n_rows = table.rows.size
        if self.time_column not in ("auto", None):
            table.schema.index_of(self.time_column, "time_column")
        weights = vectors.read_weights(sample_weight, n_rows)
        task, numbers = self.learn_task(y, weights)
        target = task.target(numbers, weights)
        vectors.warn_if_too_uneven(target.weights)
        if task.labels and n_rows > 20 and 2 * max(task.widths) > n_rows:
            warn(
                f"y has {max(task.widths)} classes in only {n_rows} rows. If it is a quantity, "
                "this looks like regression, and needs a regressor."
            )
        examples = Examples(table, target, Validation(weights, vectors.read_groups(groups, n_rows)))
        return examples.with_copies(self.n_jobs) if self.learns_from_held_out else examples

    def read_table(self, X: Data, y: Data) -> Table:
        return learn_table(X, self.categorical_features, y, self.reads_words, n_jobs=self.n_jobs)

    def learn_task(self, y: Data, weights: Floats) -> tuple[Task, Array]:
        task, numbers = self.task_class.learn(y, weights, **self.task_options)
        task.check_threshold(self.threshold)
        return task, numbers

    @abstractmethod
    def train(self, examples: Examples) -> Fitted:
        """Grow the trees. A trial needs no more than this."""

    def fit(self, examples: Examples) -> Fitted:
        return self.finish(self.train(examples), examples)

    def finish(self, fitted: Fitted, examples: Examples) -> Fitted:
        """Forget the columns that no tree reads, so that no file holds their values, and note how
        the training rows are known again by the other columns."""
        (_, rows), target, validation = examples
        model, n_threads = fitted.model, local_threads(self.n_jobs)
        schema, intervals = model.schema.without(model.unread_categories), model.intervals
        intervals = intervals and intervals._replace(table=digest_table(schema.as_read(rows)))
        model = replace(model, schema=schema, intervals=intervals, serving=self.serving)
        fitted = Fitted(model, fitted.record).noting(has_offsets=target.offsets is not None)
        if is_binned(rows.X):  # which no user's rows would match
            return fitted
        digest, hashes = fingerprint(examples.table.schema.as_read(rows), target.y, n_threads)
        with_targets = (hashes + np.uint64(3) * hash_rows(target.y.T, n_threads))[
            target.weights > 0
        ]
        if any(column.is_unread for column in schema.categories.values()):
            digest, hashes = fingerprint(schema.as_read(rows), target.y, n_threads)
        return fitted.noting(
            digests=(digest,),
            sketch=sketch_of(hashes, target.weights) if target.task.labels else None,
            repeats=Repeats(count_repeats(with_targets), validation.n_copies),
        )

    @property
    def serving(self) -> Serving:
        return Serving(self.name, self.threshold, self.n_jobs)

    @property
    def progress(self) -> str | None:
        """The title of a progress bar."""
        return self.name if self.verbose else None

    def directions(self, examples: Examples) -> Array | None:
        return read_directions(self.monotonic_cst, examples.table.schema, examples.target.task)


def read_directions(constraints: Any, schema: Schema, task: Task) -> Array | None:
    """Of `monotonic_cst`. A dict or a pandas Series goes by its keys."""
    if constraints is None:
        return None
    if isinstance(constraints, Mapping) or hasattr(constraints, "items"):
        by_column = {schema.index_of(key, "monotonic_cst"): x for key, x in constraints.items()}
        constraints = [by_column.get(index, 0) for index in range(schema.n_features)]
    given = np.asarray(constraints)
    if given.shape != (schema.n_features,):
        raise ValueError(
            f"monotonic_cst needs an item for each of the {schema.n_features} columns, and has "
            f"{len(given)}."
        )
    if not np.isin(given, (-1, 0, 1)).all():
        raise ValueError(f"monotonic_cst takes only -1, 0 and 1, and has {np.unique(given)}.")
    directions = given.astype(np.int8)
    unordered = np.flatnonzero(directions * schema.kinds)
    if len(unordered):
        raise ValueError(
            f"monotonic_cst constrains column {schema.feature_names()[unordered[0]]!r}, whose "
            "categories have no order. Make it an ordered category."
        )
    return task.constrained(directions)


def with_progress(
    items: Iterable[Any], title: str | None, total: int | None, unit: str
) -> Iterable[Any]:
    return tqdm(items, title, total, unit=unit) if title else items


def check_more_trees(n_wanted: int, n_earlier: int, parameter: str) -> None:
    if n_wanted < n_earlier:
        raise ValueError(
            f"warm_start only adds to a model, but {parameter} is {n_wanted} and the model already "
            f"has {n_earlier}."
        )
    if n_wanted == n_earlier:
        warn(f"warm_start has nothing to add, as the model already has {parameter}={n_wanted}.")


@contextmanager
def progress_bar(
    title: str | None, total: int, unit: str
) -> Iterator[Callable[[int, dict[str, float]], None]]:
    """It shows from now on, and is moved by some steps and given the metrics to show."""
    if title is None:
        yield lambda steps, values: None
        return
    with tqdm(desc=title, total=total, unit=unit) as bar:

        def move(steps: int, values: dict[str, float]) -> None:
            bar.set_postfix(values, refresh=False)
            bar.update(steps)

        yield move
