from threading import Event
from typing import Any

from .._types import Array, Data, Floats

def loss_growth(
    splits: Any,
    tallies: Any,
    amounts: Floats,
    bases: Floats | None,
    kinds: Array,
    X: Data,
    y: Array,
    weights: Floats,
    leaves: Array,
    rows: Array,
    donors: Array,
    cancel: Event | None = None,
) -> Floats: ...
