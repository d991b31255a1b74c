"""A model in ONNX: its forests, its links and its answers."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._estimators.access import model_of
from .._model import links
from .._model.calibration import Calibration
from .._model.model import Model
from .._model.task import Task
from .._recipes.time.model import TimedModel
from .._tasks.classification import Classification
from .._tasks.isolation import Isolation
from .._types import Array
from .._version import __version__
from ._graph import ML, Graph, read_inputs, spelling_of_missing
from ._onnx_features import extend_table
from ._onnx_trees import predict_forest

OPSETS = {"": 21, ML: 5}
IR_VERSION = 10


def _logarithm(graph: Graph, x: str, _: Any = None) -> str:
    return graph.add("Log", graph.add("Add", x, links.SMOOTHING))


def _second_class(graph: Graph, x: str, _: Any) -> str:
    return graph.add("Mul", x, [0.0, 1.0])


def _softmax(graph: Graph, x: str, _: Any = None) -> str:
    return graph.add("Softmax", x, axis=1)


def _halving(graph: Graph, x: str, link: links.Halving) -> str:
    return graph.add(
        "Neg", graph.add("Pow", 2.0, graph.add("Div", graph.add("Max", x, 0.0), -link.unit))
    )


def _ratio(graph: Graph, x: str, _: Any) -> str:
    divisors = graph.add("Max", graph.columns(x, 1, 2), np.finfo(float).tiny)
    return graph.add("Div", graph.columns(x, 0, 1), divisors)


LINKS: dict[type[links.Link], Callable[[Graph, str, Any], str]] = {
    links.Identity: lambda graph, x, link: x,
    links.Logarithm: _logarithm,
    links.SecondClass: _second_class,
    links.Sigmoid: lambda graph, x, link: _softmax(graph, _second_class(graph, x, link)),
    links.Softmax: _softmax,
    links.Exp: lambda graph, x, link: graph.add("Exp", x),
    links.Floor: lambda graph, x, link: graph.add("Max", x, 0.0),
    links.Halving: _halving,
    links.Ratio: _ratio,
}


def _linked(graph: Graph, scores: str, link: links.Link) -> str:
    if type(link) not in LINKS:
        raise ValueError(f"to_onnx cannot express this model's link, {link.name!r}.")
    return LINKS[type(link)](graph, scores, link)


def _calibrated(graph: Graph, raw: str, calibration: Calibration) -> str:
    """The formula of _model/calibration.py."""
    ((slopes, offsets, is_used),) = calibration.curves
    width = len(offsets)
    p = graph.columns(raw, 0, width)
    if not is_used:
        return p
    pooled = graph.columns(raw, width, 2 * width) if calibration.pools else p
    totals = graph.add("Max", graph.add("ReduceSum", pooled, [1]), np.finfo(float).tiny)
    q = graph.add("Div", pooled, totals)
    u, v = _logarithm(graph, p), _logarithm(graph, q)
    inputs = [u, graph.add("Sub", v, u), p, graph.add("Sub", q, p)]
    terms = [graph.add("Mul", *pair) for pair in zip(inputs, slopes, strict=True)]
    return _softmax(graph, graph.add("Sum", offsets, *terms))


def _finish(graph: Graph, model: Model, of_parts: list[str]) -> str:
    """`Model.finish`."""
    terms = [
        graph.add("Mul", _linked(graph, scores, part.link), float(part.weight))
        for part, scores in zip(model.parts, of_parts, strict=True)
    ]
    total = graph.add("Sum", *terms)
    total = total if model.start is None else graph.add("Add", model.start, total)
    linked = _linked(graph, total, model.link)
    return linked if model.calibration is None else _calibrated(graph, linked, model.calibration)


def _predict(graph: Graph, model: Model) -> str:
    of_parts = [predict_forest(graph, part.forest, model.features.wide) for part in model.parts]
    predictions = _finish(graph, model, of_parts)
    if not (isinstance(model, TimedModel) and model.later):
        return predictions
    times = graph.columns(graph.table, model.clock.column, model.clock.column + 1)
    is_later = graph.add("Greater", times, model.clock.end)
    return graph.add("Where", is_later, _finish(graph, model.for_later_rows, of_parts), predictions)


def _plain_labels(classes: Array) -> Array:
    if classes.dtype.kind in "biuf":
        types = {"b": bool, "f": np.float64, "u": np.uint64}
        return classes.astype(types.get(classes.dtype.kind, np.int64))
    return (
        classes.astype(str).astype(object) if classes.dtype.kind != "T" else classes.astype(object)
    )


def _give_classes(graph: Graph, model: Model, probabilities: str) -> None:
    """`Model.answer`, and the probabilities."""
    assert model.task.classes is not None
    labels, stakes = (
        _plain_labels(model.task.classes),
        model.calibration and model.calibration.stakes,
    )
    if model.serving.threshold is not None:
        second = graph.add("Gather", probabilities, 1, axis=1)
        winners = graph.cast(
            graph.add("GreaterOrEqual", second, float(model.serving.threshold)), np.int64
        )
    else:
        decided = probabilities if stakes is None else graph.add("Mul", probabilities, stakes)
        winners = graph.add("ArgMax", decided, axis=1, keepdims=0)
    graph.give("label", graph.add("Gather", labels, winners), labels.dtype)
    graph.give("probabilities", probabilities, np.float64, len(labels))


def _give_anomalies(graph: Graph, model: Model, predictions: str) -> None:
    assert isinstance(model.task, Isolation)
    scores = graph.add("Squeeze", predictions, [1])
    is_anomaly = graph.add("Less", scores, model.task.cut)
    graph.give("label", graph.add("Where", is_anomaly, np.int64(-1), np.int64(1)), np.int64)
    graph.give("score", scores, np.float64)


def _give_numbers(graph: Graph, model: Model, predictions: str) -> None:
    graph.give("prediction", graph.add("Squeeze", predictions, [1]), np.float64)


ANSWERS: dict[type[Task], Callable[[Graph, Model, str], None]] = {
    Classification: _give_classes,
    Isolation: _give_anomalies,
}


def to_onnx(
    model: Any,
    estimate: str | None = None,
    m: float | str | None = None,
    *,
    float_inputs: bool = False,
    missing_text: str | None = None,
) -> Any:
    """Convert a model to ONNX, with the same results in ONNX Runtime.

    A model fitted on an array takes one input, `X`, of that array's type. One fitted on a frame
    takes each column by name, with shape (n_rows, 1): text as text, dates as seconds from 1970.
    A missing number is NaN. Missing text is the empty string or, if that was a level, the
    spelling under "missing_text" in the model's metadata.

    Parameters
    ----------
    model : fitted fastpet tree or ensemble of trees, without oblique splits
    estimate, m : optional
        As for `predict_proba`.
    float_inputs : bool, default=False
        Take every column of numbers as float64. An input of integers or booleans has no way to
        say that a cell is missing, so set this if such a column may have gaps in service.
    missing_text : str, optional
        The spelling that you will give missing text. It is needed where a column has a level such
        as "None", as ONNX Runtime turns Python's None into just that.

    Returns
    -------
    onnx.ModelProto
        A classifier has the outputs `label` and `probabilities`, an isolation forest `label` and
        `score`, and any other model `prediction`.
    """
    found = model_of(model, "to_onnx", estimate, m)
    found.require_exportable("to_onnx")
    found = replace(found, schema=found.schema.without(found.unread_categories))
    missing = spelling_of_missing(found.schema, missing_text)
    graph = Graph(found.schema.names or ())
    graph.table, graph.level_indices = read_inputs(graph, found.schema, float_inputs, missing)
    extend_table(graph, found.features)
    ANSWERS.get(type(found.task), _give_numbers)(graph, found, _predict(graph, found))
    reserved = {"", *(output.name for output in graph.outputs)}
    if clashes := sorted(reserved.intersection(found.schema.names or ())):
        raise ValueError(f"An ONNX input cannot be named as an output, or not at all: {clashes}.")

    helper = graph.onnx.helper
    exported = helper.make_model(
        helper.make_graph(graph.nodes, "fastpet", graph.inputs, graph.outputs, graph.constants),
        opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
        ir_version=IR_VERSION,
        producer_name="fastpet",
        producer_version=__version__,
    )
    helper.set_model_props(exported, {"missing_text": missing})
    return exported
