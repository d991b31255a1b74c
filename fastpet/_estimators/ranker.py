"""Gradient boosting that ranks the rows within each query."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

from sklearn.utils import Tags

from .._data.vectors import read_groups, read_weights
from .._tasks.ranking import N_TOP, LambdaRank, Queries
from .._tasks.regression import Regression
from .._threads import local_threads
from .._training.boosting.trainer import BoosterTrainer
from .._types import Data, Floats
from .booster import BoostedTrees, Given
from .offsets import predicted, require_offsets
from .parameters import BOOSTING_PARAMETERS


@dataclass(eq=False, repr=False, kw_only=True)
class HistGradientBoostingRanker(BoostedTrees):
    """LambdaMART (Burges, 2010): boosted trees whose scores put each query's rows in order.

    Only the order within a query means anything. Early stopping holds out whole queries, and the
    loss that it watches is 1 less the NDCG of the top ten. The attributes are those of
    `HistGradientBoostingClassifier`.

    Parameters
    ----------
    learning_rate, max_iter, max_leaf_nodes, max_depth, min_samples_leaf, l2_regularization, \
            l1_regularization, min_child_weight, min_split_gain, max_delta_step, subsample, \
            max_features, max_bins, categorical_features, monotonic_cst, interaction_cst, \
            warm_start, early_stopping, validation_fraction, n_iter_no_change, tol, n_jobs, \
            verbose, random_state
        As for `HistGradientBoostingClassifier`.
    """

    _accepted = BOOSTING_PARAMETERS
    _task_class = Regression
    _takes_several_outputs = False
    __metadata_request__fit: ClassVar[dict[str, Any]] = {"groups": True, "offset": True}
    __metadata_request__score: ClassVar[dict[str, Any]] = {"groups": True, "offset": True}

    @property
    def _task_options(self) -> dict[str, Any]:
        return {"n_outputs": 1}

    def _trainer(self) -> BoosterTrainer:
        return self._configure(BoosterTrainer, objective=LambdaRank(local_threads(self._n_jobs)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        groups: Data = None,
        *,
        offset: Data = None,
        X_val: Data = None,
        y_val: Data = None,
        sample_weight_val: Data = None,
        groups_val: Data = None,
        offset_val: Data = None,
        callbacks: Any = None,
    ) -> Self:
        """As `HistGradientBoostingClassifier.fit`.

        Parameters
        ----------
        y : array-like of shape (n_rows,)
            Each row's grade of relevance, from 0 to 30. A grade g has the gain 2^g - 1.
        groups, groups_val : array-like of shape (n_rows,)
            Each row's query. The rows may come in any order.
        """
        if X_val is not None and groups_val is None:
            raise ValueError("A ranker needs the queries of X_val, as groups_val.")
        own = Given(X, y, sample_weight, groups, offset)
        return self._fit(
            own, Given(X_val, y_val, sample_weight_val, groups_val, offset_val), callbacks
        )

    def predict(self, X: Data, *, offset: Data = None) -> Floats:
        """Score each row. Within a query, a higher score comes first."""
        return predicted(self._model(), X, offset)[:, 0]

    def score(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        groups: Data = None,
        *,
        offset: Data = None,
        top: int = N_TOP,
    ) -> float:
        """The mean NDCG of the `top` places, over the queries that have a relevant row."""
        if not isinstance(top, Integral) or top < 1:
            raise ValueError(f"top must be an int >= 1, not {top!r}.")
        require_offsets(self._fitted, offset)
        scores = self.predict(X, offset=offset)
        (grades,), weights = (
            Regression(1).read(y, len(scores)),
            read_weights(sample_weight, len(scores)),
        )
        return Queries.of(grades, read_groups(groups, len(scores))).ndcg(scores, weights, top)
