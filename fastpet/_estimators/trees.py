"""Single trees, and the views through which an ensemble shows its own."""

from dataclasses import dataclass
from typing import Any, ClassVar, NoReturn, Self
from weakref import WeakKeyDictionary

import scipy.sparse as sp
import sklearn.tree
from sklearn.base import clone
from sklearn.utils import Bunch
from sklearn.utils.metadata_routing import UNUSED

from .._interop.to_sklearn_tree import OWN_TOOLS, NoSuchTreeError, sklearn_tree
from .._model.model import Model
from .._model.pruning import pruning_path
from .._model.task import Task
from .._training.forest import ForestTrainer, count_features
from .._types import Array, Data, Floats
from .classifier import CountingClassifier
from .regressor import Regressor
from .tree_model import TreeModel

_ARRAYS: WeakKeyDictionary[Model, Any] = WeakKeyDictionary()  # tools read `tree_` for each node


class SingleTree(TreeModel):
    criterion: str
    max_features: float | str | None

    __metadata_request__fit: ClassVar[dict[str, Any]] = {"groups": True, "check_input": UNUSED}
    __metadata_request__predict: ClassVar[dict[str, Any]] = {"check_input": UNUSED}
    __metadata_request__predict_proba: ClassVar[dict[str, Any]] = {"check_input": UNUSED}
    _is_of_calibrated_forest = False

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        groups: Data = None,
        *,
        check_input: bool = True,
    ) -> Self:
        """Grow the tree, as `RandomForestClassifier.fit` describes. The input is always checked."""
        return super().fit(X, y, sample_weight, groups)

    def _trainer(self) -> ForestTrainer:
        return self._configure(ForestTrainer)

    def apply(self, X: Data, check_input: bool = True) -> Array:
        """Find the leaf that each row reaches.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
        check_input : bool, default=True
            Accepted as in scikit-learn. The input is always checked.

        Returns
        -------
        ndarray of shape (n_rows,)
            Node numbers. Nodes are numbered breadth first, from 0 at the root.
        """
        return super().apply(X)[:, 0]

    def decision_path(self, X: Data, check_input: bool = True) -> sp.csr_matrix:
        """Find the nodes that each row passes through.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
        check_input : bool, default=True
            Accepted as in scikit-learn. The input is always checked.

        Returns
        -------
        sparse matrix of shape (n_rows, n_nodes)
        """
        return super().decision_path(X)[0]

    @property
    def tree_(self) -> Any:
        """The tree as scikit-learn's arrays, which describe the rows that its leaves count.

        It is built on demand, and raises where those arrays cannot say what the model does.
        """
        model = self._served(self._readout())
        if model.forest.readout.pools or self._is_of_calibrated_forest:
            raise NoSuchTreeError(
                "This model's probabilities are calibrated, which a tool that reads tree_ would "
                f"leave out. Call set_params(estimate='frequency') first. {OWN_TOOLS}"
            )
        if model not in _ARRAYS:
            criterion = self._fitted.record.settings.get("criterion", self.criterion)
            _ARRAYS[model] = sklearn_tree(model, model.forest, 0, criterion)
        return _ARRAYS[model]

    def cost_complexity_pruning_path(self, X: Data, y: Data, sample_weight: Data = None) -> Bunch:
        """Grow the whole tree, and find the values of `ccp_alpha` at which it loses a branch.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`. The estimator itself is not changed.

        Returns
        -------
        Bunch
            `ccp_alphas`, ascending, and the total `impurities` of the leaves at each.
        """
        fitted = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)._fitted.model
        (tree,) = fitted.forest.trees
        costs = fitted.task.node_losses(tree, self.criterion) / tree.covers()[0]
        alphas, impurities = pruning_path(tree.splits, costs)
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def get_depth(self) -> int:
        """The most splits on a path from the root to a leaf."""
        return self._fitted.model.forest.trees[0].splits.depth

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return self._fitted.model.forest.trees[0].splits.n_leaves

    @property
    def max_features_(self) -> int:
        """The number of features that `max_features` stands for."""
        return count_features(self.max_features, self.n_features_in_)


