from typing import Self

from .._types import Array, Floats

class Placer: ...

class Filler:
    def run(self, nodes: Array, leaves: Array, weights: Floats | None) -> Self: ...
