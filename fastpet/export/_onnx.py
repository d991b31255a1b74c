"""ONNX: the trees give each row's leaf numbers, and those gather from a table of leaf values."""

import itertools
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from .._engine import BY_LEVEL, BY_SUBSET, MAX_SUBSET_LEVELS
from .._estimators.auto import AutoForestClassifier
from .._model.calibration import SMOOTHING, Calibration
from .._model.forest import Forest
from .._model.readouts import Readout
from .._model.splits import go_right
from .._training.auto import Pool
from .._training.fitted import Fitted
from .._types import Array, Floats
from .._version import __version__
from ._common import exportable
from ._graph import ML, Graph, missing_text, read_inputs

OPSETS = {"": 21, ML: 5}
IR_VERSION = 10
AT_MOST, EQUAL = 0, 4  # TreeEnsemble's modes
MAX_TABLE_BYTES = 1 << 30  # an ONNX file ends at 2 GiB
# ONNX Runtime before 1.24 takes a root for a leaf if its children have equal numbers, even where
# one is a leaf's and the other a split's. Unused leaves at the start keep the two numberings apart.
SPARE_LEAVES = 2


def _leaf_table(forest: Forest, readout: Readout) -> tuple[Floats, list[Array]]:
    """The distinct terms that leaves add, and for each tree each node's row among them."""
    distinct: dict[tuple[bytes, bytes], int] = {}
    leaf_rows = []
    n_halves = 1 + readout.pools  # calibration also sums plain counts
    for tree, weight in zip(forest.trees, forest.tree_weights, strict=True):
        tallies, amounts, _ = added = forest.leaf_values(tree, readout, weight)
        values = np.c_[added.shares, amounts][:, :n_halves]
        spans = itertools.starmap(slice, itertools.pairwise(tallies.starts.tolist()))
        keys = ((tallies.classes[span].tobytes(), values[span].tobytes()) for span in spans)
        leaf_rows.append(
            np.array([distinct.setdefault(key, len(distinct)) for key in keys])[tallies.of_node]
        )
    if 8 * len(distinct) * n_halves * forest.width > MAX_TABLE_BYTES:
        raise ValueError("The leaves' values are too many for one ONNX file. Use larger leaves.")
    table = np.zeros((len(distinct), n_halves, forest.width))
    for row, (classes, terms) in zip(table, distinct, strict=True):
        row[:, np.frombuffer(classes, np.int32)] = np.frombuffer(terms).reshape(-1, len(row)).T
    return table.reshape(len(table), -1), leaf_rows


def _flatten(forest: Forest, leaf_rows: list[Array]) -> dict[str, Array]:
    """All trees' splits and leaves, numbered apart as TreeEnsemble wants them. All trees'
    recodings are numbered in one sequence, after the table's columns."""
    parts: list[dict[str, Array]] = []
    n_splits, n_leaves, n_recodings = 0, SPARE_LEAVES, 0
    for number, (tree, rows) in enumerate(zip(forest.trees, leaf_rows, strict=True)):
        splits, is_leaf = tree.splits, tree.splits.is_leaf
        if splits.n_nodes == 1:  # the operator needs a split, so both sides get the lone leaf
            splits = splits._replace(nodes=splits.nodes.repeat(3))
            is_leaf, rows = np.array([False, True, True]), rows.repeat(3)
        ids = np.where(is_leaf, n_leaves + np.cumsum(is_leaf), n_splits + np.cumsum(~is_leaf)) - 1
        size, features = splits.n_leaves - 1, splits.features[~is_leaf]
        parts.append(
            {
                "tree_roots": ids[:1],
                "nodes_featureids": features + n_recodings * (features >= len(forest.kinds)),
                "nodes_missing_value_tracks_true": 1 - splits.missing_goes_right[~is_leaf],
                "nodes_splits": splits.thresholds[~is_leaf],
                "nodes_truenodeids": ids[1::2],
                "nodes_trueleafs": is_leaf[1::2].astype(np.int64),
                "nodes_falsenodeids": ids[2::2],
                "nodes_falseleafs": is_leaf[2::2].astype(np.int64),
                "leaf_targetids": np.full(size + 1, number),
                "leaf_rows": rows[is_leaf].astype(np.int32),
            }
        )
        n_splits, n_leaves = n_splits + size, n_leaves + size + 1
        n_recodings += len(splits.recodings)
    flat = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return flat | {x: np.pad(flat[x], (SPARE_LEAVES, 0)) for x in ("leaf_targetids", "leaf_rows")}


