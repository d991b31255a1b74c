"""All that tools know of estimators: the model that one holds, and how to fit another like it."""

from typing import Any

from sklearn.base import clone

from .._model.model import Model
from .._model.task import Task
from .._training.examples import Examples
from .._training.recipe import Recipe
from .._types import Array, Data, Floats
from .tree_model import TreeModel


def _checked(estimator: object, purpose: str) -> TreeModel:
    if not isinstance(estimator, TreeModel):
        raise TypeError(
            f"{purpose} needs one of fastpet's trees or ensembles of trees, not "
            f"{type(estimator).__name__}. Of a stack, pass a member, and of a pipeline its last "
            "step."
        )
    return estimator


def model_of(
    estimator: object,
    purpose: str,
    estimate: str | None = None,
    m: float | str | None = None,
    *,
    several_outputs: bool = False,
) -> Model:
    """A fitted estimator's model as its `predict` would use it, for the tool named `purpose`."""
    model = _checked(estimator, purpose)._model(estimate, m)
    if not several_outputs:
        model.require_one_output(purpose)
    return model


def trees_of(estimator: object, purpose: str) -> Model:
    """The same, for a tool that needs no predictions, and so no calibration that may be missing."""
    checked = _checked(estimator, purpose)
    return checked._as_set(checked._fitted, checked._readout())


def leaves_rows_out(estimator: object) -> bool:
    """Whether any library's estimator, as it is set, has out-of-bag rows."""
    return bool(getattr(estimator, "_leaves_rows_out", getattr(estimator, "bootstrap", False)))


class Learner:
    """Fits models as an estimator would. It never changes the estimator, unless told to `keep`."""

    def __init__(self, estimator: object, purpose: str) -> None:
        self.estimator, self.purpose = _checked(estimator, purpose), purpose
        self.name = type(estimator).__name__
        self.parameters: dict[str, Any] = self.estimator.get_params(deep=False)

    @property
    def is_fitted(self) -> bool:
        return self.estimator.__sklearn_is_fitted__()

    @property
    def task_class(self) -> type[Task]:
        return self.estimator._task_class

    def require_independent_trees(self) -> None:
        if not self.estimator._has_independent_trees:
            raise TypeError(
                f"{self.purpose} needs one of fastpet's ensembles of independent trees, such as "
                f"RandomForestClassifier, not {self.name}."
            )

    def require_out_of_bag_rows(self) -> None:
        self.require_independent_trees()
        if not leaves_rows_out(self.estimator):
            raise ValueError(
                f"{self.purpose} needs out-of-bag rows, and so bootstrap=True or the like."
            )

    def changed(self, **parameters: Any) -> "Learner":
        """An unfitted one, with those of the parameters that it takes."""
        known = {name: value for name, value in parameters.items() if name in self.parameters}
        twin = clone(self.estimator).set_params(**known)
        twin._check_parameters()
        return Learner(twin, self.purpose)

    def learn_task(self, y: Data, weights: Floats) -> tuple[Task, Array]:
        return self.estimator._learn_task(y, weights)

    def read(self, X: Data, y: Data, sample_weight: Data, groups: Data) -> Examples:
        return self.estimator._read(X, y, sample_weight, groups)

    def as_read(self, examples: Examples) -> Examples:
        """Examples from elsewhere, as `read` would have left them."""
        return self.validated(examples) if self.estimator._learns_from_held_out else examples

    def validated(self, examples: Examples, time_column: Any = "auto") -> Examples:
        """With copies and time looked for. "auto" leaves the column to the estimator."""
        return examples.validated(
            self.estimator.time_column if time_column == "auto" else time_column
        )

    def recipe(self, examples: Examples) -> Recipe:
        return self.estimator._recipe(examples)

    def fit(self, examples: Examples) -> Model:
        twin = clone(self.estimator)
        model: Model = twin._with(twin._fit_examples(examples))._model()
        return model

    def keep(self, model: Model) -> None:
        self.estimator._learned = model
