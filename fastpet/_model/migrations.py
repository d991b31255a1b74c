"""The version of what is saved or pickled, and the migrations from earlier ones."""

from dataclasses import replace

import numpy as np

from .._data.schema import Schema
from .._types import State
from .state.arrays import narrowest
from .state.forest import forest_from_state, forest_to_state

FORMAT_VERSION = 4


def check_version(version: object) -> None:
    if type(version) is not int or not 1 <= version <= FORMAT_VERSION:
        raise ValueError(
            f"The model has format version {version!r}, and this fastpet reads versions up to "
            f"{FORMAT_VERSION}. If it comes from a newer fastpet, upgrade."
        )


def upgrade(fitted: State, version: int) -> State:
    """A fitted state of any version, as the present one would have it."""
    for migrate in (_from_version_1, _from_version_2, _from_version_3)[version - 1 :]:
        fitted = migrate(fitted)
    return fitted


def _from_version_1(fitted: State) -> State:
    # Its dates were of our era, and its durations of any size.
    columns = [
        {
            **x,
            "is_ordered": False,
            "is_identifier": False,
            "largest": 1e300 if x["kind"] == "duration" else 2e9,
        }
        for x in fitted["schema"]["special"]
    ]
    fitted = {
        **fitted,
        "schema": {**fitted["schema"], "special": columns, "rounds_to_float32": False},
    }
    if "forest" not in fitted:  # a stack
        return fitted
    if fitted["classes"] is None:
        task = {"name": "regression", "n_targets": 1}
    else:
        output = {"classes": fitted["classes"], "factors": fitted["class_factors"]}
        task = {"name": "classification", "outputs": [output]}
    forest = {
        **fitted["forest"],
        "outputs": [fitted["forest"]],
        **dict.fromkeys(["recodings", "notes", "directions"]),
    }
    out_of_bag: list[State] = [{**x, "scores": {}, "confusion": None} for x in fitted["out_of_bag"]]
    return {
        **fitted,
        "out_of_bag": out_of_bag,
        "task": task,
        "forest": forest,
        "settings": {},
        "sketch": None,
    }


def _with_new_schema(fitted: State) -> State:
    columns = [{**column, "spelling": ""} for column in fitted["schema"]["special"]]
    return {**fitted, "schema": {**fitted["schema"], "special": columns, "was_sparse": False}}


def _from_version_2(fitted: State) -> State:
    if "offsets" in fitted:
        return _auto_classifier(
            {**fitted, "members": list(map(_with_new_schema, fitted["members"]))}
        )
    fitted = _with_new_schema(fitted)
    if "final" in fitted:  # a stack, whose members migrate by themselves
        return {**fitted, "later": None}
    if "steps" in fitted:  # an imputer
        steps = [{**step, **_plain_model(step)} for step in fitted["steps"]]
        return {**fitted, "steps": steps, "held": [[None, None]] * len(fitted["starts"])}
    model = _plain_model(fitted)
    if "members" in fitted["history"]:
        model["parts"] = _auto_regressor_parts(model, fitted["history"])
    return model


def _plain_model(fitted: State) -> State:
    forest, task, history = fitted["forest"], fitted["task"], fitted["history"]
    if task["name"] == "survival":
        task = task | {"n_causes": 1, "has_entries": False}
    leaves: State = {"name": "counts" if task["name"] == "classification" else "vectors"}
    leaves |= {"outputs": forest["outputs"]}
    leaves |= forest["notes"] or dict.fromkeys(["sizes", "losses", "of_splits"])
    if forest.get("members"):
        n_ranks = 2 * len(task["times"]) if "times" in task else len(task["values"])
        leaves |= {"name": "members", "ranks": forest["members"], "n_ranks": n_ranks}
    totals = [{"weights": output["class_totals"]} for output in forest["outputs"]]
    if recodings := forest["recodings"]:  # its tables held NaN, for which 0 now stands
        tables = narrowest(np.nan_to_num(recodings["tables"].astype(np.float64), nan=-1) + 1)
        forest = {**forest, "recodings": {**recodings, "tables": tables, "places": None}}
    forest = {**forest, "leaves": leaves, "totals": totals, "is_clipped": False}

    curves = [output["calibration"] for output in forest["outputs"]]
    calibration = curves[0] and {"outputs": curves, "pools": True, "stakes": None}
    intervals = None
    if "depths" in history and not fitted["changed_by"]:
        intervals = {key: history[key] for key in ("depths", "weights", "table")}
        intervals |= dict.fromkeys(["span", "limits"], task["values"][[0, -1]])
        intervals |= {"n_distinct": len(history["depths"]), "horizons": None, "errors": None}
    origin = fitted["origin"]
    if origin:
        bagging = origin["bagging"] | {"strata": None}
        origin = {**origin, "counted": origin["setup"].split()[1], "bagging": bagging}
    return {
        **{key: fitted[key] for key in ("schema", "changed_by", "settings", "sketch")},
        "task": task,
        **dict.fromkeys(["offset", "spread", "repeats", "clock", "later"]),
        "made": [],
        "parts": [{"forest": forest, "weight": 1.0, "link": {"name": "identity"}, "name": ""}],
        "link": {"name": "identity"},
        "calibration": calibration,
        "held_out": fitted["out_of_bag"],
        "intervals": intervals,
        "origin": origin,
        "trace": {
            "errors": history.get("errors"),
            "sizes": history.get("sizes"),
            "rows": history.get("window"),
        },
    }


