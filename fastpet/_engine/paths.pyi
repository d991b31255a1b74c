from collections.abc import Sequence
from typing import final

from .._types import Array

@final
class Paths:
    def __init__(self, trees: Sequence[Array]) -> None: ...
    def lengths(self, leaves: Array) -> Array: ...
    def write(self, leaves: Array, visited: Array) -> None: ...
