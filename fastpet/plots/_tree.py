"""One tree, drawn from left to right so that long names have room."""

import textwrap
from typing import Any

from ..inspection._text import Describer
from ._common import AS_TEXT, axes

MAX_ENDS = 256
LINE_LETTERS, MAX_LINES = 30, 3


def _wrapped(text: str) -> str:
    return textwrap.fill(text, LINE_LETTERS, max_lines=MAX_LINES, placeholder=" ...")


def plot_tree(
    tree: Any, max_depth: int | None = 3, *, index: int = 0, digits: int = 4, ax: Any = None
) -> Any:
    """Draw a tree. Each box has the condition that leads to it, and what its rows hold.

    Parameters
    ----------
    tree : fitted fastpet tree or ensemble of trees
    max_depth : int or None, default=3
        Whatever lies deeper is summed up in a dashed box. At most 256 branches are drawn.
    index : int, default=0
        Which of an ensemble's trees.
    digits : int, default=4
        The significant digits of a threshold.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    describer = Describer(tree, "plot_tree", index, digits)
    if max_depth is not None and max_depth < 0:
        raise ValueError(f"max_depth must be an int >= 0 or None, not {max_depth!r}.")
    boxes, waiting = [], [(0, 0, "all rows")]
    heights: dict[int, float] = {}
    while waiting:
        boxes.append(waiting.pop())
        (node, depth, _), child = boxes[-1], describer.nodes[boxes[-1][0]][0]
        if child != node and depth != max_depth:
            left, right = describer.sides(node)
            waiting += [(child + 1, depth + 1, right), (child, depth + 1, left)]
        else:
            heights[node] = -float(len(heights))
        if len(heights) > MAX_ENDS:
            raise ValueError(
                f"That is more than {MAX_ENDS} branches. Lower max_depth, or see tree_text."
            )

    n_ends, n_levels = len(heights), 1 + max(depth for _, depth, _ in boxes)
    ax = axes(ax, (2.5 * n_levels, 0.4 + 0.85 * n_ends))
    for node, depth, condition in reversed(boxes):
        child, is_end = describer.nodes[node][0], node in heights
        if not is_end:
            ends = heights[child], heights[child + 1]
            heights[node] = sum(ends) / 2
            ax.plot(
                [depth + 1, depth, depth, depth + 1],
                [ends[0], *ends, ends[1]],
                color="grey",
                linewidth=1,
            )
        style = {
            "boxstyle": "round",
            "facecolor": "#e8f0fa" if child == node else "white",
            "edgecolor": "grey",
            "linestyle": "--" if is_end and child != node else "-",
        }
        text = f"{_wrapped(condition)}\n{_wrapped(describer.contents(node))}"
        ax.text(
            depth, heights[node], text, ha="center", va="center", fontsize=8, bbox=style, **AS_TEXT
        )
    ax.set(xlim=(-0.5, n_levels - 0.5), ylim=(0.5 - n_ends, 0.5))
    ax.set_axis_off()
    return ax
