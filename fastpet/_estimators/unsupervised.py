"""Forests of random splits, which need no target."""

import math
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import OutlierMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import UNUSED

from .._engine.draws import uniforms
from .._model.bags import draw_seed, resample
from .._model.links import IDENTITY
from .._model.model import Model, Trace
from .._model.task import Task
from .._sklearn import as_configured
from .._tasks.isolation import Isolation, expected_depth
from .._tasks.regression import Regression
from .._training.examples import Examples
from .._training.novelty import marking_new_levels, with_novelty
from .._training.recipe import Recipe
from .._types import Array, Data, Floats, Seed
from .._warnings import warn
from .ensemble import Ensemble
from .parameters import ISOLATION_PARAMETERS
from .tree_model import count_features

AUTO_ROWS = 256
# Trees draw from a pool of the rows, so that a fit costs little however long the table is.
MIN_POOL, POOL_PER_DRAWN = 1 << 14, 32


class _RandomSplits(Ensemble):
    splitter = "random"
    _task_class: ClassVar[type[Task]] = Isolation
    _takes_several_outputs = False
    _has_independent_trees = False  # as the trees of one fit share a pool of rows and a cut
    __metadata_request__fit: ClassVar[dict[str, Any]] = {"groups": UNUSED}

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:  # type: ignore[override]
        """Grow the trees. X and the weights are as for a random forest, and y is ignored."""
        return super().fit(X, None, sample_weight)

    def _learn_task(self, y: Data, weights: Floats) -> tuple[Task, Array]:
        return Isolation(), Isolation().read(None, len(weights))

    def _one_tree(self, index: int) -> Model:
        """It predicts the length of a row's path."""
        return replace(super()._one_tree(index), task=Regression(1), link=IDENTITY)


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

    contamination: float | str
    _accepted = ISOLATION_PARAMETERS

    def __init__(
        self,
        *,
        n_estimators: int = 100,
        max_samples: float | str = "auto",
        contamination: float | str = "auto",
        max_features: float = 1.0,
        bootstrap: bool = False,
        categorical_features: Any = "from_dtype",
        warm_start: bool = False,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self._keep(locals())

    def _count_drawn(self, n_rows: int) -> int:
        wanted: Any = self.max_samples
        if isinstance(wanted, str):
            return min(AUTO_ROWS, n_rows)
        if not isinstance(wanted, Integral):
            return max(int(wanted * n_rows), 1)
        if int(wanted) > n_rows:
            warn(f"max_samples is {wanted}, but X has only {n_rows} rows, so each tree takes all.")
        return min(int(wanted), n_rows)

    def _pool(self, weights: Floats, n_drawn: int) -> Array:
        """Rows come into it as often as their weights say."""
        earlier = self._earlier.trace.rows if self._earlier else None
        if earlier is not None and earlier[-1] < len(weights):  # or else `fit` refuses these rows
            return earlier
        (rows,), size = np.nonzero(weights), max(MIN_POOL, POOL_PER_DRAWN * n_drawn)
        if np.ptp(weights[rows]):
            counts = resample(draw_seed(self.random_state), weights[rows], size)
            return rows.repeat(counts.astype(np.intp)).astype(np.int32)
        if len(rows) > 2 * size:
            rows = rows[uniforms(draw_seed(self.random_state), len(rows)) < size / len(rows)]
        return rows.astype(np.int32)

    def _fit_examples(self, examples: Examples) -> Model:
        table, weights = examples.table, examples.target.weights
        examples = examples._replace(table=table._replace(schema=marking_new_levels(table.schema)))
        task = Isolation(self._count_drawn(int(np.count_nonzero(weights))))
        pool = self._pool(weights, task.n_drawn)
        target = task.target(task.read(None, len(pool)), np.ones(len(pool)))
        model = super()._fit_examples(examples.take(pool)._replace(target=target))
        rows = table.rows if weights.all() else table.rows.take(weights > 0)
        if not isinstance(self.contamination, str):
            task = replace(task, cut=float(np.quantile(model.predict(rows), self.contamination)))
        model = with_novelty(model, rows, float(expected_depth(task.n_drawn)) or 1.0)
        return replace(model, task=task, trace=Trace(rows=pool), repeats=None)

    def _recipe(self, examples: Examples) -> Recipe:
        recipe, n_features = super()._recipe(examples), examples.table.schema.n_features
        depth = math.ceil(math.log2(max(recipe.max_samples or 0, 2)))
        n_offered = count_features(self.max_features, n_features)
        return replace(
            recipe,
            rules=recipe.rules._replace(max_features=1, max_depth=depth),
            subspace_size=n_offered if n_offered < n_features else None,
        )

    def _bags(self, examples: Examples) -> dict[str, Any]:
        assert isinstance(examples.target.task, Isolation)
        method = "bootstrap" if self.bootstrap else "subsample"
        return {"method": method, "max_samples": examples.target.task.n_drawn}

    def score_samples(self, X: Data) -> Floats:
        """Score each row from -1 to 0. The lower the score, the more unusual the row."""
        model = self._model()
        return model.predict(model.encode(X))[:, 0]

    def decision_function(self, X: Data) -> Floats:
        """The scores less `offset_`, which is negative for an anomaly."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Data) -> Array:
        """Give -1 for an anomaly, and 1 for any other row."""
        model = self._model()
        return model.predict(model.encode(X), model.answer)

    @property
    def _task(self) -> Isolation:
        assert isinstance(self._fitted.task, Isolation)
        return self._fitted.task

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


class RandomTreesEmbedding(TransformerMixin, _RandomSplits):
    """Code each row by the leaves that it reaches in trees of random splits.

    Parameters
    ----------
    max_depth : int >= 1 or None, default=5
        The most splits on a path.
    sparse_output : bool, default=True
        Give a CSR matrix, and not a dense array.
    n_estimators, min_samples_split, min_samples_leaf, min_weight_fraction_leaf, \
            max_leaf_nodes, min_impurity_decrease, categorical_features, warm_start, n_jobs, \
            verbose, random_state
        As for `RandomForestClassifier`.
    """

    max_features = 1
    sparse_output: bool

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_depth: int | None = 5,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        categorical_features: Any = "from_dtype",
        sparse_output: bool = True,
        warm_start: bool = False,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self._keep(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags

    def _learn_task(self, y: Data, weights: Floats) -> tuple[Task, Array]:
        task = Isolation(int(np.count_nonzero(weights)))
        return task, task.read(None, len(weights))

    def _model(self, estimate: str | None = None, m: float | str | None = None) -> Model:
        raise TypeError(
            "RandomTreesEmbedding gives leaves, and has no prediction for a tool to use."
        )

    def transform(self, X: Data) -> Any:
        """Rows by all trees' leaves, with a one at each leaf that a row reaches."""
        trees, leaves = self._fitted.forest.trees, self.apply(X)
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
            for number, tree in enumerate(self._fitted.forest.trees)
            for node in np.flatnonzero(tree.splits.is_leaf)
        ]
        return np.array(names, object)
