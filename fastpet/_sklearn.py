"""The one adapter to scikit-learn. Nothing else may lean on its private parts."""

import inspect
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.tree._tree import NODE_DTYPE, Tree
from sklearn.utils import Tags

from ._types import Array, Data, Floats


def own_output_container(estimator: Any) -> str | None:
    """As `set_output` left it, in the attribute that `clone` carries over."""
    container: str | None = getattr(estimator, "_sklearn_output_config", {}).get("transform")
    return container


def output_container(estimator: Any) -> Any:
    return own_output_container(estimator) or str(get_config()["transform_output"])


def set_output_container(estimator: Any, container: str | None) -> None:
    if container not in (None, "default", "pandas", "polars"):
        raise ValueError(f"transform must be 'default', 'pandas' or 'polars', not {container!r}.")
    if container:
        estimator._sklearn_output_config = {"transform": container}


def as_configured(matrix: Any) -> Any:
    """A sparse matrix, or an array if scikit-learn's `sparse_interface` asks for that."""
    return sp.csr_array(matrix) if get_config().get("sparse_interface") == "sparray" else matrix


def new_tree(
    fields: dict[str, Array], values: Floats, widths: Array, n_features: int, depth: int
) -> Any:
    """A `tree_`, from its nodes' fields by name."""
    nodes = np.zeros(len(values), NODE_DTYPE)
    for name, column in fields.items():
        nodes[name] = column
    shape: list[Any] = [n_features, widths, len(widths)]
    if "split_kind" in NODE_DTYPE.names:  # from scikit-learn 1.10, which has categories of its own
        nodes["split_kind"] = np.minimum(nodes["left_child"], 0)
        shape.append(np.full(n_features, -1, np.intp))
    tree = Tree(*shape)
    tree.__setstate__(
        {"max_depth": depth, "node_count": len(nodes), "nodes": nodes, "values": values}
    )
    return tree


class OwnPartialDependence:
    """scikit-learn's `partial_dependence` calls back what it takes to be its own trees."""

    def _expected_at(self, grid: Array, places: Array, table: Data) -> Floats:
        raise NotImplementedError

    def _compute_partial_dependence_recursion(self, grid: Array, places: Array) -> Floats:
        """It gives places among the columns of its own argument X, but not X itself."""
        frame = inspect.currentframe()
        while frame and frame.f_code.co_name != "partial_dependence":
            frame = frame.f_back
        return self._expected_at(grid, places, frame and frame.f_locals["X"])


class Predicted(BaseEstimator):
    """What a scorer asks of an estimator, for rows that have been predicted already."""

    def __init__(
        self, classes: Array | None, scores: Floats, means: Floats, answers: Array
    ) -> None:
        self.classes_, self.scores, self.means, self.answers = classes, scores, means, answers

    def predict(self, X: Data) -> Array:
        return self.answers

    def predict_proba(self, X: Data) -> Floats:
        return self.means

    def decision_function(self, X: Data) -> Floats:
        return self.scores[:, 0] if self.scores.shape[1] == 1 else self.scores

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.classes_ is None else "classifier"
        return tags


class HistogramTrees(NamedTuple):
    """What a histogram booster keeps, which no public attribute shows."""

    rounds: list[list[tuple[Array, Array]]]  # each tree's nodes, and its sets of left categories
    start: Floats
    columns: Array  # of the table, for each of the trees' features
    levels: dict[int, list[Any]]  # of each categorical column, in the order of their codes


def histogram_trees(fitted: Any) -> HistogramTrees:
    columns, levels = np.arange(fitted.n_features_in_), {}
    if fitted.is_categorical_ is not None:  # it encodes these columns, and moves them to the front
        columns = np.argsort(~fitted.is_categorical_, kind="stable")
        listed = fitted._preprocessor.named_transformers_["encoder"].categories_
        pairs = zip(columns.tolist(), listed, strict=False)
        levels = {i: [x for x in own.tolist() if x is not None and x == x] for i, own in pairs}
    rounds = [[(x.nodes, x.raw_left_cat_bitsets) for x in some] for some in fitted._predictors]
    return HistogramTrees(rounds, fitted._baseline_prediction.ravel(), columns, levels)
