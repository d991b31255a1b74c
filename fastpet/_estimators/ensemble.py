"""What every estimator that averages several trees shares."""

from dataclasses import dataclass, field
from typing import Any, NoReturn
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.base import clone

from .._model.forest import Forest
from .._model.model import Model, Part
from .._model.record import FitRecord, Fitted
from .._training.forest import ForestTrainer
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


# Tools ask for `estimators_` again and again.
_VIEWS: WeakKeyDictionary[Forest, dict[Any, _Views]] = WeakKeyDictionary()


@dataclass(eq=False, repr=False, kw_only=True)
class Ensemble(TreeModel):
    n_estimators: int = field(default=100, kw_only=False)
    n_jobs: int | None = None
    verbose: int = 0

    def _trainer(self) -> ForestTrainer:
        return self._configure(ForestTrainer)

    def _view(self) -> SingleTree:
        """An unfitted estimator to show one of the trees through."""
        return RegressorView()

    def _one_tree(self, index: int) -> Model:
        model = self._fitted.model
        return Model(model.schema, model.task, (Part(model.forest.only(index)),), link=model.link)

    @property
    def estimator(self) -> SingleTree:
        """An unfitted tree with the parameters by which the ensemble's trees grow."""
        tree: SingleTree = clone(self._view())
        return tree.set_params(**self._trainer().tree_settings)

    @property
    def estimator_(self) -> SingleTree:
        """The same, as they were in `fit`."""
        return self.estimator.set_params(**self._fitted.record.settings)

    @property
    def estimators_(self) -> list[SingleTree]:
        """A read-only view of each tree as an estimator."""
        forest, record = self._fitted.model.forest, FitRecord(settings=self._fitted.record.settings)
        if not forest.is_mean:
            raise AttributeError(
                "estimators_ is not available: these trees are steps that add up, and none of them "
                "predicts y. See fastpet.inspection.tree_text."
            )
        known = _VIEWS.setdefault(forest, {})
        key = getattr(self, "estimate", None), getattr(self, "m", None)
        if key not in known:
            view = self._view()
            view.__dict__.update(self._trainer().tree_settings | record.settings)
            if forest.directions is not None:
                view.monotonic_cst = forest.directions.tolist()
            views = [
                view._with(Fitted(self._one_tree(x), record)) for x in range(len(forest.trees))
            ]
            for one, tree in zip(views, forest.trees, strict=True):
                one.random_state = tree.seed
            known[key] = _Views(views)
        return known[key]

    @property
    def estimators_samples_(self) -> list[Array]:
        """For each tree, the rows that it grew on, once for each draw; regenerated from seeds."""
        model, record = self._fitted
        if record.origin is None:
            why = record.changed_by or "fit, in which each tree's rows depended on earlier trees"
            raise AttributeError(f"estimators_samples_ cannot be regenerated after {why}.")
        bagging = record.origin.bagging
        bags = (bagging.draws(tree.seed) for tree in model.forest.trees)
        pool = record.trace.rows
        rows = np.asarray(np.arange(bagging.n_rows) if pool is None else pool, np.int32)
        if bagging.method == "bootstrap":
            return [np.repeat(rows, draws.astype(np.intp)) for draws in bags]
        return [rows[draws > 0] for draws in bags]

    def __len__(self) -> int:
        return len(self._fitted.model.forest.trees)

    def __bool__(self) -> bool:
        return True  # not by length, which an unfitted ensemble lacks

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Any:
        return iter(self.estimators_)


@dataclass(eq=False, repr=False, kw_only=True)
class EnsembleClassifier(CountingClassifier, Ensemble):
    def _view(self) -> SingleTree:
        # Calibration belongs to the trees together.
        estimate = "frequency" if self.estimate == "calibrated" else self.estimate
        view = ClassifierView(estimate=estimate, m=self.m)
        view._is_of_calibrated_forest = estimate != self.estimate
        return view
