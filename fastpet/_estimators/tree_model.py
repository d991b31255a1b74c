"""What every estimator that holds one model of trees shares."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.utils import Tags

from .._data import vectors
from .._data.learning import learn_table
from .._data.schema import Schema
from .._data.validation import Validation
from .._model.held_out import HeldOut
from .._model.model import Model
from .._model.readouts import Readout
from .._model.state.model import model_from_state, model_to_state
from .._model.task import Task
from .._training.examples import Examples
from .._training.fit import fit
from .._training.forgetting import without_unread_columns
from .._training.recipe import NO_LIMIT, Recipe, Rules
from .._types import Array, Data, Floats, Rows, Seed, State
from .base import Estimator

# The parameters that shape one tree. A fit records them, and its trees show them.
TREE_PARAMETERS = (
    "criterion",
    "splitter",
    "max_depth",
    "min_samples_split",
    "min_samples_leaf",
    "min_weight_fraction_leaf",
    "max_features",
    "max_leaf_nodes",
    "min_impurity_decrease",
    "ccp_alpha",
)
# Friedman's improvement is the decrease in squared error, by another formula.
CRITERION_SYNONYMS = {"log_loss": "entropy", "friedman_mse": "squared_error"}
CACHED_SETTINGS = 8


def count_features(max_features: Any, n_features: int) -> int:
    if isinstance(max_features, Integral):
        return min(int(max_features), n_features)
    if isinstance(max_features, str):
        return max(int((math.sqrt if max_features == "sqrt" else math.log2)(n_features)), 1)
    return max(int((max_features or 1) * n_features), 1)


def count_rows(amount: Any, n_rows: int) -> int:
    if isinstance(amount, Integral):
        return min(int(amount), NO_LIMIT)
    return math.ceil(float(amount) * n_rows)


def read_directions(constraints: Any, schema: Schema, task: Task) -> Array | None:
    """Of `monotonic_cst`. A dict or a pandas Series goes by its keys."""
    if constraints is None:
        return None
    if isinstance(constraints, Mapping) or hasattr(constraints, "items"):
        by_column = {schema.index_of(key, "monotonic_cst"): x for key, x in constraints.items()}
        constraints = [by_column.get(index, 0) for index in range(schema.n_features)]
    given = np.asarray(constraints)
    if given.shape != (schema.n_features,):
        raise ValueError(
            f"monotonic_cst needs an item for each of the {schema.n_features} columns, and has "
            f"{len(given)}."
        )
    if not np.isin(given, (-1, 0, 1)).all():
        raise ValueError(f"monotonic_cst takes only -1, 0 and 1, and has {np.unique(given)}.")
    directions = given.astype(np.int8)
    unordered = np.flatnonzero(directions * schema.kinds)
    if len(unordered):
        raise ValueError(
            f"monotonic_cst constrains column {schema.feature_names()[unordered[0]]!r}, whose "
            "categories have no order. Make it an ordered category."
        )
    return task.constrained(directions)


class TreeModel(Estimator[Model]):
    """A subclass names its task, and says how its recipe or its training differs."""

    # What each parameter is for an estimator that does not take it.
    criterion: str = "squared_error"
    splitter: str = "best"
    exact: bool = True
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    max_features: float | str | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    monotonic_cst: Any = None
    categorical_features: Any = "from_dtype"
    time_column: Any = "auto"
    oob_score: bool | str | Callable[[Any, Any], float] = False
    threshold: float | None = None
    n_jobs: int | None = 1
    verbose: int = 0
    random_state: Seed = None

    _task_class: ClassVar[type[Task]]
    _takes_several_outputs: ClassVar[bool] = True
    _reads_words: ClassVar[bool] = False
    _has_independent_trees: ClassVar[bool] = False  # which grow in parallel, and can be merged

    # With scikit-learn's metadata routing on, searches pass `groups` along without being asked.
    __metadata_request__fit: ClassVar[dict[str, Any]] = {"groups": True}

    def fit(self, X: Data, y: Data, sample_weight: Data = None, groups: Data = None) -> Self:
        """Grow the trees and fill their leaves. If this fails, the estimator stays as it was.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_rows, n_features)
            Numbers, booleans, text, categories, dates or durations; any cell may be missing.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            Labels, or targets.
        sample_weight : array-like of shape (n_rows,), optional
            A row of weight 2 counts as two rows; one of weight 0 is never drawn or counted.
        groups : array-like of shape (n_rows,), optional
            Rows that repeat a subject. Bags draw whole groups, and out-of-bag results leave out
            the whole group. It has no effect where every tree takes all rows. `GridSearchCV`
            passes it on only after `sklearn.set_config(enable_metadata_routing=True)`.

        Returns
        -------
        self
        """
        self._learned = self._fit_given(X, y, sample_weight, groups)
        return self

    def _fit_given(self, X: Data, y: Data, sample_weight: Data, groups: Data) -> Model:
        examples = self._read(X, y, sample_weight, groups)
        return without_unread_columns(self._fit_examples(examples), examples)

    def _read(self, X: Data, y: Data, sample_weight: Data, groups: Data) -> Examples:
        self._check_parameters()
        table = learn_table(X, self.categorical_features, y, self._reads_words)
        if self.time_column not in ("auto", None):
            table.schema.index_of(self.time_column, "time_column")
        weights = vectors.read_weights(sample_weight, table.rows.size)
        task, numbers = self._learn_task(y, weights)
        target = task.target(numbers, weights)
        vectors.warn_if_too_uneven(target.weights)
        validation = Validation(weights, vectors.read_groups(groups, table.rows.size))
        examples = Examples(table, target, validation)
        return examples.validated(self.time_column) if self._learns_from_held_out else examples

    def _learn_task(self, y: Data, weights: Floats) -> tuple[Task, Array]:
        """The task, and y as it reads it."""
        raise NotImplementedError

    @property
    def _learns_from_held_out(self) -> bool:
        """Whether held-out rows shape its answers, so that copies and time matter."""
        return False

    @property
    def _leaves_rows_out(self) -> bool:
        """Whether, as it is set, its trees have rows whose targets played no part in them."""
        return False

    def _fit_examples(self, examples: Examples) -> Model:
        model = self._train(self._recipe(examples), examples)
        return replace(model, settings=self._tree_settings)

    @property
    def _tree_settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in TREE_PARAMETERS if hasattr(self, name)}

    def _rules(self, examples: Examples) -> Rules:
        n_rows = examples.table.rows.size
        return Rules(
            criterion=CRITERION_SYNONYMS.get(self.criterion, self.criterion),
            max_features=count_features(self.max_features, examples.table.schema.n_features),
            random_thresholds=self.splitter == "random",
            exact=bool(self.exact),
            max_depth=min(self.max_depth or NO_LIMIT, NO_LIMIT),
            max_leaves=min(self.max_leaf_nodes or 0, NO_LIMIT),
            min_split_rows=count_rows(self.min_samples_split, n_rows),
            min_leaf_rows=count_rows(self.min_samples_leaf, n_rows),
            # It has no default here, as scikit-learn's checks set it on whatever has it.
            min_leaf_share=getattr(self, "min_weight_fraction_leaf", 0.0),
            min_decrease=self.min_impurity_decrease,
            ccp_alpha=self.ccp_alpha * (1 + 1e-9),  # so that an alpha of the pruning path prunes
        )

    def _recipe(self, examples: Examples) -> Recipe:
        return Recipe(
            self._rules(examples),
            random_state=self.random_state,
            directions=read_directions(
                self.monotonic_cst, examples.table.schema, examples.target.task
            ),
            oob_score=self.oob_score,
            n_jobs=self.n_jobs,
            progress=type(self).__name__ if self.verbose else None,
        )

    def _encode(self, X: Data) -> Rows:
        return self._fitted.features.encode(X, type(self).__name__)

    def _train(self, recipe: Recipe, examples: Examples) -> Model:
        return fit(recipe, examples)

    def _to_state(self, learned: Model) -> State:
        return model_to_state(learned)

    def _from_state(self, state: State) -> Model:
        model = model_from_state(state)
        if not isinstance(model.task, self._task_class):
            raise ValueError("its task is not that of its class")
        return model

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self._takes_several_outputs and self.monotonic_cst is None
        return tags

    def _model(self, estimate: str | None = None, m: float | str | None = None) -> Model:
        """The fitted model as `predict` would use it, given these arguments."""
        if estimate is not None or m is not None:
            raise ValueError(
                f"{type(self).__name__} has just one estimate: estimate and m are for classifiers "
                "whose leaves count rows."
            )
        return self._as_set(self._fitted)

    def _as_set(self, model: Model, readout: Readout | None = None) -> Model:
        """With the parameters that can change after fitting. Kept, as a row takes less time."""
        key = readout, self.threshold, self.n_jobs, type(self)
        found: Model | None = model.cache.get(key)
        if found is None:
            if self.threshold is not None:
                self._check_value("threshold", self.threshold)
                model.task.check_threshold(self.threshold)
            found = model.reading(readout) if readout and model.is_plain else model
            found = replace(
                found, owner=type(self).__name__, threshold=self.threshold, n_jobs=self.n_jobs
            )
            if len(model.cache) >= CACHED_SETTINGS:
                model.cache.clear()
            model.cache[key] = found
        return found

    def _held_out(self, attribute: str) -> HeldOut:
        fitted = self._fitted
        result = fitted.held_out.get(self._readout())
        if result is not None:
            return result._replace(predictions=result.predictions.copy())
        if fitted.changed_by:
            why = f"{fitted.changed_by} leaves no out-of-bag results"
        elif fitted.held_out:
            why = "it was worked out for another estimate. Fit again, or set the estimate back"
        else:
            why = "it needs a fit with oob_score=True, by an estimator that leaves rows out"
        raise AttributeError(f"{attribute} is not available: {why}.")

    def _readout(self) -> Readout:
        return self._fitted.forest.readout

    def apply(self, X: Data) -> Array:
        """Find the leaf that each row reaches in each tree.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_trees)
            Node numbers. A tree's nodes are numbered breadth first, from 0 at the root.
        """
        return self._as_set(self._fitted).leaves(X)

    def decision_path(self, X: Data) -> tuple[sp.csr_matrix, Array]:
        """Find the nodes that each row passes through.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)

        Returns
        -------
        indicator : sparse matrix of shape (n_rows, n_nodes)
        n_nodes_ptr : ndarray of shape (n_trees + 1,)
            Tree `i` has the columns from `n_nodes_ptr[i]` to before `n_nodes_ptr[i + 1]`.
        """
        model = self._fitted
        return model.all_trees.paths(model.features.extend(self._encode(X)), self.n_jobs)

    @property
    def oob_score_(self) -> float:
        """The unweighted out-of-bag score, over the rows of positive weight that have a result."""
        return self._held_out("oob_score_").score

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the decrease in impurity."""
        return self._fitted.importances()

    @property
    def n_outputs_(self) -> int:
        """The number of columns of y."""
        return self._fitted.task.n_outputs

    @property
    def is_categorical_(self) -> Array:
        """A mask of the columns that hold categories, ordered or not."""
        return np.isin(np.arange(self.n_features_in_), list(self._schema.categories))

    @property
    def categories_(self) -> list[Array | None]:
        """For each column, its levels in declared or else sorted order; None if it has none."""
        schema = self._schema
        return [
            np.array(schema.column(index).levels, object) if index in schema.categories else None
            for index in range(schema.n_features)
        ]
