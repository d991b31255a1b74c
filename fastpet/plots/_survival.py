"""Curves of times to an event."""

from typing import Any

import numpy as np

from .._types import Data, Floats
from ._common import add_legend, axes, draw_line

MAX_NAMED_CURVES = 10
N_TIMES = 500


def _times_of(model: Any, purpose: str) -> Floats:
    if not hasattr(model, "predict_survival"):
        raise TypeError(f"{purpose} needs a SurvivalForest, not {type(model).__name__}.")
    shares = np.linspace(0, 1, N_TIMES)
    return np.unique(np.r_[0, np.quantile(model.unique_times_, shares, method="nearest")])


def _draw_curves(ax: Any, times: Floats, curves: Floats, names: Data) -> Any:
    for name, curve in zip(names, curves, strict=True):
        draw_line(ax, times, curve, name, "", drawstyle="steps-post")
    add_legend(ax)
    return ax


def plot_survival(model: Any, X: Data, *, names: Data = None, ax: Any = None) -> Any:
    """Plot each row's survival curve.

    Parameters
    ----------
    model : fitted SurvivalForest
    X : table of shape (n_rows, n_features)
    names : list, optional
        For the legend. By default, up to ten rows are numbered.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    times = _times_of(model, "plot_survival")
    curves = model.predict_survival(X, times)
    if names is None:
        are_few = len(curves) <= MAX_NAMED_CURVES
        names = [f"row {i}" if are_few else None for i in range(len(curves))]
    ax = _draw_curves(axes(ax), times, curves, names)
    ax.set(xlabel="Time", ylabel="Probability of no event yet", ylim=(0, 1.02))
    return ax


def plot_incidence(model: Any, X: Data, *, names: Data = None, ax: Any = None) -> Any:
    """Plot each cause's cumulative incidence, averaged over some rows.

    Parameters
    ----------
    model : fitted SurvivalForest
    X : table of shape (n_rows, n_features)
    names : list, optional
        Of the causes, for the legend.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    times = _times_of(model, "plot_incidence")
    curves = model.predict_incidence(X, times).mean(axis=0)
    names = [f"cause {i + 1}" for i in range(len(curves))] if names is None else names
    ax = _draw_curves(axes(ax), times, curves, names)
    ax.set(xlabel="Time", ylabel="Probability of the event by then", ylim=(0, None))
    return ax
