"""Boosters that hold out different rows, grow side by side, and are judged together."""

from collections import deque
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from threading import Lock
from typing import NamedTuple

import numpy as np

from ..._threads import Cancel, stream_in_threads
from ..._types import Array, Floats
from .booster import Booster


class Trial(NamedTuple):
    booster: Booster
    tested: Array  # the numbers of the rows that it holds out
    weights: Floats  # of those


class Look(NamedTuple):
    """At all trials, after the same round."""

    n_rounds: int
    losses: Floats
    scores: Sequence[Floats]  # of the tested rows


def grow_together(
    trials: list[Trial], goals: Sequence[int], n_threads: int
) -> Generator[Look, None, None]:
    """Look after each of these rounds. No thread waits for a look, so when the caller stops, a
    booster may have grown further."""
    locks, goals_left = [Lock() for _ in trials], [iter(goals) for _ in trials]
    found = [deque[tuple[float, Floats]]() for _ in trials]
    errors: dict[int, Exception] = {}  # each counts only if the caller asks for its look

    def advance(number: int, _: Cancel | None) -> None:
        booster, tested, weights = trials[number]
        with locks[number]:
            if number in errors:
                return
            try:
                for _round in range(len(booster.rounds), next(goals_left[number])):
                    booster.grow_round()
                scores = booster.scores.take(tested, axis=1)
                found[number].append((booster.total_loss(tested, weights), scores))
            except Exception as error:
                errors[number] = error

    if not all(trial.booster.objective.is_thread_safe for trial in trials):
        n_threads = 1
    with ExitStack() as stack:
        for trial in trials:
            stack.enter_context(trial.booster.helped())
        tasks = [*range(len(trials))] * len(goals)
        finished = stream_in_threads(advance, tasks, min(n_threads, len(trials)))
        stack.enter_context(closing(finished))
        for goal in goals:
            for _ in trials:
                next(finished)
            if not all(found):
                raise errors[[bool(x) for x in found].index(False)]
            losses, scores = zip(*(x.popleft() for x in found), strict=True)
            yield Look(goal, np.array(losses), scores)
