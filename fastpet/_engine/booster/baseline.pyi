from typing import Any, final

import numpy as np

from ..._types import Array, Floats

FEATURE: np.dtype[np.void]
RECORD: np.dtype[np.void]
MAX_GROUP_BYTES: int
HISTOGRAM_BYTES: int

@final
class Kernel:
    def __init__(
        self, table: Any, rules: Any, is_trained: Array, weights: Floats | None, n_threads: int
    ) -> None: ...
    def help(self, thread: int) -> None: ...
    def dismiss(self, is_dismissed: bool) -> None: ...
    can_sample: bool
    trust: float
    def find_slopes(
        self, formula: str, parameter: float, y: Floats, scores: Floats
    ) -> tuple[Array, Array | None]: ...
    def grow(
        self,
        gradients: Array,
        curvatures: Array | None,
        seed: int,
        n_drawn: float,
        scores: Floats | None,
        cancel: Any,
    ) -> Array: ...
    def leaves(self) -> Array: ...
    def quantiles(self, y: Floats, scores: Floats, level: float) -> Floats: ...
    def add_values(self, values: Floats, scores: Floats) -> None: ...
    def fill_scores(self, gradients: Array, curvatures: Array | None, scores: Floats) -> Floats: ...

def find_slopes(
    formula: str, parameter: float, y: Floats, scores: Floats
) -> tuple[Array, Array | None]: ...
def find_bins(X: Array, columns: Array, edges: Floats, bins: Array, start: int) -> None: ...
def interleave(columns: list[Array], rows: Array) -> None: ...
