from threading import Event
from typing import Any, final

from .._types import Array, Data, Floats

ROWS_AT_ONCE: int

@final
class Explainer:
    def __init__(
        self,
        splits: Any,
        tallies: Any,
        amounts: Floats,
        covers: Floats,
        kinds: Array,
        n_classes: int,
        points: Floats,
        weights: Floats,
    ) -> None: ...
    def add_values(
        self,
        X: Data,
        start: int,
        values: Floats,
        cancel: Event | None = None,
        pairs: Floats | None = None,
    ) -> None: ...
