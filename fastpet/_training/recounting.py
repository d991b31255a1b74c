"""Count other rows in the leaves of the same trees."""

from dataclasses import replace

import numpy as np

from .._model.forest import Forest
from .._model.leaves import Counts
from .._model.tallies import tally_counts
from .._model.task import Target
from .._model.tree import Tree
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
        return tree._replace(leaves=Counts(tuple(both), sizes=sizes))

    pairs = zip(task.totals(target), forest.totals, strict=True)
    return replace(
        forest,
        trees=tuple(map_in_threads(recount, forest.trees, local_threads(n_jobs))),
        totals=tuple(new + old if add else new for new, old in pairs),
        is_clipped=False,
        n_counted=int(np.count_nonzero(target.weights)) + forest.n_counted * add,
    )
