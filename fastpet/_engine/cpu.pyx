"""What this processor can run."""

from .vectors.scalars cimport cpu_has_avx2


def kernel_paths():
    """The builds of the grower and the router that can run here, the fastest last."""
    return ["baseline", "avx2"] if cpu_has_avx2() else ["baseline"]
