"""What every estimator shares, and what every one made of trees shares."""

import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from .._engine import nodes
from .._model.estimates import Estimate
from .._types import Array, Data, Floats, Rows, State
from .fitted import FORMAT_VERSION, Fitted, OutOfBag, check_version
from .parameters import check_parameters, with_parameters
from .training import Trainer

if TYPE_CHECKING:
    from .trees import SingleTree


class Estimator(BaseEstimator):
    """Keeps all that it learns in `_fitted`, and pickles that through its versioned state."""

    _fitted: Any

    @property
    def _model(self) -> Any:
        try:
            return self._fitted
        except AttributeError:
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first."
            ) from None

    def _restore(self, state: State) -> None:
        raise NotImplementedError

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> State:
        attributes = dict(vars(self))
        fitted = attributes.pop("_fitted", None)
        fitted = fitted and fitted.to_state()
        return {"format_version": FORMAT_VERSION, "attributes": attributes, "fitted": fitted}

    def __setstate__(self, state: State) -> None:
        check_version(state.get("format_version"))
        if state["fitted"] is not None:
            self._restore(state["fitted"])
        self.__dict__.update(state["attributes"])

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(vars(self))  # the fitted state never changes, so it can be shared
        return twin

    def _with(self, fitted: Any) -> Self:
        twin = copy.copy(self)
        twin._fitted = fitted
        return twin

    @property
    def n_features_in_(self) -> int:
        """The number of columns seen in `fit`."""
        return int(self._model.schema.n_features)

    @property
    def feature_names_in_(self) -> Array:
        """The names of those columns, if they had names."""
        if self._model.schema.names is None:
            raise AttributeError("feature_names_in_ is set only by a fit on named columns.")
        return np.array(self._model.schema.names, object)

    @property
    def n_outputs_(self) -> int:
        """Always 1."""
        return int(self._model is not None)


