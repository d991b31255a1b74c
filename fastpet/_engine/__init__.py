"""The Cython kernels. They run without the GIL and know nothing of scikit-learn or frames."""

import importlib
import os
from typing import TYPE_CHECKING

from .cpu import kernel_paths

if TYPE_CHECKING:
    from .grow_baseline import Grower

# How a feature splits; common.pxd has the same numbers and their meaning.
NUMERIC, BY_SUBSET, BY_LEVEL = range(3)
MAX_SUBSET_LEVELS = 10


def grower_class() -> "type[Grower]":
    """The fastest grower, or the one that the environment's FASTPET_KERNEL names."""
    paths = kernel_paths()
    path = os.environ.get("FASTPET_KERNEL") or paths[-1]
    if path not in paths:
        raise ValueError(f"FASTPET_KERNEL is {path!r}, but this machine can run only {paths}.")
    grower: type[Grower] = importlib.import_module(f"{__name__}.grow_{path}").Grower
    return grower
