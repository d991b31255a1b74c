"""Standard errors of a forest's predictions, by the infinitesimal jackknife.

With t_b a tree's prediction less the forest's, and N_bi the times that it drew row i less their
mean, the variance is the sum over rows of cov(N_i, t)^2 (Wager, Hastie and Efron, 2014). That is a
sum over pairs of trees of G_bc t_b t_c, where G = N N'. Leaving out the pairs of a tree with itself
removes the bias of having only so many trees. What remains can be negative, so each estimate is
replaced by the mean of the variances that are not, weighted by how well they explain it.
"""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import erfcx

from .._engine.draws import count_draws
from .._estimators.tree_model import fitted_trees
from .._training.bags import Bagging
from .._types import Data, Floats
from .._warnings import warn

TREES_PER_ROOT = 30  # times the root of the rows, for noise of about half of a typical variance
MAX_TREES = 20_000  # the table of pairs of trees then takes 3 GB
BLOCK_CELLS = 1 << 21
STEP = 1e-5  # of the numerical derivative of the readout


def _overlaps(bagging: Bagging, seeds: list[int]) -> Floats:
    """G, with zeros on its diagonal. Sums of small whole numbers are exact in any order."""
    draws = np.array(
        [count_draws(seed, bagging.n_units, bagging.n_draws).astype(np.float32) for seed in seeds]
    )
    overlaps = np.zeros((len(seeds), len(seeds)))
    for part in np.array_split(draws, draws.size // (8 * BLOCK_CELLS) + 1, axis=1):
        overlaps += (wide := part.astype(np.float64)) @ wide.T
    overlaps -= bagging.n_draws**2 / bagging.n_units
    np.fill_diagonal(overlaps, 0)
    return overlaps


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
    fitted = fitted_trees(forest, "standard_errors")
    model = fitted.forest
    readout = forest._usable_readout()
    rows = forest._encode(X)
    if fitted.changed_by or not fitted.origin or fitted.origin.bagging.method != "bootstrap":
        raise ValueError(
            "standard_errors needs independent trees on bootstraps, as one fit left them."
        )
    bagging, n_trees = fitted.origin.bagging, len(model.trees)
    if not 2 <= n_trees <= MAX_TREES:
        raise ValueError(f"standard_errors needs from 2 to {MAX_TREES:,} trees, not {n_trees:,}.")
    spread = bagging.n_draws / math.sqrt(bagging.n_units)  # of G's items
    if n_trees < (needed := min(math.ceil(TREES_PER_ROOT * spread), MAX_TREES)):
        warn(
            f"With {n_trees} trees these standard errors are mostly noise, and too large. About "
            f"{needed} trees are needed; a smaller max_samples needs fewer."
        )
    overlaps = _overlaps(bagging, [tree.seed for tree in model.trees])

    added = [model.leaf_values(tree, readout) for tree in model.trees]
    table = sp.vstack([x.as_sparse(model.width, readout.pools) for x in added], "csr")
    firsts = np.cumsum([0] + [len(x.tallies.totals) for x in added])
    of_node = np.concatenate(
        [x.tallies.of_node + first for x, first in zip(added, firsts, strict=False)]
    )
    roots = np.cumsum([0] + [tree.splits.n_nodes for tree in model.trees[:-1]])

    errors = np.empty((rows.size, model.width))
    for error, leaves in zip(errors, model.leaves(rows, forest.n_jobs), strict=True):
        of_trees = table[of_node[roots + leaves]].toarray()
        mean = of_trees.mean(axis=0)
        # What each tree does to the answer, which calibration makes other than its own share.
        answers = model.finish(np.vstack([mean, mean + STEP * (of_trees - mean)]), readout, 1.0)
        deviations = (
            (answers[1:] - answers[0]) / STEP if readout.pools or readout.mass else of_trees - mean
        )
        error[:] = np.sqrt(_variances(deviations.T, overlaps, spread))
    return errors if fitted.task.has_counts else errors[:, 0]
