"""Calibration: a small model from a forest's raw outputs to probabilities.

With p the mean relative frequency and q the leaf counts pooled over trees and normalised,

    u = ln(p + 0.01),   v = ln(q + 0.01),
    probabilities = softmax(a u + c (v - u) + d p + e (q - p) + b).

`a` sharpens the forest, which is under-confident; `c` lets large leaves count for more than
small ones; `d` and `e` do the same for high probabilities alone; `b` has an offset for each
class. They minimise the summed log loss plus (a - 1)^2 / 2 + c^2 + (d^2 + e^2) / 4 + 2 |b|^2,
which is convex and stays finite however the classes separate.
"""

from typing import NamedTuple

import numpy as np

from .._types import Array, Floats

SMOOTHING = 0.01
SLOPE_PENALTIES, OFFSET_PENALTY = (1.0, 2.0, 0.5, 0.5), 4.0  # the penalty's second derivatives
MAX_TOTAL_WEIGHT = 1e10  # beyond it, rounding would swallow the penalty
BLOCK_CELLS = 1 << 13  # rows times classes that stay in cache
MAX_STEPS = 200
TOLERANCE = 0.1  # on the last step, in squared standard errors; it leaves about its square


class Calibration(NamedTuple):
    slopes: Floats  # a, c, d and e
    offsets: Floats  # b

    def apply(self, frequencies: Floats, pooled: Floats) -> Floats:
        inputs = _inputs(frequencies, pooled)
        return softmax(sum(map(np.multiply, self.slopes, inputs), self.offsets))


def _inputs(frequencies: Floats, pooled: Floats, axis: int = 1) -> list[Floats]:
    totals = pooled.sum(axis=axis, keepdims=True)
    q = pooled / np.where(totals > 0, totals, 1)
    u = np.log(frequencies + SMOOTHING)
    return [u, np.log(q + SMOOTHING) - u, frequencies, q - frequencies]


def softmax(scores: Floats) -> Floats:
    scores -= scores.max(axis=1, keepdims=True)
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=1, keepdims=True)
    return scores


def _log_loss(point: Floats, inputs: Floats, labels: Array, weights: Floats) -> list[Floats]:
    """Some rows' summed loss, with its gradient and Hessian in the slopes and offsets. `inputs`
    are slopes by classes by rows, as NumPy is slow along a short last axis."""
    n_slopes, n_classes, n_rows = inputs.shape
    truth = labels, np.arange(n_rows)
    scores = np.einsum("s,skn->kn", point[:n_slopes], inputs)
    scores += point[n_slopes:, np.newaxis]
    scores -= scores.max(axis=0)
    probabilities = np.exp(scores)
    totals = probabilities.sum(axis=0)
    probabilities /= totals
    loss = ((np.log(totals) - scores[truth]) * weights).sum()

    # The gradient is the inputs expected less those observed, and the Hessian their covariance.
    centred = inputs - np.einsum("skn,kn->sn", inputs, probabilities)[:, np.newaxis]
    weighted = probabilities * weights
    expected, spread = weighted.sum(axis=1), centred * weighted
    gradient = np.append(
        -(centred[:, *truth] * weights).sum(axis=1),
        expected - np.bincount(labels, weights, n_classes),
    )
    hessian = np.empty((len(point), len(point)))
    hessian[:n_slopes, :n_slopes] = np.einsum("skn,tkn->st", spread, centred)
    hessian[:n_slopes, n_slopes:] = mixed = spread.sum(axis=2)
    hessian[n_slopes:, :n_slopes] = mixed.T
    hessian[n_slopes:, n_slopes:] = np.diag(expected) - weighted @ probabilities.T
    return [loss, gradient, hessian]


def _minimise(blocks: list[tuple[Floats, Array, Floats]], neutral: Floats, point: Floats) -> Floats:
    """Newton's method from `point`, halving any step that does not descend."""
    penalties = np.full(len(point), OFFSET_PENALTY)
    penalties[: len(SLOPE_PENALTIES)] = SLOPE_PENALTIES
    lowest, step = np.inf, np.zeros(len(point))
    for _ in range(MAX_STEPS):
        trial = point - step
        pull = penalties * (trial - neutral)
        value, gradient, hessian = pull @ (trial - neutral) / 2, pull, np.diag(penalties)
        for block in blocks:
            value, gradient, hessian = map(
                np.add, (value, gradient, hessian), _log_loss(trial, *block)
            )
        if value > lowest:
            step /= 2
            continue
        point, lowest, step = trial, value, np.linalg.solve(hessian, gradient)
        if gradient @ step < TOLERANCE:
            return point - step
    return point


def learn_calibration(
    frequencies: Floats, pooled: Floats, labels: Array, weights: Floats
) -> Calibration:
    """Rows of weight zero may hold anything."""
    (rows,), n_classes = weights.nonzero(), frequencies.shape[1]
    # Weights that average under 1 are shares, not fewer rows: the penalty must not swamp them.
    weights = weights / weights.sum() * np.clip(weights.sum(), len(rows), MAX_TOTAL_WEIGHT)
    n_blocks = max(min(len(rows) * n_classes // BLOCK_CELLS, len(rows) // n_classes), 1)
    blocks = []
    for part in (rows[first::n_blocks] for first in range(n_blocks)):
        inputs = _inputs(frequencies[part].T.copy(), pooled[part].T.copy(), axis=0)
        blocks.append((np.array(inputs), labels[part], weights[part]))

    neutral = np.r_[1.0, np.zeros(len(SLOPE_PENALTIES) - 1 + n_classes)]
    point = _minimise(blocks[: n_blocks // 8], neutral, neutral)  # a cheap start
    return Calibration(*np.split(_minimise(blocks, neutral, point), [len(SLOPE_PENALTIES)]))
