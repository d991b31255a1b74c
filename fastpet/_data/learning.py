"""Learn the columns of a training table."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from .._types import Data
from .cells import CATEGORY
from .columns import check_precision, learn_column
from .schema import Schema, Table, naming
from .sources import Source, as_matrix, open_source


def open_for_training(X: Data) -> Source:
    source = open_source(X)
    for size, what in zip(source.shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise ValueError(
                f"Found array with 0 {what}(s) (shape={source.shape}) while a minimum of 1 is "
                "required."
            )
    return source


def _narrowed(values: Any) -> Any:
    """float32 holds small integers exactly, and the halves between them."""
    is_small = (
        values.dtype.kind in "iu"
        and not sp.issparse(values)
        and -(2**23) < values.min() <= values.max() < 2**23
    )
    return values.astype(np.float32) if is_small else values


def learn_table(X: Data, categorical_features: Any) -> Table:
    """Learn a training table's columns, and encode it."""
    source = open_for_training(X)
    n_features, names = source.shape[1], source.names
    chosen = _chosen_columns(categorical_features, source)
    numeric = source.numeric(of_one_type=True)
    if numeric is not None and not chosen:
        if numeric.dtype.itemsize == 8 and numeric.dtype.kind in "iu" and not sp.issparse(numeric):
            for index, values in enumerate(numeric.T):
                with naming(names, index):
                    check_precision(values)
        schema = Schema(n_features, names, numeric.dtype.name, {}, was_sparse=sp.issparse(numeric))
        return Table(schema, schema.checked(as_matrix(_narrowed(numeric))))
    if sp.issparse(numeric):
        raise ValueError("A sparse X cannot have categorical_features. Pass a frame or an array.")

    special, encoded = {}, []
    for index, raw in enumerate(source.raw_columns()):
        with naming(names, index):
            cells = source.read(raw)
            column = learn_column(cells, None if chosen is None else index in chosen)
            values = column.encode(cells)
        special[index] = column
        encoded.append(values.astype(np.float32) if column.kind == CATEGORY else _narrowed(values))
    schema = Schema(
        n_features, names, "float64" if numeric is None else numeric.dtype.name, special
    )
    return Table(schema, schema.checked(as_matrix(np.array(encoded).T)))


def _chosen_columns(categorical_features: Any, source: Source) -> set[int] | None:
    """The columns that the user calls categorical, or None to go by their types."""
    if isinstance(categorical_features, str):
        return None
    if getattr(categorical_features, "dtype", None) == np.bool_ and source.names:
        by_name = dict(getattr(categorical_features, "items", tuple)())  # a pandas Series
        if by_name.keys() == set(source.names):
            categorical_features = [by_name[name] for name in source.names]
    items = [] if categorical_features is None else list(categorical_features)
    n_features = source.shape[1]
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != n_features:
            raise ValueError(
                f"categorical_features is a mask of {len(items)} columns, but X has {n_features}."
            )
        return set(np.flatnonzero(items).tolist())
    places = {name: index for index, name in enumerate(source.names or ())}
    indices = [places.get(item) if isinstance(item, str) else item for item in items]
    for item, index in zip(items, indices, strict=True):
        if not isinstance(index, int | np.integer) or not -n_features <= index < n_features:
            raise ValueError(f"categorical_features lists {item!r}, which is not a column of X.")
    return {int(index) % n_features for index in indices}  # type: ignore[arg-type]
