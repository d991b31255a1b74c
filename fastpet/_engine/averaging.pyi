from typing import final

from .._types import Array, Floats
from .filling import Filler

@final
class Averager(Filler):
    def __init__(self, targets: Floats, max_nodes: int) -> None: ...
    def results(self) -> tuple[Array, Floats, Floats, Array, Floats]: ...

def node_medians(
    nodes: Array, leaves: Array, targets: Floats, weights: Floats
) -> tuple[Floats, Floats]: ...
