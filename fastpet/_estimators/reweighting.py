"""Ensembles in which each tree attends to the rows that the earlier ones got wrong."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._model.model import Model
from .._training.examples import Examples
from .._training.recipe import Recipe
from .._training.reweighting import ada_boost, arc, fit_in_rounds
from .._types import Floats, Seed
from .ensemble import EnsembleClassifier


class AdaBoostM1Classifier(EnsembleClassifier):
    """AdaBoost.M1 (Freund and Schapire, 1997; eq. 12 to 15), with probabilities by weighted vote.

    Boosting ends at a tree that makes no error, which an unpruned tree would be: hence the
    default `min_samples_leaf`. A tree that errs on half of the weight is dropped; weighting then
    ends, and sampling starts again from even weights. Only sampling leaves rows out, and as it
    draws the hard rows most, `oob_score_` is only a rough guide.

    Parameters
    ----------
    min_samples_leaf : int >= 1 or float in (0, 1], default=3
        The fewest distinct rows that a split may leave on a side; a float is a share.
    max_features : int >= 1, float in (0, 1], 'sqrt', 'log2' or None, default=None
        How many features are drawn; a float is a share, and None is all. A node counts only those
        that vary in it.
    estimate : {'frequency', 'vote', 'laplace', 'm', 'calibrated'}, default='vote'
        How leaf counts become probabilities. It can change after fitting, except that 'calibrated'
        must have been learned, by `fit` or `calibrate`.
    estimation_set : {'all', 'in_bag', 'out_of_bag'}, default='in_bag'
        Whose labels a tree's leaves count: every training row once, the rows and weights that it
        grew on, or the rows that it never drew.
    mode : {'weighting', 'sampling'}, default='weighting'
        Grow each tree on the weighted rows, or on a draw by weight.
    n_estimators, criterion, max_depth, min_samples_split, min_weight_fraction_leaf, \
            max_leaf_nodes, min_impurity_decrease, ccp_alpha, categorical_features, oob_score, \
            class_weight, m, threshold, n_jobs, verbose, random_state
        As for `RandomForestClassifier`.

    Attributes
    ----------
    estimator_weights_, estimator_errors_ : ndarray of shape (n_trees,)
        Each tree's weight (eq. 13) and weighted error (eq. 14). The other attributes are those of
        `RandomForestClassifier`, without `estimators_samples_`.
    """

    mode: str
    _has_independent_trees = False

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 3,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        categorical_features: Any = "from_dtype",
        oob_score: bool | str | Callable[[Any, Any], float] = False,
        class_weight: Any = None,
        estimate: str = "vote",
        m: float | str = 2.0,
        threshold: float | None = None,
        estimation_set: str = "in_bag",
        mode: str = "weighting",
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self._keep(locals())

    def _train(self, recipe: Recipe, examples: Examples) -> Model:
        recipe = replace(recipe, method="bootstrap" if self.mode == "sampling" else "all")
        return fit_in_rounds(ada_boost, recipe, examples)

    @property
    def estimator_weights_(self) -> Floats:
        return np.array(self._fitted.forest.tree_weights)

    @property
    def estimator_errors_(self) -> Floats:
        return np.array(self._fitted.trace.errors)


class ArcX4Classifier(EnsembleClassifier):
    """Arc-x4 (Breiman, 1998; eq. 16): rows are drawn in proportion to 1 + misses^4.

    As the hard rows are drawn most, `oob_score_` is only a rough guide. The attributes are those
    of `RandomForestClassifier`, without `estimators_samples_`.

    Parameters
    ----------
    max_features : int >= 1, float in (0, 1], 'sqrt', 'log2' or None, default=None
        How many features are drawn; a float is a share, and None is all. A node counts only those
        that vary in it.
    estimate : {'frequency', 'vote', 'laplace', 'm', 'calibrated'}, default='vote'
        How leaf counts become probabilities. It can change after fitting, except that 'calibrated'
        must have been learned, by `fit` or `calibrate`.
    estimation_set : {'all', 'in_bag', 'out_of_bag'}, default='in_bag'
        Whose labels a tree's leaves count: every training row once, the rows and weights that it
        grew on, or the rows that it never drew.
    n_estimators, criterion, max_depth, min_samples_split, min_samples_leaf, \
            min_weight_fraction_leaf, max_leaf_nodes, min_impurity_decrease, ccp_alpha, \
            categorical_features, oob_score, class_weight, m, threshold, n_jobs, verbose, \
            random_state
        As for `RandomForestClassifier`.
    """

    _has_independent_trees = False

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        categorical_features: Any = "from_dtype",
        oob_score: bool | str | Callable[[Any, Any], float] = False,
        class_weight: Any = None,
        estimate: str = "vote",
        m: float | str = 2.0,
        threshold: float | None = None,
        estimation_set: str = "in_bag",
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self._keep(locals())

    def _train(self, recipe: Recipe, examples: Examples) -> Model:
        return fit_in_rounds(arc, replace(recipe, method="bootstrap"), examples)
