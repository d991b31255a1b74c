from .._types import Array, Floats

def leaf_means(
    nodes: Array, leaves: Array, targets: Floats, weights: Floats
) -> tuple[Array, Floats, Floats, Array, Floats]: ...
def node_medians(
    nodes: Array, leaves: Array, targets: Floats, weights: Floats
) -> tuple[Floats, Floats]: ...