def _auto_classifier(pool: State) -> State:
    members, parts = list(map(_plain_model, pool["members"])), []
    for stored, member, weight in zip(pool["members"], members, pool["weights"], strict=True):
        if stored["task"]["name"] == "classification":
            link = "logarithm"
        else:
            is_whole = stored["task"]["n_targets"] == len(pool["offsets"])
            link = "identity" if is_whole else "second class"
        named = {"weight": float(weight), "link": {"name": link}, "name": stored["name"]}
        parts.append(member["parts"][0] | named)
    readout = "frequency" if parts[0]["link"]["name"] == "logarithm" else "mean"
    results = {key: pool[key] for key in ("predictions", "score", "scores", "confusion")}
    return members[0] | {
        "task": {"name": "classification", **pool["task"]},
        "parts": parts,
        "offset": pool["offsets"],
        "link": {"name": "softmax"},
        "held_out": [{"name": readout, "mass": 0.0, **results}],
    }


def _auto_regressor_parts(model: State, history: State) -> list[State]:
    """Its members were one forest, in which each member's trees had a weight of their own."""
    (part,) = model["parts"]
    whole = forest_from_state(part["forest"], Schema.from_state(_schema_from_3(model["schema"])))
    places = np.arange(len(whole.trees))
    runs = np.split(places, np.flatnonzero(np.diff(whole.tree_weights)) + 1)
    if len(runs) != len(history["members"]):  # they weigh the same
        runs = np.array_split(places, len(history["members"]))
    parts = []
    for run, name, weight in zip(runs, history["members"], history["weights"], strict=True):
        forest = replace(
            whole,
            trees=whole.trees[run[0] : run[-1] + 1],
            tree_weights=np.ones(len(run)),
            divisor=weight / whole.tree_weights[run[0]],
        )
        state = forest_to_state(forest) | {"row_digests": part["forest"]["row_digests"][run]}
        parts.append(part | {"forest": state, "weight": float(weight)})
        parts[-1]["name"] = str(name)
    return parts


def _schema_from_3(schema: State) -> State:
    """It goes on reading text as it did, and taking its hours in UTC."""
    new = {"zone": ""} | dict.fromkeys(["marks_new", "is_text", "is_unread"], False)
    special = [x | new | {"spelling": {"format_3": x["spelling"]}} for x in schema["special"]]
    return schema | {"special": special, "takes_infinity": False, "also_missing": ""}


def _from_version_3(fitted: State) -> State:
    fitted = fitted | {"schema": _schema_from_3(fitted["schema"])}
    if "final" in fitted:  # a stack
        later = fitted["later"]
        return fitted | {"later": later and later | {"schema": _schema_from_3(later["schema"])}}
    if "steps" in fitted:  # an imputer
        return fitted | {"steps": list(map(_model_from_3, fitted["steps"]))}
    return _model_from_3(fitted)


def _feature_from_3(feature: State, schema: State) -> State:
    if feature["name"] == "words":
        return feature | {"is_of_any_script": False}
    if feature["name"] != "cross":
        return feature
    # Its numbers had no digit for a missing level.
    base = int(Schema.from_state(schema).n_levels[feature["columns"][1]])
    numbers = [x + x // base for x in feature["pairs"]]
    return {"name": "cross", "columns": feature["columns"], "numbers": numbers}


def _model_from_3(model: State) -> State:
    def with_ending(old: State) -> State:
        if calibration := old["calibration"]:
            curves = [curve | {"is_used": True} for curve in calibration["outputs"]]
            calibration = calibration | {"outputs": curves}
        return old | {"start": old["offset"], "calibration": calibration}

    task, intervals, drift = model["task"], model["intervals"], None
    if intervals and intervals["errors"] is not None:
        drift = intervals | {"powers": np.zeros(2), "units": np.ones(2)}
    if model["offset"] is None and [bool(x["name"]) for x in model["parts"]] == [True]:
        model = model | {"offset": np.zeros(1)}  # a lone member is no plain forest
    return with_ending(model) | {
        "task": task | {"centres": task["expected"]} if task["name"] == "effects" else task,
        "made": [_feature_from_3(x, model["schema"]) for x in model["made"]],
        "intervals": intervals and intervals | {"spread": model["spread"], "residuals": None},
        "later": model["later"] and with_ending(model["later"]),
        "drift": drift,
        "watched": {},
        "has_offsets": False,
        "digests": model["parts"][0]["forest"]["row_digests"],
    }
