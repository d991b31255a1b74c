"""A forest in ONNX: the trees give each row's leaves, and those gather from a table of values."""

import itertools
from typing import Any

import numpy as np

from .._data.schema import Schema
from .._engine import BY_LEVEL, BY_SUBSET, MAX_SUBSET_LEVELS
from .._model.forest import Forest
from .._model.splits import go_right
from .._types import Array, Floats
from ._graph import ML, Graph

AT_MOST, EQUAL = 0, 4  # TreeEnsemble's modes
MAX_TABLE_BYTES = 1 << 30  # an ONNX file ends at 2 GiB
# ONNX Runtime before 1.24 takes a root for a leaf if its children have equal numbers, even where
# one is a leaf's and the other a split's. Unused leaves at the start keep the two numberings apart.
SPARE_LEAVES = 2


def _leaf_table(forest: Forest) -> tuple[Floats, list[Array]]:
    """The distinct terms that leaves add, and for each tree each node's row among them."""
    distinct: dict[tuple[bytes, bytes], int] = {}
    leaf_rows = []
    n_halves = forest.n_sums // forest.width  # calibration also sums plain counts
    for tree, weight in zip(forest.trees, forest.tree_weights, strict=True):
        tallies, amounts, _ = added = forest.leaf_values(tree, weight)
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


def _find_leaves(graph: Graph, forest: Forest, schema: Schema, leaf_rows: list[Array]) -> str:
    numbers, level_indices = graph.table, graph.level_indices
    flat = _flatten(forest, leaf_rows)
    features, thresholds = flat["nodes_featureids"], flat.pop("nodes_splits")
    recodings = [x for tree in forest.trees for x in tree.splits.list_recodings()]
    firsts: dict[Any, int] = {}  # trees that share a recoding share its column
    keys = ((x.column, x.kind, x.table.tobytes()) for x in recodings)
    twins = [firsts.setdefault(key, schema.n_features + i) for i, key in enumerate(keys)]
    features[:] = np.array([*range(schema.n_features), *twins])[features]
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


def predict_forest(graph: Graph, forest: Forest, schema: Schema) -> str:
    """`Forest.predict`."""
    table, leaf_rows = _leaf_table(forest)
    terms = graph.add("Gather", table, _find_leaves(graph, forest, schema, leaf_rows))
    # A running sum adds the trees in fastpet's order, so that ties between classes fall alike.
    sums = graph.add("Gather", graph.add("CumSum", terms, 1), -1, axis=1)
    means = graph.add("Div", sums, forest.divisor)
    if not forest.needs_prior:
        return means
    counted = graph.add("ReduceSum", graph.columns(means, 0, forest.width), [1])
    rest = graph.add("Max", graph.add("Sub", 1.0, counted), 0.0)
    prior = np.pad(forest.readout.prior(forest.totals[0]), (0, forest.n_sums - forest.width))
    return graph.add("Add", means, graph.add("Mul", rest, prior))
