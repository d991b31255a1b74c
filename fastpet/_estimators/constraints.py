"""Read `monotonic_cst`. The errors start with scikit-learn's words."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._data.schema import Schema
from .._tasks.task import Task
from .._types import Array


def read_directions(constraints: Any, schema: Schema, task: Task) -> Array | None:
    if constraints is None:
        return None
    if task.n_outputs > 1:
        raise ValueError("Monotonicity constraints are not supported with multiple outputs.")
    if task.widths[0] > 2:
        raise ValueError(
            "Monotonicity constraints are not supported with multiclass classification."
        )
    if isinstance(constraints, Mapping):
        places = {name: index for index, name in enumerate(schema.names or ())}
        listed = [0] * schema.n_features
        for key, direction in constraints.items():
            index: Any = places.get(key, key)
            if index not in range(schema.n_features):
                raise ValueError(f"monotonic_cst has {key!r}, which is not a column of X.")
            listed[index] = direction
        constraints = listed
    given = np.asarray(constraints)
    if given.shape != (schema.n_features,):
        raise ValueError(
            f"monotonic_cst has shape {len(given)} but the input data X has "
            f"{schema.n_features} features."
        )
    if not np.isin(given, (-1, 0, 1)).all():
        raise ValueError(
            f"monotonic_cst must be None or an array-like of -1, 0 or 1, but got {np.unique(given)}"
        )
    directions = given.astype(np.int8)
    for index in np.flatnonzero(directions * schema.kinds):
        raise ValueError(
            f"monotonic_cst constrains column {schema.feature_names()[index]!r}, whose categories "
            "have no order. Make it an ordered category."
        )
    has_one_class = task.has_counts and task.widths == (1,)
    return directions if directions.any() and not has_one_class else None
