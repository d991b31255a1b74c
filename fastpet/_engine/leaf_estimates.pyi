from typing import Any, Self, final

from .._types import Array, Floats

@final
class Addition:
    def __init__(
        self, table: Any, rows: Array, leaves: Array, units: Array | None, scale: float
    ) -> None: ...
    def as_counts(
        self, labels: Array, weights: Floats | None, spans: Array | None, mass: float | None
    ) -> Self: ...

def add_left_out(
    additions: list[Addition],
    first_unit: int,
    stop_unit: int,
    of_trees: Floats,
    pooled: Floats | None,
    tree_weight: Floats | None,
) -> None: ...
def votes(table: Any) -> Floats: ...
