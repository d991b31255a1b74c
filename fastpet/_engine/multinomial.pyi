from .._types import Array, Floats

def log_loss(
    inputs: Floats, labels: Array, weights: Floats, point: Floats, wants_hessian: bool
) -> tuple[float, Floats, Floats, Floats]: ...
