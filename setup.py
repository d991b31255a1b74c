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
FLAGS = ["-std=c++17", "-O3", "-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing"]
# No kernel reads the floating-point flags, for whose sake GCC would vectorise no choice.
FLAGS += ["-fno-trapping-math"]
# Hidden symbols keep a baseline module from calling the copy of a template in an AVX2 one.
FLAGS += ["-fno-wrapv", "-fvisibility=hidden"]
# The kernels rely on inlining to specialise their loops for constant arguments.
FLAGS += ["-DCYTHON_INLINE=inline __attribute__((always_inline))"]
MSVC_FLAGS = ["/std:c++17", "/fp:precise", "/DCYTHON_INLINE=__forceinline"]
AVX2_FLAGS = ["-mavx2", "-mbmi", "-mbmi2", "-mpopcnt"]
# On macOS, ARCHFLAGS names the targets. A universal build has an Arm slice, and no x86 flags.
TARGET = os.environ.get("ARCHFLAGS") or sysconfig.get_platform()
IS_X86 = TARGET.strip().endswith(("x86_64", "amd64")) and "arm64" not in TARGET
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


class BuildWithFlags(build_ext):
    """Add the flags for the compiler and for each module's instruction set."""

    def finalize_options(self):
        super().finalize_options()
        self.parallel = self.parallel or os.cpu_count()

    def build_extension(self, extension):
        wants_avx2 = IS_X86 and extension.name.endswith("avx2")
        if self.compiler.compiler_type == "msvc":
            extension.extra_compile_args = MSVC_FLAGS + (["/arch:AVX2"] if wants_avx2 else [])
        else:
            extension.extra_compile_args = FLAGS + (AVX2_FLAGS if wants_avx2 else [])
            extension.extra_compile_args += [*SANITIZERS, "-O1", "-g1"] if SANITIZE else ["-g0"]
            extension.extra_link_args = SANITIZERS if SANITIZE else []
        super().build_extension(extension)


def extension_for(source):
    macros = [("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")]
    if source.stem.startswith("wide_"):
        macros.append(("FASTPET_WIDE", None))
    if SANITIZE:  # so that the plain vectors are tested somewhere, and sanitizers see each lane
        macros.append(("FASTPET_PLAIN", None))
    return Extension(
        ".".join(source.with_suffix("").parts),
        [source.as_posix()],
        include_dirs=[(ENGINE / "vectors").as_posix(), numpy.get_include()],
        define_macros=macros,
        depends=[header.as_posix() for header in ENGINE.rglob("*.h")],
        language="c++",
    )


extensions = [extension_for(source) for source in sorted(ENGINE.rglob("*.pyx"))]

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
