"""Classes by the names that saved models know them by."""

from typing import Any


def register(cls: Any, known: dict[str, Any]) -> None:
    """A class may replace only itself, as when a notebook's cell runs again."""
    earlier = known.get(cls.name, cls) if "name" in vars(cls) else None
    if not earlier or (earlier.__module__, earlier.__name__) != (cls.__module__, cls.__name__):
        raise TypeError(
            f"{cls.__name__} needs a name of its own, for saved models. These are taken: "
            f"{sorted(known)}."
        )
    known[cls.name] = cls
