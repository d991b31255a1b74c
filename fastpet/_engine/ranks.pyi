from threading import Event

import numpy as np

from .._types import Array

FIELD: np.dtype[np.void]

def rank(values: Array) -> tuple[Array, Array]: ...
def code_columns(
    X: Array,
    start: int,
    stop: int,
    kinds: Array,
    fields: Array,
    columns: Array,
    cancel: Event | None = None,
) -> Array: ...
def write_rows(
    fields: Array, columns: Array, rows: Array, row_bytes: int, start: int, stop: int
) -> None: ...
