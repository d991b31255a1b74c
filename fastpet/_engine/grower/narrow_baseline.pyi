from threading import Event
from typing import Any, final

from ..._types import Array, Floats

@final
class Grower:
    def __init__(
        self, table: Any, target: Any, rules: Any, cancel: Event | None = None
    ) -> None: ...
    def grow(
        self, weights: Floats, seed: int, features: Array | None = None, orders: Any = None
    ) -> tuple[Array, Array, Floats, Array]: ...
