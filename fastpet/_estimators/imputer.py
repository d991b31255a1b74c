"""Fill missing cells from the other columns."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import narwhals.stable.v2 as nw
import scipy.sparse as sp
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags

from .._data.batches import in_memory
from .._data.learning import learn_table
from .._data.sources import open_source
from .._recipes import imputing
from .._recipes.filling import filled, how_held
from .._sklearn import output_container, set_output_container
from .._training.forest import count_features, count_rows
from .._training.recipe import Recipe, Rules
from .._types import Data, Seed, State
from .base import Estimator


@dataclass(eq=False, repr=False, kw_only=True)
class ForestImputer(
    OneToOneFeatureMixin,
    TransformerMixin,
    Estimator[imputing.Imputation],
    auto_wrap_output_keys=None,  # type: ignore[call-arg]
):
    """missForest (Stekhoven and Bühlmann, 2012): a forest predicts each column from the others.

    Rounds go on while the forests' out-of-bag error falls. The result is a table of the same kind
    and types, in which only missing cells have changed. A column with no values stays empty.

    Parameters
    ----------
    max_iter : int from 1 to 1,000, default=10
        The most rounds over the columns.
    fills_all : bool, default=True
        Fit a forest for every column. Otherwise one that had no gap in training is filled with its
        median or its commonest level.
    n_estimators, min_samples_leaf, max_features, categorical_features, n_jobs, random_state
        As for `RandomForestClassifier`, but with min_samples_leaf=3, max_features=0.5.

    Attributes
    ----------
    oob_errors_ : dict
        For each column that has a forest, the error on cells that were hidden in held-out rows: the
        error rate, or the squared error as a share of the variance.
    n_iter_, n_features_in_, feature_names_in_
    """

    n_estimators: int = field(default=100, kw_only=False)
    min_samples_leaf: float = 3
    max_features: float | str | None = 0.5
    categorical_features: Any = "from_dtype"
    max_iter: int = 10
    fills_all: bool = True
    n_jobs: int | None = None
    random_state: Seed = None

    def fit(self, X: Data, y: Data = None) -> Self:
        """Learn the forests. X is a frame or an array, as a forest takes it, and y is ignored."""
        self._check_parameters()
        _refuse_sparse(X)
        X = in_memory(X)[0]
        table = learn_table(X, self.categorical_features)
        n_drawn = count_features(self.max_features, max(table.schema.n_features - 1, 1))
        rules = Rules(
            "gini", n_drawn, min_leaf_rows=count_rows(self.min_samples_leaf, table.rows.size)
        )
        recipe = Recipe(
            rules, self.n_estimators, self.random_state, "bootstrap", n_jobs=self.n_jobs
        )
        learned = imputing.learn(recipe, table, self.max_iter, self.fills_all)
        self._learned = replace(learned, held=how_held(X, table.schema))
        return self

    def transform(self, X: Data) -> Data:
        """A copy of X with its gaps filled. A cell with a level that training never saw is kept."""
        _refuse_sparse(X)
        schema = self._schema
        numbers = self._fitted.fill(schema.encode(X, type(self).__name__).X, self.n_jobs)
        result, wanted = filled(X, schema, self._fitted.held, numbers), output_container(self)
        if wanted == "default" or type(result).__module__.startswith(wanted):
            return result
        # scikit-learn's own wrapping would give training's names to a table with more columns.
        source = open_source(result)
        names = source.names or self.get_feature_names_out()
        columns = (x.to_list() if hasattr(x, "to_list") else x for x in source.raw_columns())
        return nw.from_dict(dict(zip(names, columns, strict=True)), backend=wanted).to_native()

    def set_output(self, *, transform: str | None = None) -> Self:
        """Have `transform` give a "pandas" or a "polars" frame, or by "default" X's own kind."""
        set_output_container(self, transform)
        return self

    def _to_state(self, learned: imputing.Imputation) -> State:
        return learned.to_state()

    def _from_state(self, state: State) -> imputing.Imputation:
        return imputing.Imputation.from_state(state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def n_iter_(self) -> int:
        return self._fitted.n_rounds

    @property
    def oob_errors_(self) -> dict[str, float]:
        names = self._schema.feature_names()
        return {names[step.column]: step.error for step in self._fitted.steps}


def _refuse_sparse(X: Data) -> None:
    if sp.issparse(X):
        raise TypeError("ForestImputer does not take sparse tables. Use X.toarray().")
