"""Read XGBoost's JSON format."""

import json
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import logit

from .._data.schema import Schema
from .._model.plain import PlainTree, model_of_trees
from .._types import Array, State
from .common import Imported, Levels, UnmatchedError, task_and_link

# What each objective's sum stands for, and fastpet's nearest loss.
OBJECTIVES = {
    "binary:logistic": ("classes", "log_loss"),
    "multi:softprob": ("classes", "log_loss"),
    "multi:softmax": ("classes", "log_loss"),
    "count:poisson": ("log", "poisson"),
    "reg:gamma": ("log", "gamma"),
    "reg:tweedie": ("log", "tweedie"),
    "reg:absoluteerror": ("identity", "absolute_error"),
    "reg:pseudohubererror": ("identity", "huber"),
    "reg:quantileerror": ("identity", "quantile"),
} | dict.fromkeys(
    ["reg:squarederror", "reg:squaredlogerror", "rank:ndcg", "rank:pairwise", "rank:map"],
    ("identity", "squared_error"),
)


def _right_codes(tree: State) -> dict[int, list[int]]:
    """For each split of categories, those that go right."""
    spans = zip(
        tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True
    )
    return {node: tree["categories"][start : start + size] for node, start, size in spans}


def _categories(learner: State, booster: State) -> dict[int, Levels]:
    """A frame's own levels, which XGBoost keeps from version 3.1; or else the codes."""
    codes: dict[int, set[int]] = {
        i: {0} for i, x in enumerate(learner["feature_types"]) if x == "c"
    }
    for tree in booster["trees"]:
        for node, right in _right_codes(tree).items():
            codes[tree["split_indices"][node]].update(right)
    listed, found = booster.get("cats", {}).get("enc", []), {}
    for index, some in codes.items():
        by_code: dict[int, Any]
        own = listed[index] if listed else {"values": []}
        if own.get("offsets"):
            text = bytes(x % 256 for x in own["values"])
            by_code = dict(enumerate(text[a:b].decode() for a, b in pairwise(own["offsets"])))
        elif own["values"]:
            by_code = dict(enumerate(own["values"]))
        elif learner["feature_names"]:
            raise UnmatchedError(
                "a frame's categories, which XGBoost did not keep before version 3.1"
            )
        else:
            by_code = {code: code for code in some}
        column, own_codes = Levels.of(by_code)
        # A code that training never saw is in no split's set, which is not the same as missing.
        found[index] = Levels(replace(column, marks_new=True), np.append(own_codes, -1))
    return found


def _read_tree(tree: State, categories: dict[int, Levels], factor: float, score: int) -> PlainTree:
    if int(tree["tree_param"]["size_leaf_vector"]) > 1:
        raise UnmatchedError("leaves that hold a vector, from multi_strategy='multi_output_tree'")
    numbers, features = (
        np.array(tree["split_conditions"], np.float32),
        np.array(tree["split_indices"]),
    )
    return PlainTree(
        np.array(tree["left_children"]),
        np.array(tree["right_children"]),
        features,
        np.nextafter(numbers, np.float32(-np.inf)),  # XGBoost sends x < threshold left
        np.array(tree["default_left"], bool),
        factor * numbers.astype(np.float64),
        np.array(tree["sum_hessian"], np.float64),
        np.array(tree["loss_changes"], np.float64),
        {
            node: ~np.isin(categories[features[node]].codes, x)
            for node, x in _right_codes(tree).items()
        },
        score,
    )


def read_xgboost(
    dump: State, classes: Array | None, n_rounds: int | None, missing: float
) -> Imported:
    learner = dump["learner"]
    sizes, objective, outer = (
        learner["learner_model_param"],
        learner["objective"],
        learner["gradient_booster"],
    )
    if outer["name"] == "gblinear":
        raise UnmatchedError("a linear booster")
    if objective["name"] not in OBJECTIVES:
        raise UnmatchedError(f"the objective {objective['name']!r}")
    if int(sizes.get("num_target", 1)) > 1:
        raise UnmatchedError("a model of several targets")
    if not (np.isnan(missing) or missing == 0):
        raise UnmatchedError(f"missing={missing!r}")
    booster, (kind, loss) = outer.get("gbtree", outer)["model"], OBJECTIVES[objective["name"]]
    if kind != "classes" and classes is not None:
        raise UnmatchedError(f"a classifier with the objective {objective['name']!r}")
    n_scores, n_trees = max(int(sizes["num_class"]), 1), len(booster["trees"])
    if n_trees != int(booster["gbtree_model_param"]["num_trees"]):
        raise ValueError("some trees are missing")
    categories = _categories(learner, booster)
    if categories and missing == 0:
        raise UnmatchedError("missing=0 beside categories")
    factors = outer.get("weight_drop") or booster.get("weight_drop") or [1.0] * n_trees
    kept = slice(n_rounds and booster["iteration_indptr"][n_rounds])
    each = zip(booster["trees"][kept], factors[kept], booster["tree_info"][kept], strict=True)
    trees = [_read_tree(tree, categories, factor, score) for tree, factor, score in each]

    # Its start is kept on the scale of the prediction, but for several classes.
    start = np.broadcast_to(np.float32(json.loads(sizes["base_score"])), n_scores).astype(
        np.float64
    )
    if n_scores == 1 and kind != "identity":
        start = np.log(start) if kind == "log" else logit(start)
    schema = Schema(
        int(sizes["num_feature"]),
        tuple(learner["feature_names"]) or None,
        "float32",
        {index: levels.column for index, levels in categories.items()},
        rounds_to_float32=True,
        also_missing="zeros" if missing == 0 else "unstored",
    )
    parameters: dict[str, Any] = {"loss": loss}
    if loss == "quantile":
        parameters["quantile"] = float(
            objective["quantile_loss_param"]["quantile_alpha"].strip("[]()")
        )
    if loss == "tweedie":
        parameters["power"] = float(objective["tweedie_regression_param"]["tweedie_variance_power"])
    task, link = task_and_link(kind, n_scores, classes)
    return Imported(model_of_trees(trees, schema, task, start, link), parameters)
