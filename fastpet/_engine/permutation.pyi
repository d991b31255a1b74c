from threading import Event
from typing import Any

from .._types import Array, Data

def detours(
    splits: Any, kinds: Array, X: Data, rows: Array, donors: Array, cancel: Event | None = None
) -> Array: ...
