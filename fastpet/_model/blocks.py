"""The one loop over blocks of rows, which keeps threads busy and memory bounded."""

from collections.abc import Callable

import numpy as np

from .._threads import Cancel, local_threads, map_in_threads, ranges
from .._types import Array, Reader, Rows

BLOCK_ROWS = 1 << 14
BLOCK_CELLS = 1 << 20
MIN_THREAD_WORK = 1 << 14  # rows times trees that repay starting a thread
LEAST_ROWS = 1 << 10  # of a wide table's block, below which routing slows down


def in_blocks(
    table: Reader,
    compute: Callable[[Rows, slice], Array],
    width: int,
    n_trees: int,
    n_jobs: int | None,
) -> Array:
    """`compute` takes a block and its place in the table, and holds `width` numbers a row."""
    limit = min(BLOCK_ROWS, BLOCK_CELLS // width, max(BLOCK_CELLS // table.width, LEAST_ROWS))
    worthwhile = table.size * n_trees // MIN_THREAD_WORK
    n_threads = min(local_threads(n_jobs), worthwhile) if worthwhile > 1 else 1
    if n_threads == 1 and table.size <= limit:
        return compute(table.whole(), slice(None))

    nothing = compute(table.read(0, 0), slice(0))
    result = np.empty((table.size, *nothing.shape[1:]), nothing.dtype)

    def fill(block: tuple[int, int], _: Cancel | None) -> None:
        result[slice(*block)] = compute(table.read(*block), slice(*block))

    map_in_threads(fill, ranges(table.size, n_threads, limit), n_threads)
    return result
