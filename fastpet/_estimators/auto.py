"""The best predictions that fastpet can make with no tuning."""

from dataclasses import replace
from typing import Any

from .._model.model import Model
from .._training.auto import fit_auto
from .._training.examples import Examples
from .._training.recipe import Recipe
from .._types import Seed
from .classifier import Classifier
from .regressor import Regressor
from .tree_model import TreeModel


class _Auto(TreeModel):
    _takes_several_outputs = False
    _learns_from_held_out = True

    def _train(self, recipe: Recipe, examples: Examples) -> Model:
        counted = "in_bag" if examples.target.task.classes is None else "all"
        return fit_auto(replace(recipe, method="bootstrap", estimation_set=counted), examples)

    @property
    def members_(self) -> dict[str, float]:
        return self._fitted.members


class AutoForestClassifier(Classifier, _Auto):
    """Extra trees and boosted trees, pooled by their out-of-bag predictions, with nothing to tune.

    Out-of-bag rows choose when boosting stops and how much each member weighs. A member that adds
    nothing is dropped. The probabilities need no further calibration.

    Parameters
    ----------
    categorical_features, threshold, time_column, n_jobs, verbose, random_state
        As for `RandomForestClassifier`.

    Attributes
    ----------
    members_ : dict
        The weight of each member that was kept, by name.
    oob_score_, oob_decision_function_
        The out-of-bag accuracy of the likeliest class, and the probabilities.
    classes_, n_classes_, n_features_in_, feature_names_in_, feature_importances_, n_outputs_
    """

    def __init__(
        self,
        *,
        categorical_features: Any = "from_dtype",
        threshold: float | None = None,
        time_column: Any = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self._keep(locals())


class AutoForestRegressor(Regressor, _Auto):
    """Two kinds of boosted trees, weighted by their out-of-bag predictions, with nothing to tune.

    Out-of-bag rows choose when boosting stops and how much each member weighs. A member that adds
    nothing is dropped.

    Parameters
    ----------
    time_column : 'auto', a column's name or index, or None, default='auto'
        The column that orders the rows in time. What held-out rows teach is then learned again
        forward in time, for rows later than all of training's. 'auto' takes a date column by which
        the rows are sorted, and None says that there is none.
    categorical_features, n_jobs, verbose, random_state
        As for `RandomForestRegressor`.

    Attributes
    ----------
    members_ : dict
        The weight of each member that was kept, by name.
    oob_score_, oob_prediction_
        The out-of-bag R squared, and the predictions.
    n_features_in_, feature_names_in_, is_categorical_, categories_, feature_importances_
    """

    def __init__(
        self,
        *,
        categorical_features: Any = "from_dtype",
        time_column: Any = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self._keep(locals())
