from collections.abc import Callable, Sequence
from threading import Event
from typing import Any, final

from ..._types import Array, Data, Floats

@final
class Explainer:
    def __init__(
        self,
        trees: Sequence[tuple[Any, Any, Floats, Floats]],
        kinds: Array,
        n_classes: int,
        skipped: int,
        gauss_rule: Callable[[int], tuple[Floats, Floats]],
    ) -> None: ...
    def explain(self, X: Data, in_pairs: bool, cancel: Event | None) -> Floats: ...
