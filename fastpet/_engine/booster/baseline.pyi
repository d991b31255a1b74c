from typing import Any, final

import numpy as np

from ..._types import Array, Floats

FEATURE: np.dtype[np.void]
RECORD: np.dtype[np.void]
MAX_GROUP_BYTES: int
MAX_SAMPLED_LEAVES: int
LEAST_SAMPLED_ROWS: int
HISTOGRAM_BYTES: int

@final
class Kernel:
    def __init__(
        self,
        table: Any,
        rules: Any,
        is_trained: Array,
        weights: Floats | None,
        n_threads: int,
        n_trees: int = 1,
    ) -> None: ...
    def help(self, thread: int) -> None: ...
    def dismiss(self, is_dismissed: bool) -> None: ...
    def find_slopes(
        self, formula: str, parameter: float, y: Floats, scores: Floats
    ) -> tuple[Array, Array | None]: ...
    def grow(
        self,
        slopes: list[tuple[Array, Array | None]],
        seed: int,
        n_drawn: list[float],
        scores: Floats | None,
        cancel: Any,
        counts: Array | None = None,
    ) -> list[tuple[Array, float]]: ...
    def total_loss(
        self,
        formula: str,
        parameter: float,
        y: Floats,
        scores: Floats,
        rows: Array,
        weights: Floats,
    ) -> float: ...
    def draw(
        self, gradients: Array, curvatures: Array | None, seed: int, n_drawn: float
    ) -> tuple[Array, Floats, Floats, Array] | None: ...
    def sum_leaves(self, records: Array, gradients: Array, curvatures: Array | None) -> Floats: ...
    def add_tree(self, records: Array, scores: Floats | None) -> None: ...
    def leaves(self, tree: int) -> Array: ...
    def quantiles(self, tree: int, y: Floats, scores: Floats, level: float) -> Floats: ...
    def add_values(self, tree: int, values: Floats, scores: Floats) -> None: ...
    def fill_scores(self, gradients: Array, curvatures: Array | None, scores: Floats) -> Floats: ...

def find_slopes(
    formula: str, parameter: float, y: Floats, scores: Floats
) -> tuple[Array, Array | None]: ...
def find_losses(
    formula: str, parameter: float, y: Floats, scores: Floats, rows: Array
) -> Floats: ...
def fill_tree(rules: Any, records: Array, sums: Floats) -> tuple[Array, float | None]: ...
def find_bins(X: Array, columns: Array, edges: Floats, bins: Array, start: int) -> None: ...
def interleave(columns: list[Array], rows: Array) -> None: ...
def find_edges(values: Array, weights: Floats | None, max_bins: int) -> Floats: ...
