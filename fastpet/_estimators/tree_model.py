"""What every estimator made of trees shares."""

import math
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar

from sklearn.utils import Tags

from .._data.schema import Table
from .._model.readouts import Readout
from .._tasks.task import Target, Task
from .._training.fit import fit
from .._training.fitted import Fitted
from .._training.recipe import NO_LIMIT, Recipe, Rules
from .._types import Floats, Rows, State
from .constraints import read_directions
from .predictor import Predictor, check_predictor

# The parameters that shape one tree. A fit records them, and its trees show them.
TREE_PARAMETERS = (
    "criterion",
    "splitter",
    "max_depth",
    "min_samples_split",
    "min_samples_leaf",
    "min_weight_fraction_leaf",
    "max_features",
    "max_leaf_nodes",
    "min_impurity_decrease",
    "ccp_alpha",
)


def count_features(max_features: Any, n_features: int) -> int:
    if isinstance(max_features, Integral):
        return min(int(max_features), n_features)
    if isinstance(max_features, str):
        return max(int((math.sqrt if max_features == "sqrt" else math.log2)(n_features)), 1)
    return max(int((max_features or 1) * n_features), 1)


def count_rows(amount: Any, n_rows: int) -> int:
    return (
        min(int(amount), NO_LIMIT) if isinstance(amount, Integral) else math.ceil(amount * n_rows)
    )


class TreeModel(Predictor[Fitted]):
    """An estimator made of trees. A subclass names its task, and how its recipe differs."""

    # What each parameter is for an estimator that does not take it.
    criterion: str
    splitter: str = "best"
    exact: bool = True
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: float | str | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    monotonic_cst: Any = None

    _task_class: ClassVar[type[Task]]

    def _fit_table(self, table: Table, target: Target) -> Fitted:
        fitted = self._train(self._recipe(table, target), table, target)
        return replace(fitted, settings={name: getattr(self, name) for name in TREE_PARAMETERS})

    def _rules(self, table: Table) -> Rules:
        n_rows = table.rows.size
        return Rules(
            criterion=self.criterion,
            max_features=count_features(self.max_features, table.schema.n_features),
            random_thresholds=self.splitter == "random",
            exact=bool(self.exact),
            max_depth=min(self.max_depth or NO_LIMIT, NO_LIMIT),
            max_leaves=min(self.max_leaf_nodes or 0, NO_LIMIT),
            min_split_rows=count_rows(self.min_samples_split, n_rows),
            min_leaf_rows=count_rows(self.min_samples_leaf, n_rows),
            min_leaf_share=self.min_weight_fraction_leaf,
            min_decrease=self.min_impurity_decrease,
            ccp_alpha=self.ccp_alpha * (1 + 1e-9),  # so that an alpha of the pruning path prunes
        )

    def _recipe(self, table: Table, target: Target) -> Recipe:
        directions = read_directions(self.monotonic_cst, table.schema, target.task)
        return Recipe(self._rules(table), random_state=self.random_state, directions=directions)

    def _train(self, recipe: Recipe, table: Table, target: Target) -> Fitted:
        return fit(recipe, table, target)

    def _from_state(self, state: State) -> Fitted:
        fitted = Fitted.from_state(state)
        if not isinstance(fitted.task, self._task_class):
            raise ValueError("its task is not that of its class")
        return fitted

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self.monotonic_cst is None
        return tags

    @property
    def _n_jobs(self) -> int | None:
        return 1

    def _readout(self, estimate: str | None = None, m: float | str | None = None) -> Readout:
        """What `predict` would use, given these arguments."""
        if estimate is not None or m is not None:
            raise ValueError("This model predicts numbers: estimate and m are for classifiers.")
        return self._fitted.task.readout()

    def _usable_readout(self, estimate: str | None = None, m: float | str | None = None) -> Readout:
        """The same, but it raises if the model cannot give it."""
        return self._readout(estimate, m)

    def _predict_rows(self, rows: Rows) -> Floats:
        return self._fitted.forest.predict(rows, self._usable_readout(), self._n_jobs)

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the decrease in impurity."""
        return self._fitted.forest.importances()


def fitted_trees(model: Any, purpose: str, several_outputs: bool = False) -> Fitted:
    """The fitted state of an estimator made of trees, for the tool named `purpose`."""
    check_predictor(model, purpose)
    if not isinstance(model, TreeModel):
        raise TypeError(
            f"{purpose} needs one ensemble of trees, and {type(model).__name__} pools several. "
            "For its importances, see feature_importances_, importance_test and shap_values."
        )
    if model.n_outputs_ > 1 and not several_outputs:
        raise ValueError(
            f"{purpose} cannot take a model of several outputs, and this one has "
            f"{model.n_outputs_}. Fit a model for each output."
        )
    return model._fitted


def refuse_oblique(fitted: Fitted, why: str) -> None:
    if fitted.forest.is_oblique:
        raise ValueError(f"This model has oblique splits, on sums of several features, and {why}.")
