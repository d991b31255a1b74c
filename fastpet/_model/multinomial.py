"""The log loss of softmax(sum of slope * input + offset), which calibrations and blends lower.

A point has the slopes, and then an offset for each class.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._engine.multinomial import log_loss
from .._threads import Cancel, map_in_threads, stream_in_threads, threads_for
from .._types import Array, Floats

BLOCK_CELLS, MAX_BLOCKS = 1 << 13, 64  # a block has at least so many rows times classes
MIN_THREAD_CELLS = 1 << 15


class Multinomial(NamedTuple):
    blocks: list[tuple[Floats, Array, Floats]]  # some rows' inputs, labels and weights
    n_threads: int

    @classmethod
    def of(
        cls,
        inputs_of: Callable[[Array], Floats],
        labels: Array,
        weights: Floats,
        n_classes: int,
        n_threads: int,
    ) -> "Multinomial":
        """`inputs_of` some rows are slopes by classes by rows. Each block is an even sample of the
        rows of positive weight."""
        (rows,) = weights.nonzero()
        n_blocks = (
            min(len(rows) * n_classes // BLOCK_CELLS, len(rows) // n_classes, MAX_BLOCKS) or 1
        )

        n_threads = threads_for(len(rows) * n_classes, MIN_THREAD_CELLS, n_threads)

        def read(first: int, _: Cancel | None) -> tuple[Floats, Array, Floats]:
            some = rows[first::n_blocks]
            return (
                np.ascontiguousarray(inputs_of(some)),
                labels[some].astype(np.int32),
                weights[some],
            )

        return cls(map_in_threads(read, range(n_blocks), n_threads), n_threads)

    def at(self, point: Floats, wants_hessian: bool = False) -> tuple[float, Floats, Floats]:
        """The summed loss, its gradient, and its Hessian or an empty array."""

        def of_block(
            block: tuple[Floats, Array, Floats], _: Cancel | None
        ) -> tuple[float, Floats, Floats]:
            loss, gradient, hessian, roots = log_loss(*block, point, wants_hessian)
            if wants_hessian:
                hessian[-len(roots) :, -len(roots) :] -= roots @ roots.T
            return loss, gradient, hessian

        total, slopes = 0.0, np.zeros(len(point))
        lower = np.zeros((len(point) * wants_hessian,) * 2)
        for loss, gradient, hessian in stream_in_threads(of_block, self.blocks, self.n_threads):
            total, slopes = total + loss, slopes + gradient
            lower += hessian
        return total, slopes, np.tril(lower) + np.tril(lower, -1).T
