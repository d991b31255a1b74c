"""What the plots share. Users' names are always drawn as plain text."""

from collections.abc import Mapping
from typing import Any

from .._extras import import_extra
from .._printing import printable
from .._types import Data

# Without these, matplotlib reads a name with two dollar signs as a formula.
AS_TEXT = {"parse_math": False, "usetex": False}


def axes(ax: Any, size: tuple[float, float] | None = None) -> Any:
    pyplot = import_extra("matplotlib.pyplot", "plot")
    return ax or pyplot.subplots(figsize=size, layout="constrained")[1]


def named(items: Any) -> Mapping[Any, Any]:
    return items if isinstance(items, Mapping) else {None: items}


def add_legend(ax: Any) -> None:
    # Names are set afterwards, as a legend drops those that start with an underscore.
    if lines := [line for line in ax.get_lines() if line.get_gid() == "named"]:
        legend = ax.legend(lines, ["name"] * len(lines))
        for text, line in zip(legend.get_texts(), lines, strict=True):
            text.set(text=line.get_label(), **AS_TEXT)


def draw_line(ax: Any, x: Data, y: Data, name: Any, marker: str, **style: Any) -> Any:
    """Return its colour."""
    naming = {} if name is None else {"label": printable(name), "gid": "named"}
    return ax.plot(x, y, marker=marker, markersize=4, **naming, **style)[0].get_color()


def loss_name(metric: str) -> str:
    names = {"roc_auc": "1 - AUC", "concordance": "1 - concordance", "brier_score": "Brier score"}
    return names.get(metric, metric.replace("_", " "))
