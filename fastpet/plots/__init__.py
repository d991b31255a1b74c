"""Pictures of probabilities, errors, effects and trees. They need the extra `fastpet[plot]`."""

from ._effects import plot_importances, plot_partial_dependence, plot_uplift
from ._scores import plot_error_curve, plot_learning_curve, plot_reliability
from ._survival import plot_incidence, plot_survival
from ._tree import plot_tree

__all__ = [
    "plot_error_curve",
    "plot_importances",
    "plot_incidence",
    "plot_learning_curve",
    "plot_partial_dependence",
    "plot_reliability",
    "plot_survival",
    "plot_tree",
    "plot_uplift",
]
