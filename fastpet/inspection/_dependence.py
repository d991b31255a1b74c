"""How predictions move with one column, or with two."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._data.cells import CATEGORY, NUMBER
from .._data.columns import Column
from .._estimators.access import model_of
from .._printing import as_frame
from .._types import Array, Data, Floats, dense


@dataclass(frozen=True, eq=False)
class PartialDependence:
    """Predictions with one or two columns set to each value of a grid.

    Attributes
    ----------
    features : list of str
    grids : list of ndarray
        Each feature's values, as the table had them: numbers, levels or dates.
    individual : ndarray of shape (n_rows, one axis for each grid, n_classes)
        Each row's own curve. Without classes there is no last axis.
    classes : ndarray or None
    is_categorical, is_unordered : list of bool
    """

    features: list[str]
    grids: list[Array]
    individual: Floats
    classes: Array | None
    is_categorical: list[bool]
    is_unordered: list[bool]

    @property
    def average(self) -> Floats:
        """The mean of the rows' curves."""
        return self.individual.mean(axis=0)

    def to_frame(self) -> Any:
        """A pandas frame of the average, with a row for each point of the grid."""
        points = list(itertools.product(*self.grids))
        names = (
            ["prediction"]
            if self.classes is None
            else [f"probability of {x}" for x in self.classes]
        )
        columns = [*zip(*points, strict=True), *self.average.reshape(len(points), -1).T]
        return as_frame(dict(enumerate(columns))).set_axis([*self.features, *names], axis=1)


def _grid(column: Column, values: Floats, size: int) -> Floats:
    """All values if they are few; otherwise the commonest levels, or values at even quantiles."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) <= size:
        return distinct if len(distinct) else np.array([np.nan])
    if column.kind == CATEGORY and not column.is_ordered:
        return np.sort(distinct[np.argsort(-counts, kind="stable")[:size]])
    return np.unique(np.nanquantile(values, np.linspace(0.02, 0.98, size), method="nearest"))


def partial_dependence(
    model: Any, X: Data, feature: Any, *, grid_size: int = 30, max_rows: int | None = 1000
) -> PartialDependence:
    """Set a column, or a pair, to each of some values in every row, and predict.

    Parameters
    ----------
    model : fitted fastpet tree, ensemble of trees or auto forest
    X : table of shape (n_rows, n_features)
    feature : str or int, or a pair of them
        Of any kind that `fit` takes. The grid comes from the values in X that are not missing.
    grid_size : int, default=30
        The most values for each feature.
    max_rows : int or None, default=1000
        Of a longer table, only so many rows are predicted, at even steps through it.

    Returns
    -------
    PartialDependence
    """
    found = model_of(model, "partial_dependence")
    schema, table = found.schema, found.encode(X).X
    asked = feature if isinstance(feature, list | tuple) else [feature]
    chosen = [schema.index_of(column, "feature") for column in asked]
    if not 1 <= len(set(chosen)) == len(chosen) <= 2:
        raise ValueError("feature must be one column, or two different ones.")
    if grid_size < 2 or not table.shape[0] or (max_rows is not None and max_rows < 1):
        raise ValueError("partial_dependence needs a row, and a grid_size of at least 2.")
    columns = [schema.column(index) for index in chosen]
    values = dense(table[:, chosen])
    grids = [_grid(column, x, grid_size) for column, x in zip(columns, values.T, strict=True)]

    rows = table[:: -(-table.shape[0] // (max_rows or table.shape[0]))]
    rows, curves = rows.toarray() if sp.issparse(rows) else rows.copy(), []
    for point in itertools.product(*grids):
        rows[:, chosen] = point
        curves.append(found.predict(schema.checked(rows)))
    individual = np.stack(curves, axis=1).reshape(len(rows), *map(len, grids), -1)
    return PartialDependence(
        [schema.feature_names()[index] for index in chosen],
        [
            grid if column.kind == NUMBER else column.decode(grid)
            for column, grid in zip(columns, grids, strict=True)
        ],
        found.task.shaped(individual),
        found.task.classes,
        [column.kind == CATEGORY for column in columns],
        [bool(schema.kinds[index]) for index in chosen],
    )
