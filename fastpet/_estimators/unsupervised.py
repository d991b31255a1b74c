"""Forests of random splits, which need no target."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import OutlierMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import UNUSED

from .._model.links import IDENTITY
from .._model.model import Model
from .._model.task import Task
from .._recipes.isolation import (
    IsolationTrainer,
    RandomSplitsTrainer,
)
from .._sklearn import as_configured
from .._tasks.isolation import Isolation
from .._tasks.regression import Regression
from .._training.forest import ForestTrainer
from .._types import Array, Data, Floats
from .ensemble import Ensemble
from .parameters import ISOLATION_PARAMETERS


class _RandomSplits(Ensemble):
    _task_class: ClassVar[type[Task]] = Isolation
    _takes_several_outputs = False
    _has_independent_trees = False  # as the trees of one fit share a pool of rows and a cut
    __metadata_request__fit: ClassVar[dict[str, Any]] = {"groups": UNUSED}

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:  # type: ignore[override]
        """Grow the trees. X and the weights are as for a random forest, and y is ignored."""
        return super().fit(X, None, sample_weight)

    def _one_tree(self, index: int) -> Model:
        """It predicts the length of a row's path."""
        return replace(super()._one_tree(index), task=Regression(1), link=IDENTITY)


@dataclass(eq=False, repr=False, kw_only=True)
class IsolationForest(OutlierMixin, _RandomSplits):
    """An isolation forest (Liu, Ting and Zhou, 2008), which scores how unusual each row is.

    Parameters
    ----------
    max_samples : 'auto', int >= 1 or float in (0, 1], default='auto'
        The rows that each tree draws; a float is a share, and 'auto' is at most 256.
    contamination : 'auto' or float in (0, 0.5], default='auto'
        The share of the training rows that `predict` calls anomalies. 'auto' takes the rows that
        score under -0.5.
    max_features : int >= 1 or float in (0, 1], default=1.0
        How many features each tree is offered; a float is a share.
    bootstrap : bool, default=False
        Draw each tree's rows with replacement.
    n_estimators, categorical_features, warm_start, n_jobs, verbose, random_state
        As for `RandomForestClassifier`.

    Attributes
    ----------
    offset_ : float
        `decision_function` is `score_samples` less this.
    max_samples_ : int
        The number of rows that each tree drew.
    estimators_, estimators_samples_, estimators_features_, n_features_in_, feature_names_in_
    """

    max_samples: float | str = "auto"
    contamination: float | str = "auto"
    max_features: float = 1.0
    bootstrap: bool = False
    warm_start: bool = False

    _accepted = ISOLATION_PARAMETERS

    def _trainer(self) -> ForestTrainer:
        return self._configure(IsolationTrainer, splitter="random")

    def score_samples(self, X: Data) -> Floats:
        """Score each row from -1 to 0. The lower the score, the more unusual the row."""
        model = self._model()
        return model.predict(X)[:, 0]

    def decision_function(self, X: Data) -> Floats:
        """The scores less `offset_`, which is negative for an anomaly."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Data) -> Array:
        """Give -1 for an anomaly, and 1 for any other row."""
        model = self._model()
        return model.predict(X, model.answer)

    @property
    def _task(self) -> Isolation:
        assert isinstance(self._fitted.model.task, Isolation)
        return self._fitted.model.task

    @property
    def offset_(self) -> float:
        return self._task.cut

    @property
    def max_samples_(self) -> int:
        return self._task.n_drawn

    @property
    def estimators_features_(self) -> list[Array]:
        """Every tree takes all columns, even if it was offered only some of them to split."""
        return [np.arange(self.n_features_in_)] * len(self)


@dataclass(eq=False, repr=False, kw_only=True)
class RandomTreesEmbedding(TransformerMixin, _RandomSplits):
    """Code each row by the leaves that it reaches in trees of random splits.

    Parameters
    ----------
    sparse_output : bool, default=True
        Give a CSR matrix, and not a dense array.
    n_estimators, max_depth, min_samples_split, min_samples_leaf, min_weight_fraction_leaf, \
            max_leaf_nodes, min_impurity_decrease, categorical_features, warm_start, n_jobs, \
            verbose, random_state
        As for `RandomForestClassifier`, but with max_depth=5.
    """

    max_depth: int | None = 5
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    sparse_output: bool = True
    warm_start: bool = False

    def _trainer(self) -> ForestTrainer:
        return self._configure(RandomSplitsTrainer, splitter="random", max_features=1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags

    def _model(self, estimate: str | None = None, m: float | str | None = None) -> Model:
        raise TypeError(
            "RandomTreesEmbedding gives leaves, and has no prediction for a tool to use."
        )

    def transform(self, X: Data) -> Any:
        """Rows by all trees' leaves, with a one at each leaf that a row reaches."""
        trees, leaves = self._fitted.model.forest.trees, self.apply(X)
        n_columns = 0
        for nodes, tree in zip(leaves.T, trees, strict=True):
            nodes[:] = n_columns + tree.splits.leaf_numbers[nodes]
            n_columns += tree.splits.n_leaves
        starts = np.arange(0, leaves.size + 1, len(trees))
        codes = sp.csr_matrix(
            (np.ones(leaves.size), leaves.ravel(), starts), (len(leaves), n_columns)
        )
        return as_configured(codes) if self.sparse_output else codes.toarray()

    def fit_transform(self, X: Data, y: Data = None, sample_weight: Data = None) -> Any:
        """`fit`, and then `transform` the same rows."""
        return self.fit(X, y, sample_weight).transform(X)

    def get_feature_names_out(self, input_features: Data = None) -> Array:
        """A name for each column of `transform`, from the numbers of its tree and its node."""
        self._schema.check_names(input_features)
        names = [
            f"randomtreesembedding_{number}_{node}"
            for number, tree in enumerate(self._fitted.model.forest.trees)
            for node in np.flatnonzero(tree.splits.is_leaf)
        ]
        return np.array(names, object)
