from threading import Event

from .._types import Array

def rank(
    columns: Array, keeps_values: bool = False, cancel: Event | None = None
) -> tuple[Array, Array, Array]: ...
def pack(codes: Array, fields: Array, rows: Array, first_row: int) -> None: ...
