"""Calibration: a small model from a forest's raw outputs to probabilities.

With p the mean relative frequency and q the leaf counts pooled over trees and normalised,

    u = ln(p + 0.01),   v = ln(q + 0.01),   probabilities = softmax(a u + c (v - u) + b).

`a` sharpens the forest, which is under-confident; `c` lets large leaves count for more than
small ones; `b` has an offset for each class. They minimise the summed log loss plus
(a - 1)^2 / 2 + c^2 + 2 |b|^2, which is convex and stays finite however the classes separate.
"""

from typing import NamedTuple

import numpy as np

from .._types import Array, Floats

SMOOTHING = 0.01
PENALTIES = 1.0, 2.0, 4.0  # the penalty's second derivatives in a, c and each b


class Calibration(NamedTuple):
    slopes: Floats  # a and c
    offsets: Floats  # b

    def apply(self, frequencies: Floats, pooled: Floats) -> Floats:
        return _softmax(self.scores(*_inputs(frequencies, pooled)))

    def scores(self, u: Floats, gap: Floats) -> Floats:
        return self.slopes[0] * u + self.slopes[1] * gap + self.offsets


def _inputs(frequencies: Floats, pooled: Floats) -> tuple[Floats, Floats]:
    totals = pooled.sum(axis=1, keepdims=True)
    u = np.log(frequencies + SMOOTHING)
    return u, np.log(pooled / np.where(totals > 0, totals, 1) + SMOOTHING) - u


def _softmax(scores: Floats) -> Floats:
    scores -= scores.max(axis=1, keepdims=True)
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=1, keepdims=True)
    return scores


def learn_calibration(
    frequencies: Floats, pooled: Floats, labels: Array, weights: Floats
) -> Calibration:
    raise NotImplementedError
