"""A model, and the record of its fit."""

from collections.abc import Iterable
from dataclasses import asdict

import numpy as np

from ..._data.features import Features
from ..._data.schema import Schema
from ..._data.sources import MAX_ROWS
from ..._data.validation import Repeats
from ..._types import State
from ..bags import MAX_DRAWS, METHODS, Bagging, Origin
from ..calibration import Calibration
from ..intervals import Intervals
from ..links import link_from_state
from ..model import Model, Part
from ..readouts import CALIBRATED, READOUTS
from ..record import FitRecord, HeldOut, Trace
from ..task import Task
from .arrays import read_indices, read_reals, require
from .forest import forest_from_state, forest_to_state

CHANGES: tuple[str, ...] = (
    "recount",
    "merge",
    "distributed.fit",
    "from_sklearn",
    "from_lightgbm",
    "from_xgboost",
)
CHANGES += ("a fit on a sample of a lazy table",)


def model_to_state(model: Model) -> State:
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
        "start": model.start,
        "calibration": model.calibration and model.calibration.to_state(),
        "intervals": model.intervals and model.intervals.to_state(),
    }


def record_to_state(record: FitRecord) -> State:
    origin = record.origin
    return {
        "held_out": [
            {"name": readout.name, "mass": readout.mass, **result._asdict()}
            for readout, result in record.held_out.items()
        ],
        "origin": origin and origin._asdict() | {"bagging": asdict(origin.bagging)},
        "changed_by": record.changed_by,
        "trace": record.trace._asdict(),
        "settings": dict(record.settings),
        "watched": record.watched,
        "has_offsets": record.has_offsets,
        "digests": np.array(record.digests, np.uint64),
        "sketch": record.sketch,
        "repeats": record.repeats and record.repeats._asdict(),
    }


def read_ending(state: State, task: Task) -> State:
    """The start and the calibration."""
    start, calibration = state["start"], state["calibration"]
    return {
        "start": None if start is None else read_reals(state, "start", (len(start),)),
        "calibration": calibration and Calibration.from_state(calibration, task.widths),
    }


def _read_part(state: State, schema: Schema) -> Part:
    require(type(state["weight"]) is float and 0 <= state["weight"] < 1e100, "weights")
    forest = forest_from_state(state["forest"], schema)
    return Part(forest, state["weight"], link_from_state(state["link"]), str(state["name"]))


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


def check_parts(model: Model) -> None:
    require(not model.is_plain or model.task.fits(model.forest.trees[0].leaves), "leaves")
    nothing = [np.zeros((0, part.forest.n_sums)) for part in model.parts]
    require(model.finish(nothing).shape == (0, sum(model.task.widths)), "parts")


def model_from_state(state: State, tasks: Iterable[type[Task]]) -> Model:
    """`tasks` are those that it may have."""
    schema = Schema.from_state(state["schema"])
    by_name = {x.name: x for x in tasks if hasattr(x, "name")}
    if state["task"]["name"] not in by_name:
        raise ValueError("its task is not that of its class")
    task = by_name[state["task"]["name"]].from_state(state["task"])
    features = Features.from_state(state["made"], schema)
    require(state["parts"], "parts")
    model = Model(
        schema,
        task,
        tuple(_read_part(part, features.wide) for part in state["parts"]),
        link=task.link if task.link.to_state() == state["link"] else link_from_state(state["link"]),
        **read_ending(state, task),
        made=features.made,
        intervals=state["intervals"] and Intervals.from_state(state["intervals"], features.wide),
    )
    if model.calibration and model.calibration.pools:
        model = model.reading(CALIBRATED)
    check_parts(model)
    return model


def record_from_state(state: State, model: Model) -> FitRecord:
    held_out = {}
    for item in state["held_out"]:
        readout = READOUTS[item["name"]](item["mass"] and float(item["mass"]))
        held_out[readout] = HeldOut.from_state(item, sum(model.task.widths))
    digests, repeats = read_indices(state, "digests", None, 2**64), state["repeats"]
    require(len(digests) in (0, 1, len(model.forest.trees)), "notes")
    require(state["changed_by"] in (None, *CHANGES), "notes")
    return FitRecord(
        held_out,
        None if state["origin"] is None else _read_origin(state["origin"]),
        state["changed_by"],
        Trace(**{key: x.copy() for key, x in state["trace"].items() if x is not None}),
        dict(state["settings"]),
        {x: {k: v.astype(np.float64) for k, v in y.items()} for x, y in state["watched"].items()},
        bool(state["has_offsets"]),
        tuple(digests.tolist()),
        None if state["sketch"] is None else read_indices(state, "sketch", None, 2**64).copy(),
        None if repeats is None else Repeats(int(repeats["n_rows"]), int(repeats["n_copies"])),
    )
