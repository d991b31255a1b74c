"""Everything that fitting learns, in one value that never changes.

A model predicts link(offset + the sum of its parts), where a part is a weighted forest. An
estimator takes a new model in a single assignment, so a failed call leaves it as it was.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._data.features import Feature, Features, Words
from .._data.fingerprints import fingerprint
from .._data.schema import Schema
from .._data.timeline import Clock
from .._data.validation import Repeats
from .._types import Array, Data, Floats, Rows
from .bags import Origin
from .calibration import Calibration
from .forest import Forest
from .held_out import HeldOut
from .intervals import Intervals
from .links import IDENTITY, Link
from .readouts import Readout
from .task import Task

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


class Later(NamedTuple):
    """What takes the place of a model's own values, for rows past the end of training."""

    weights: Floats  # of the parts
    offset: Floats | None
    calibration: Calibration | None
    scores: dict[str, float]  # of the rows that were predicted forward in time


class Trace(NamedTuple):
    """What a fit in rounds passed through."""

    errors: Floats | None = None  # after each round
    held_out_errors: Floats | None = None
    sizes: Array | None = None  # the rows that each round grew on
    rows: Array | None = None  # those that the trees could draw, if not all


@dataclass(frozen=True, eq=False)
class Model:
    schema: Schema
    task: Task
    parts: tuple[Part, ...]
    offset: Floats | None = None
    link: Link = IDENTITY
    calibration: Calibration | None = None  # which comes after the link
    made: tuple[Feature, ...] = ()  # from the columns, for the trees to split on too

    held_out: dict[Readout, HeldOut] = field(default_factory=dict)  # by the first part's readout
    intervals: Intervals | None = None
    spread: Forest | None = None  # predicts the logarithm of the size of errors, up to a constant
    repeats: Repeats | None = None
    clock: Clock | None = None
    later: Later | None = None

    origin: Origin | None = None  # None where seeds do not give the bags
    changed_by: str | None = None  # what made the leaves other than a plain fit's
    trace: Trace = field(default_factory=Trace)
    settings: dict[str, Any] = field(default_factory=dict)  # the parameters that its trees grew by
    sketch: Array | None = None  # of the training rows; see _data/fingerprints.py

    # These come from the estimator as it is now set, and are not saved.
    owner: str = "the model"
    threshold: float | None = None
    n_jobs: int | None = 1

    cache: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)  # made on demand

    @cached_property
    def is_plain(self) -> bool:
        """Whether it is one forest, and not a blend or the steps of boosting."""
        return len(self.parts) == 1 and not self.parts[0].name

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
        for tree in self.all_trees.trees + (self.spread.trees if self.spread else ()):
            splits = tree.splits
            features = np.r_[splits.features[~splits.is_leaf], splits.terms["feature"].ravel()]
            is_read[features[features < len(is_read)]] = is_read[splits.recodings["column"]] = True
        for feature in self.made:
            is_read[list(feature.columns)] |= not isinstance(feature, Words)
        if self.clock:
            is_read[self.clock.column] = True
        return is_read[: self.schema.n_features]

    @property
    def unread_categories(self) -> list[int]:
        return [i for i, x in self.schema.categories.items() if x.levels and not self.is_read[i]]

    @property
    def own_held_out(self) -> HeldOut | None:
        """For the estimate in use."""
        return self.held_out.get(self.forest.readout)

    def with_forest(self, forest: Forest, **changes: Any) -> "Model":
        return replace(self, parts=(Part(forest),), **changes)

    def reading(self, readout: Readout) -> "Model":
        """A plain model under another estimate. Only one that pools is calibrated."""
        if readout.pools:
            return self.with_forest(self.forest.reading(readout))
        return self.with_forest(self.forest.reading(readout), calibration=None, later=None)

    def uncalibrated(self) -> "Model":
        if self.calibration is None:
            return self
        if self.calibration.pools:
            return self.reading(self.forest.plain_readout)
        later = self.later and self.later._replace(calibration=None)
        return replace(self, calibration=None, later=later)

    @cached_property
    def for_later_rows(self) -> "Model":
        assert self.later is not None
        weights, offset, calibration, _ = self.later
        parts = tuple(x._replace(weight=y) for x, y in zip(self.parts, weights, strict=True))
        return replace(self, parts=parts, offset=offset, calibration=calibration, later=None)

    def are_later(self, rows: Rows) -> Array:
        """A mask of the rows that `for_later_rows` answers."""
        if self.later is None or self.clock is None:
            return np.zeros(rows.size, bool)
        return self.clock.horizons(rows) > 0

    def by_time(self, rows: Rows, compute: Callable[["Model", Rows], Array]) -> Array:
        """What `compute` gives for each row, under the model that was validated for its time."""
        is_later = self.are_later(rows)
        if is_later.all() or not is_later.any():
            return compute(self.for_later_rows if is_later.any() else self, rows)
        earlier = compute(self, rows.take(~is_later))
        result = np.empty((rows.size, *earlier.shape[1:]), earlier.dtype)
        result[~is_later] = earlier
        result[is_later] = compute(self.for_later_rows, rows.take(is_later))
        return result

    def encode(self, X: Data) -> Rows:
        return self.features.encode(X, self.owner)

    def total(self, of_parts: list[Floats]) -> Floats:
        """From what each part's forest predicts, to what the link takes."""
        if self.is_plain:
            return of_parts[0]
        terms = (x.weight * x.link(y) for x, y in zip(self.parts, of_parts, strict=True))
        return np.asarray(sum(terms) if self.offset is None else self.offset + sum(terms))

    def finish(self, of_parts: list[Floats]) -> Floats:
        linked = self.link(self.total(of_parts))
        return linked if self.calibration is None else self.calibration(linked)

    def predict(self, rows: Rows, then: Callable[[Floats], Array] = np.asarray) -> Array:
        """Rows by columns: each output's classes in turn, or each output's number."""
        if self.later is not None:
            return self.by_time(rows, lambda model, some: model._predict(some, then))
        return self._predict(rows, then)

    def _predict(self, rows: Rows, then: Callable[[Floats], Array]) -> Array:
        rows = self.features.extend(rows)
        if len(self.parts) == 1:  # block by block, so that all the sums need never exist at once
            return self.forest.predict(rows, self.n_jobs, lambda x: then(self.finish([x])))
        of_parts = [
            forest.predict(rows, self.n_jobs) if weight else np.zeros((rows.size, forest.n_sums))
            for forest, weight, *_ in self.parts
        ]
        return then(self.finish(of_parts))

    def leaves(self, X: Data) -> Array:
        """Each row's leaf in every part's trees."""
        return self.all_trees.leaves(self.features.extend(self.encode(X)), self.n_jobs)

    def staged(self, rows: Rows, step: int = 1) -> Iterator[Floats]:
        """The predictions of the first `step` trees, of twice as many, and so on."""
        is_later, rows = self.are_later(rows), self.features.extend(rows)
        of_parts = [np.zeros((rows.size, part.forest.n_sums)) for part in self.parts]
        for place, part in enumerate(self.parts):
            for stage in part.forest.staged(rows, step):
                of_parts[place] = stage
                found = self.finish(of_parts)
                if is_later.any():
                    found[is_later] = self.for_later_rows.finish([x[is_later] for x in of_parts])
                yield found

    def decide(self, predictions: Floats) -> Floats:
        """Numbers of the same shape, whose greatest marks the class to give."""
        if self.threshold is not None:
            is_second = predictions[:, 1] >= self.threshold
            return np.column_stack([~is_second, is_second])
        if self.calibration is not None and self.calibration.stakes is not None:
            return predictions * self.calibration.stakes
        return predictions

    def answer(self, predictions: Floats) -> Array:
        """What the estimator's `predict` returns for them."""
        return self.task.answer(self.decide(predictions))

    def scales(self, rows: Rows) -> Floats:
        """The likely size of each row's error, up to a factor. The rows have every feature."""
        if self.spread is None:
            return np.ones(rows.size)
        return np.exp(self.spread.predict(rows, self.n_jobs)[:, 0])

    def finish_intervals(self, ends: Floats, scales: Floats, rows: Rows, coverage: float) -> Floats:
        """Keep intervals within the target's bounds, and widen those of later rows."""
        intervals = self.intervals
        assert intervals is not None
        ends = np.clip(ends, *intervals.bounds_for(coverage))
        if self.clock is None or intervals.drift is None:
            return ends
        horizons = self.clock.horizons(rows)
        if (is_later := horizons > 0).any():
            centres = self.predict(rows.take(is_later))[:, 0]
            both = np.c_[scales[is_later], np.abs(centres)]
            reach = intervals.drift.reach(horizons[is_later], both, coverage)
            ends[is_later, 0] = np.minimum(ends[is_later, 0], centres - reach)
            ends[is_later, 1] = np.maximum(ends[is_later, 1], centres + reach)
        return np.clip(ends, *intervals.limits)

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
        """The parts' weights by name, without those that serve only later rows."""
        return {part.name: float(part.weight) for part in self.parts if part.weight}

    def grew_on(self, rows: Rows, y: Array) -> bool:
        """Whether these are the training rows and targets, in their order."""
        return (
            fingerprint(self.schema.blank_unread(rows).X, y, 1).digest
            == self.forest.trees[0].rows_digest
        )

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
