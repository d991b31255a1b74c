"""Weights for a model's parts, from the scores that each gave to held-out rows.

`scores` is parts by rows by columns.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize, nnls

from ..._model.multinomial import Multinomial
from ..._types import Array, Floats

Blend = tuple[Floats, Floats]  # the parts' weights, and the start


def blend_numbers(scores: Floats, y: Array, weights: Floats) -> Blend:
    """Least squares with no weight negative, pulled by one row's error towards an even mean."""
    numbers, n_parts = scores[:, :, 0], len(scores)
    means, mean = np.average(numbers, axis=1, weights=weights), np.average(y, weights=weights)
    errors = np.average((y - numbers) ** 2, axis=1, weights=weights)
    roots = np.sqrt(weights) / (np.sqrt(errors.min()) + 1e-6 * y.std() or 1)
    inputs = np.vstack([(numbers.T - means) * roots[:, np.newaxis], np.eye(n_parts)])
    found = nnls(inputs, np.r_[(y - mean) * roots, np.full(n_parts, 1 / n_parts)])[0]
    return found, np.array([mean - found @ means])


def blend_classes(scores: Floats, y: Array, weights: Floats, n_threads: int) -> Blend:
    """The least log loss of softmax(sum of weight * scores + start), with a light pull."""
    n_parts, n_rows, width = scores.shape
    neutral = np.r_[np.full(n_parts, 1 / n_parts), np.zeros(width)]
    pulls = np.r_[np.full(n_parts, 4.0), np.full(width, 1.0)]
    of_rows = Multinomial.of(
        lambda rows: scores[:, rows].swapaxes(1, 2), y, weights, width, n_threads
    )

    def loss(point: Floats) -> tuple[float, Floats]:
        value, gradient, _ = of_rows.at(point)
        pull = pulls * (point - neutral)
        return (value + pull @ (point - neutral) / 2) / n_rows, (gradient + pull) / n_rows

    point = _least(loss, neutral, n_parts)
    return point[:n_parts], point[n_parts:]


def blend_factors(scores: Floats, y: Array, weights: Floats) -> Blend:
    """The least Poisson loss of exp(sum of weight * scores + start), with a light pull."""
    n_parts, mean = len(scores), np.average(y, weights=weights)
    inputs = np.vstack([scores[:, :, 0] - np.log(mean), np.ones(len(y))])
    neutral, y = np.append(np.full(n_parts, 1 / n_parts), 0), y / mean
    first = np.exp(np.einsum("p,pn->n", neutral, inputs))
    dispersion = np.average((y - first) ** 2, weights=weights) + 1e-12

    def loss(point: Floats) -> tuple[float, Floats]:
        logs, pull = np.minimum(np.einsum("p,pn->n", point, inputs), 100), point - neutral
        value = (weights * (np.exp(logs) - y * logs)).sum() + dispersion * pull @ pull / 2
        gradient = np.einsum("pn,n->p", inputs, weights * (np.exp(logs) - y)) + dispersion * pull
        return value / len(y), gradient / len(y)

    point = _least(loss, neutral, n_parts)
    return point[:-1], point[-1:] + (1 - point[:-1].sum()) * np.log(mean)


def _least(loss: Callable[[Floats], tuple[float, Floats]], first: Floats, n_parts: int) -> Floats:
    bounds = [(0, None)] * n_parts + [(None, None)] * (len(first) - n_parts)
    return np.asarray(minimize(loss, first, jac=True, method="L-BFGS-B", bounds=bounds).x)
