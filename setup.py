"""The extension modules and their compiler flags. Everything else is in pyproject.toml."""

import os
import sysconfig
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ENGINE = Path("fastpet/_engine")
SANITIZE = bool(os.environ.get("FASTPET_SANITIZE"))

# Fused multiply-add would make results depend on the instruction set.
FLAGS = ["-O3", "-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing", "-fno-wrapv"]
# The kernels rely on inlining to specialise their loops for constant arguments.
FLAGS += ["-DCYTHON_INLINE=inline __attribute__((always_inline))"]
X86_FLAGS = {
    "avx2": ["-mavx2", "-mbmi2", "-mpopcnt"],
    "avx512": ["-mavx512f", "-mavx512vl", "-mavx512dq", "-mavx512bw", "-mbmi2", "-mpopcnt"],
}
# On macOS, ARCHFLAGS names the targets. A universal build has an Arm slice, and no x86 flags.
TARGET = os.environ.get("ARCHFLAGS") or sysconfig.get_platform()
IS_X86 = TARGET.strip().endswith(("x86_64", "amd64")) and "arm64" not in TARGET
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


class BuildWithFlags(build_ext):
    """Add GCC's and Clang's flags. MSVC needs none, and builds the baseline path only."""

    def finalize_options(self):
        super().finalize_options()
        self.parallel = self.parallel or os.cpu_count()

    def build_extension(self, extension):
        if self.compiler.compiler_type != "msvc":
            extension.extra_compile_args = list(FLAGS)
            if IS_X86:
                extension.extra_compile_args += X86_FLAGS.get(extension.name.rpartition(".")[2], [])
            if SANITIZE:
                extension.extra_compile_args += [*SANITIZERS, "-O1", "-g"]
                extension.extra_link_args = SANITIZERS
            else:
                # The grower's loops are mostly short, and unrolling them costs more than it saves.
                is_grower = ".grower." in extension.name
                extension.extra_compile_args += ["-g0"] + ["-funroll-loops"] * (not is_grower)
        super().build_extension(extension)


extensions = [
    Extension(
        ".".join(source.with_suffix("").parts),
        [source.as_posix()],
        include_dirs=[(ENGINE / "vectors").as_posix(), numpy.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")],
        depends=[header.as_posix() for header in ENGINE.rglob("*.h")],
    )
    for source in sorted(ENGINE.rglob("*.pyx"))
]

if __name__ == "__main__":  # Cython's worker processes may import this file
    setup(
        cmdclass={"build_ext": BuildWithFlags},
        ext_modules=cythonize(
            extensions,
            build_dir="build/checked" if SANITIZE else "build/cython",
            nthreads=min(os.cpu_count() or 1, 8),
            compiler_directives={
                "language_level": 3,
                "boundscheck": SANITIZE,
                "wraparound": False,
                "cdivision": True,
                "initializedcheck": False,
                "auto_pickle": False,
                "freethreading_compatible": True,
            },
        ),
    )
