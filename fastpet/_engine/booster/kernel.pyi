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
    def grow(
        self, gradients: Array, curvatures: Array | None, seed: int, out: Array, cancel: Any
    ) -> Array: ...

def find_bins(X: Array, columns: Array, edges: Floats, bins: Array, start: int) -> None: ...
