"""Trees that vote, and differ only in the weights of their rows (Gatnar and Rozmus, 2006)."""

from collections.abc import Callable
from typing import Any

from .._training.examples import Examples
from .._types import Seed
from .ensemble import EnsembleClassifier


class BaggedTreesClassifier(EnsembleClassifier):
    """Bagging (Breiman, 1996): trees on bootstraps, with every feature tried at every node.

    The attributes are those of `RandomForestClassifier`.

    Parameters
    ----------
    estimate : {'frequency', 'vote', 'laplace', 'm', 'calibrated'}, default='vote'
        How leaf counts become probabilities. It can change after fitting, except that 'calibrated'
        must have been learned, by `fit` or `calibrate`.
    estimation_set : {'all', 'in_bag', 'out_of_bag'}, default='in_bag'
        Whose labels a tree's leaves count: every training row once, the rows and weights that it
        grew on, or the rows that it never drew.
    n_estimators, criterion, max_depth, min_samples_split, min_samples_leaf, \
            min_weight_fraction_leaf, max_leaf_nodes, min_impurity_decrease, ccp_alpha, \
            categorical_features, max_samples, oob_score, class_weight, m, threshold, time_column, \
            warm_start, exact, n_jobs, verbose, random_state
        As for `RandomForestClassifier`.
    """

    bootstrap = True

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
        max_samples: float | None = None,
        oob_score: bool | str | Callable[[Any, Any], float] = False,
        class_weight: Any = None,
        estimate: str = "vote",
        m: float | str = 2.0,
        threshold: float | None = None,
        estimation_set: str = "in_bag",
        time_column: Any = "auto",
        warm_start: bool = False,
        exact: bool = False,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self._keep(locals())


class WaggedTreesClassifier(EnsembleClassifier):
    """Wagging (Bauer and Kohavi, 1999): trees on all rows, with random weights.

    Each tree's weights are rescaled to the rows' original total. A row whose Gaussian weight is
    cut to zero is out of that tree's bag; exponential weights leave no row out. The attributes
    are those of `RandomForestClassifier`.

    Parameters
    ----------
    estimate : {'frequency', 'vote', 'laplace', 'm', 'calibrated'}, default='vote'
        How leaf counts become probabilities. It can change after fitting, except that 'calibrated'
        must have been learned, by `fit` or `calibrate`.
    estimation_set : {'all', 'in_bag', 'out_of_bag'}, default='in_bag'
        Whose labels a tree's leaves count: every training row once, the rows and weights that it
        grew on, or the rows that it never drew.
    distribution : {'gaussian', 'exponential'}, default='gaussian'
        A row's weight is 1 plus Gaussian noise, cut at zero, or exponential with mean 1.
    noise : float in [0, 1e6], default=2.0
        The standard deviation of the Gaussian noise.
    n_estimators, criterion, max_depth, min_samples_split, min_samples_leaf, \
            min_weight_fraction_leaf, max_leaf_nodes, min_impurity_decrease, ccp_alpha, \
            categorical_features, oob_score, class_weight, m, threshold, time_column, warm_start, \
            exact, n_jobs, verbose, random_state
        As for `RandomForestClassifier`.
    """

    distribution: str
    noise: float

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
        oob_score: bool | str | Callable[[Any, Any], float] = False,
        class_weight: Any = None,
        estimate: str = "vote",
        m: float | str = 2.0,
        threshold: float | None = None,
        estimation_set: str = "in_bag",
        time_column: Any = "auto",
        distribution: str = "gaussian",
        noise: float = 2.0,
        warm_start: bool = False,
        exact: bool = False,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self._keep(locals())

    def _bags(self, examples: Examples) -> dict[str, Any]:
        return {"method": self.distribution, "deviation": self.noise}

    @property
    def _leaves_rows_out(self) -> bool:
        return self.distribution == "gaussian"
