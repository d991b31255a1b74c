"""Standard errors of a forest's predictions, by the jackknife after the bootstrap.

Let t_b be a tree's prediction less the forest's, q the chance that a tree leaves a row out, and
U_bi = 1 - [tree b left row i out] / q. Without row i the forest would move by cov(U_i, t), and the
variance is the sum of those moves' squares (Wager, Hastie and Efron, 2014). That is a sum over
pairs of trees of G_bc t_b t_c, where G = U U'. Leaving out the pairs of a tree with itself removes
the bias of having only so many trees.

With a hundred trees, what remains is mostly noise. But as a share of the variance between the
trees it differs little from row to row, and the noise averages out over many rows. So that share is
first found on made-up rows, and each row's own estimate then moves it as far as its noise allows.
"""

import math
from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse as sp

from .._engine.draws import count_draws
from .._estimators.access import fitted_of, model_of
from .._model.bags import Bagging
from .._model.forest import Forest
from .._model.model import Model
from .._model.readouts import FREQUENCY
from .._types import Array, Data, Floats, Rows
from ._typical_rows import typical_rows

N_TYPICAL_ROWS, TYPICAL_CELLS = 4000, 1 << 23
# Log-normal priors for the share: of a forest, and of a row about its forest's.
USUAL_SHARE, FOREST_SPREAD, ROW_SPREAD = 0.08, 1.0, 0.7
SCORES = np.linspace(-5, 5, 201)  # the points of their integrals, in standard deviations
MAX_TREES = 20_000  # the table of pairs of trees then takes 3 GB
BLOCK_CELLS = 1 << 21
STEP = 1e-5  # of the numerical derivative of the readout
_SHARES: WeakKeyDictionary[Model, float] = WeakKeyDictionary()  # of `_forest_share`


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


def _likely_share(estimates: Floats, noise: Floats, centre: float, spread: float) -> Floats:
    """The posterior mean of each share, given its estimate and the noise in that."""
    shares = centre * np.exp(spread * SCORES - spread**2 / 2)
    # The noise is kept above the grid's own step.
    noise = np.maximum(noise, 0.05 * np.abs(estimates) + 1e-6)[:, np.newaxis]
    logs = -(SCORES**2 + ((estimates[:, np.newaxis] - shares) / noise) ** 2) / 2
    weights = np.exp(logs - logs.max(axis=1, keepdims=True))
    found: Floats = (weights * shares).sum(axis=1) / weights.sum(axis=1)
    return found


def _forest_share(deviations: Floats, overlaps: Floats, spread: float) -> float:
    """From many rows' deviations, with the trees along the last axis."""
    products = deviations.T @ deviations
    total = np.trace(products) * len(overlaps) or 1.0
    estimate = (products * overlaps).sum() / total
    np.fill_diagonal(products, 0)
    noise = math.sqrt(2) * spread * np.linalg.norm(products) / total
    return float(
        _likely_share(np.array([estimate]), np.array([noise]), USUAL_SHARE, FOREST_SPREAD)[0]
    )


def _variances(deviations: Floats, overlaps: Floats, spread: float, share: float) -> Floats:
    """From one row's deviations, columns by trees."""
    n_trees, squares = len(overlaps), (deviations**2).sum(axis=1)
    estimates = ((deviations @ overlaps) * deviations).sum(axis=1)
    estimates /= n_trees * np.where(squares > 0, squares, 1)
    noise = np.full(len(squares), math.sqrt(2) * spread / n_trees)
    shares = _likely_share(estimates, noise, share, ROW_SPREAD)
    # The trees' own noise adds to the error too.
    variances: Floats = squares / (n_trees - 1) * (shares + 1 / n_trees)
    return variances


def _deviations(model: Model, rows: Rows) -> Iterator[tuple[Array, Floats]]:
    """For each row, its leaves among all trees' nodes, and what each tree does to its answer."""
    forest = model.forest
    table, of_node = _stacked(forest)
    roots = np.cumsum([0] + [tree.splits.n_nodes for tree in forest.trees[:-1]])
    versions = np.empty(rows.size, object)
    for version, own in model.versions_for(rows):
        versions[own] = version
    for row, nodes in enumerate(roots + model.leaves(rows)):
        of_trees = table[of_node[nodes]].toarray()
        mean = of_trees.mean(axis=0)
        nudged = forest.finish(np.vstack([mean, mean + STEP * (of_trees - mean)]), 1.0)
        answers = versions[row].finish([nudged])
        yield nodes, (answers[1:] - answers[0]) / STEP


def standard_errors(forest: Any, X: Data) -> Floats:
    """How much each prediction would vary over forests fitted on other samples of the same size.

    This is the uncertainty of the forest's mean or probability. It is not that of one row's
    target, for which see `QuantileForestRegressor`, and it leaves out the forest's bias.

    Parameters
    ----------
    forest : fitted fastpet ensemble of independent trees on bootstraps
        The more trees it has, the better the errors tell one row from another.
    X : table of shape (n_rows, n_features)

    Returns
    -------
    ndarray
        Of the shape of `predict_proba`, or in regression of `predict`.
    """
    model = model_of(forest, "standard_errors")
    record = fitted_of(forest, "standard_errors").record
    trees, origin, rows = model.forest.trees, record.origin, model.encode(X)
    if record.changed_by or not origin or origin.bagging.method != "bootstrap":
        raise ValueError(
            "standard_errors needs independent trees on bootstraps, as one fit left them."
        )
    bagging, n_trees = origin.bagging, len(trees)
    if bagging.strata is not None:
        raise ValueError("standard_errors cannot take class_weight='balanced_bootstrap'.")
    if not 2 <= n_trees <= MAX_TREES:
        raise ValueError(f"standard_errors needs from 2 to {MAX_TREES:,} trees, not {n_trees:,}.")
    overlaps, spread = _overlaps(bagging, [tree.seed for tree in trees])
    if model not in _SHARES:
        cells = max(model.schema.n_features, n_trees * model.forest.width)
        typical = typical_rows(model, min(N_TYPICAL_ROWS, TYPICAL_CELLS // cells + 10))
        stacked = np.vstack([deviations.T for _, deviations in _deviations(model, typical)])
        _SHARES[model] = _forest_share(stacked, overlaps, spread)
    counts_others = origin.counted != "in_bag"
    if counts_others:
        frequencies, frequency_of_node = _stacked(model.forest.reading(FREQUENCY))
        sizes = np.concatenate([x.leaf_sizes()[x.splits.leaf_numbers] for x in trees])

    errors = np.empty((rows.size, model.task.widths[0]))
    for error, (nodes, deviations) in zip(errors, _deviations(model, rows), strict=True):
        error[:] = np.sqrt(_variances(deviations.T, overlaps, spread, _SHARES[model]))
        if counts_others:  # the same labels cause both errors, so they add, and not their squares
            in_leaves = frequencies[frequency_of_node[nodes]].toarray()
            error += _counting_errors(in_leaves, np.maximum(sizes[nodes], 1), deviations)
    return model.task.shaped(errors)
