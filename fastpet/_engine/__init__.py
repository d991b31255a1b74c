"""The Cython kernels. They run without the GIL and know nothing of scikit-learn or frames."""

import importlib
import os
from types import ModuleType
from typing import TYPE_CHECKING

from .cpu import kernel_paths

if TYPE_CHECKING:
    from .grower.baseline import Grower
    from .router.baseline import Router

# How a feature splits; nodes.pxd has the same numbers and their meaning.
NUMERIC, BY_SUBSET, BY_LEVEL = range(3)
MAX_SUBSET_LEVELS = 10


def _fastest(kernel: str) -> ModuleType:
    """The fastest build, or the one that the environment's FASTPET_KERNEL names."""
    paths = kernel_paths()
    path = os.environ.get("FASTPET_KERNEL") or paths[-1]
    if path not in paths:
        raise ValueError(f"FASTPET_KERNEL is {path!r}, but this machine can run only {paths}.")
    return importlib.import_module(f"{__name__}.{kernel}.{path}")


def grower_class() -> "type[Grower]":
    grower: type[Grower] = _fastest("grower").Grower
    return grower


def router_class() -> "type[Router]":
    router: type[Router] = _fastest("router").Router
    return router