def _in_groups(items: Array, keys: Array) -> list[Array]:
    """The items that share each key."""
    order = np.argsort(keys, kind="stable")
    _, starts = np.unique(keys[order], return_index=True)
    return np.split(items[order], starts)[1:]


def _find_leaves(graph: Graph, fitted: Fitted, leaf_rows: list[Array], float_inputs: bool) -> str:
    numbers, level_indices = graph.table = graph.table or read_inputs(
        graph, fitted.schema, float_inputs
    )
    flat = _flatten(fitted.forest, leaf_rows)
    features, thresholds = flat["nodes_featureids"], flat.pop("nodes_splits")
    schema = fitted.schema
    recodings = [x for tree in fitted.forest.trees for x in tree.splits.list_recodings()]
    kinds = np.r_[schema.kinds, [x.kind for x in recodings]][features] * np.isfinite(thresholds)

    # Each recoding becomes a column, and so does each subset of levels, as 0 for left and 1 for
    # right. ONNX Runtime would expand the operator's own test of membership by copying the
    # subtree for each member.
    looked_up: dict[int, list[tuple[Array, Array]]] = {}  # by column: tables, and their splits
    (recoded,) = np.nonzero((kinds == BY_SUBSET) | (features >= schema.n_features))
    subsets = np.where(kinds[recoded] == BY_SUBSET, thresholds[recoded], 0).astype(np.int64)
    for chosen in _in_groups(recoded, features[recoded] << MAX_SUBSET_LEVELS | subsets):
        feature = features[chosen[0]]
        if feature < schema.n_features:
            column = feature
            table = np.append(np.arange(schema.n_levels[feature]), np.nan)
        else:
            column, _, table = recodings[feature - schema.n_features]
        if kinds[chosen[0]] == BY_SUBSET:
            sides = go_right(table, BY_SUBSET, thresholds[chosen[0]], False)
            table = np.where(np.isnan(table), np.nan, sides)
            thresholds[chosen] = 0.5
        looked_up.setdefault(column, []).append((table, chosen))

    columns, width = [numbers], schema.n_features
    for column, pairs in looked_up.items():
        tables = np.column_stack([table for table, _ in pairs]).astype(np.float32)
        found = graph.add("Flatten", graph.add("Gather", tables, level_indices[column]))
        columns.append(graph.cast(found, np.float64))
        for _, chosen in pairs:
            features[chosen], width = width, width + 1

    # Each leaf gives its own number: ONNX Runtime merges subtrees that give the same numbers, even
    # if they send missing values different ways.
    rows = flat.pop("leaf_rows")
    leaves = graph.add(
        "TreeEnsemble",
        graph.add("Concat", *columns, axis=1),
        domain=ML,
        n_targets=len(leaf_rows),
        nodes_splits=graph.tensor(thresholds),
        nodes_modes=graph.tensor(np.where(kinds == BY_LEVEL, EQUAL, AT_MOST).astype(np.uint8)),
        leaf_weights=graph.tensor(np.arange(len(rows), dtype=np.float64)),
        name="",
        **flat,
    )
    return graph.add("Gather", rows, graph.cast(leaves, np.int64))


def _calibrate(graph: Graph, calibration: Calibration, frequencies: str, pooled: str) -> str:
    """The formula of _model/calibration.py."""
    totals = graph.add("Max", graph.add("ReduceSum", pooled, [1]), np.finfo(float).tiny)
    q = graph.add("Div", pooled, totals)
    u, v = (graph.add("Log", graph.add("Add", x, SMOOTHING)) for x in (frequencies, q))
    inputs = [u, graph.add("Sub", v, u), frequencies, graph.add("Sub", q, frequencies)]
    terms = [graph.add("Mul", *pair) for pair in zip(inputs, calibration.slopes, strict=True)]
    return graph.add("Softmax", graph.add("Sum", calibration.offsets, *terms), axis=1)


