"""Measures of predictions for times to an event."""

from numbers import Integral

import numpy as np

from .._data.outcomes import MAX_CAUSES, read_outcomes, refuse_status_codes
from .._data.vectors import finite_numbers, read_vector, read_weights
from .._model.metrics import OF_TIMES
from .._types import Array, Data, Floats


def _read(y: Data, n_rows: int, cause: int | None) -> tuple[Floats, Array]:
    """The outcomes, and a mask of the rows that had the event."""
    outcomes = read_outcomes(y, n_rows)
    if cause is None:
        refuse_status_codes(outcomes[1], "name a cause")
        return outcomes, outcomes[1] > 0
    if not isinstance(cause, Integral) or not 0 < cause <= MAX_CAUSES:
        raise ValueError(f"cause must be a cause's number, from 1, or None; not {cause!r}.")
    return outcomes, outcomes[1] == cause


def concordance(
    y: Data, risks: Data, cause: int | None = None, sample_weight: Data = None
) -> float:
    """How often a row that has the event has a higher risk than one that has not had it by then.

    This is Harrell's concordance. For one cause, a row that another cause has taken will never have
    the event, and stays in the comparison (Wolbers and others, 2009).

    Parameters
    ----------
    y
        As for `SurvivalForest.fit`.
    risks : array-like of shape (n_rows,)
        From `predict`; or for one cause, its incidence at a time of interest.
    cause : int, optional
        By default, an event of any cause counts.
    sample_weight : array-like of shape (n_rows,), optional

    Returns
    -------
    float
        0.5 is chance, and 1 is best. NaN if no two rows can be compared.
    """
    risks = finite_numbers(read_vector(risks, len(risks), "risks"), "risks")
    outcomes, has_event = _read(y, len(risks), cause)
    outcomes[0, (outcomes[1] > 0) & ~has_event], outcomes[1] = np.inf, has_event
    weights = read_weights(sample_weight, len(risks))
    return OF_TIMES["concordance"].score(outcomes, risks[:, np.newaxis], weights)


def _followed(y: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The distinct times, and the Kaplan-Meier chance of not being censored before the first, and
    by each. At one time, events come first."""
    times, ranks = np.unique(y[0], return_inverse=True)
    leaving, censored = np.bincount(ranks, weights), np.bincount(ranks, weights * (y[1] == 0))
    exposed = np.r_[np.cumsum(leaving[:0:-1])[::-1], 0] + censored
    return times, np.r_[1, np.cumprod(1 - censored / np.where(exposed > 0, exposed, 1))]


def integrated_brier_score(
    y: Data, incidence: Data, times: Data, cause: int | None = None, sample_weight: Data = None
) -> float:
    """The squared error of predicted incidences, averaged over a span of time.

    Rows whose fate is known stand for those that were censored (Graf and others, 1999), which
    takes censoring to be independent of the columns.

    Parameters
    ----------
    y
        As for `SurvivalForest.fit`, with no late entries.
    incidence : array-like of shape (n_rows, n_causes, n_times)
        From `predict_incidence`; or just the event's own, as rows by times.
    times : array-like of shape (n_times,)
        Ascending, and before the last row is censored. One time gives the Brier score there.
    cause, sample_weight
        As for `concordance`.

    Returns
    -------
    float
        From 0; lower is better.
    """
    predicted, times = (
        finite_numbers(incidence, "incidence"),
        finite_numbers(np.ravel(times), "times"),
    )
    outcomes, has_event = _read(y, len(predicted), cause)
    if predicted.ndim == 3 and (cause or 1) <= predicted.shape[1]:
        predicted = predicted[:, cause - 1] if cause else predicted.sum(axis=1)
    if predicted.shape[1:] != times.shape or not len(times) or (np.diff(times) <= 0).any():
        raise ValueError("times must ascend, and incidence must have each of them for the cause.")
    if len(outcomes) > 2:
        raise ValueError("integrated_brier_score cannot weigh rows with a late entry.")
    weights = read_weights(sample_weight, len(predicted))
    known, chances = _followed(outcomes, weights)
    at_times = chances[np.searchsorted(known, times, "right")]
    if not at_times.all():
        raise ValueError(f"No row of y is followed to the time {times[at_times.argmin()]:g}.")
    at_event = chances[np.searchsorted(known, outcomes[0])]
    if_ended = weights * (outcomes[1] > 0) / np.where(at_event > 0, at_event, 1)
    scores = np.empty(len(times))
    for place, time in enumerate(times):
        has_ended = outcomes[0] <= time
        errors = (has_ended * has_event - predicted[:, place]) ** 2
        scores[place] = errors @ np.where(has_ended, if_ended, weights / at_times[place])
    scores /= weights.sum()
    if len(times) == 1:
        return float(scores[0])
    return float(np.average((scores[1:] + scores[:-1]) / 2, weights=np.diff(times)))
