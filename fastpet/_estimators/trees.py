"""Single trees, and the views through which an ensemble shows its own."""

from typing import Any, NoReturn

import scipy.sparse as sp

from .._engine import nodes
from .._types import Array, Data
from .base import TreeModel
from .parameters import public, with_parameters
from .tasks import Classifier, Regressor
from .training import count_features


@with_parameters
class SingleTree(TreeModel):
    max_features: float | str | None = None

    def apply(self, X: Data) -> Array:
        """Find the leaf that each row reaches.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
            Node numbers. Nodes are numbered breadth first, from 0 at the root.
        """
        leaves: Array = self._model.forest.leaves(self._encode(X), 1)
        return leaves[:, 0]

    def decision_path(self, X: Data) -> sp.csr_matrix:
        """Find the nodes that each row passes through.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        sparse matrix of shape (n_rows, n_nodes)
        """
        return self._paths(X)[0]

    def get_depth(self) -> int:
        """The most splits on a path from the root to a leaf."""
        return int(nodes.depths(self._model.forest.trees[0].nodes)[-1])

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return len(self._model.forest.trees[0].nodes) // 2 + 1

    @property
    def max_features_(self) -> int:
        """The number of features that `max_features` stands for."""
        return count_features(self.max_features, self.n_features_in_)


@public
@with_parameters
class DecisionTreeClassifier(Classifier, SingleTree):
    """One probability estimation tree, with exact splits.

    Attributes
    ----------
    classes_, n_classes_, n_features_in_, feature_names_in_, is_categorical_, categories_
    feature_importances_, max_features_, n_outputs_
    """

    splitter: str = "best"
    monotonic_cst: None = None


@public
@with_parameters
class DecisionTreeRegressor(Regressor, SingleTree):
    """One regression tree, with exact splits by squared error.

    Attributes
    ----------
    n_features_in_, feature_names_in_, is_categorical_, categories_, feature_importances_
    max_features_, n_outputs_
    """

    splitter: str = "best"
    monotonic_cst: None = None


class _View:
    @property
    def random_state(self) -> NoReturn:
        # Other libraries rebuild a scikit-learn tree's bootstrap from this, and would be wrong.
        raise AttributeError("A view has no random_state. See the ensemble's estimators_samples_.")

    def fit(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("This is a view of one tree of an ensemble, and cannot be fitted.")


class ClassifierView(_View, DecisionTreeClassifier):  # type: ignore[misc]
    """One tree of a fitted ensemble of classifiers."""

    __module__ = "fastpet"

    def __init__(self, *, estimate: str = "frequency", m: float | str = 2.0) -> None:
        self.estimate, self.m = estimate, m


class RegressorView(_View, DecisionTreeRegressor):  # type: ignore[misc]
    """One tree of a fitted ensemble of regressors."""

    __module__ = "fastpet"

    def __init__(self) -> None:
        pass
