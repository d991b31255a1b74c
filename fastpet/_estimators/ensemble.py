"""What every estimator made of several trees shares."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone

from .._data.schema import Table
from .._tasks.task import Target
from .._training.fit import fit
from .._training.fitted import Fitted, OutOfBag
from .._training.recipe import Recipe
from .._types import Array, Data, Floats
from .classifier import Classifier
from .regressor import Regressor
from .tree_model import TREE_PARAMETERS, TreeModel
from .trees import ClassifierView, RegressorView, SingleTree


class _Views(list[SingleTree]):
    """A list that refuses changes, as they would not reach the ensemble."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(
            "estimators_ is a read-only view of the trees. Change a copy, list(estimators_); to "
            "join forests, see fastpet.merge."
        )

    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    append = extend = insert = pop = remove = clear = sort = reverse = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


class Ensemble(TreeModel):
    n_estimators: int = 100
    bootstrap: bool = False
    max_samples: float | None = None
    oob_score: bool | str | Callable[[Any, Any], float] = False
    warm_start: bool = False
    n_jobs: int | None = 1
    verbose: int = 0

    def _recipe(self, table: Table, target: Target) -> Recipe:
        if self.max_samples is not None and not self.bootstrap:
            raise ValueError(
                "`max_sample` cannot be set if `bootstrap=False`. Either switch to "
                "`bootstrap=True` or set `max_sample=None`."
            )
        return replace(
            super()._recipe(table, target),
            n_trees=self.n_estimators,
            method="bootstrap" if self.bootstrap else "all",
            max_samples=self.max_samples,
            oob_score=self.oob_score,
            n_jobs=self.n_jobs,
            progress=type(self).__name__ if self.verbose else None,
        )

    def _train(self, recipe: Recipe, table: Table, target: Target) -> Fitted:
        grows_on = self.warm_start and self.__sklearn_is_fitted__()
        return fit(recipe, table, target, self._fitted if grows_on else None)

    @property
    def _n_jobs(self) -> int | None:
        return self.n_jobs

    @property
    def _leaves_rows_out(self) -> bool:
        """Whether, as it is set, its trees have rows whose targets played no part in them."""
        return bool(self.bootstrap)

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
        return self._fitted.forest.leaves(self._encode(X), self.n_jobs)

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
        return self._fitted.forest.paths(self._encode(X), self.n_jobs)

    def _view(self) -> SingleTree:
        """An unfitted estimator to show one of the trees through."""
        raise NotImplementedError

    @property
    def estimator(self) -> SingleTree:
        """An unfitted tree with the parameters by which the ensemble's trees grow."""
        tree: SingleTree = clone(self._view())
        return tree.set_params(**{name: getattr(self, name) for name in TREE_PARAMETERS})

    @property
    def estimator_(self) -> SingleTree:
        """The same, as they were in `fit`."""
        return self.estimator.set_params(**self._fitted.settings)

    @property
    def estimators_(self) -> list[SingleTree]:
        """A read-only view of each tree as an estimator."""
        fitted = self._fitted
        key = "views", getattr(self, "estimate", None), getattr(self, "m", None)
        if key not in fitted.cache:
            view = self._view()
            view.__dict__.update(
                {name: getattr(self, name) for name in TREE_PARAMETERS} | fitted.settings
            )
            if fitted.forest.directions is not None:
                view.monotonic_cst = fitted.forest.directions.tolist()
            bare = replace(fitted, origin=None, out_of_bag={}, history={}, sketch=None)
            views = []
            for index, tree in enumerate(fitted.forest.trees):
                views.append(view._with(replace(bare, forest=fitted.forest.only(index))))
                views[-1].random_state = tree.seed
            fitted.cache[key] = _Views(views)
        found: list[SingleTree] = fitted.cache[key]
        return found

    @property
    def estimators_samples_(self) -> list[Array]:
        """For each tree, the rows that it grew on, once for each draw; regenerated from seeds."""
        fitted = self._fitted
        if fitted.origin is None:
            why = fitted.changed_by or "fit, in which each tree's rows depended on earlier trees"
            raise AttributeError(f"estimators_samples_ cannot be regenerated after {why}.")
        bagging = fitted.origin.bagging
        bags = (bagging.draws(tree.seed) for tree in fitted.forest.trees)
        rows = np.arange(bagging.n_rows, dtype=np.int32)
        if bagging.method == "bootstrap":
            return [np.repeat(rows, draws.astype(np.intp)) for draws in bags]
        return [rows[draws > 0] for draws in bags]

    def _out_of_bag(self, attribute: str) -> OutOfBag:
        fitted = self._fitted
        result = fitted.out_of_bag.get(self._readout())
        if result is not None:
            return result._replace(predictions=result.predictions.copy())
        if fitted.changed_by:
            why = f"{fitted.changed_by} leaves no out-of-bag results"
        elif fitted.out_of_bag:
            why = "it was worked out for another estimate. Fit again, or set the estimate back"
        else:
            why = "it needs a fit with oob_score=True, by an estimator that leaves rows out"
        raise AttributeError(f"{attribute} is not available: {why}.")

    @property
    def oob_score_(self) -> float:
        """The unweighted out-of-bag score, over the rows of positive weight that have a result."""
        return self._out_of_bag("oob_score_").score

    def __len__(self) -> int:
        return len(self._fitted.forest.trees)

    def __bool__(self) -> bool:
        return True  # not by length, which an unfitted ensemble lacks

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Any:
        return iter(self.estimators_)


class EnsembleClassifier(Classifier, Ensemble):
    def _view(self) -> SingleTree:
        # Calibration belongs to the trees together.
        estimate = "frequency" if self.estimate == "calibrated" else self.estimate
        view = ClassifierView(estimate=estimate, m=self.m)
        view._is_of_calibrated_forest = estimate != self.estimate
        return view

    @property
    def oob_decision_function_(self) -> Floats:
        """Out-of-bag `predict_proba` of the training rows; NaN for one that every tree drew.

        Several outputs make a third axis. Those with fewer classes are padded with zeros.
        """
        parts = self._task.by_output(self._out_of_bag("oob_decision_function_").predictions)
        if len(parts) == 1:
            return parts[0]
        width = max(self._task.widths)
        return np.dstack([np.pad(part, [(0, 0), (0, width - part.shape[1])]) for part in parts])


class EnsembleRegressor(Regressor, Ensemble):
    def _view(self) -> SingleTree:
        return RegressorView()

    @property
    def oob_prediction_(self) -> Floats:
        """Out-of-bag `predict` of the training rows; NaN for one that every tree drew."""
        return self._fitted.task.answer(self._out_of_bag("oob_prediction_").predictions)


class IndependentTrees:
    """Marks trees that grow apart from one another: in parallel, or in forests that merge."""


def require_independent_trees(forest: Any, purpose: str) -> None:
    if not isinstance(forest, IndependentTrees):
        raise TypeError(
            f"{purpose} needs one of fastpet's ensembles of independent trees, such as "
            f"RandomForestClassifier, not {type(forest).__name__}."
        )


def leaves_rows_out(model: Any) -> bool:
    """Whether any library's estimator, as it is set, has out-of-bag rows."""
    return bool(getattr(model, "_leaves_rows_out", getattr(model, "bootstrap", False)))
