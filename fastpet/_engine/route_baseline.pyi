from collections.abc import Sequence
from threading import Event
from typing import Any, final

from .._types import Array, Data, Floats

@final
class Router:
    def __init__(
        self,
        nodes: Sequence[Array],
        terms: Sequence[Array],
        kinds: Array,
        tallies: Sequence[Any] = (),
        amounts: Sequence[Floats] = (),
        divisors: Sequence[Floats | None] = (),
        n_classes: int = 0,
        pools: bool = False,
    ) -> None: ...
    def add_leaves(
        self,
        X: Data,
        has_missing: bool,
        sums: Floats,
        start: int,
        end: int,
        stop: Event | None = None,
    ) -> None: ...
    def find_leaves(
        self,
        X: Data,
        has_missing: bool,
        leaves: Array,
        start: int,
        end: int,
        stop: Event | None = None,
    ) -> None: ...
    def complete_leaves(
        self, X: Data, has_missing: bool, leaves: Array, stop: Event | None = None
    ) -> None: ...
