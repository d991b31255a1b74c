from typing import Any

from .._types import Array, Data, Floats

def expectations(
    splits: Any, kinds: Array, covers: Floats, values: Floats, X: Data, known: Array
) -> Floats: ...