def _predict(graph: Graph, fitted: Fitted, readout: Readout, float_inputs: bool) -> str:
    forest = fitted.forest
    table, leaf_rows = _leaf_table(forest, readout)
    terms = graph.add("Gather", table, _find_leaves(graph, fitted, leaf_rows, float_inputs))
    # A running sum adds the trees in fastpet's order, so that ties between classes fall alike.
    sums = graph.add("Gather", graph.add("CumSum", terms, 1), -1, axis=1)
    counted = graph.add("Slice", sums, [0], [forest.width], [1])
    shares = graph.add("Div", counted, forest.divisor)
    if forest.needs_prior(readout):
        rest = graph.add("Max", graph.add("Sub", 1.0, graph.add("ReduceSum", shares, [1])), 0.0)
        shares = graph.add("Add", shares, graph.add("Mul", rest, readout.prior(forest.outputs[0])))
    if readout.pools and (calibration := forest.outputs[0].calibration):
        pooled = graph.add("Slice", sums, [forest.width], [2 * forest.width], [1])
        return _calibrate(graph, calibration, shares, pooled)
    return shares


def _pool(graph: Graph, pool: Pool, float_inputs: bool) -> str:
    """`Pool.predict` of _training/auto.py."""
    terms, width = [], len(pool.offsets)
    for member, weight in zip(pool.members, pool.weights, strict=True):
        scores = _predict(graph, member.fitted, member.readout, float_inputs)
        if member.fitted.task.has_counts:
            scores = graph.add("Log", graph.add("Add", scores, SMOOTHING))
        terms.append(
            graph.add("MatMul", scores, weight * np.eye(width)[-member.fitted.forest.width :])
        )
    return graph.add("Softmax", graph.add("Sum", pool.offsets, *terms), axis=1)


def _plain_labels(classes: Array) -> Array:
    if classes.dtype.kind in "biuf":
        types = {"b": bool, "f": np.float64, "u": np.uint64}
        return classes.astype(types.get(classes.dtype.kind, np.int64))
    return (
        classes.astype(str).astype(object) if classes.dtype.kind != "T" else classes.astype(object)
    )


def to_onnx(
    model: Any,
    estimate: str | None = None,
    m: float | str | None = None,
    *,
    float_inputs: bool = False,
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

    Returns
    -------
    onnx.ModelProto
        With the outputs `label` and `probabilities` or, in regression, `prediction`.
    """
    if isinstance(model, AutoForestClassifier):
        fitted: Any = model._fitted
        predict: Any = partial(_pool, pool=fitted)
    else:
        fitted, chosen = exportable(model, "to_onnx", estimate, m)
        predict = partial(_predict, fitted=fitted, readout=chosen)
    names = fitted.schema.names or ()
    outputs = {"label", "probabilities"} if is_classifier(model) else {"prediction"}
    if clashes := sorted({*names} & {*outputs, ""}):
        raise ValueError(f"An ONNX input cannot be named as an output, or not at all: {clashes}.")

    graph = Graph(names)
    result = predict(graph, float_inputs=float_inputs)
    if "prediction" in outputs:
        graph.add(
            "Squeeze", result, [1], name=graph.declare(graph.outputs, "prediction", np.float64)
        )
    else:
        labels = _plain_labels(model.classes_)
        winners = graph.add("ArgMax", result, axis=1, keepdims=0)
        if model.threshold is not None:
            fitted.task.decided(np.zeros((0, 2)), model.threshold)  # refuses more classes
            second = graph.add("Gather", result, 1, axis=1)
            winners = graph.cast(
                graph.add("GreaterOrEqual", second, float(model.threshold)), np.int64
            )
        graph.add(
            "Gather", labels, winners, name=graph.declare(graph.outputs, "label", labels.dtype)
        )
        name = graph.declare(graph.outputs, "probabilities", np.float64, len(labels))
        graph.add("Identity", result, name=name)

    helper = graph.onnx.helper
    exported = helper.make_model(
        helper.make_graph(graph.nodes, "fastpet", graph.inputs, graph.outputs, graph.constants),
        opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
        ir_version=IR_VERSION,
        producer_name="fastpet",
        producer_version=__version__,
    )
    helper.set_model_props(exported, {"missing_text": missing_text(fitted.schema)})
    return exported
