"""What every estimator that averages several trees shares."""

from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
from sklearn.base import clone

from .._model.model import Model, Part
from .._training.examples import Examples
from .._training.fit import fit
from .._training.recipe import Recipe
from .._types import Array
from .classifier import CountingClassifier
from .tree_model import TreeModel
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
    warm_start: bool = False

    _has_independent_trees = True

    def _recipe(self, examples: Examples) -> Recipe:
        return replace(super()._recipe(examples), n_trees=self.n_estimators, **self._bags(examples))

    def _bags(self, examples: Examples) -> dict[str, Any]:
        """The fields of the recipe that say how each tree's rows are drawn."""
        if self.max_samples is not None and not self.bootstrap:
            raise ValueError("max_samples is the size of a bootstrap, so it needs bootstrap=True.")
        return {"method": "bootstrap" if self.bootstrap else "all", "max_samples": self.max_samples}

    @property
    def _earlier(self) -> Model | None:
        """The model that a fit adds to."""
        return self._fitted if self.warm_start and self.__sklearn_is_fitted__() else None

    def _train(self, recipe: Recipe, examples: Examples) -> Model:
        return fit(recipe, examples, self._earlier)

    @property
    def _leaves_rows_out(self) -> bool:
        return bool(self.bootstrap)

    def _view(self) -> SingleTree:
        """An unfitted estimator to show one of the trees through."""
        return RegressorView()

    def _one_tree(self, index: int) -> Model:
        fitted = self._fitted
        part = Part(fitted.forest.only(index))
        return Model(
            fitted.schema, fitted.task, (part,), link=fitted.link, settings=fitted.settings
        )

    @property
    def estimator(self) -> SingleTree:
        """An unfitted tree with the parameters by which the ensemble's trees grow."""
        tree: SingleTree = clone(self._view())
        return tree.set_params(**self._tree_settings)

    @property
    def estimator_(self) -> SingleTree:
        """The same, as they were in `fit`."""
        return self.estimator.set_params(**self._fitted.settings)

    @property
    def estimators_(self) -> list[SingleTree]:
        """A read-only view of each tree as an estimator."""
        fitted, forest = self._fitted, self._fitted.forest
        if not forest.is_mean:
            raise AttributeError(
                "estimators_ is not available: these trees are steps that add up, and none of them "
                "predicts y. See fastpet.inspection.tree_text."
            )
        key = "views", getattr(self, "estimate", None), getattr(self, "m", None)
        if key not in forest.cache:
            view = self._view()
            view.__dict__.update(self._tree_settings | fitted.settings)
            if forest.directions is not None:
                view.monotonic_cst = forest.directions.tolist()
            views = [view._with(self._one_tree(index)) for index in range(len(forest.trees))]
            for one, tree in zip(views, forest.trees, strict=True):
                one.random_state = tree.seed
            forest.cache[key] = _Views(views)
        found: list[SingleTree] = forest.cache[key]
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
        pool = fitted.trace.rows
        rows = np.asarray(np.arange(bagging.n_rows) if pool is None else pool, np.int32)
        if bagging.method == "bootstrap":
            return [np.repeat(rows, draws.astype(np.intp)) for draws in bags]
        return [rows[draws > 0] for draws in bags]

    def __len__(self) -> int:
        return len(self._fitted.forest.trees)

    def __bool__(self) -> bool:
        return True  # not by length, which an unfitted ensemble lacks

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Any:
        return iter(self.estimators_)


class EnsembleClassifier(CountingClassifier, Ensemble):
    def _view(self) -> SingleTree:
        # Calibration belongs to the trees together.
        estimate = "frequency" if self.estimate == "calibrated" else self.estimate
        view = ClassifierView(estimate=estimate, m=self.m)
        view._is_of_calibrated_forest = estimate != self.estimate
        return view
