from threading import Event
from typing import Any

from .._types import Array, Data, Floats

def loss_growth(
    tree: Any,
    amounts: Floats,
    bases: Floats | None,
    kinds: Array,
    X: Data,
    y: Array,
    weights: Floats,
    leaves: Array,
    rows: Array,
    donors: Array,
    stop: Event | None = None,
) -> Floats: ...
