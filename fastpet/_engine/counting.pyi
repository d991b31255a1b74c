from typing import final

from .._types import Array, Floats
from .filling import Filler

@final
class Counter(Filler):
    def __init__(
        self, labels: Array, order: Array, n_classes: int, max_nodes: int, wants_sizes: bool = False
    ) -> None: ...
    def tallies(
        self, nodes: Array, sources: Array | None = None
    ) -> tuple[Array, Array, Array, Floats, Floats, Array]: ...
    def leaf_sizes(self) -> Array | None: ...
