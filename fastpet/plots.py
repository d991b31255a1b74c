"""Pictures of probabilities, errors and importances. They need the extra `fastpet[plot]`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ._extras import import_extra
from ._types import Data
from .evaluation import ErrorCurve
from .evaluation._metrics import read_predictions
from .inspection import Importances

__all__ = ["plot_error_curve", "plot_importances", "plot_reliability"]

# Without these, matplotlib reads a name with two dollar signs as a formula.
_AS_TEXT = {"parse_math": False, "usetex": False}
_PARAMETERS = {"n_estimators": "Number of trees", "max_features": "Features tried at each node"}


def _axes(ax: Any) -> Any:
    return ax or import_extra("matplotlib.pyplot", "plot").subplots(layout="constrained")[1]


def _named(items: Any) -> Mapping[Any, Any]:
    return items if isinstance(items, Mapping) else {None: items}


def _add_legend(ax: Any) -> None:
    # Names are set afterwards, as a legend drops those that start with an underscore.
    if lines := [line for line in ax.get_lines() if line.get_gid() == "named"]:
        legend = ax.legend(lines, ["name"] * len(lines))
        for text, line in zip(legend.get_texts(), lines, strict=True):
            text.set(text=line.get_label(), **_AS_TEXT)


def _draw_line(ax: Any, x: Data, y: Data, name: Any, marker: str) -> None:
    naming = {} if name is None else {"label": str(name), "gid": "named"}
    ax.plot(x, y, marker=marker, markersize=4, **naming)


def plot_reliability(
    y: Data,
    probabilities: Any,
    classes: Data = None,
    *,
    n_bins: int = 10,
    strategy: str = "quantile",
    ax: Any = None,
) -> Any:
    """Plot how often a prediction comes true against the probability that it was given.

    With two classes that is the second class's probability, and with more the top class's. A
    curve on the diagonal is calibrated.

    Parameters
    ----------
    y : array-like of shape (n_rows,)
        The labels of held-out rows.
    probabilities : array-like of shape (n_rows, n_classes), or a dict of such by name
        For example the `probabilities` of `compare_estimates`.
    classes : array-like, optional
        The class of each column; by default the sorted labels of `y`.
    n_bins : int, default=10
    strategy : {"quantile", "uniform"}, default="quantile"
        Bins of equally many rows, so that no point rests on a few; or of equal width, which shows
        the high probabilities of a rare class.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    if n_bins < 1 or not len(_named(probabilities)):
        raise ValueError("A reliability plot needs at least one bin and one estimate.")
    if strategy not in ("quantile", "uniform"):
        raise ValueError(f"strategy must be 'quantile' or 'uniform', not {strategy!r}.")
    curves = {name: read_predictions(y, x, classes) for name, x in _named(probabilities).items()}
    ax = _axes(ax)
    ax.plot([0, 1], [0, 1], color="grey", linestyle=":")
    for name, (labels, values) in curves.items():
        is_binary = values.shape[1] == 2
        claimed = values[:, 1] if is_binary else values.max(axis=1)
        came_true = labels == (1 if is_binary else values.argmax(axis=1))
        edges = np.arange(1, n_bins) / n_bins
        edges = np.quantile(claimed, edges) if strategy == "quantile" else edges
        _, bins, sizes = np.unique(
            np.searchsorted(edges, claimed), return_inverse=True, return_counts=True
        )
        x, observed = np.bincount(bins, claimed) / sizes, np.bincount(bins, came_true) / sizes
        _draw_line(ax, x, observed, name, "o")
    ax.set_xlabel(f"Predicted probability of the {'second' if is_binary else 'top'} class")
    ax.set_ylabel("Share of rows in that class")
    _add_legend(ax)
    return ax


def plot_error_curve(curves: ErrorCurve | Mapping[Any, ErrorCurve], *, ax: Any = None) -> Any:
    """Plot error against the number of trees or of features.

    Parameters
    ----------
    curves : ErrorCurve, or a dict of them by name
        From `oob_curve` or `tune_max_features`.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    named = _named(curves)
    if not all(isinstance(curve, ErrorCurve) for curve in named.values()):
        raise TypeError("plot_error_curve takes the results of oob_curve or tune_max_features.")
    if len(parameters := {curve.parameter for curve in named.values()}) != 1:
        raise ValueError("The curves must all be of one parameter.")
    ax = _axes(ax)
    for name, curve in named.items():
        _draw_line(ax, curve.values, curve.errors, name, "o" if len(curve.values) <= 40 else "")
    ax.set(xlabel=_PARAMETERS[parameters.pop()], ylabel="Out-of-bag error")
    ax.locator_params("x", integer=True)
    _add_legend(ax)
    return ax


def plot_importances(importances: Importances, *, top: int | None = 20, ax: Any = None) -> Any:
    """Plot importances as bars, the greatest first, with one standard error either way.

    Parameters
    ----------
    importances : Importances
        From `oob_permutation_importance`.
    top : int or None, default=20
        How many features to show; None shows all.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    if not isinstance(importances, Importances):
        raise TypeError("plot_importances takes the result of oob_permutation_importance.")
    if top is not None and top < 1:
        raise ValueError(f"top must be an int >= 1 or None, not {top!r}.")
    means = importances.importances_mean
    shown = np.argsort(-means, kind="stable")[:top][::-1]
    ax = _axes(ax)
    ax.barh(range(len(shown)), means[shown], xerr=importances.standard_errors[shown])
    ax.set_yticks(range(len(shown)), [importances.feature_names[i] for i in shown], **_AS_TEXT)
    ax.set_xlabel(f"Growth in a tree's {importances.metric.replace('_', ' ')} when shuffled")
    return ax
