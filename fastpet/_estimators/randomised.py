"""Trees that differ in the splits that they may choose from (Gatnar and Rozmus, 2006)."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from .._training.examples import Examples
from .._training.recipe import Recipe, Rules
from .._types import Seed
from .ensemble import EnsembleClassifier


class RandomSubspaceClassifier(EnsembleClassifier):
    """Random subspaces (Ho, 1998): each tree takes all rows, and its own draw of the features.

    `max_features` is drawn once for each tree, not at each node. The attributes are those of
    `RandomForestClassifier`, without the out-of-bag ones.

    Parameters
    ----------
    max_features : int >= 1, float in (0, 1], 'sqrt', 'log2' or None, default=0.5
        How many features are drawn; a float is a share, and None is all. A node counts only those
        that vary in it.
    estimate : {'frequency', 'vote', 'laplace', 'm', 'calibrated'}, default='vote'
        How leaf counts become probabilities. It can change after fitting, except that 'calibrated'
        must have been learned, by `fit` or `calibrate`.
    n_estimators, criterion, max_depth, min_samples_split, min_samples_leaf, \
            min_weight_fraction_leaf, max_leaf_nodes, min_impurity_decrease, ccp_alpha, \
            categorical_features, class_weight, m, threshold, warm_start, exact, n_jobs, verbose, \
            random_state
        As for `RandomForestClassifier`.
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 0.5,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        categorical_features: Any = "from_dtype",
        class_weight: Any = None,
        estimate: str = "vote",
        m: float | str = 2.0,
        threshold: float | None = None,
        warm_start: bool = False,
        exact: bool = False,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self._keep(locals())

    def _recipe(self, examples: Examples) -> Recipe:
        recipe = super()._recipe(examples)
        return replace(recipe, subspace_size=recipe.rules.max_features)


class RandomSplitClassifier(EnsembleClassifier):
    """Random split selection (Dietterich and Kong, 1995): each node draws one of its best splits.

    Every tree takes all rows, and several of the best splits may be on one feature. Each node
    sorts all its values, and trees deepen with the rows, so time grows faster than they do. The
    attributes are those of `RandomForestClassifier`, without the out-of-bag ones.

    Parameters
    ----------
    estimate : {'frequency', 'vote', 'laplace', 'm', 'calibrated'}, default='vote'
        How leaf counts become probabilities. It can change after fitting, except that 'calibrated'
        must have been learned, by `fit` or `calibrate`.
    n_best : int from 1 to 10,000, default=20
        A node's split is drawn evenly from so many of its best.
    n_estimators, criterion, max_depth, min_samples_split, min_samples_leaf, \
            min_weight_fraction_leaf, max_leaf_nodes, min_impurity_decrease, ccp_alpha, \
            categorical_features, class_weight, m, threshold, warm_start, n_jobs, verbose, \
            random_state
        As for `RandomForestClassifier`.
    """

    n_best: int

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        categorical_features: Any = "from_dtype",
        class_weight: Any = None,
        estimate: str = "vote",
        m: float | str = 2.0,
        threshold: float | None = None,
        n_best: int = 20,
        warm_start: bool = False,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self._keep(locals())

    def _rules(self, examples: Examples) -> Rules:
        return super()._rules(examples)._replace(n_best=self.n_best)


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

    n_combinations: int
    combination_size: int

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        categorical_features: Any = "from_dtype",
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: bool | str | Callable[[Any, Any], float] = False,
        class_weight: Any = None,
        estimate: str = "frequency",
        m: float | str = 2.0,
        threshold: float | None = None,
        estimation_set: str = "all",
        time_column: Any = "auto",
        n_combinations: int = 8,
        combination_size: int = 3,
        warm_start: bool = False,
        exact: bool = False,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self._keep(locals())

    def _rules(self, examples: Examples) -> Rules:
        n_terms = min(self.combination_size, examples.table.schema.n_features)
        return super()._rules(examples)._replace(max_features=self.n_combinations, n_terms=n_terms)
