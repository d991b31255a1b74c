from typing import Any

from .._types import Array, Floats

def add_left_out(
    table: Any,
    rows: Array,
    leaves: Array,
    spans: Array | None,
    labels: Array,
    weights: Floats | None,
    mass: float | None,
    scale: float,
    sums: Floats,
    pooled: Floats | None,
) -> None: ...
def votes(table: Any) -> Floats: ...
