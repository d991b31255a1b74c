"""The Cython kernels. They run without the GIL and know nothing of scikit-learn or frames."""

import importlib
import os
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING

from .cpu import kernel_paths

if TYPE_CHECKING:
    from .booster.baseline import Kernel
    from .grower.narrow_baseline import Grower
    from .router.baseline import DensePlacer, Router
    from .shapley.baseline import Explainer

# How a feature splits; nodes.pxd has the same numbers and their meaning.
NUMERIC, BY_SUBSET, BY_LEVEL = range(3)
MAX_SUBSET_LEVELS = 10


def _fastest(prefix: str) -> ModuleType:
    """The fastest build, or the one that the environment's FASTPET_KERNEL names."""
    return _build(prefix, os.environ.get("FASTPET_KERNEL"))


@cache
def _build(prefix: str, path: str | None) -> ModuleType:
    paths = kernel_paths()
    if path and path not in paths:
        raise ValueError(f"FASTPET_KERNEL is {path!r}, but this machine can run only {paths}.")
    return importlib.import_module(f"{__name__}.{prefix}{path or paths[-1]}")


def grower_class(is_wide: bool) -> "type[Grower]":
    """vectors/precision.h says how the two differ."""
    grower: type[Grower] = _fastest("grower.wide_" if is_wide else "grower.narrow_").Grower
    return grower


def router_class() -> "type[Router]":
    router: type[Router] = _fastest("router.").Router
    return router


def placer_class() -> "type[DensePlacer]":
    placer: type[DensePlacer] = _fastest("router.").DensePlacer
    return placer


def explainer_class() -> "type[Explainer]":
    explainer: type[Explainer] = _fastest("shapley.").Explainer
    return explainer


def booster_class() -> "type[Kernel]":
    kernel: type[Kernel] = _fastest("booster.").Kernel
    return kernel
