"""Count other rows in the leaves of the same trees."""

from dataclasses import replace

import numpy as np

from .._model.forest import Forest
from .._model.readouts import Output
from .._model.tallies import tally_counts
from .._model.tree import Leaves, Tree
from .._tasks.task import Target
from .._threads import Cancel, local_threads, map_in_threads
from .._types import Rows


def recounted(forest: Forest, rows: Rows, target: Target, add: bool, n_jobs: int | None) -> Forest:
    """The forest with these rows' counts in place of its own, or added to them."""
    task = target.task

    def recount(tree: Tree, cancel: Cancel | None) -> Tree:
        splits = tree.splits
        new = task.fill(
            splits, splits.leaves_of(rows, forest.kinds, cancel), target, target.weights
        )
        if not add:
            return tree._replace(leaves=new)
        both = (
            tally_counts(splits, a.own_counts(splits, width) + b.own_counts(splits, width))
            for a, b, width in zip(tree.leaves.tallies, new.tallies, task.widths, strict=True)
        )
        sizes = tree.leaf_sizes() + tree._replace(leaves=new).leaf_sizes()
        return tree._replace(leaves=Leaves(tuple(both), sizes=sizes))

    pairs = zip(task.totals(target), forest.outputs, strict=True)
    return replace(
        forest,
        trees=tuple(map_in_threads(recount, forest.trees, local_threads(n_jobs))),
        outputs=tuple(Output(totals + output.totals * add) for totals, output in pairs),
        n_counted=int(np.count_nonzero(target.weights)) + forest.n_counted * add,
    )
