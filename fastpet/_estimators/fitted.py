"""Everything that fitting learns, in one value that never changes.

An estimator takes a new one in a single assignment, so a failed call leaves it as it was.
"""

from dataclasses import asdict, dataclass, field
from typing import NamedTuple

import numpy as np

from .._data.schema import Schema
from .._data.sources import MAX_ROWS
from .._data.vectors import MAX_CLASSES
from .._model.estimates import NAMES, Estimate
from .._model.forest import Forest
from .._model.state import forest_from_state, forest_to_state, read_indices, read_reals, require
from .._training.bags import MAX_DRAWS, METHODS, Bagging
from .._types import Array, Floats, State

FORMAT_VERSION = 1
CHANGES = ("recount", "merge", "distributed.fit")


def check_version(version: object) -> None:
    if version != FORMAT_VERSION or type(version) is not int:
        raise ValueError(
            f"The model has format version {version!r}, and this fastpet reads versions up to "
            f"{FORMAT_VERSION}. If it comes from a newer fastpet, upgrade."
        )


class OutOfBag(NamedTuple):
    predictions: Floats  # rows by classes
    score: float


class Origin(NamedTuple):
    """What it takes to grow a forest on, and to draw its bags again."""

    seed: int
    bagging: Bagging
    setup: str  # must stay the same for the forest to grow on


@dataclass(frozen=True, eq=False)
class Fitted:
    schema: Schema
    forest: Forest
    classes: Array | None  # None in regression
    class_factors: Floats  # from class_weight
    origin: Origin | None = None  # None where seeds do not give the bags
    out_of_bag: dict[Estimate, OutOfBag] = field(default_factory=dict)
    changed_by: str | None = None  # what made the counts other than a plain fit's
    history: dict[str, Array] = field(default_factory=dict)  # of a sequential fit

    def to_state(self) -> State:
        origin = self.origin and {**self.origin._asdict(), "bagging": asdict(self.origin.bagging)}
        return {
            "schema": self.schema.to_state(),
            "forest": forest_to_state(self.forest),
            "classes": None if self.classes is None else classes_to_state(self.classes),
            "class_factors": self.class_factors,
            "origin": origin,
            "out_of_bag": [
                {**estimate._asdict(), **result._asdict()}
                for estimate, result in self.out_of_bag.items()
            ],
            "changed_by": self.changed_by,
            "history": dict(self.history),
        }

    @classmethod
    def from_state(cls, state: State, has_classes: bool) -> "Fitted":
        schema = Schema.from_state(state["schema"])
        classes = classes_from_state(state["classes"]) if has_classes else None
        n_classes = None if classes is None else len(classes)
        forest = forest_from_state(state["forest"], schema.kinds, n_classes)
        out_of_bag = {}
        for item in state["out_of_bag"]:
            predictions = item["predictions"].astype(np.float64)
            require(predictions.shape[1:] == (forest.n_classes,), "out-of-bag results")
            require(item["name"] in (*NAMES, "mean"), "out-of-bag results")
            estimate = Estimate(item["name"], float(item["mass"]))
            out_of_bag[estimate] = OutOfBag(predictions, float(item["score"]))
        require(state["changed_by"] in (None, *CHANGES), "notes")
        return cls(
            schema,
            forest,
            classes,
            read_reals(state, "class_factors", (forest.n_classes,), low=0),
            None if state["origin"] is None else _origin_from_state(state["origin"]),
            out_of_bag,
            state["changed_by"],
            {name: values.copy() for name, values in state["history"].items()},
        )


def classes_to_state(classes: Array) -> Array | list[object]:
    return classes.tolist() if classes.dtype.kind in "OT" else classes


def classes_from_state(stored: Array | list[object]) -> Array:
    classes = np.array(stored, object) if isinstance(stored, list) else stored.copy()
    require(classes.ndim == 1 and 0 < len(classes) <= MAX_CLASSES, "classes")
    require((classes[:-1] < classes[1:]).all(), "classes")
    return classes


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
