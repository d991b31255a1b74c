"""Trees that differ in the splits that they may choose from (Gatnar and Rozmus, 2006)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .._recipes.time.trainers import TimedForestTrainer
from .._training.forest import ForestTrainer
from .ensemble import EnsembleClassifier


@dataclass(eq=False, repr=False, kw_only=True)
class RandomSubspaceClassifier(EnsembleClassifier):
    """Random subspaces (Ho, 1998): each tree takes all rows, and its own draw of the features.

    `max_features` is drawn once for each tree, not at each node. The attributes are those of
    `RandomForestClassifier`, without the out-of-bag ones.

    Parameters
    ----------
    n_estimators, criterion, max_depth, min_samples_split, min_samples_leaf, \
            min_weight_fraction_leaf, max_features, max_leaf_nodes, min_impurity_decrease, \
            ccp_alpha, categorical_features, class_weight, estimate, m, threshold, warm_start, \
            exact, n_jobs, verbose, random_state
        As for `RandomForestClassifier`, but with max_features=0.5, estimate='vote'.
    """

    max_features: float | str | None = 0.5
    estimate: str = "vote"
    warm_start: bool = False
    exact: bool = False

    def _trainer(self) -> ForestTrainer:
        return self._configure(ForestTrainer, draws_subspaces=True)


@dataclass(eq=False, repr=False, kw_only=True)
class RandomSplitClassifier(EnsembleClassifier):
    """Random split selection (Dietterich and Kong, 1995): each node draws one of its best splits.

    Every tree takes all rows, and several of the best splits may be on one feature. Each node
    sorts all its values, and trees deepen with the rows, so time grows faster than they do. The
    attributes are those of `RandomForestClassifier`, without the out-of-bag ones.

    Parameters
    ----------
    n_best : int from 1 to 10,000, default=20
        A node's split is drawn evenly from so many of its best.
    n_estimators, criterion, max_depth, min_samples_split, min_samples_leaf, \
            min_weight_fraction_leaf, max_leaf_nodes, min_impurity_decrease, ccp_alpha, \
            categorical_features, class_weight, estimate, m, threshold, warm_start, n_jobs, \
            verbose, random_state
        As for `RandomForestClassifier`, but with estimate='vote'.
    """

    estimate: str = "vote"
    n_best: int = 20
    warm_start: bool = False


@dataclass(eq=False, repr=False, kw_only=True)
class ObliqueForestClassifier(EnsembleClassifier):
    """Forest-RC (Breiman, 2001): splits on random linear combinations of standardised features.

    Each node draws `n_combinations` sums of `combination_size` features, with coefficients
    uniform in [-1, 1], and takes the best threshold of the best sum. A categorical feature
    enters as the indicator of one level, drawn from the node's rows. A missing value adds nothing
    to a sum, as the feature's mean would. Where no sum can split a node, single features are
    tried. The attributes are those of `RandomForestClassifier`.

    Parameters
    ----------
    n_combinations : int from 1 to 10,000, default=8
        The linear combinations tried at each node: the paper's L.
    combination_size : int from 1 to 1,000, default=3
        The features in each combination: the paper's K.
    n_estimators, criterion, max_depth, min_samples_split, min_samples_leaf, \
            min_weight_fraction_leaf, max_leaf_nodes, min_impurity_decrease, ccp_alpha, \
            categorical_features, bootstrap, max_samples, oob_score, class_weight, estimate, m, \
            threshold, estimation_set, time_column, warm_start, exact, n_jobs, verbose, \
            random_state
        As for `RandomForestClassifier`.
    """

    bootstrap: bool = True
    max_samples: float | None = None
    oob_score: bool | str | Callable[[Any, Any], float] = False
    estimation_set: str = "all"
    time_column: Any = "auto"
    n_combinations: int = 8
    combination_size: int = 3
    warm_start: bool = False
    exact: bool = False

    def _trainer(self) -> ForestTrainer:
        return self._configure(TimedForestTrainer)
