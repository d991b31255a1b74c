"""Calibration: a small model from a forest's raw outputs to probabilities.

With p the mean relative frequency and q the leaf counts pooled over trees and normalised,

    u = ln(p + 0.01),   v = ln(q + 0.01),
    probabilities = softmax(a u + c (v - u) + d p + e (q - p) + b).

`a` sharpens the forest, which is under-confident; `c` lets large leaves count for more than
small ones; `d` and `e` do the same for high probabilities alone; `b` has an offset for each
class. They minimise the summed log loss plus (a - 1)^2 / 2 + c^2 + (d^2 + e^2) / 4 + 2 |b|^2,
which is convex and stays finite however the classes separate. A model with no counts to pool
has q = p.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._types import Array, Floats, State
from .links import SMOOTHING, over_classes, softmax
from .multinomial import Multinomial
from .state.arrays import read_reals

SLOPE_PENALTIES, OFFSET_PENALTY = (1.0, 2.0, 0.5, 0.5), 4.0  # the penalty's second derivatives
MAX_TOTAL_WEIGHT = 1e10  # beyond it, rounding would swallow the penalty
MAX_STEPS = 200
TOLERANCE = 0.1  # on the last step, in squared standard errors; it leaves about its square


class Curve(NamedTuple):
    """Of one output."""

    slopes: Floats  # a, c, d and e
    offsets: Floats  # b
    is_used: bool = True  # unless the frequencies did as well without it

    def apply(self, frequencies: Floats, pooled: Floats) -> Floats:
        if not self.is_used:
            return frequencies
        inputs = _inputs(frequencies, pooled)
        inputs *= self.slopes[:, np.newaxis, np.newaxis]
        scores = inputs.sum(axis=0)
        scores += self.offsets[:, np.newaxis]
        return softmax(scores)


class Calibration(NamedTuple):
    curves: tuple[Curve, ...]
    pools: bool  # whether each output's frequencies are followed by its pooled counts
    stakes: Floats | None = None  # the classes' weights, which count in decisions alone

    def __call__(self, raw: Floats) -> Floats:
        inputs = split_inputs(raw, [len(curve.offsets) for curve in self.curves], self.pools)
        found = [curve.apply(*pair) for curve, pair in zip(self.curves, inputs, strict=True)]
        return found[0] if len(found) == 1 else np.hstack(found)

    def to_state(self) -> State:
        outputs = [curve._asdict() for curve in self.curves]
        return {"outputs": outputs, "pools": self.pools, "stakes": self.stakes}

    @classmethod
    def from_state(cls, state: State, widths: Sequence[int]) -> "Calibration":
        curves = tuple(
            Curve(
                read_reals(x, "slopes", (len(SLOPE_PENALTIES),)),
                read_reals(x, "offsets", (y,)),
                bool(x["is_used"]),
            )
            for x, y in zip(state["outputs"], widths, strict=True)
        )
        if state["stakes"] is None:
            return cls(curves, bool(state["pools"]))
        return cls(curves, bool(state["pools"]), read_reals(state, "stakes", (sum(widths),), 0))


def split_inputs(
    raw: Floats, widths: Sequence[int], pools: bool
) -> Iterator[tuple[Floats, Floats]]:
    """Each output's p and its pooled counts."""
    start = 0
    for width in widths:
        frequencies = raw[:, start : start + width]
        start += 2 * width if pools else width
        yield frequencies, raw[:, start - width : start]


def _inputs(frequencies: Floats, pooled: Floats) -> Floats:
    """Slopes by classes by rows, as NumPy is slow along a short last axis."""
    inputs = np.empty((len(SLOPE_PENALTIES), *frequencies.T.shape))
    inputs[2], inputs[3] = frequencies.T, pooled.T
    totals = over_classes(inputs[3])
    inputs[3] /= np.where(totals > 0, totals, 1)
    logs = np.add(inputs[2:], SMOOTHING, out=inputs[:2])
    np.log(logs, out=logs)
    inputs[1] -= inputs[0]
    inputs[3] -= inputs[2]
    return inputs


def _minimise(loss: Multinomial, penalties: Floats, neutral: Floats, point: Floats) -> Floats:
    """Newton's method from `point`, halving any step that does not descend."""
    lowest, step = np.inf, np.zeros(len(point))
    for _ in range(MAX_STEPS):
        trial = point - step
        value, gradient, hessian = loss.at(trial, wants_hessian=True)
        pull = penalties * (trial - neutral)
        value, gradient = value + float(pull @ (trial - neutral)) / 2, gradient + pull
        hessian += np.diag(penalties)
        if value > lowest:
            step /= 2
            continue
        point, lowest, step = trial, value, np.linalg.solve(hessian, gradient)
        if gradient @ step < TOLERANCE:
            return point - step
    return point


def learn_curve(
    frequencies: Floats,
    pooled: Floats,
    labels: Array,
    weights: Floats,
    n_threads: int,
    keeps_order: bool = False,
) -> Curve:
    """Rows of weight zero may hold anything. To keep the order of two classes' frequencies, only
    `a` is used, and it is not negative."""
    (rows,), n_classes = weights.nonzero(), frequencies.shape[1]
    # Weights that average under 1 are shares, not fewer rows: the penalty must not swamp them.
    weights = weights / weights.sum() * np.clip(weights.sum(), len(rows), MAX_TOTAL_WEIGHT)

    def inputs_of(some: Array) -> Floats:
        return _inputs(frequencies[some], pooled[some])

    loss = Multinomial.of(inputs_of, labels, weights, n_classes, n_threads)
    neutral = np.r_[1.0, np.zeros(len(SLOPE_PENALTIES) - 1 + n_classes)]
    penalties = np.r_[SLOPE_PENALTIES, np.full(n_classes, OFFSET_PENALTY)]
    others = slice(1, len(SLOPE_PENALTIES))
    if keeps_order:
        penalties[others] = 1e6 * MAX_TOTAL_WEIGHT
    cheaper = loss._replace(blocks=loss.blocks[: len(loss.blocks) // 8])
    point = _minimise(loss, penalties, neutral, _minimise(cheaper, penalties, neutral, neutral))
    if keeps_order:
        point[0], point[others] = max(point[0], 0), 0
    with np.errstate(divide="ignore"):
        plain_loss = -(np.log(frequencies[rows, labels[rows]]) * weights[rows]).sum()
    slopes, offsets = np.split(point, [len(SLOPE_PENALTIES)])
    return Curve(slopes, offsets, bool(loss.at(point)[0] < plain_loss))
