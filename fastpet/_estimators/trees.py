"""Single trees, and the views through which an ensemble shows its own."""

from dataclasses import replace
from typing import Any, ClassVar, NoReturn, Self

import scipy.sparse as sp
import sklearn.tree
from sklearn.base import clone
from sklearn.utils import Bunch
from sklearn.utils.metadata_routing import UNUSED

from .._model.pruning import pruning_path
from .._model.sklearn_trees import OWN_TOOLS, NoSuchTreeError, sklearn_tree
from .._model.task import Task
from .._training.examples import Examples
from .._training.recipe import Recipe
from .._types import Array, Data, Floats, Seed
from .classifier import CountingClassifier
from .regressor import Regressor
from .tree_model import TreeModel, count_features


class SingleTree(TreeModel):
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

    def _recipe(self, examples: Examples) -> Recipe:
        return replace(super()._recipe(examples), is_one_tree=True)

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
        return self._fitted.forest.leaves(self._encode(X), 1)[:, 0]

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
        return self._fitted.forest.paths(self._encode(X), 1)[0]

    @property
    def tree_(self) -> Any:
        """The tree as scikit-learn's arrays, which describe the rows that its leaves count.

        It is built on demand, and raises where those arrays cannot say what the model does.
        """
        model = self._as_set(self._fitted, self._readout())
        if model.forest.readout.pools or self._is_of_calibrated_forest:
            raise NoSuchTreeError(
                "This model's probabilities are calibrated, which a tool that reads tree_ would "
                f"leave out. Call set_params(estimate='frequency') first. {OWN_TOOLS}"
            )
        if "tree_" not in model.cache:
            criterion = model.settings.get("criterion", self.criterion)
            model.cache["tree_"] = sklearn_tree(model, model.forest, 0, criterion)
        return model.cache["tree_"]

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
        fitted = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)._fitted
        (tree,) = fitted.forest.trees
        costs = fitted.task.node_losses(tree, self.criterion) / tree.covers()[0]
        alphas, impurities = pruning_path(tree.splits, costs)
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def get_depth(self) -> int:
        """The most splits on a path from the root to a leaf."""
        return self._fitted.forest.trees[0].splits.depth

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return self._fitted.forest.trees[0].splits.n_leaves

    @property
    def max_features_(self) -> int:
        """The number of features that `max_features` stands for."""
        return count_features(self.max_features, self.n_features_in_)


class DecisionTreeClassifier(CountingClassifier, SingleTree):
    """One probability estimation tree, with exact splits.

    Parameters
    ----------
    splitter : {'best', 'random'}, default='best'
        Try every threshold of a feature, or one drawn at random.
    max_features : int >= 1, float in (0, 1], 'sqrt', 'log2' or None, default=None
        How many features are drawn; a float is a share, and None is all. A node counts only those
        that vary in it.
    criterion, max_depth, min_samples_split, min_samples_leaf, min_weight_fraction_leaf, \
            max_leaf_nodes, min_impurity_decrease, ccp_alpha, monotonic_cst, categorical_features, \
            class_weight, estimate, m, threshold, random_state
        As for `RandomForestClassifier`.

    Attributes
    ----------
    classes_, n_classes_, n_features_in_, feature_names_in_, is_categorical_, categories_
    feature_importances_, max_features_, n_outputs_
    """

    _balances_by_rows = True

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        class_weight: Any = None,
        estimate: str = "frequency",
        m: float | str = 2.0,
        threshold: float | None = None,
        random_state: Seed = None,
    ) -> None:
        self._keep(locals())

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


class DecisionTreeRegressor(Regressor, SingleTree):
    """One regression tree, with exact splits.

    Parameters
    ----------
    splitter : {'best', 'random'}, default='best'
        Try every threshold of a feature, or one drawn at random.
    max_features : int >= 1, float in (0, 1], 'sqrt', 'log2' or None, default=None
        How many features are drawn; a float is a share, and None is all. A node counts only those
        that vary in it.
    criterion, max_depth, min_samples_split, min_samples_leaf, min_weight_fraction_leaf, \
            max_leaf_nodes, min_impurity_decrease, ccp_alpha, monotonic_cst, categorical_features, \
            random_state
        As for `RandomForestRegressor`.

    Attributes
    ----------
    n_features_in_, feature_names_in_, is_categorical_, categories_, feature_importances_
    max_features_, n_outputs_
    """

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        random_state: Seed = None,
    ) -> None:
        self._keep(locals())

    def predict(self, X: Data, check_input: bool = True) -> Floats:
        """As `RandomForestRegressor.predict`. The input is always checked."""
        return super().predict(X)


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

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "random",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        class_weight: Any = None,
        estimate: str = "frequency",
        m: float | str = 2.0,
        threshold: float | None = None,
        random_state: Seed = None,
    ) -> None:
        self._keep(locals())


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

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "random",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        random_state: Seed = None,
    ) -> None:
        self._keep(locals())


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
