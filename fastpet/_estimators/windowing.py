"""One tree, on a sample that grows."""

from functools import partial
from typing import Any

import numpy as np

from .._model.model import Model
from .._training.examples import Examples
from .._training.recipe import Recipe
from .._training.reweighting import fit_in_rounds, grow_window
from .._types import Array, Seed
from .classifier import CountingClassifier
from .tree_model import count_rows
from .trees import SingleTree


class WindowingClassifier(CountingClassifier, SingleTree):
    """C4.5's windowing (Quinlan, 1993): one tree, on a sample that grows by the rows it gets wrong.

    It ends when every row outside the window is classified rightly. Leaves count the window.

    Parameters
    ----------
    max_features : int >= 1, float in (0, 1], 'sqrt', 'log2' or None, default=None
        How many features are drawn; a float is a share, and None is all. A node counts only those
        that vary in it.
    initial_size : int >= 1, float in (0, 1] or None, default=None
        The rows in the first window; a float is a share. None takes a fifth of the rows, or twice
        their square root if that is more.
    increment : int >= 1 or None, default=None
        The misclassified rows added in a round, or half of them if that is more. None takes a fifth
        of the first window.
    criterion, max_depth, min_samples_split, min_samples_leaf, min_weight_fraction_leaf, \
            max_leaf_nodes, min_impurity_decrease, ccp_alpha, categorical_features, class_weight, \
            estimate, m, threshold, random_state
        As for `RandomForestClassifier`.

    Attributes
    ----------
    window_ : ndarray
        The rows in the last window.
    window_sizes_ : ndarray
        The window's size in each round. The other attributes are those of `DecisionTreeClassifier`.
    """

    initial_size: float | None
    increment: int | None

    def __init__(
        self,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        categorical_features: Any = "from_dtype",
        class_weight: Any = None,
        estimate: str = "frequency",
        m: float | str = 2.0,
        threshold: float | None = None,
        initial_size: float | None = None,
        increment: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self._keep(locals())

    def _train(self, recipe: Recipe, examples: Examples) -> Model:
        n_rows = int(np.count_nonzero(examples.target.weights))
        size = count_rows(self.initial_size, n_rows) if self.initial_size else None
        return fit_in_rounds(partial(grow_window, size, self.increment), recipe, examples)

    @property
    def window_(self) -> Array:
        return np.array(self._fitted.trace.rows)

    @property
    def window_sizes_(self) -> Array:
        return np.array(self._fitted.trace.sizes)
