"""A fitted model at a glance."""

from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from .._data.cells import CATEGORY, DESCRIPTIONS
from .._data.schema import Schema
from .._data.validation import Repeats
from .._estimators.access import fitted_of
from .._model.model import Model
from .._model.record import HeldOut
from .._printing import as_frame, format_table, printable
from .._recipes.time.model import TimedModel
from .._training.boosting.watching import VALIDATION

MAX_COLUMNS, MAX_FEATURES, MAX_CLASSES = 40, 10, 20  # that are shown
MAX_LISTED = 10_000  # columns; a sparse table may have millions

Lines = list[list[Any]]


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """It prints as text, and shows as HTML in a notebook.

    Attributes
    ----------
    title : str
    tables : dict
        Lists of rows by heading. The first row of each names its columns.
    """

    title: str
    tables: dict[str, Lines]
    _n_columns: int

    def to_frame(self, table: str = "Columns") -> Any:
        """One of the tables, as a pandas frame."""
        names, *rows = self.tables[table]
        return as_frame(dict(enumerate(zip(*rows, strict=True)))).set_axis(names, axis=1)

    def _shown(self) -> dict[str, Lines]:
        rows = self.tables["Columns"]
        n_hidden = self._n_columns - MAX_COLUMNS
        more = [[f"and {n_hidden:,} more", ""]] if n_hidden > 0 else []
        return self.tables | {"Columns": rows[: MAX_COLUMNS + 1] + more}

    def __repr__(self) -> str:
        parts = (f"{heading}\n{format_table(rows)}" for heading, rows in self._shown().items())
        return "\n\n".join([self.title, *parts])

    def _repr_html_(self) -> str:
        def line(cells: list[Any], tag: str) -> str:
            return f"<tr>{''.join(f'<{tag}>{escape(printable(x))}</{tag}>' for x in cells)}</tr>"

        parts = [f"<h3>{escape(self.title)}</h3>"]
        for heading, (names, *rows) in self._shown().items():
            lines = [line(names, "th"), *(line(row, "td") for row in rows)]
            parts.append(f"<h4>{heading}</h4><table>{''.join(lines)}</table>")
        # The classes stop notebooks from reading dollar signs as formulas.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _columns(schema: Schema) -> Lines:
    rows: Lines = [["name", "read as"]]
    for index in range(min(schema.n_features, MAX_LISTED)):
        column = schema.column(index)
        reading = DESCRIPTIONS[column.kind]
        if column.kind == CATEGORY:
            reading = f"{len(column.levels):,} {'ordered ' if column.is_ordered else ''}{reading}"
        rows.append([schema.name_of(index), reading])
    return rows


def _sizes(model: Model) -> Lines:
    trees = [tree.splits for tree in model.all_trees.trees]
    return [
        ["size", ""],
        ["rows counted", f"{model.forest.n_counted:,}"],
        ["columns", f"{model.schema.n_features:,}"],
        ["trees", f"{len(trees):,}"],
        ["mean leaves", f"{np.mean([x.n_leaves for x in trees]):,.0f}"],
        ["greatest depth", max(x.depth for x in trees)],
    ]


def _validation(model: Model, repeats: Repeats | None) -> Lines:
    rows: Lines = [["rows", ""]]
    if repeats:
        rows.append(["copies of an earlier row", f"{repeats.n_rows:,}"])
        if repeats.n_copies:
            rows.append(["held out with their copies", f"{repeats.n_copies:,}"])
    return rows + model.describe() if isinstance(model, TimedModel) else rows


def _scores(scores: dict[str, float]) -> Lines:
    return [["measure", "value"], *([name, f"{score:.4g}"] for name, score in scores.items())]


def _out_of_bag(model: Model, result: HeldOut, has_own_metric: bool) -> dict[str, Lines]:
    name = "oob_score_" if has_own_metric else model.task.score_name
    tables = {"Out-of-bag scores": _scores({name: result.score} | result.scores)}
    if result.confusion is not None and len(result.confusion) <= MAX_CLASSES:
        classes = model.task.labels[0].tolist()
        rows = zip(classes, result.confusion.tolist(), strict=True)
        tables["Out-of-bag confusion"] = [
            ["true class", *(f"as {x}" for x in classes), "error"],
            *(
                [label, *counts, f"{1 - counts[i] / sum(counts):.1%}" if any(counts) else ""]
                for i, (label, counts) in enumerate(rows)
            ),
        ]
    return tables


def summary(model: Any) -> Summary:
    """Describe a model: its size, how it read each column, how well it does, and what it uses.

    Parameters
    ----------
    model : fitted fastpet tree, ensemble of trees or auto forest
        Out-of-bag scores and the confusion table need a fit with `oob_score`.

    Returns
    -------
    Summary
    """
    found, record = fitted = fitted_of(model, "summary")
    parameters = model.get_params()
    tables = {"Model": _sizes(found)}
    if not found.is_plain:
        weights = ([name, f"{weight:.3f}"] for name, weight in found.members.items())
        tables["Members"] = [["member", "weight"], *weights]
    tables["Columns"] = _columns(found.schema)
    if found.made:
        made = found.features.wide.feature_names()[found.schema.n_features :]
        tables["Features made from them"] = [["name"], *([name] for name in dict.fromkeys(made))]
    if len(validation := _validation(found, record.repeats)) > 1:
        tables["Validation"] = validation
    if fitted.held_out:
        has_own_metric = parameters.get("oob_score", False) not in (True, False)
        tables |= _out_of_bag(found, fitted.held_out, has_own_metric)
    elif "oob_score" in parameters:
        tables["Model"].append(["out-of-bag scores", "need oob_score=True"])
    if VALIDATION in record.watched:
        best, by_metric = model.best_iteration_, record.watched[VALIDATION].items()
        tables["Model"].append(["best round", f"{best:,}"])
        tables["Validation scores"] = _scores({name: values[best] for name, values in by_metric})
    if isinstance(found, TimedModel) and found.later:
        tables["Scores forward in time"] = _scores(found.later.scores)
    shares = found.importances()
    listed = np.flatnonzero(shares) if len(shares) > MAX_LISTED else np.arange(len(shares))
    leading = listed[np.argsort(-shares[listed], kind="stable")[:MAX_FEATURES]]
    tables["Leading features"] = [
        ["name", "share of the decrease in impurity"],
        *([found.schema.name_of(i), f"{shares[i]:.1%}"] for i in leading),
    ]
    return Summary(found.serving.owner, tables, found.schema.n_features)
