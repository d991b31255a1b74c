"""Read times to an event: as rows of times, causes and, if any row enters late, entries."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._types import Array, Data, Floats
from .sources import as_arrow_table
from .vectors import finite_numbers, read_vector, require_target

MAX_CAUSES = 32
NAMES = ("time", "event", "entry")


def _find_columns(y: Data) -> list[Any]:
    require_target(y)
    frame = nw.from_native(as_arrow_table(y), pass_through=True, eager_only=True)
    if isinstance(frame, nw.DataFrame) and {"time", "event"} <= set(frame.columns):
        return [frame[name].to_native() for name in NAMES if name in frame.columns]
    names = list(getattr(getattr(y, "dtype", None), "names", None) or ())
    if {"time", "event"} <= set(names):
        return [y[name] for name in NAMES if name in names]
    if len(names) == 2:  # scikit-survival's order, whatever the names
        return [y[names[1]], y[names[0]]]
    raise ValueError(
        "y must be a frame with the columns 'time' and 'event', and perhaps 'entry', or a "
        "structured array of an event and a time."
    )


def _read_moments(column: Data, n_rows: int, name: str) -> Floats:
    times = finite_numbers(read_vector(column, n_rows, name), name)
    if times.min(initial=0) < 0:
        raise ValueError(f"{name} must not be negative, but has {times.min():g}.")
    return times


def read_outcomes(y: Data, n_rows: int, n_causes: int | None = None) -> Floats:
    times, events, *entries = _find_columns(y)
    times, events = (
        _read_moments(times, n_rows, "y's time"),
        read_vector(events, n_rows, "y's event"),
    )
    codes = set(range((n_causes or MAX_CAUSES) + 1))
    if odd := [x for x in set(events.tolist()) if x not in codes]:
        raise ValueError(
            "y's event must be false or 0 for being censored, and true or the number of a cause, "
            f"up to {max(codes)}, for an event. It has {odd[0]!r}."
        )
    entries = [_read_moments(x, n_rows, "y's entry") for x in entries]
    if not np.any(entries):
        return np.array([times, events], np.float64)
    if len(rows := np.flatnonzero((entries[0] >= times) & (entries[0] > 0))):
        raise ValueError(
            f"A row must enter before its time, but row {rows[0]} has the entry "
            f"{entries[0][rows[0]]:g} and the time {times[rows[0]]:g}."
        )
    return np.array([times, events, *entries], np.float64)


def refuse_status_codes(events: Floats, remedy: str) -> None:
    if events.min() > 0 and events.max() == 2:
        raise ValueError(
            "y's event has 2 and no 0, which is ambiguous. If 1 is censored and 2 is dead, as in "
            f"R, subtract 1. If they are two causes and no row is censored, {remedy}."
        )


def as_records(y: Floats) -> Array:
    """With scikit-survival's order and types, where it could hold them."""
    events = y[1] > 0 if y[1].max() <= 1 else y[1].astype(np.intp)
    types = [("event", events.dtype), ("time", float), ("entry", float)]
    return np.rec.fromarrays([events, y[0], *y[2:]], types[: len(y)])
