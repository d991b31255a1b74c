"""Everything that fitting learns, in one value that never changes.

An estimator takes a new one in a single assignment, so a failed call leaves it as it was.
"""

import math
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._data.schema import Schema
from .._data.sources import MAX_ROWS
from .._model.forest import Forest
from .._model.readouts import READOUTS, Readout
from .._model.state.arrays import read_indices, require
from .._model.state.forest import forest_from_state, forest_to_state
from .._tasks.classification import Classification
from .._tasks.quantiles import QuantileRegression
from .._tasks.regression import MedianRegression, PoissonRegression, Regression
from .._tasks.survival import Survival
from .._tasks.task import Target, Task
from .._types import Array, Floats, State
from .bags import MAX_DRAWS, METHODS, Bagging

TASKS: list[type[Task]] = [
    Classification,
    Regression,
    PoissonRegression,
    MedianRegression,
    QuantileRegression,
    Survival,
]
MAX_CONFUSED = 100  # classes
CHANGES = ("recount", "merge", "distributed.fit", "from_sklearn")


class OutOfBag(NamedTuple):
    predictions: Floats  # rows by the forest's columns
    score: float
    scores: dict[str, float]  # by the task's named metrics
    confusion: Array | None  # of one output of a few classes: true by predicted

    @classmethod
    def of(
        cls, target: Target, predictions: Floats, metric: Any = None, threshold: float | None = None
    ) -> "OutOfBag":
        """Rows that weigh nothing, or that no tree left out, are not scored."""
        task = target.task
        rows = ~np.isnan(predictions[:, 0]) & (target.sample_weights > 0)
        if not rows.any():
            return cls(predictions, math.nan, {}, None)
        y, known = target.y[:, rows], predictions[rows]
        names = [x for x in task.metrics if x != "roc_auc" or x == metric or max(task.widths) == 2]
        decided = task.decided(known, threshold)
        scores = {x: task.named_score(x, y, decided if x == "error_rate" else known) for x in names}
        score = (
            scores[metric]
            if isinstance(metric, str)
            else task.score(y, decided, metric if callable(metric) else None)
        )
        confusion, width = None, known.shape[1]
        if task.has_counts and task.n_outputs == 1 and width <= MAX_CONFUSED:
            confusion = np.bincount(
                y[0] * width + decided.argmax(axis=1), minlength=width**2
            ).reshape(width, width)
        return cls(predictions, score, scores, confusion)

    @classmethod
    def from_state(cls, state: State, width: int) -> "OutOfBag":
        predictions = state["predictions"].astype(np.float64)
        confusion = state["confusion"]
        require(predictions.shape[1:] == (width,), "out-of-bag results")
        require(confusion is None or confusion.shape == (width, width), "out-of-bag results")
        scores = {str(name): float(score) for name, score in state["scores"].items()}
        return cls(predictions, float(state["score"]), scores, confusion)


class Origin(NamedTuple):
    """What it takes to grow a forest on, and to draw its bags again."""

    seed: int
    bagging: Bagging
    setup: str  # must stay the same for the forest to grow on


@dataclass(frozen=True, eq=False)
class Fitted:
    schema: Schema
    forest: Forest
    task: Task
    origin: Origin | None = None  # None where seeds do not give the bags
    out_of_bag: dict[Readout, OutOfBag] = field(default_factory=dict)
    changed_by: str | None = None  # what made the counts other than a plain fit's
    history: dict[str, Array] = field(default_factory=dict)  # of a sequential fit
    settings: dict[str, Any] = field(default_factory=dict)  # the parameters that its trees grew by
    sketch: Array | None = None  # of the training rows; see fingerprints.py
    cache: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)  # made on demand

    def to_state(self) -> State:
        origin = self.origin and {**self.origin._asdict(), "bagging": asdict(self.origin.bagging)}
        return {
            "schema": self.schema.to_state(),
            "task": {"name": self.task.name, **self.task.to_state()},
            "forest": forest_to_state(self.forest),
            "origin": origin,
            "out_of_bag": [
                {"name": readout.name, "mass": readout.mass, **result._asdict()}
                for readout, result in self.out_of_bag.items()
            ],
            "changed_by": self.changed_by,
            "history": dict(self.history),
            "settings": dict(self.settings),
            "sketch": self.sketch,
        }

    @classmethod
    def from_state(cls, state: State) -> "Fitted":
        schema = Schema.from_state(state["schema"])
        task = {task.name: task for task in TASKS}[state["task"]["name"]].from_state(state["task"])
        forest = forest_from_state(
            state["forest"], schema, task.widths, task.has_counts, task.n_ranks
        )
        out_of_bag = {}
        for item in state["out_of_bag"]:
            readout = READOUTS[item["name"]](item["mass"] and float(item["mass"]))
            out_of_bag[readout] = OutOfBag.from_state(item, forest.width)
        require(state["changed_by"] in (None, *CHANGES), "notes")
        return cls(
            schema,
            forest,
            task,
            None if state["origin"] is None else _origin_from_state(state["origin"]),
            out_of_bag,
            state["changed_by"],
            {name: values.copy() for name, values in state["history"].items()},
            dict(state["settings"]),
            None if state["sketch"] is None else read_indices(state, "sketch", None, 2**64).copy(),
        )


def _origin_from_state(state: State) -> Origin:
    stored = state["bagging"]
    n_rows, n_units, n_draws = sizes = [stored[name] for name in ("n_rows", "n_units", "n_draws")]
    require(all(type(number) is int for number in [*sizes, state["seed"]]), "bags")
    require(0 < n_units <= n_rows <= MAX_ROWS and 0 < n_draws <= MAX_DRAWS, "bags")
    require(stored["method"] in METHODS and 0 <= stored["deviation"] < np.inf, "bags")
    require(0 <= state["seed"] < 2**63, "bags")
    if stored["units"] is None:
        require(n_units == n_rows, "bags")
        units = None
    else:
        units = read_indices(stored, "units", n_rows, n_units + 1).copy()
    return Origin(state["seed"], Bagging(**{**stored, "units": units}), str(state["setup"]))
