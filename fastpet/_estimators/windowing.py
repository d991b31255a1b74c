"""One tree, on a sample that grows."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from .._recipes.reweighting import RoundsTrainer, grow_window
from .._training.forest import ForestTrainer
from .._types import Array
from .classifier import CountingClassifier
from .trees import SingleTree


@dataclass(eq=False, repr=False, kw_only=True)
class WindowingClassifier(CountingClassifier, SingleTree):
    """C4.5's windowing (Quinlan, 1993): one tree, on a sample that grows by the rows it gets wrong.

    It ends when every row outside the window is classified rightly. Leaves count the window.

    Parameters
    ----------
    initial_size : int >= 1, float in (0, 1] or None, default=None
        The rows in the first window; a float is a share. None takes a fifth of the rows, or twice
        their square root if that is more.
    increment : int >= 1 or None, default=None
        The misclassified rows added in a round, or half of them if that is more. None takes a fifth
        of the first window.
    criterion, max_depth, min_samples_split, min_samples_leaf, min_weight_fraction_leaf, \
            max_features, max_leaf_nodes, min_impurity_decrease, ccp_alpha, categorical_features, \
            class_weight, estimate, m, threshold, random_state
        As for `RandomForestClassifier`, but with max_features=None.

    Attributes
    ----------
    window_ : ndarray
        The rows in the last window.
    window_sizes_ : ndarray
        The window's size in each round. The other attributes are those of `DecisionTreeClassifier`.
    """

    max_features: float | str | None = None
    initial_size: float | None = None
    increment: int | None = None

    def _trainer(self) -> ForestTrainer:
        return self._configure(
            RoundsTrainer, method=partial(grow_window, self.initial_size, self.increment)
        )

    @property
    def window_(self) -> Array:
        return np.array(self._fitted.record.trace.rows)

    @property
    def window_sizes_(self) -> Array:
        return np.array(self._fitted.record.trace.sizes)
