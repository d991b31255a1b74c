"""The time that is left for a fit."""

import math
from time import perf_counter
from typing import NamedTuple


class Deadline(NamedTuple):
    moment: float = math.inf

    @classmethod
    def after(cls, seconds: float | None) -> "Deadline":
        return cls(math.inf if seconds is None else perf_counter() + seconds)

    @property
    def left(self) -> float:
        return self.moment - perf_counter()

    def share(self, share: float) -> "Deadline":
        """For a step that may take this share of what is left."""
        return self.after(share * self.left)