@dataclass(eq=False, repr=False, kw_only=True)
class DecisionTreeClassifier(CountingClassifier, SingleTree):
    """One probability estimation tree, with exact splits.

    Parameters
    ----------
    splitter : {'best', 'random'}, default='best'
        Try every threshold of a feature, or one drawn at random.
    criterion, max_depth, min_samples_split, min_samples_leaf, min_weight_fraction_leaf, \
            max_features, max_leaf_nodes, min_impurity_decrease, ccp_alpha, monotonic_cst, \
            categorical_features, class_weight, estimate, m, threshold, random_state
        As for `RandomForestClassifier`, but with max_features=None.

    Attributes
    ----------
    classes_, n_classes_, n_features_in_, feature_names_in_, is_categorical_, categories_
    feature_importances_, max_features_, n_outputs_
    """

    splitter: str = "best"
    max_features: float | str | None = None
    monotonic_cst: Any = None

    _balances_by_rows = True

    def predict(
        self,
        X: Data,
        estimate: str | None = None,
        m: float | str | None = None,
        *,
        check_input: bool = True,
    ) -> Array:
        """As `RandomForestClassifier.predict`. The input is always checked."""
        return super().predict(X, estimate, m)

    def predict_proba(
        self,
        X: Data,
        estimate: str | None = None,
        m: float | str | None = None,
        *,
        check_input: bool = True,
    ) -> Any:
        """As `RandomForestClassifier.predict_proba`. The input is always checked."""
        return super().predict_proba(X, estimate, m)


@dataclass(eq=False, repr=False, kw_only=True)
class DecisionTreeRegressor(Regressor, SingleTree):
    """One regression tree, with exact splits.

    Parameters
    ----------
    splitter : {'best', 'random'}, default='best'
        Try every threshold of a feature, or one drawn at random.
    criterion, max_depth, min_samples_split, min_samples_leaf, min_weight_fraction_leaf, \
            max_features, max_leaf_nodes, min_impurity_decrease, ccp_alpha, monotonic_cst, \
            categorical_features, random_state
        As for `RandomForestRegressor`, but with max_features=None.

    Attributes
    ----------
    n_features_in_, feature_names_in_, is_categorical_, categories_, feature_importances_
    max_features_, n_outputs_
    """

    criterion: str = "squared_error"
    splitter: str = "best"
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: float | str | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    monotonic_cst: Any = None

    def predict(self, X: Data, check_input: bool = True) -> Floats:
        """As `RandomForestRegressor.predict`. The input is always checked."""
        return super().predict(X)


@dataclass(eq=False, repr=False, kw_only=True)
class ExtraTreeClassifier(DecisionTreeClassifier):
    """One extremely randomised tree: each drawn feature offers one random threshold.

    Parameters
    ----------
    splitter : {'best', 'random'}, default='random'
        Try every threshold of a feature, or one drawn at random.
    criterion, max_depth, min_samples_split, min_samples_leaf, min_weight_fraction_leaf, \
            max_features, max_leaf_nodes, min_impurity_decrease, ccp_alpha, monotonic_cst, \
            categorical_features, class_weight, estimate, m, threshold, random_state
        As for `RandomForestClassifier`.
    """

    splitter: str = "random"
    max_features: float | str | None = "sqrt"


@dataclass(eq=False, repr=False, kw_only=True)
class ExtraTreeRegressor(DecisionTreeRegressor):
    """One extremely randomised tree: each drawn feature offers one random threshold.

    Parameters
    ----------
    splitter : {'best', 'random'}, default='random'
        Try every threshold of a feature, or one drawn at random.
    criterion, max_depth, min_samples_split, min_samples_leaf, min_weight_fraction_leaf, \
            max_features, max_leaf_nodes, min_impurity_decrease, ccp_alpha, monotonic_cst, \
            categorical_features, random_state
        As for `RandomForestRegressor`.
    """

    splitter: str = "random"
    max_features: float | str | None = 1.0


# Tools that read `tree_` first ask whether an estimator is one of scikit-learn's.
sklearn.tree.DecisionTreeClassifier.register(DecisionTreeClassifier)
sklearn.tree.DecisionTreeRegressor.register(DecisionTreeRegressor)
sklearn.tree.ExtraTreeClassifier.register(ExtraTreeClassifier)
sklearn.tree.ExtraTreeRegressor.register(ExtraTreeRegressor)


class _View:
    """Its `random_state` is the tree's own seed, of 53 bits. NumPy's `RandomState` refuses that, so
    no other library can rebuild a wrong bootstrap from it."""

    def fit(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("This is a view of one tree of an ensemble, and cannot be fitted.")

    def __sklearn_clone__(self: Any) -> SingleTree:
        """An ordinary tree with the same parameters."""
        plain: SingleTree = type(self).__bases__[-1](**self.get_params())
        plain.random_state = None if self.random_state is None else self.random_state % 2**32
        return plain

    def _check_parameters(self) -> None:
        """They are the ensemble's, which has checked them."""


class ClassifierView(_View, DecisionTreeClassifier):
    """One tree of a fitted ensemble of classifiers."""


class RegressorView(_View, DecisionTreeRegressor):
    """One tree of a fitted ensemble that predicts numbers."""

    _task_class = Task
