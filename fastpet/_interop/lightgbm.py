"""Read LightGBM's text format, which needs nothing of LightGBM itself."""

import json
import re
from itertools import pairwise
from typing import Any

import numpy as np

from .._data.schema import NEAR_ZERO, Schema
from .._model.plain import PlainTree, model_of_trees
from .._types import Array, Data
from .common import Imported, Levels, UnmatchedError, task_and_link

CATEGORICAL, DEFAULT_LEFT = (
    1,
    2,
)  # bits of a split's decision type, whose next two say what is missing
NOTHING, ZEROS, NAN = range(3)
# What each objective's sum stands for, and fastpet's nearest loss.
OBJECTIVES = {
    "binary": ("classes", "log_loss"),
    "cross_entropy": ("classes", "log_loss"),
    "multiclass": ("classes", "log_loss"),
    "poisson": ("log", "poisson"),
    "gamma": ("log", "gamma"),
    "tweedie": ("log", "tweedie"),
    "regression_l1": ("identity", "absolute_error"),
    "mape": ("identity", "absolute_error"),
    "huber": ("identity", "huber"),
    "fair": ("identity", "huber"),
    "quantile": ("identity", "quantile"),
} | dict.fromkeys(
    ["regression", "lambdarank", "rank_xendcg", "custom"], ("identity", "squared_error")
)


def _fields(text: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in text.split("\n"))


def _numbers(tree: dict[str, str], key: str, dtype: type = np.float64) -> Array:
    return np.array(tree.get(key, "").split(), dtype)


def _left_codes(tree: dict[str, str]) -> list[Array]:
    """For each split of categories, from its set of bits."""
    words, ends = (
        _numbers(tree, "cat_threshold", np.uint32),
        _numbers(tree, "cat_boundaries", np.int64),
    )
    bits = np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little")
    return [np.flatnonzero(bits[32 * start : 32 * end]) for start, end in pairwise(ends)]


def _categories(
    header: dict[str, str], settings: dict[str, str], listed: Any, like: Data
) -> dict[int, Levels]:
    """LightGBM lists a frame's categories in their columns' order, but not which those were."""
    seen = {
        index: [code for code in map(int, info.split(":")) if code >= 0]
        for index, info in enumerate(header["feature_infos"].split())
        if info != "none" and not info.startswith("[")
    }
    found = {index: Levels.of({x: x for x in codes}) for index, codes in seen.items()}
    if not listed:
        return found
    named = {int(x) for x in settings.get("categorical_feature", "").split(",") if x.isdigit()}
    columns = sorted(named | seen.keys())
    if like is not None:
        columns = [i for i, dtype in enumerate(like.dtypes) if dtype == "category"]
    if len(columns) != len(listed) or any(
        max(seen.get(index, ()), default=-1) >= len(levels)
        for index, levels in zip(columns, listed, strict=True)
    ):
        raise UnmatchedError(
            "its lists of categories to its columns, as some were ordered or were plain codes. "
            "Pass a few rows of the training frame as `like`"
        )
    # One that LightGBM did not take as categorical is split by its levels' places.
    for index, levels in zip(columns, listed, strict=True):
        found[index] = Levels.of(dict(enumerate(levels)), is_ordered=index not in seen)
    return found


