"""Trees that vote, and differ only in the weights of their rows (Gatnar and Rozmus, 2006)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .._recipes.time.trainers import TimedForestTrainer
from .._training.forest import ForestTrainer
from .ensemble import EnsembleClassifier


@dataclass(eq=False, repr=False, kw_only=True)
class BaggedTreesClassifier(EnsembleClassifier):
    """Bagging (Breiman, 1996): trees on bootstraps, with every feature tried at every node.

    The attributes are those of `RandomForestClassifier`.

    Parameters
    ----------
    n_estimators, criterion, max_depth, min_samples_split, min_samples_leaf, \
            min_weight_fraction_leaf, max_leaf_nodes, min_impurity_decrease, ccp_alpha, \
            categorical_features, max_samples, oob_score, class_weight, estimate, m, threshold, \
            estimation_set, time_column, warm_start, exact, n_jobs, verbose, random_state
        As for `RandomForestClassifier`, but with estimate='vote', estimation_set='in_bag'.
    """

    max_samples: float | None = None
    oob_score: bool | str | Callable[[Any, Any], float] = False
    estimate: str = "vote"
    estimation_set: str = "in_bag"
    time_column: Any = "auto"
    warm_start: bool = False
    exact: bool = False

    def _trainer(self) -> ForestTrainer:
        return self._configure(TimedForestTrainer, bootstrap=True)


@dataclass(eq=False, repr=False, kw_only=True)
class WaggedTreesClassifier(EnsembleClassifier):
    """Wagging (Bauer and Kohavi, 1999): trees on all rows, with random weights.

    Each tree's weights are rescaled to the rows' original total. A row whose Gaussian weight is
    cut to zero is out of that tree's bag; exponential weights leave no row out. The attributes
    are those of `RandomForestClassifier`.

    Parameters
    ----------
    distribution : {'gaussian', 'exponential'}, default='gaussian'
        A row's weight is 1 plus Gaussian noise, cut at zero, or exponential with mean 1.
    noise : float in [0, 1e6], default=2.0
        The standard deviation of the Gaussian noise.
    n_estimators, criterion, max_depth, min_samples_split, min_samples_leaf, \
            min_weight_fraction_leaf, max_leaf_nodes, min_impurity_decrease, ccp_alpha, \
            categorical_features, oob_score, class_weight, estimate, m, threshold, \
            estimation_set, time_column, warm_start, exact, n_jobs, verbose, random_state
        As for `RandomForestClassifier`, but with estimate='vote', estimation_set='in_bag'.
    """

    oob_score: bool | str | Callable[[Any, Any], float] = False
    estimate: str = "vote"
    estimation_set: str = "in_bag"
    time_column: Any = "auto"
    distribution: str = "gaussian"
    noise: float = 2.0
    warm_start: bool = False
    exact: bool = False

    def _trainer(self) -> ForestTrainer:
        return self._configure(TimedForestTrainer)
