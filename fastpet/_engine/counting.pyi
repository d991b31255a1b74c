from .._types import Array, Floats

def count_leaves(
    nodes: Array,
    leaves: Array,
    labels: Array,
    weights: Floats | None,
    order: Array,
    n_classes: int,
    sources: Array | None = None,
) -> tuple[Array, Array, Array, Floats, Floats, Array]: ...
