"""The model as a whole."""

from dataclasses import asdict
from typing import Any

import numpy as np

from ..._data.features import Features
from ..._data.schema import Schema
from ..._data.sources import MAX_ROWS
from ..._data.timeline import Clock
from ..._data.validation import Repeats
from ..._types import State
from ..bags import MAX_DRAWS, METHODS, Bagging, Origin
from ..calibration import Calibration
from ..held_out import HeldOut
from ..intervals import Intervals
from ..links import link_from_state
from ..model import Later, Model, Part, Trace
from ..readouts import CALIBRATED, READOUTS
from ..task import TASKS, Task
from .arrays import read_indices, read_reals, require
from .forest import forest_from_state, forest_to_state

CHANGES = ("recount", "merge", "distributed.fit", "from_sklearn")


def model_to_state(model: Model) -> State:
    origin, later = model.origin, model.later
    return {
        "schema": model.schema.to_state(),
        "made": model.features.to_state(),
        "task": {"name": model.task.name, **model.task.to_state()},
        "parts": [
            {
                "forest": forest_to_state(part.forest),
                "weight": float(part.weight),
                "link": part.link.to_state(),
                "name": part.name,
            }
            for part in model.parts
        ],
        "link": model.link.to_state(),
        **_ending_to_state(model),
        "held_out": [
            {"name": readout.name, "mass": readout.mass, **result._asdict()}
            for readout, result in model.held_out.items()
        ],
        "intervals": model.intervals and model.intervals.to_state(),
        "spread": model.spread and forest_to_state(model.spread),
        "repeats": model.repeats and model.repeats._asdict(),
        "clock": model.clock and model.clock._asdict(),
        "later": later and later._asdict() | _ending_to_state(later),
        "origin": origin and origin._asdict() | {"bagging": asdict(origin.bagging)},
        "changed_by": model.changed_by,
        "trace": model.trace._asdict(),
        "settings": dict(model.settings),
        "sketch": model.sketch,
    }


def _ending_to_state(source: Model | Later) -> State:
    calibration = source.calibration and source.calibration.to_state()
    return {"offset": source.offset, "calibration": calibration}


def _read_ending(state: State, task: Task) -> State:
    offset, calibration = state["offset"], state["calibration"]
    return {
        "offset": None if offset is None else read_reals(state, "offset", (len(offset),)),
        "calibration": calibration and Calibration.from_state(calibration, task.widths),
    }


def _read_part(state: State, schema: Schema) -> Part:
    require(type(state["weight"]) is float and 0 <= state["weight"] < 1e100, "weights")
    forest = forest_from_state(state["forest"], schema)
    return Part(forest, state["weight"], link_from_state(state["link"]), str(state["name"]))


def _read_later(state: State, task: Task, n_parts: int) -> Later:
    scores = {str(name): float(score) for name, score in state["scores"].items()}
    weights = read_reals(state, "weights", (n_parts,), low=0)
    return Later(weights, scores=scores, **_read_ending(state, task))


def _read_clock(state: State, schema: Schema) -> Clock:
    require(type(state["column"]) is int and 0 <= state["column"] < schema.n_features, "times")
    return Clock(state["column"], float(state["end"]))


def _read_origin(state: State) -> Origin:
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
    strata = None
    if stored["strata"] is not None:
        strata = read_indices(stored, "strata", n_units, n_units).copy()
        require(np.bincount(strata).all(), "bags")
    bagging = Bagging(**{**stored, "units": units, "strata": strata})
    return Origin(state["seed"], bagging, str(state["counted"]), str(state["setup"]))


def model_from_state(state: State) -> Model:
    def if_any(key: str, read: Any, *arguments: Any) -> Any:
        return None if state[key] is None else read(state[key], *arguments)

    schema = Schema.from_state(state["schema"])
    task = TASKS[state["task"]["name"]].from_state(state["task"])
    features = Features.from_state(state["made"], schema)
    parts = tuple(_read_part(part, features.wide) for part in state["parts"])
    held_out = {}
    for item in state["held_out"]:
        readout = READOUTS[item["name"]](item["mass"] and float(item["mass"]))
        held_out[readout] = HeldOut.from_state(item, sum(task.widths))
    require(parts and state["changed_by"] in (None, *CHANGES), "notes")
    model = Model(
        schema,
        task,
        parts,
        link=link_from_state(state["link"]),
        **_read_ending(state, task),
        made=features.made,
        held_out=held_out,
        intervals=if_any("intervals", Intervals.from_state),
        spread=if_any("spread", forest_from_state, features.wide),
        repeats=if_any("repeats", lambda x: Repeats(int(x["n_rows"]), int(x["n_copies"]))),
        clock=if_any("clock", _read_clock, schema),
        later=if_any("later", _read_later, task, len(parts)),
        origin=if_any("origin", _read_origin),
        changed_by=state["changed_by"],
        trace=Trace(**{key: x.copy() for key, x in state["trace"].items() if x is not None}),
        settings=dict(state["settings"]),
        sketch=if_any("sketch", lambda _: read_indices(state, "sketch", None, 2**64).copy()),
    )
    if model.calibration and model.calibration.pools:
        model = model.reading(CALIBRATED)
    require(not model.is_plain or task.fits(model.forest.trees[0].leaves), "leaves")
    for version in [model, model.for_later_rows] if model.later else [model]:
        nothing = [np.zeros((0, part.forest.n_sums)) for part in version.parts]
        require(version.finish(nothing).shape == (0, sum(task.widths)), "parts")
    return model
