"""What this processor can run."""

from .vectors.simd cimport cpu_has_avx2, cpu_has_avx512


def kernel_paths():
    """The builds of the grower and the router that can run here, the fastest last."""
    return ["baseline"] + ["avx2"] * cpu_has_avx2() + ["avx512"] * cpu_has_avx512()
