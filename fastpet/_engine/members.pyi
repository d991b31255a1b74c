from collections.abc import Sequence
from typing import Any, final

from .._types import Array, Floats

@final
class MemberReader:
    def __init__(self, tallies: Sequence[Any], n_ranks: int) -> None: ...
    def quantiles(self, leaves: Array, levels: Floats, cancel: Any = None) -> Array: ...
    def tails(self, leaves: Array, ranks: Array, cancel: Any = None) -> Floats: ...
    def steps(
        self,
        leaves: Array,
        bins: Array,
        n_bins: int,
        n_causes: int,
        has_entries: bool,
        of_incidence: bool,
        firsts: Array,
        cancel: Any = None,
    ) -> Floats: ...
    def risks(self, worths: Floats, n_causes: int) -> Floats: ...
