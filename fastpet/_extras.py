"""Packages that only some features need."""

import importlib
from typing import Any


def import_extra(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module}. Install it with: pip install 'fastpet[{extra}]'"
        ) from error
