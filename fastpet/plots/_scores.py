"""How good the predictions are."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._data.labels import read_labels
from .._estimators.access import fitted_of
from .._printing import printable
from .._types import Array, Data, Floats
from ..evaluation._curves import ErrorCurve
from ..evaluation._metrics import read_predictions
from ._common import AS_TEXT, add_legend, axes, draw_line, loss_name, named

_PARAMETERS = {"n_estimators": "Number of trees", "max_features": "Features tried at each node"}


def _wilson_interval(shares: Floats, sizes: Array) -> tuple[Floats, Floats]:
    added = 1.96**2 / sizes
    centres = shares + added / 2
    halves = np.sqrt(added * (shares * (1 - shares) + added / 4))
    return (centres - halves) / (1 + added), (centres + halves) / (1 + added)


def _show_counts(ax: Any, x: Floats, y: Floats, sizes: Array, colour: Any) -> None:
    """Points that crowd together, as those of a rare class do, show only their first count."""
    last = -np.inf
    for place, height, size in zip(x, y, sizes, strict=True):
        if place - last > 0.09 * x.max():
            ax.annotate(
                f"{size:,}",
                (place, height),
                (0, 2),
                textcoords="offset points",
                ha="center",
                fontsize=8,
                color=colour,
            )
            last = place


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
    curve on the diagonal is calibrated. The band is a 95% interval for each point, the numbers are
    the first curve's rows in each bin, and the axes end where the probabilities do.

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
    if n_bins < 1 or not len(named(probabilities)):
        raise ValueError("A reliability plot needs at least one bin and one estimate.")
    if strategy not in ("quantile", "uniform"):
        raise ValueError(f"strategy must be 'quantile' or 'uniform', not {strategy!r}.")
    curves = {name: read_predictions(y, x, classes) for name, x in named(probabilities).items()}
    ax = axes(ax)
    ax.plot([0, 1], [0, 1], color="grey", linestyle=":")
    top = 0.0
    for place, (name, (labels, values)) in enumerate(curves.items()):
        is_binary = values.shape[1] == 2
        claimed = values[:, 1] if is_binary else values.max(axis=1)
        came_true = labels == (1 if is_binary else values.argmax(axis=1))
        edges = np.arange(1, n_bins) / n_bins
        edges = np.quantile(claimed, edges) if strategy == "quantile" else edges
        _, bins, sizes = np.unique(
            np.searchsorted(edges, claimed), return_inverse=True, return_counts=True
        )
        x = np.bincount(bins, claimed) / sizes
        observed = np.bincount(bins, came_true) / sizes
        colour = draw_line(ax, x, observed, name, "o")
        low, high = _wilson_interval(observed, sizes)
        ax.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0)
        top = max(top, x.max(), high.max())
        if place == 0:
            _show_counts(ax, x, high, sizes, colour)
    ax.set(xlim=(-0.02 * top, 1.06 * top), ylim=(-0.02 * top, 1.08 * top))
    which = "the likeliest class"
    if is_binary:
        which = repr(
            str((read_labels(y, len(labels))[0] if classes is None else np.asarray(classes))[1])
        )
    ax.set_xlabel(f"Predicted probability of {which}", **AS_TEXT)
    ax.set_ylabel("Share of rows in that class, with 95% band")
    add_legend(ax)
    return ax


def plot_error_curve(curves: ErrorCurve | Mapping[Any, ErrorCurve], *, ax: Any = None) -> Any:
    """Plot error against the number of trees or of features, in a band of one standard error.

    Parameters
    ----------
    curves : ErrorCurve, or a dict of them by name
        From `oob_curve` or `tune_max_features`.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    by_name = named(curves)
    if not all(isinstance(curve, ErrorCurve) for curve in by_name.values()):
        raise TypeError("plot_error_curve takes the results of oob_curve or tune_max_features.")
    if len(parameters := {curve.parameter for curve in by_name.values()}) != 1:
        raise ValueError("The curves must all be of one parameter.")
    ax = axes(ax)
    for name, curve in by_name.items():
        colour = draw_line(
            ax, curve.values, curve.errors, name, "o" if len(curve.values) <= 40 else ""
        )
        if (noise := curve.standard_errors) is not None:
            ax.fill_between(
                curve.values,
                curve.errors - noise,
                curve.errors + noise,
                color=colour,
                alpha=0.15,
                linewidth=0,
            )
    ax.set(xlabel=_PARAMETERS[parameters.pop()], ylabel=f"Out-of-bag {loss_name(curve.metric)}")
    ax.locator_params("x", integer=True)
    add_legend(ax)
    return ax


def plot_learning_curve(model: Any, *, metric: str | None = None, ax: Any = None) -> Any:
    """Plot what a booster watched, round by round, and mark the round that it kept.

    Parameters
    ----------
    model : fitted booster
        It must have stopped early, or have had `X_val` or a callback.
    metric : str, optional
        One of its `scoring`. By default the first.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    if not (watched := fitted_of(model, "plot_learning_curve").record.watched):
        raise ValueError(
            "plot_learning_curve needs a booster that was fitted with early stopping or X_val."
        )
    names = list(next(iter(watched.values())))
    if (metric := metric or names[0]) not in names:
        raise ValueError(f"metric must be one of {names}, not {metric!r}.")
    ax = axes(ax)
    for rows, by_metric in watched.items():
        draw_line(ax, np.arange(len(by_metric[metric])), by_metric[metric], rows, "")
    ax.axvline(model.best_iteration_, color="grey", linestyle=":")
    ax.set_xlabel("Round")
    ax.set_ylabel(printable(metric), **AS_TEXT)
    add_legend(ax)
    return ax
