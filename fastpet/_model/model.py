"""All that prediction needs, in one value that never changes.

A model predicts calibration(link(start + the sum of its parts)), where a part is a weighted forest.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from .._data.batches import LazyTable
from .._data.features import Feature, Features, Words
from .._data.schema import Schema
from .._data.sources import is_lazy
from .._engine.nodes import mark_columns
from .._types import Array, Data, Floats, Reader, Rows
from .blocks import in_blocks
from .calibration import Calibration
from .forest import Forest
from .intervals import Intervals
from .links import IDENTITY, Link
from .readouts import Readout
from .task import Task

CACHED_SETTINGS = 8
FEW_ROWS = 8
MAX_EXPORTED_DEPTH = 5_000  # ONNX Runtime crashes at ten times this


class Part(NamedTuple):
    forest: Forest
    weight: float = 1.0
    link: Link = IDENTITY  # which comes before the weight
    name: str = ""  # a plain forest has none

    def cut_after(self, n_trees: int) -> tuple["Part", ...]:
        """Two parts that add up to this one, whose trees must be steps."""
        trees, weights = self.forest.trees, self.forest.tree_weights
        halves = slice(n_trees), slice(n_trees, None)
        forests = (replace(self.forest, trees=trees[x], tree_weights=weights[x]) for x in halves)
        return tuple(self._replace(forest=forest) for forest in forests)


class Serving(NamedTuple):
    """What comes from the estimator as it is now set, and is not saved."""

    owner: str = "the model"  # its name, for messages
    threshold: float | None = None
    n_jobs: int | None = 1


def at_threshold(probabilities: Floats, threshold: float) -> Floats:
    """Of two classes: 1 for the one to give, and 0 for the other."""
    is_second = probabilities[:, 1] >= threshold
    return np.column_stack([~is_second, is_second])


@dataclass(frozen=True, eq=False)
class Model:
    schema: Schema
    task: Task
    parts: tuple[Part, ...]
    start: Floats | None = None  # None for a plain forest, which has one part and adds nothing
    link: Link = IDENTITY
    calibration: Calibration | None = None
    made: tuple[Feature, ...] = ()  # from the columns, for the trees to split on too
    intervals: Intervals | None = None
    serving: Serving = Serving()  # noqa: RUF009

    @cached_property
    def is_plain(self) -> bool:
        """Whether it is one forest, and not a blend or the steps of boosting."""
        return self.start is None and len(self.parts) == 1

    @property
    def n_jobs(self) -> int | None:
        return self.serving.n_jobs

    @cached_property
    def features(self) -> Features:
        return Features(self.schema, self.made)

    @property
    def forest(self) -> Forest:
        """Of the first part, which is mostly the only one."""
        return self.parts[0].forest

    @cached_property
    def all_trees(self) -> Forest:
        """Every part's trees, for finding leaves alone."""
        if len(self.parts) == 1:
            return self.forest
        return replace(self.forest, trees=tuple(x for y in self.parts for x in y.forest.trees))

    @cached_property
    def is_read(self) -> Array:
        """A mask of the columns that a tree splits, by themselves or in a feature. Words are
        taken from the text itself, and so need none of its levels."""
        is_read = np.zeros(self.features.wide.n_features, bool)
        spread = self.intervals and self.intervals.spread
        for tree in self.all_trees.trees + (spread.trees if spread else ()):
            mark_columns(tree.splits, is_read)
        for feature in self.made:
            is_read[list(feature.columns)] |= not isinstance(feature, Words)
        return is_read[: self.schema.n_features]

    @property
    def unread_categories(self) -> list[int]:
        return [i for i, x in self.schema.categories.items() if x.levels and not self.is_read[i]]

    def with_forest(self, forest: Forest) -> Self:
        return replace(self, parts=(Part(forest),))

    def with_calibration(self, calibration: Calibration | None) -> Self:
        return replace(self, calibration=calibration)

    def reading(self, readout: Readout) -> Self:
        """A plain model under another estimate. Only one that pools is calibrated."""
        model = self.with_forest(self.forest.reading(readout))
        return model if readout.pools else model.with_calibration(None)

    def uncalibrated(self) -> Self:
        if self.calibration is None:
            return self
        if self.calibration.pools:
            return self.reading(self.forest.plain_readout)
        return self.with_calibration(None)

    @cached_property
    def _served(self) -> dict[tuple[Any, ...], Self]:
        return {}

    def served(
        self,
        owner: str,
        threshold: float | None,
        n_jobs: int | None,
        readout: Readout | None = None,
    ) -> Self:
        """Kept, as making it takes longer than predicting a row."""
        if (found := self._served.get(key := (owner, threshold, n_jobs, readout))) is None:
            self.task.check_threshold(threshold)
            found = self.reading(readout) if readout and self.is_plain else self
            if len(self._served) >= CACHED_SETTINGS:
                self._served.clear()
            found = self._served[key] = replace(found, serving=Serving(owner, threshold, n_jobs))
        return found

    def versions_for(self, rows: Rows) -> list[tuple["Model", Array | slice]]:
        """The models that answer these rows, each with its own. They all have the same trees."""
        return [(self, slice(None))]

    @cached_property
    def has_versions(self) -> bool:
        return False

    def by_version(self, rows: Rows, compute: Callable[["Model", Rows], Array]) -> Array:
        versions = self.versions_for(rows)
        if len(versions) == 1:
            return compute(versions[0][0], rows)
        found = [compute(model, rows.take(own)) for model, own in versions]
        result = np.empty((rows.size, *found[0].shape[1:]), found[0].dtype)
        for (_, own), some in zip(versions, found, strict=True):
            result[own] = some
        return result

    def open(self, X: Data) -> Reader:
        """X is a user's table, or one that has been opened or encoded already."""
        if isinstance(X, Reader):
            return X
        return Reader.of(X) if isinstance(X, Rows) else self.features.open(X, self.serving.owner)

    def encode(self, X: Data) -> Rows:
        return self.open(X).whole()

    def in_blocks(self, X: Data, compute: Callable[[Rows, slice], Array], width: int) -> Array:
        """Threads encode each block, make its features, and give it and its place to `compute`."""
        table, extend = self.open(X), self.features.extend
        if self.made:
            table = table._replace(width=self.features.wide.n_features)
        n_trees = len(self.all_trees.trees)
        return in_blocks(table, lambda x, y: compute(extend(x), y), width, n_trees, self.n_jobs)

    def total(self, of_parts: list[Floats]) -> Floats:
        """From what each part's forest predicts, to what the link takes."""
        if self.is_plain:
            return of_parts[0]
        total: Any = None
        for (_, weight, link, _), own in zip(self.parts, of_parts, strict=True):
            term = link(own) if weight == 1 else weight * link(own)
            total = term if total is None else total + term
        found: Floats = total if self.start is None else self.start + total
        return found

    def finish(self, of_parts: list[Floats], offsets: Floats | None = None) -> Floats:
        total = self.total(of_parts)
        linked = self.link(total if offsets is None else total + offsets)
        return linked if self.calibration is None else self.calibration(linked)

    def of_parts(self, rows: Rows) -> list[Floats]:
        """Of one block, which has every feature."""
        return [
            forest.predict(rows) if weight else np.zeros((rows.size, forest.n_sums))
            for forest, weight, _, _ in self.parts
        ]

    def predict_block(self, rows: Rows) -> Floats:
        if self.has_versions:
            return self.by_version(rows, lambda model, own: model.finish(model.of_parts(own)))
        return self.finish(self.of_parts(rows))

    def predict(self, X: Data, then: Callable[[Floats], Array] = np.asarray) -> Array:
        """Rows by columns: each output's classes in turn, or each output's number. `then` takes
        them block by block, so that they need never all exist at once."""
        if (
            self.schema.is_ready(X) and len(X) <= FEW_ROWS
        ):  # the loop would take longer than they do
            return then(self.predict_block(self.features.extend(self.schema.read_array(X))))
        if is_lazy(X):
            return np.concatenate(
                [self.predict(x.to_native(), then) for x in LazyTable(X).frames()]
            )
        return self.in_blocks(X, lambda x, _: then(self.predict_block(x)), self.forest.n_sums)

    def predict_beside(self, X: Data, read_offsets: Callable[[int], Floats | None]) -> Floats:
        """With offsets, rows by scores, added to the sum before the link."""
        table = self.open(X)
        offsets = read_offsets(table.size)

        def of_block(rows: Rows, place: slice) -> Floats:
            found = np.empty((rows.size, 0))
            for model, own in self.versions_for(rows):
                shift = None if offsets is None else offsets[place][own]
                some = model.finish(model.of_parts(rows.take(own)), shift)
                found = found if found.shape[1] else np.empty((rows.size, some.shape[1]))
                found[own] = some
            return found

        return self.in_blocks(table, of_block, self.forest.n_sums)

    def leaves(self, X: Data, then: Callable[[Array], Array] = np.asarray) -> Array:
        """Each row's leaf in every part's trees."""
        forest = self.all_trees
        return self.in_blocks(X, lambda x, _: then(forest.leaves(x)), len(forest.trees))

    def staged(self, rows: Rows, step: int = 1, offsets: Floats | None = None) -> Iterator[Floats]:
        """The predictions of the first `step` trees, of twice as many, and so on."""
        versions, rows = self.versions_for(rows), self.features.extend(rows)
        of_parts = [np.zeros((rows.size, part.forest.n_sums)) for part in self.parts]
        for place, part in enumerate(self.parts):
            for stage in part.forest.staged(rows, step):
                of_parts[place] = stage
                found = self.finish(of_parts, offsets)
                for model, own in versions:
                    if model is not self:
                        found[own] = model.finish(of_parts, offsets)[own]
                yield found

    def decide(self, predictions: Floats) -> Floats:
        """Numbers of the same shape, whose greatest marks the class to give."""
        if self.serving.threshold is not None:
            return at_threshold(predictions, self.serving.threshold)
        if self.calibration is not None and self.calibration.stakes is not None:
            return predictions * self.calibration.stakes
        return predictions

    def answer(self, predictions: Floats) -> Array:
        """What the estimator's `predict` returns for them."""
        return self.task.answer(self.decide(predictions))

    def finish_intervals(self, ends: Floats, scales: Floats, rows: Rows, coverage: float) -> Floats:
        """Keep a block's intervals within the target's bounds."""
        assert self.intervals is not None
        return np.clip(ends, *self.intervals.bounds_for(coverage))

    def importances(self) -> Floats:
        """Each column's share of the decrease in impurity."""
        if self.is_plain:
            return self.forest.importances()
        total = np.zeros(self.features.wide.n_features)
        for name, weight in self.members.items():
            # Steps of boosting shrink as they go, so their shares are not averaged tree by tree.
            decreases = np.zeros_like(total)
            for tree in (x for part in self.parts if part.name == name for x in part.forest.trees):
                decreases[tree.features] += tree.decreases
            total += weight * decreases / (decreases.sum() or 1)
        return self.features.gather(total) / (total.sum() or 1)

    @property
    def members(self) -> dict[str, float]:
        """The parts' weights by name, without those that weigh nothing."""
        return {part.name: float(part.weight) for part in self.parts if part.weight}

    def require_one_output(self, purpose: str) -> None:
        if self.task.n_outputs > 1:
            raise ValueError(
                f"{purpose} cannot take a model of several outputs, and this one has "
                f"{self.task.n_outputs}. Fit a model for each output."
            )

    def require_exportable(self, purpose: str) -> None:
        self.require_axis_splits(purpose)
        depth = max(tree.splits.depth for tree in self.all_trees.trees)
        if depth > MAX_EXPORTED_DEPTH:
            raise ValueError(
                f"A tree is {depth:,} splits deep, and the limit for export is "
                f"{MAX_EXPORTED_DEPTH:,}, as the runtimes recurse. Fit with max_depth."
            )

    def require_axis_splits(self, purpose: str) -> None:
        if self.all_trees.is_oblique:
            raise ValueError(
                f"{purpose} needs splits that test one column, and this model has oblique splits, "
                "on sums of several."
            )
