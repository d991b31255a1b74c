from .._types import Array, Floats

N_FOLDS: int

def order(
    levels: Array,
    n_levels: int,
    residuals: Floats,
    weights: Floats,
    folds: Array | None,
    must_cross_fit: bool,
    max_codes: int,
    shrinkage: float = 0,
) -> tuple[Array, Array] | None: ...
def variance_ratio(
    levels: Array, n_levels: int, residuals: Floats, weights: Floats
) -> tuple[float, int]: ...
