"""Standard errors of a forest's predictions, by the jackknife after the bootstrap.

Let t_b be a tree's prediction less the forest's, q the chance that a tree leaves a row out, and
U_bi = 1 - [tree b left row i out] / q. Without row i the forest would move by cov(U_i, t), and the
variance is the sum of those moves' squares (Wager, Hastie and Efron, 2014). That is a sum over
pairs of trees of G_bc t_b t_c, where G = U U'. Leaving out the pairs of a tree with itself removes
the bias of having only so many trees. What remains can be negative, so each estimate is replaced by
the mean of the variances that are not, weighted by how well they explain it.
"""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import erfcx

from .._engine.draws import count_draws
from .._estimators.access import model_of
from .._model.bags import Bagging
from .._model.forest import Forest
from .._model.readouts import FREQUENCY
from .._types import Array, Data, Floats
from .._warnings import warn

TREES_PER_ROOT = 30  # times the root of the rows, for noise of about half of a typical variance
MAX_TREES = 20_000  # the table of pairs of trees then takes 3 GB
BLOCK_CELLS = 1 << 21
STEP = 1e-5  # of the numerical derivative of the readout


def _overlaps(bagging: Bagging, seeds: list[int]) -> tuple[Floats, float]:
    """G, with zeros on its diagonal, and the standard deviation of its other items."""
    n_units, n_trees = bagging.n_units, len(seeds)
    left_out = np.array([count_draws(seed, n_units, bagging.n_draws) == 0 for seed in seeds])
    shared = np.zeros((n_trees, n_trees))  # whole numbers, and so exact in any order
    for part in np.array_split(left_out, left_out.size // (8 * BLOCK_CELLS) + 1, axis=1):
        shared += (wide := part.astype(np.float64)) @ wide.T
    q = (1 - 1 / n_units) ** bagging.n_draws or 1.0  # a lone row is never left out
    each = left_out.sum(axis=1) / q
    shared /= q**2
    shared -= each
    shared -= each[:, None] - n_units
    np.fill_diagonal(shared, 0)
    return shared, math.sqrt(n_units) * (1 - q) / q


def _stacked(forest: Forest) -> tuple[sp.csr_array, Array]:
    """What all trees' tallies add to a row's sums, and each node's row in that table."""
    added = [forest.leaf_values(tree) for tree in forest.trees]
    firsts = np.cumsum([0] + [len(x.tallies.totals) for x in added[:-1]])
    return (
        sp.vstack([x.as_sparse(forest.width, forest.readout.pools) for x in added], "csr"),
        np.concatenate([x.tallies.of_node + first for x, first in zip(added, firsts, strict=True)]),
    )


def _counting_errors(frequencies: Floats, sizes: Floats, deviations: Floats) -> Floats:
    """The error from counting rows that a tree never drew, which no bootstrap shows.

    A leaf's frequency has the binomial variance v. The trees share that noise as far as they
    agree, which we take to be v / (v + their variance). It is then scaled to the answer's units.
    """
    binomial = (frequencies * (1 - frequencies) / sizes[:, None]).mean(axis=0)
    between = frequencies.var(axis=0)
    total = binomial + between
    slopes = np.divide(deviations.var(axis=0), between, np.ones_like(total), where=between > 1e-12)
    errors: Floats = binomial * np.sqrt(slopes / np.where(total > 0, total, 1))
    return errors


def _variances(deviations: Floats, overlaps: Floats, spread: float) -> Floats:
    """From one row's deviations, columns by trees."""
    n_trees = len(overlaps)
    of_trees = (deviations**2).sum(axis=1) / (n_trees - 1)
    estimates = ((deviations @ overlaps) * deviations).sum(axis=1) / (n_trees * (n_trees - 1))
    noise = math.sqrt(2) * spread * of_trees / n_trees
    z = estimates / np.where(noise > 0, noise, 1)
    # The mean of a normal distribution cut off at zero; and the trees' own share of the error.
    means = noise * np.maximum(z + math.sqrt(2 / math.pi) / erfcx(-z / math.sqrt(2)), 0)
    variances: Floats = means + of_trees / n_trees
    return variances


def standard_errors(forest: Any, X: Data) -> Floats:
    """How much each prediction would vary over forests fitted on other samples of the same size.

    This is the uncertainty of the forest's mean or probability. It is not that of one row's
    target, for which see `QuantileForestRegressor`, and it leaves out the forest's bias.

    Parameters
    ----------
    forest : fitted fastpet ensemble of independent trees on bootstraps
        With too few trees the errors come out too large, and a warning says how many are needed.
    X : table of shape (n_rows, n_features)

    Returns
    -------
    ndarray
        Of the shape of `predict_proba`, or in regression of `predict`.
    """
    model = model_of(forest, "standard_errors")
    trees, origin, rows = model.forest.trees, model.origin, model.encode(X)
    if model.changed_by or not origin or origin.bagging.method != "bootstrap":
        raise ValueError(
            "standard_errors needs independent trees on bootstraps, as one fit left them."
        )
    bagging, n_trees = origin.bagging, len(trees)
    if not 2 <= n_trees <= MAX_TREES:
        raise ValueError(f"standard_errors needs from 2 to {MAX_TREES:,} trees, not {n_trees:,}.")
    needed = math.ceil(TREES_PER_ROOT * bagging.n_draws / math.sqrt(bagging.n_units))
    if n_trees < (needed := min(needed, MAX_TREES)):
        warn(
            f"With {n_trees} trees these standard errors are mostly noise, and too large. About "
            f"{needed} trees are needed; a smaller max_samples needs fewer."
        )
    overlaps, spread = _overlaps(bagging, [tree.seed for tree in trees])
    table, of_node = _stacked(model.forest)
    roots = np.cumsum([0] + [tree.splits.n_nodes for tree in trees[:-1]])
    counts_others = origin.counted != "in_bag"
    if counts_others:
        frequencies, frequency_of_node = _stacked(model.forest.reading(FREQUENCY))
        sizes = np.concatenate([x.leaf_sizes()[x.splits.leaf_numbers] for x in trees])

    errors = np.empty((rows.size, model.task.widths[0]))
    for error, leaves in zip(errors, model.forest.leaves(rows, model.n_jobs), strict=True):
        nodes = roots + leaves
        of_trees = table[of_node[nodes]].toarray()
        mean = of_trees.mean(axis=0)
        # What each tree does to the answer, which a link makes other than its own share.
        nudged = np.vstack([mean, mean + STEP * (of_trees - mean)])
        answers = model.finish([model.forest.finish(nudged, 1.0)])
        deviations = (answers[1:] - answers[0]) / STEP
        error[:] = np.sqrt(_variances(deviations.T, overlaps, spread))
        if counts_others:  # the same labels cause both errors, so they add, and not their squares
            in_leaves = frequencies[frequency_of_node[nodes]].toarray()
            error += _counting_errors(in_leaves, np.maximum(sizes[nodes], 1), deviations)
    return model.task.shaped(errors)
