"""The features of _data/features.py, in ONNX."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._data import features
from .._data.features import CYCLE, DAY, Features
from .._data.schema import Schema
from ._graph import ML, Graph

OPERATORS = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div"}


def _as_index(graph: Graph, numbers: str, if_missing: float) -> str:
    known = graph.add("Where", graph.add("IsNaN", numbers), float(if_missing), numbers)
    return graph.cast(known, np.int64)


def _in_local_time(graph: Graph, cells: str, zone: str) -> str:
    """Add each change of the zone's offset that an instant has reached."""
    if zone in ("", "UTC"):
        return cells
    instants = np.arange(*features.ZONED_SECONDS, 900.0)  # clocks change on a quarter of an hour
    offsets = features.utc_offsets(instants, zone).astype(np.float64)
    changes = np.flatnonzero(np.diff(offsets, prepend=np.nan))
    starts = np.r_[-np.inf, instants[changes[1:]]]
    is_reached = graph.cast(graph.add("GreaterOrEqual", cells, starts), np.float64)
    steps = np.diff(offsets[changes], prepend=0)[:, np.newaxis]
    return graph.add("Add", cells, graph.add("MatMul", is_reached, steps))


def _date_part(graph: Graph, cells: str, feature: features.DatePart, schema: Schema) -> str:
    cells = _in_local_time(graph, cells, schema.column(feature.columns[0]).zone)
    days = graph.add("Floor", graph.add("Div", cells, float(DAY)))
    if feature.part == "hour":
        return graph.add("Div", graph.add("Sub", cells, graph.add("Mul", days, float(DAY))), 3600.0)
    places = graph.add("Mod", _as_index(graph, days, 0), np.int64(CYCLE))
    found = graph.cast(graph.add("Gather", features.calendar(feature.part), places), np.float64)
    return graph.add("Where", graph.add("IsNaN", days), np.nan, found)


def _pair(graph: Graph, cells: str, feature: features.Pair, _: Schema) -> str:
    return graph.add(
        OPERATORS[feature.sign], graph.columns(cells, 0, 1), graph.columns(cells, 1, 2)
    )


def _line(graph: Graph, cells: str, feature: features.Line, _: Schema) -> str:
    terms = graph.add("Mul", graph.add("Sub", cells, feature.centres), feature.factors)
    present = graph.add("Where", graph.add("IsNaN", cells), 0.0, terms)
    return graph.add("Gather", graph.add("CumSum", present, 1), [-1], axis=1)


def _cross(graph: Graph, cells: str, feature: features.Cross, schema: Schema) -> str:
    bases = np.array(feature.bases(schema), np.float64)
    digits = graph.add("Where", graph.add("IsNaN", cells), bases - 1, cells)
    terms = graph.add("Mul", digits, bases.prod() / bases.cumprod())
    return _level_of(graph, graph.add("ReduceSum", terms, [1]), feature)


def _numbered(graph: Graph, cells: str, feature: features.Numbered, schema: Schema) -> str:
    is_whole = graph.add("Equal", cells, graph.add("Floor", cells))
    is_small = graph.add("Less", graph.add("Abs", cells), float(feature.MAX_NUMBER))
    return _level_of(
        graph, graph.add("Where", graph.add("And", is_whole, is_small), cells, -1.0), feature
    )


def _level_of(graph: Graph, numbers: str, feature: features.Cross) -> str:
    places = graph.add(
        "LabelEncoder",
        graph.cast(numbers, np.int64),
        domain=ML,
        keys_tensor=graph.tensor(np.array(feature.numbers, np.int64)),
        values_tensor=graph.tensor(np.arange(len(feature.numbers), dtype=np.int64)),
        default_tensor=graph.tensor(np.array([-1], np.int64)),
    )
    return graph.add("Gather", np.append(np.arange(len(feature.numbers)), np.nan), places)


MAKERS: dict[type[features.Feature], Callable[[Graph, str, Any, Schema], str]] = {
    features.DatePart: _date_part,
    features.Pair: _pair,
    features.Line: _line,
    features.Cross: _cross,
    features.Numbered: _numbered,
}


def extend_table(graph: Graph, all_features: Features) -> None:
    """`Features.extend`."""
    schema, columns = all_features.schema, [graph.table]
    for feature, span in all_features:
        if type(feature) not in MAKERS:
            raise ValueError(
                f"to_onnx cannot express the {feature.name} that this model takes from column "
                f"{schema.feature_names()[feature.columns[0]]!r}. To have it read as levels alone, "
                "list it in categorical_features."
            )
        cells = graph.add("Gather", graph.table, list(feature.columns), axis=1)
        singles = graph.cast(MAKERS[type(feature)](graph, cells, feature, schema), np.float32)
        found = graph.cast(singles, np.float64)
        columns.append(graph.add("Where", graph.add("IsInf", singles), np.nan, found))
        if n_levels := all_features.wide.n_levels[span.start]:
            graph.level_indices[span.start] = _as_index(graph, found, n_levels)
    graph.table = graph.add("Concat", *columns, axis=1)
