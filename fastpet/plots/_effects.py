"""What the predictions depend on."""

import datetime as dt
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._estimators.access import fitted_of
from .._printing import printable
from .._types import Array
from ..evaluation._uplift import UpliftCurve
from ..inspection._dependence import PartialDependence
from ..inspection._importance import Importances
from ..inspection._shap import ShapValues
from ._common import AS_TEXT, add_legend, axes, draw_line, loss_name, named

MAX_CURVES = 60  # of single rows


def _sizes_of(source: Any) -> tuple[Array, list[str], str]:
    """Each column's importance and name, and what those measure."""
    if isinstance(source, Importances):
        label = f"Growth in a tree's {loss_name(source.metric)} when shuffled"
        return source.importances_mean, source.feature_names, label
    if isinstance(source, ShapValues):
        sizes = np.abs(source.values).mean(axis=0).reshape(len(source.feature_names), -1)
        return (
            sizes.mean(axis=1),
            source.feature_names,
            f"Mean size of the SHAP value, in {source.scale}",
        )
    model = fitted_of(source, "plot_importances").model
    return model.importances(), model.schema.feature_names(), "Share of the splits' gain"


def plot_importances(importances: Any, *, top: int | None = 20, ax: Any = None) -> Any:
    """Plot importances as bars, the greatest first.

    They have no error bars, which would look like a test. For that, see `importance_test`.

    Parameters
    ----------
    importances : Importances, ShapValues, or fitted tree or ensemble of trees
        A model shows its `feature_importances_`.
    top : int or None, default=20
        How many features to show; None shows all.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    means, names, label = _sizes_of(importances)
    if top is not None and top < 1:
        raise ValueError(f"top must be an int >= 1 or None, not {top!r}.")
    shown = np.argsort(-means, kind="stable")[:top][::-1]
    ax = axes(ax)
    ax.barh(range(len(shown)), means[shown])
    ax.set_yticks(range(len(shown)), [printable(names[i]) for i in shown], **AS_TEXT)
    ax.set_xlabel(label)
    return ax


def _lay_out(axis: Any, name: str, grid: Array, is_categorical: bool) -> Any:
    """Label an axis, and return the grid's places along it."""
    is_duration = isinstance(grid[0], dt.timedelta)
    axis.set_label_text(printable(name) + ", in days" * is_duration, **AS_TEXT)
    if is_categorical:
        turn = 90 * (axis.axis_name == "x" and sum(len(str(x)) + 2 for x in grid) > 70)
        axis.set_ticks(range(len(grid)), list(map(printable, grid)), rotation=turn, **AS_TEXT)
        return np.arange(len(grid))
    if isinstance(grid[0], dt.datetime):
        axis.set_tick_params(labelrotation=90 * (axis.axis_name == "x"))
    return [x / dt.timedelta(days=1) for x in grid] if is_duration else grid


def plot_partial_dependence(
    result: PartialDependence, *, target: Any = None, individual: bool = True, ax: Any = None
) -> Any:
    """Plot one feature's curve, or a pair's map.

    Parameters
    ----------
    result : PartialDependence
    target : label, optional
        The class to show. By default the second of two; of more, all, or for a pair the last.
    individual : bool, default=True
        Draw some single rows' curves behind the average of one class or of a number.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    if not isinstance(result, PartialDependence):
        raise TypeError("plot_partial_dependence takes the result of partial_dependence.")
    curves, label, classes = {None: result.individual}, "Prediction", result.classes
    if classes is not None:
        if target is not None and target not in classes.tolist():
            raise ValueError(f"target is {target!r}, which is not among the classes {classes}.")
        curves = dict(zip(classes.tolist(), np.moveaxis(result.individual, -1, 0), strict=True))
        label = "Probability"
        if target is not None or len(classes) <= 2 or len(result.grids) == 2:
            target = classes.tolist()[-1] if target is None else target
            curves = {None: curves[target]}
            label = f"Probability of {str(target)!r}"
    grids = list(result.grids)
    for axis in np.flatnonzero(result.is_unordered):  # levels go by their effect on the last curve
        effects = np.moveaxis([*curves.values()][-1], axis + 1, 0)
        order = np.argsort(effects.reshape(len(effects), -1).mean(axis=1), kind="stable")
        grids[axis], curves = (
            grids[axis][order],
            {k: x.take(order, axis + 1) for k, x in curves.items()},
        )
    ax = axes(ax)
    places = list(
        map(_lay_out, (ax.xaxis, ax.yaxis), result.features, grids, result.is_categorical)
    )
    if len(places) == 2:
        mesh = ax.pcolormesh(*places, curves[None].mean(axis=0).T, shading="nearest")
        ax.figure.colorbar(mesh, ax=ax).set_label(label, **AS_TEXT)
        return ax
    for name, rows in curves.items():
        if individual and len(curves) == 1:
            ax.plot(
                places[0],
                rows[:: -(-len(rows) // MAX_CURVES)].T,
                color="grey",
                alpha=0.25,
                linewidth=0.6,
                **{"linestyle": "", "marker": "_"} if result.is_unordered[0] else {},
            )
        draw_line(
            ax,
            places[0],
            rows.mean(axis=0),
            name,
            "o",
            linewidth=2 * (not result.is_categorical[0]),
        )
    ax.set_ylabel(label, **AS_TEXT)
    add_legend(ax)
    return ax


def plot_uplift(curves: UpliftCurve | Mapping[Any, UpliftCurve], *, ax: Any = None) -> Any:
    """Plot the gain from treating rows in order, beside that from treating them at random.

    Parameters
    ----------
    curves : UpliftCurve, or dict of them by name
        From `evaluation.uplift_curve`.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    if not all(isinstance(curve, UpliftCurve) for curve in named(curves).values()):
        raise TypeError("plot_uplift takes the results of uplift_curve.")
    ax = axes(ax)
    for name, curve in named(curves).items():
        area = f"area {curve.area:.3g} ± {curve.standard_error:.2g}"
        colour = draw_line(
            ax, curve.shares, curve.gains, area if name is None else f"{name}: {area}", ""
        )
        ax.plot([0, 1], [0, curve.gains[-1]], color=colour, linestyle=":")
    ax.set(xlabel="Share of the rows that are treated", ylabel="Gain in the mean outcome")
    add_legend(ax)
    return ax
