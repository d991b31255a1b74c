from .._types import Array, Floats

def discounted_gains(
    gains: Floats, scores: Floats, order: Array, starts: Array, n_top: int
) -> Floats: ...
def add_slopes(
    gains: Floats,
    scores: Floats,
    order: Array,
    starts: Array,
    ideals: Floats,
    gradients: Floats,
    curvatures: Floats,
) -> None: ...
