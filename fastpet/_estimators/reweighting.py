"""Ensembles in which each tree attends to the rows that the earlier ones got wrong."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._recipes.reweighting import RoundsTrainer, ada_boost, arc
from .._training.forest import ForestTrainer
from .._types import Floats
from .ensemble import EnsembleClassifier


@dataclass(eq=False, repr=False, kw_only=True)
class AdaBoostM1Classifier(EnsembleClassifier):
    """AdaBoost.M1 (Freund and Schapire, 1997; eq. 12 to 15), with probabilities by weighted vote.

    Boosting ends at a tree that makes no error, which an unpruned tree would be: hence the
    default `min_samples_leaf`. A tree that errs on half of the weight is dropped; weighting then
    ends, and sampling starts again from even weights. Only sampling leaves rows out, and as it
    draws the hard rows most, `oob_score_` is only a rough guide.

    Parameters
    ----------
    mode : {'weighting', 'sampling'}, default='weighting'
        Grow each tree on the weighted rows, or on a draw by weight.
    n_estimators, criterion, max_depth, min_samples_split, min_samples_leaf, \
            min_weight_fraction_leaf, max_features, max_leaf_nodes, min_impurity_decrease, \
            ccp_alpha, categorical_features, oob_score, class_weight, estimate, m, threshold, \
            estimation_set, n_jobs, verbose, random_state
        As for `RandomForestClassifier`, but with min_samples_leaf=3, max_features=None,
        estimate='vote', estimation_set='in_bag'.

    Attributes
    ----------
    estimator_weights_, estimator_errors_ : ndarray of shape (n_trees,)
        Each tree's weight (eq. 13) and weighted error (eq. 14). The other attributes are those of
        `RandomForestClassifier`, without `estimators_samples_`.
    """

    min_samples_leaf: float = 3
    max_features: float | str | None = None
    oob_score: bool | str | Callable[[Any, Any], float] = False
    estimate: str = "vote"
    estimation_set: str = "in_bag"
    mode: str = "weighting"

    def _trainer(self) -> ForestTrainer:
        return self._configure(RoundsTrainer, method=ada_boost, bootstrap=self.mode == "sampling")

    @property
    def estimator_weights_(self) -> Floats:
        return np.array(self._fitted.model.forest.tree_weights)

    @property
    def estimator_errors_(self) -> Floats:
        return np.array(self._fitted.record.trace.errors)


@dataclass(eq=False, repr=False, kw_only=True)
class ArcX4Classifier(EnsembleClassifier):
    """Arc-x4 (Breiman, 1998; eq. 16): rows are drawn in proportion to 1 + misses^4.

    As the hard rows are drawn most, `oob_score_` is only a rough guide. The attributes are those
    of `RandomForestClassifier`, without `estimators_samples_`.

    Parameters
    ----------
    n_estimators, criterion, max_depth, min_samples_split, min_samples_leaf, \
            min_weight_fraction_leaf, max_features, max_leaf_nodes, min_impurity_decrease, \
            ccp_alpha, categorical_features, oob_score, class_weight, estimate, m, threshold, \
            estimation_set, n_jobs, verbose, random_state
        As for `RandomForestClassifier`, but with max_features=None, estimate='vote',
        estimation_set='in_bag'.
    """

    max_features: float | str | None = None
    oob_score: bool | str | Callable[[Any, Any], float] = False
    estimate: str = "vote"
    estimation_set: str = "in_bag"

    def _trainer(self) -> ForestTrainer:
        return self._configure(RoundsTrainer, method=arc, bootstrap=True)
