"""A fitted model at a glance."""

from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
from sklearn.utils import get_tags

from .._data.cells import CATEGORY, DESCRIPTIONS
from .._data.schema import Schema
from .._estimators.auto import AutoForestClassifier
from .._estimators.tree_model import fitted_trees
from .._model.forest import Forest
from .._printing import as_frame, format_table, printable
from .._training.fitted import OutOfBag

MAX_COLUMNS, MAX_FEATURES, MAX_CLASSES = 40, 10, 20  # that are shown

Table = list[list[Any]]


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
    tables: dict[str, Table]

    def to_frame(self, table: str = "Columns") -> Any:
        """One of the tables, as a pandas frame."""
        names, *rows = self.tables[table]
        return as_frame(dict(enumerate(zip(*rows, strict=True)))).set_axis(names, axis=1)

    def _shown(self) -> dict[str, Table]:
        rows = self.tables["Columns"]
        more = [[f"and {len(rows) - 1 - MAX_COLUMNS:,} more", ""]] * (len(rows) > MAX_COLUMNS + 1)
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


def _columns(schema: Schema) -> Table:
    rows: Table = [["name", "read as"]]
    for index, name in enumerate(schema.feature_names()):
        column = schema.column(index)
        size = f"{len(column.levels):,} {'ordered ' * column.is_ordered}" * (
            column.kind == CATEGORY
        )
        rows.append([name, size + DESCRIPTIONS[column.kind]])
    return rows


def _sizes(forests: list[Forest]) -> Table:
    trees = [tree.splits for forest in forests for tree in forest.trees]
    return [
        ["rows counted", f"{forests[0].n_counted:,}"],
        ["columns", f"{len(forests[0].kinds):,}"],
        ["trees", f"{len(trees):,}"],
        ["mean leaves", f"{np.mean([x.n_leaves for x in trees]):,.0f}"],
        ["greatest depth", max(x.depth for x in trees)],
    ]


def _out_of_bag(model: Any, result: OutOfBag) -> dict[str, Table]:
    name = {"classifier": "accuracy", "regressor": "R squared"}.get(
        get_tags(model).estimator_type, "concordance"
    )
    is_chosen = getattr(model, "oob_score", False) not in (True, False)
    scores = {"oob_score_" if is_chosen else name: result.score} | result.scores
    tables: dict[str, Table] = {
        "Out-of-bag scores": [["measure", "value"], *([x, f"{y:.4g}"] for x, y in scores.items())]
    }
    if result.confusion is not None and len(result.confusion) <= MAX_CLASSES:
        classes = model.classes_.tolist()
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
    result: OutOfBag | None
    if isinstance(model, AutoForestClassifier):
        forests = [x.fitted.forest for x in model._fitted.members]
        result = model._fitted.out_of_bag
    else:
        fitted = fitted_trees(model, "summary", several_outputs=True)
        forests, result = [fitted.forest], fitted.out_of_bag.get(model._readout())
    tables: dict[str, Table] = {"Model": [["size", ""], *_sizes(forests)]}
    if hasattr(model, "members_"):
        tables["Members"] = [
            ["member", "weight"],
            *([x, f"{y:.3f}"] for x, y in model.members_.items()),
        ]
    tables["Columns"] = _columns(model._schema)
    if result:
        tables |= _out_of_bag(model, result)
    elif "oob_score" in model.get_params():
        tables["Model"].append(["out-of-bag scores", "need oob_score=True"])
    shares, names = model.feature_importances_, model._schema.feature_names()
    leading = np.argsort(-shares, kind="stable")[:MAX_FEATURES]
    tables["Leading features"] = [
        ["name", "share of the decrease in impurity"],
        *([names[i], f"{shares[i]:.1%}"] for i in leading),
    ]
    return Summary(type(model).__name__, tables)
