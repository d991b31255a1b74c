from collections.abc import Sequence
from threading import Event
from typing import Any, final

from ..._types import Array, Data, Floats
from ..filling import Placer

@final
class Router:
    def __init__(
        self,
        splits: Sequence[Any],
        kinds: Array,
        values: Sequence[Any] = (),
        n_columns: int = 0,
        pools: bool = False,
    ) -> None: ...
    def add_leaves(
        self,
        X: Data,
        has_missing: bool,
        sums: Floats,
        start: int,
        end: int,
        cancel: Event | None = None,
    ) -> None: ...
    def find_leaves(
        self,
        X: Data,
        has_missing: bool,
        leaves: Array,
        start: int,
        end: int,
        cancel: Event | None = None,
    ) -> None: ...
    def complete_leaves(
        self, X: Data, has_missing: bool, leaves: Array, cancel: Event | None = None
    ) -> None: ...

@final
class DensePlacer(Placer):
    def __init__(self, X: Array, has_missing: bool, kinds: Array) -> None: ...
    def recode_as(self, splits: Any) -> None: ...
