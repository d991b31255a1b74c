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
MAX_STEPS = 50
TOLERANCE = 0.01  # a last step within a tenth of a standard error, which it then about squares


class Calibration(NamedTuple):
    slopes: Floats  # a, c, d and e
    offsets: Floats  # b

    def apply(self, frequencies: Floats, pooled: Floats) -> Floats:
        inputs = _inputs(frequencies, pooled)
        return softmax(sum(map(np.multiply, self.slopes, inputs), self.offsets))


def _inputs(frequencies: Floats, pooled: Floats) -> list[Floats]:
    totals = pooled.sum(axis=1, keepdims=True)
    q = pooled / np.where(totals > 0, totals, 1)
    u = np.log(frequencies + SMOOTHING)
    return [u, np.log(q + SMOOTHING) - u, frequencies, q - frequencies]


def softmax(scores: Floats) -> Floats:
    scores -= scores.max(axis=1, keepdims=True)
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=1, keepdims=True)
    return scores


def _merge_unanimous(frequencies: Floats, labels: Array, weights: Floats) -> tuple[Array, Floats]:
    """The rows to learn from, and their weights. Where every tree is sure and right, a class's
    rows are all alike, and one stands for them; on easy data that is most of the work."""
    rows = np.arange(len(labels))
    is_sure = (frequencies[rows, labels] == 1) & (weights > 0)
    merged = np.bincount(labels, weights * is_sure)
    stand_ins = np.zeros(len(merged), np.intp)
    stand_ins[labels[is_sure]] = rows[is_sure]
    others = rows[~is_sure & (weights > 0)]
    return np.r_[others, stand_ins[merged > 0]], np.r_[weights[others], merged[merged > 0]]


class _Objective:
    """The penalised log loss of slopes and offsets. Arrays are classes by rows, for speed."""

    def __init__(self, inputs: list[Floats], labels: Array, weights: Floats) -> None:
        self.inputs, self.weights = np.array([x.T for x in inputs], order="C"), weights
        n_slopes, n_classes, n_rows = self.inputs.shape
        self.start = np.r_[1.0, np.zeros(n_slopes - 1 + n_classes)]
        self.penalties = np.r_[SLOPE_PENALTIES, np.full(n_classes, OFFSET_PENALTY)]
        self.observed = np.r_[
            (self.inputs[:, labels, np.arange(n_rows)] * weights).sum(axis=1),
            np.bincount(labels, weights, n_classes),
        ]

    def value(self, point: Floats) -> tuple[float, Floats]:
        """The objective, and the probabilities that its derivatives need."""
        slopes, offsets = np.split(point, [len(self.inputs)])
        scores = np.einsum("s,skn->kn", slopes, self.inputs)
        scores += offsets[:, np.newaxis]
        top = scores.max(axis=0)
        scores -= top
        totals = np.exp(scores, out=scores).sum(axis=0)
        scores /= totals
        loss = ((np.log(totals) + top) * self.weights).sum() - (point * self.observed).sum()
        return loss + (self.penalties * (point - self.start) ** 2).sum() / 2, scores

    def derivatives(self, point: Floats, probabilities: Floats) -> tuple[Floats, Floats]:
        """The gradient is expected less observed inputs, and the Hessian their covariance."""
        weighted = probabilities * self.weights
        means = np.einsum("skn,kn->sn", self.inputs, probabilities)
        centred = self.inputs - means[:, np.newaxis]
        spread = centred * weighted
        of_classes, mixed = weighted.sum(axis=1), spread.sum(axis=2)
        hessian = np.block(
            [
                [np.einsum("skn,tkn->st", spread, centred), mixed],
                [mixed.T, np.diag(of_classes) - weighted @ probabilities.T],
            ]
        )
        gradient = np.r_[(means * self.weights).sum(axis=1), of_classes] - self.observed
        return gradient + self.penalties * (point - self.start), hessian + np.diag(self.penalties)


def learn_calibration(
    frequencies: Floats, pooled: Floats, labels: Array, weights: Floats
) -> Calibration:
    """Minimise by Newton's method. Rows of weight zero may hold anything."""
    rows, weights = _merge_unanimous(frequencies, labels, weights)
    weights *= min(MAX_TOTAL_WEIGHT / weights.sum(), 1)
    objective = _Objective(_inputs(frequencies[rows], pooled[rows]), labels[rows], weights)
    point = objective.start
    value, probabilities = objective.value(point)
    for _ in range(MAX_STEPS):
        gradient, hessian = objective.derivatives(point, probabilities)
        step = np.linalg.solve(hessian, gradient)
        if gradient @ step < TOLERANCE:
            point = point - step
            break
        for _ in range(MAX_STEPS):
            new_value, probabilities = objective.value(point - step)
            if new_value <= value:
                break
            step /= 2
        point, value = point - step, new_value
    return Calibration(*np.split(point, [len(SLOPE_PENALTIES)]))
