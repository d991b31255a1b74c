"""A tree as text."""

import math
from typing import Any

import numpy as np

from .._data.cells import DATE, DURATION, INSTANT
from .._engine import NUMERIC
from .._engine.nodes import leaf_spans
from .._estimators.access import fitted_of
from .._model.links import IDENTITY
from .._model.splits import Recoding, go_right
from .._printing import printable
from .._types import Array

MAX_INDENT = 40  # levels; deeper lines give their depth as a number, or the text would be quadratic
MAX_LISTED = 10  # levels


def _listing(levels: list[Any]) -> str:
    more = len(levels) - MAX_LISTED
    return f"{levels[:MAX_LISTED]}" + f" and {more} more" * (more > 0)


class Describer:
    """Says what a tree's nodes test and hold. Given `digits`, it rounds thresholds to so many."""

    def __init__(self, model: Any, purpose: str, index: int, digits: int | None = None) -> None:
        found = fitted_of(model, purpose).model
        found.require_one_output(purpose)
        trees = [(part.forest, tree) for part in found.parts for tree in part.forest.trees]
        if not -len(trees) <= index < len(trees):
            raise IndexError(f"index is {index}, but the model has {len(trees)} tree(s).")
        forest, tree = trees[index]
        self.schema, self.tree, self.digits = found.features.wide, tree, digits
        self.nodes = tree.splits.as_tuples()
        self.names = list(map(printable, self.schema.feature_names()))
        self.first, self.stop = leaf_spans(tree.splits.nodes)
        (leaves,) = np.nonzero(tree.splits.is_leaf)
        self.leaves = leaves[np.argsort(self.first[leaves])]  # from left to right
        # Numbers are shown as they are predicted, and so after any monotonic constraints.
        added = forest.reading(forest.plain_readout).leaf_values(tree)
        self.predicted = added.as_sparse(forest.width)[added.tallies.of_node]
        self.column_names = found.task.column_names[-forest.width :]
        if not forest.is_mean and not found.is_plain:  # a step of boosting, in its sum's unit
            unit = "the prediction" if found.link == IDENTITY else f"the {found.link.takes}"
            named = self.column_names if found.task.labels else [""] * forest.width
            self.column_names = [
                f"adds to {unit}" + f" of {x}" * (x != "") + ":" for x in map(str, named)
            ]

    def sides(self, node: int) -> list[str]:
        """The conditions for going left and right."""
        _, feature, threshold, missing_side = self.nodes[node]
        splits, schema = self.tree.splits, self.schema
        if (combination := feature - len(self.names) - len(splits.recodings)) >= 0:
            total = self._sum(splits.terms[combination])
            return [f"{total} {sign} {threshold:.6g}" for sign in ("<=", ">")]
        column, kind, table = self._recoding(feature)
        name, levels = self.names[column], list(schema.column(column).levels)
        levels += ["(a new level)"] * schema.column(column).marks_new
        if feature == column and kind == NUMERIC:
            has_values = [threshold > -math.inf, threshold < math.inf]
            value = self._value(feature, threshold) if all(has_values) else ""
            sides = [f"{name} <= {value}", f"{name} > {value}"]
        else:
            *right, missing_side = go_right(table, kind, threshold, missing_side).tolist()
            parts = [
                [x for x, y in zip(levels, right, strict=True) if y == side] for side in (0, 1)
            ]
            has_values = [bool(part) for part in parts]
            sides = [f"{name} in {_listing(part)}" for part in parts]
            if len(levels) > MAX_LISTED:
                longer = len(parts[1]) >= len(parts[0])
                sides[longer] = f"{name} not in {_listing(parts[not longer])}"
        if not all(has_values):
            return [f"{name} is {'present' if has else 'missing'}" for has in has_values]
        sides[missing_side] += " or missing"
        return sides

    def _recoding(self, feature: int) -> Recoding:
        n_levels = self.schema.column(feature).n_levels
        return self.tree.splits.recoding_of(feature, self.schema.kinds, n_levels)

    def _value(self, feature: int, threshold: float) -> str:
        column = self.schema.column(feature)
        if column.is_ordered:
            return repr(column.levels[min(max(int(threshold), 0), len(column.levels) - 1)])
        if column.kind in (DATE, INSTANT):
            moment = np.datetime64(round(threshold * 1e6), "us")
            if self.digits:
                moment = moment.astype("M8[D]" if threshold % 43200 == 0 else "M8[m]")
            return np.datetime_as_string(moment, "auto") + " UTC" * (column.kind == INSTANT)
        if self.digits:
            digits = max(self.digits, len(f"{threshold:.0f}"))
            text = np.format_float_positional(threshold, digits, fractional=False, trim="-")
        elif abs(threshold) < 1e38 and np.float32(threshold).item() == threshold:
            text = str(np.float32(threshold))
        else:
            text = repr(threshold)
        return text.removesuffix(".0") + " s" * (column.kind == DURATION)

    def _sum(self, terms: Array) -> str:
        parts = []
        for coefficient, centre, feature, is_level in terms[terms["coefficient"] != 0].tolist():
            column, _, table = self._recoding(feature)
            name, levels = self.names[column], self.schema.column(column).levels
            if not is_level:
                name = f"place of {name}" if levels else name
                parts.append(f"{coefficient:+.4g} * ({name} {-centre:+.4g})")
            for number in np.flatnonzero(table[:-1] == centre) if is_level else ():
                parts.append(f"{coefficient:+.4g} * ({name} is {levels[int(number)]!r})")
        return " ".join(parts)

    def contents(self, node: int) -> str:
        """What the leaves at or under a node hold."""
        tallies, leaves = self.tree.tallies, self.leaves[self.first[node] : self.stop[node]]
        if not len(tallies.amounts):
            return "no rows; the prior stands in"
        own = leaves[tallies.is_own[tallies.of_node[leaves]]]
        note = "" if len(own) else "no rows; an ancestor's counts stand in: "
        shown = own if len(own) else leaves[:1]
        return note + self.tree.leaves.describe(
            tallies.of_node[shown], self.predicted[shown], self.column_names, self.digits or 10
        )


def tree_text(model: Any, index: int = 0, max_depth: int | None = None) -> str:
    """Write out a tree with its columns' names, its levels and its leaves' counts.

    Parameters
    ----------
    model : fitted fastpet tree or ensemble of trees
    index : int, default=0
        Which of an ensemble's trees.
    max_depth : int, optional
        Sum up whatever lies deeper.

    Returns
    -------
    str
        A line for each branch, indented by depth.
    """
    describer = Describer(model, "tree_text", index)
    if max_depth is not None and max_depth < 0:
        raise ValueError(f"max_depth must be an int >= 0 or None, not {max_depth!r}.")
    lines, waiting = [], [(0, 0, "all rows")]
    while waiting:
        node, depth, condition = waiting.pop()
        indent = "|  " * min(depth, MAX_INDENT) + f"({depth}) " * (depth > MAX_INDENT)
        child = describer.nodes[node][0]
        if child != node and depth != max_depth:
            left, right = describer.sides(node)
            waiting += [(child + 1, depth + 1, right), (child, depth + 1, left)]
            lines.append(indent + condition)
        else:
            more = " ..." * (child != node)
            lines.append(f"{indent}{condition}{more} -> {describer.contents(node)}")
    return "\n".join(lines)