def _read_tree(
    tree: dict[str, str], categories: dict[int, Levels], factor: float, score: int
) -> PlainTree:
    if tree.get("is_linear", "0") != "0":
        raise UnmatchedError("linear leaves")
    values, types = _numbers(tree, "leaf_value"), _numbers(tree, "decision_type", np.int64)
    features, thresholds = _numbers(tree, "split_feature", np.int64), _numbers(tree, "threshold")
    n_splits, codes = len(types), _left_codes(tree)
    if len(values) != n_splits + 1 or len(values) != int(tree["num_leaves"]):
        raise ValueError("a tree has the wrong number of leaves")
    levels_left = {
        node: np.isin(categories[features[node]].codes, codes[int(thresholds[node])])
        for node in np.flatnonzero(types & CATEGORICAL).tolist()
    }
    # A column that had no gaps takes one for zero. A category's gap always goes right.
    missing_goes_left = np.where(
        types >> 2 & 3 == NOTHING, thresholds >= 0, types & DEFAULT_LEFT > 0
    )
    missing_goes_left &= types & CATEGORICAL == 0
    # All that is near zero counts as zero.
    is_near = np.abs(thresholds) <= NEAR_ZERO
    thresholds[is_near] = np.where(thresholds[is_near] < 0, np.nextafter(-NEAR_ZERO, -1), NEAR_ZERO)

    def children(key: str) -> Array:
        """Leaf i is written as ~i, and here comes after the splits."""
        numbers = _numbers(tree, key, np.int64)
        return np.r_[np.where(numbers < 0, n_splits + ~numbers, numbers), np.full(len(values), -1)]

    sides = children("left_child"), children("right_child")
    of_splits = features, thresholds, missing_goes_left, _numbers(tree, "split_gain")
    features, thresholds, missing_goes_left, gains = (
        np.r_[x, np.zeros(len(values), x.dtype)] for x in of_splits
    )
    counts = (
        _numbers(tree, "leaf_count")
        if n_splits
        else np.maximum(_numbers(tree, "leaf_count").sum(keepdims=True), 1)
    )
    values, counts = (np.r_[np.zeros(n_splits), x] for x in (factor * values, counts))
    return PlainTree(
        *sides, features, thresholds, missing_goes_left, values, counts, gains, levels_left, score
    )


def _schema_of(
    header: dict[str, str], trees: list[dict[str, str]], categories: dict[int, Levels]
) -> Schema:
    names = tuple(header["feature_names"].split(" "))
    if (
        not len(set(names))
        == len(header["feature_infos"].split())
        == int(header["max_feature_idx"]) + 1
    ):
        raise ValueError("its columns do not match their names")
    types = np.concatenate([_numbers(tree, "decision_type", np.int64) for tree in trees])
    has_zeros_missing = ((types >> 2 & 3 == ZEROS) & (types & CATEGORICAL == 0)).any()
    if has_zeros_missing and any(x.column.is_ordered for x in categories.values()):
        raise UnmatchedError("zero_as_missing on ordered categories")
    return Schema(
        len(names),
        None if names == tuple(f"Column_{i}" for i in range(len(names))) else names,
        "float64",
        {index: levels.column for index, levels in categories.items()},
        takes_infinity=True,
        also_missing="zeros" if has_zeros_missing else "",
    )


def read_lightgbm(text: str, classes: Array | None, like: Data) -> Imported:
    body, _, ending = text.replace("\r\n", "\n").partition("\nend of trees")
    header, *trees = map(_fields, body.split("\nTree="))
    if "tree" not in header or (
        "pandas_categorical:" not in ending and "end of parameters" not in ending
    ):
        raise ValueError("it is cut short, or is no LightGBM model")
    n_scores = int(header["num_tree_per_iteration"])
    if not trees or len(trees) % n_scores or len(trees) != len(header["tree_sizes"].split()):
        raise ValueError("some trees are missing")
    objective, *options = header.get("objective", "custom").split()
    if objective not in OBJECTIVES or "sqrt" in options:
        raise UnmatchedError(f"the objective {header['objective']!r}")
    settings = dict(re.findall(r"^\[(\w+): (.*)\]$", ending, re.M))
    listed = json.loads(ending.partition("\npandas_categorical:")[2] or "null")
    categories = _categories(header, settings, listed, like)
    factor = float(dict(x.split(":") for x in options).get("sigmoid", 1))
    factor /= len(trees) // n_scores if "average_output" in header else 1
    plain = [_read_tree(tree, categories, factor, i % n_scores) for i, tree in enumerate(trees)]
    kind, loss = OBJECTIVES[objective]
    if kind != "classes" and classes is not None:
        raise UnmatchedError(f"a classifier with the objective {objective!r}")
    task, link = task_and_link(kind, n_scores, classes)
    model = model_of_trees(
        plain, _schema_of(header, trees, categories), task, np.zeros(n_scores), link
    )
    parameters: dict[str, Any] = {
        "loss": loss,
        "learning_rate": float(settings.get("learning_rate", 0.1)),
    }
    if loss == "quantile":
        parameters["quantile"] = float(settings.get("alpha", 0.9))
    if loss == "tweedie":
        parameters["power"] = float(settings.get("tweedie_variance_power", 1.5))
    return Imported(model, parameters)