@with_parameters
class TreeModel(Estimator):
    """An estimator made of trees. Subclasses add parameters, and say how their trees differ."""

    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    categorical_features: Any = "from_dtype"
    random_state: int | np.random.RandomState | None = None

    _trainer: ClassVar[type[Trainer]] = Trainer
    # With scikit-learn's metadata routing on, searches pass `groups` along without being asked.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def fit(self, X: Data, y: Data, sample_weight: Data = None, groups: Data = None) -> Self:
        """Grow the trees and fill their leaves. If this fails, the estimator stays as it was.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_rows, n_features)
            Numbers, booleans, text, categories, dates or durations; any cell may be missing.
        y : array-like of shape (n_rows,)
            Labels, or targets.
        sample_weight : array-like of shape (n_rows,), optional
            A row of weight 2 counts as two rows; one of weight 0 is never drawn or counted.
        groups : array-like of shape (n_rows,), optional
            Rows that repeat a subject. Bags draw whole groups, and out-of-bag results leave out
            the whole group. It has no effect where every tree takes all rows. `GridSearchCV`
            passes it on only after `sklearn.set_config(enable_metadata_routing=True)`.

        Returns
        -------
        self
        """
        check_parameters(self)
        self._fitted = self._trainer(self, X, y, sample_weight, groups).train()
        return self

    def _restore(self, state: State) -> None:
        self._fitted = Fitted.from_state(state, has_classes=hasattr(type(self), "classes_"))

    def _estimate(self) -> Estimate:
        """The estimate that `predict` now uses."""
        raise NotImplementedError

    def _view(self) -> "SingleTree":
        """An unfitted estimator to show one of the trees through."""
        raise NotImplementedError

    @property
    def _n_jobs(self) -> int | None:
        return getattr(self, "n_jobs", 1)

    def _encode(self, X: Data) -> Rows:
        rows: Rows = self._model.schema.encode(X, type(self).__name__)
        return rows

    def _paths(self, X: Data) -> list[sp.csr_matrix]:
        forest, matrices = self._model.forest, []
        all_leaves = forest.leaves(self._encode(X), self._n_jobs)
        for tree, column in zip(forest.trees, all_leaves.T, strict=True):
            leaves = column.astype(np.int32)
            starts = np.append(0, np.cumsum(nodes.depths(tree.nodes)[leaves] + 1, dtype=np.int64))
            visited = nodes.paths(tree.nodes, leaves, starts)
            shape = len(leaves), len(tree.nodes)
            matrices.append(sp.csr_matrix((np.ones(len(visited), np.intp), visited, starts), shape))
        return matrices

    @property
    def is_categorical_(self) -> Array:
        """A mask of the columns that split as unordered levels."""
        return self._model.schema.kinds != 0

    @property
    def categories_(self) -> list[Array | None]:
        """For each column, its sorted levels, or None if it is not categorical."""
        schema = self._model.schema
        return [
            np.array(schema.column(index).levels, object) if kind else None
            for index, kind in enumerate(schema.kinds)
        ]

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the decrease in impurity."""
        importances: Floats = self._model.forest.importances()
        return importances

    @property
    def tree_(self) -> None:
        raise AttributeError(
            "tree_ is not offered yet. See fastpet.inspection.tree_text, apply and decision_path."
        )


@with_parameters
class Ensemble(TreeModel):
    """An estimator made of several trees."""

    n_jobs: int | None = None
    verbose: int = 0

    def apply(self, X: Data) -> Array:
        """Find the leaf that each row reaches in each tree.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_trees)
            Node numbers. A tree's nodes are numbered breadth first, from 0 at the root.
        """
        leaves: Array = self._model.forest.leaves(self._encode(X), self.n_jobs)
        return leaves

    def decision_path(self, X: Data) -> tuple[sp.csr_matrix, Array]:
        """Find the nodes that each row passes through.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        indicator : sparse matrix of shape (n_rows, n_nodes)
        n_nodes_ptr : ndarray of shape (n_trees + 1,)
            Tree `i` has the columns from `n_nodes_ptr[i]` to before `n_nodes_ptr[i + 1]`.
        """
        paths = self._paths(X)
        return sp.hstack(paths, format="csr"), np.cumsum([0] + [path.shape[1] for path in paths])

    @property
    def estimators_(self) -> list["SingleTree"]:
        """A read-only view of each tree as an estimator, made on demand."""
        fitted, view = self._model, self._view()
        bare = replace(fitted, origin=None, out_of_bag={}, history={})
        return [
            view._with(replace(bare, forest=fitted.forest.only(index)))
            for index in range(len(fitted.forest.trees))
        ]

    @property
    def estimators_samples_(self) -> list[Array]:
        """For each tree, the rows that it grew on, once for each draw; regenerated from seeds."""
        fitted = self._model
        if fitted.origin is None:
            why = fitted.changed_by or "fit, in which each tree's rows depended on earlier trees"
            raise AttributeError(f"estimators_samples_ cannot be regenerated after {why}.")
        bagging = fitted.origin.bagging
        bags = (bagging.draws(tree.seed) for tree in fitted.forest.trees)
        rows = np.arange(bagging.n_rows)
        if bagging.method == "bootstrap":
            return [np.repeat(rows, draws.astype(np.intp)) for draws in bags]
        return [rows[draws > 0] for draws in bags]

    def _out_of_bag(self, attribute: str) -> OutOfBag:
        fitted = self._model
        result: OutOfBag | None = fitted.out_of_bag.get(self._estimate())
        if result is not None:
            return result
        if fitted.changed_by:
            why = f"{fitted.changed_by} leaves no out-of-bag results"
        elif fitted.out_of_bag:
            why = "it was worked out for another estimate. Fit again, or set the estimate back"
        else:
            why = "it needs a fit with oob_score=True, by an estimator that leaves rows out"
        raise AttributeError(f"{attribute} is not available: {why}.")

    @property
    def oob_score_(self) -> float:
        """The unweighted score of the out-of-bag predictions, over all rows that have one."""
        return self._out_of_bag("oob_score_").score

    def __len__(self) -> int:
        return len(self._model.forest.trees)

    def __bool__(self) -> bool:
        return True  # not by length, which an unfitted ensemble lacks

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Any:
        return iter(self.estimators_)


def fitted_trees(model: Any, purpose: str) -> Fitted:
    """The fitted state of an estimator made of trees, for the tool named `purpose`."""
    if not isinstance(model, TreeModel):
        raise TypeError(
            f"{purpose} needs one of fastpet's trees or ensembles of trees, not "
            f"{type(model).__name__}. Pass a stack's members, or a pipeline's last step, instead."
        )
    fitted: Fitted = model._model
    return fitted


def leaves_rows_out(model: Any) -> bool:
    """Whether, as it is set, its trees have rows whose labels played no part in them."""
    return bool(getattr(model, "bootstrap", getattr(model, "distribution", None) == "gaussian"))


def refuse_oblique(fitted: Fitted, why: str) -> None:
    if fitted.forest.is_oblique:
        raise ValueError(f"This model has oblique splits, on sums of several features, and {why}.")
