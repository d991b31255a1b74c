from threading import Event
from typing import Any, final

from ..._types import Array, Floats
from ..filling import Filler, Placer

@final
class Grower:
    def __init__(self, table: Any, target: Any, rules: Any) -> None: ...
    def place_with(self, placer: Placer) -> None: ...
    def fill_with(self, filler: Filler, from_bag: bool) -> None: ...
    def grow(
        self,
        bag: Floats | int,
        seed: int,
        features: Array | None = None,
        orders: Any = None,
        cancel: Event | None = None,
    ) -> tuple[Array, Array, Array, Floats]: ...
    def leaves(self) -> Array: ...
    def left_out(self) -> Array: ...
