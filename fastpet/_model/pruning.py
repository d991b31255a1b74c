"""The path of minimal cost-complexity pruning (Breiman and others, 1984)."""

import numpy as np

from .._engine.nodes import leaf_spans, parents, sum_upwards
from .._types import Floats
from .splits import Splits


def pruning_path(splits: Splits, costs: Floats) -> tuple[Floats, Floats]:
    """Cut the weakest link again and again. Return the alpha of each cut, and the leaves' total
    cost after it. A node's cost is its impurity times its share of the weight."""
    parent, (first, stop) = parents(splits.nodes), leaf_spans(splits.nodes)
    below = sum_upwards(splits.nodes, costs)
    n_splits = (stop - first - 1).astype(float)
    with np.errstate(invalid="ignore", divide="ignore"):
        worth = np.where(n_splits > 0, (costs - below) / n_splits, np.inf)
    alphas, totals = [0.0], [below[0]]
    while n_splits[0]:
        node = int(worth.argmin())
        alphas.append(max(worth[node], alphas[-1]))
        gained, n_cut = costs[node] - below[node], n_splits[node]
        worth[(first >= first[node]) & (stop <= stop[node])] = np.inf
        below[node], n_splits[node] = costs[node], 0
        while (node := parent[node]) >= 0:
            below[node] += gained
            n_splits[node] -= n_cut
            worth[node] = (costs[node] - below[node]) / n_splits[node]
        totals.append(below[0])
    return np.array(alphas), np.array(totals)
