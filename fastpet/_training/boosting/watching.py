"""What a booster measures after each round, and when that stops it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..._model.bags import draw_about
from ..._model.links import Link
from ..._model.model import Model
from ..._model.record import FitRecord, Trace
from ..._model.task import Target
from ..._types import Array, Floats
from .booster import Booster

SCORED_ROWS = 10_000  # of training's, where held-out rows decide
TRAINING, VALIDATION = "training", "validation"


class Watched(NamedTuple):
    """Some rows after a round, for a scorer to rate."""

    rows: Array  # their numbers
    target: Target  # of all rows
    weights: Floats
    scores: Floats  # rows by scores
    link: Link
    model_so_far: Callable[[], Model]


Scorer = Callable[[Watched], float]  # higher is better
Callback = Callable[[int, dict[str, float]], Any]


@dataclass(frozen=True)
class Watching:
    scorers: Mapping[str, Scorer | None]  # None stands for the loss. The first decides.
    is_held_out: Array | None  # None to go by the training rows
    weights: Floats  # by which the rows are scored
    patience: int | None = None  # rounds; None never stops
    tolerance: float = 0.0  # as a share of all that has been gained
    callbacks: Sequence[Callback] = ()


class Watcher:
    """`history` has each metric's values on each set of rows, before any round and after each."""

    def __init__(
        self, how: Watching, booster: Booster, target: Target, model_so_far: Callable[[], Model]
    ) -> None:
        self.how, self.booster, self.target, self.model_so_far = how, booster, target, model_so_far
        is_sampled = how.is_held_out is not None or any(how.scorers.values())
        self.rows: dict[str, Array] = {TRAINING: booster.trained}
        if is_sampled and not booster.objective.is_by_group:
            self.rows = {TRAINING: draw_about(SCORED_ROWS, booster.trained)}
        if how.is_held_out is not None:
            self.rows[VALIDATION] = np.flatnonzero(how.is_held_out & (target.weights > 0))
        self.weights = {name: how.weights[rows] for name, rows in self.rows.items()}
        self.totals = {name: weights.sum() for name, weights in self.weights.items()}
        self.history = {
            name: {metric: list[float]() for metric in how.scorers} for name in self.rows
        }
        self.gains: list[float] = []  # of the deciding metric and rows, in this fit

    def look(self) -> dict[str, float]:
        """Return the deciding rows' values."""
        for name, rows in self.rows.items():
            weights, values = self.weights[name], {}
            for metric, scorer in self.how.scorers.items():
                if scorer is None:
                    values[metric] = self.booster.total_loss(rows, weights) / self.totals[name]
                else:
                    scores, link = (
                        self.booster.scores.take(rows, axis=1).T,
                        self.booster.objective.link,
                    )
                    values[metric] = scorer(
                        Watched(rows, self.target, weights, scores, link, self.model_so_far)
                    )
                self.history[name][metric].append(values[metric])
        if values:
            self.gains.append(self.gain_of(next(iter(values.values()))))
        return values

    def gain_of(self, value: Any) -> Any:
        """From the deciding metric, to what is higher where it is better."""
        return value if next(iter(self.how.scorers.values())) else -value

    def has_stalled(self) -> bool:
        patience, gains = self.how.patience, self.gains
        if patience is None or len(gains) <= patience:
            return False
        earlier = max(gains[:-patience])
        return not max(gains[-patience:]) > earlier + self.how.tolerance * (earlier - gains[0])

    def n_best_rounds(self, least: int) -> int:
        """Of this fit's. Only held-out rows can choose."""
        if self.how.patience is None or self.how.is_held_out is None or len(self.gains) <= least:
            return len(self.booster.rounds)
        return least + int(np.argmax(np.nan_to_num(self.gains[least:], nan=-np.inf)))

    def record(self, earlier: FitRecord | None) -> FitRecord:
        """With NaN for earlier rounds that were not watched in this way."""
        n_earlier, watched = self.booster.n_earlier, {}
        for name, by_metric in self.history.items() if self.gains else ():
            known = earlier.watched.get(name, {}) if earlier else {}
            watched[name] = {
                metric: np.r_[known.get(metric, np.full(n_earlier, np.nan))[:n_earlier], values]
                for metric, values in by_metric.items()
            }
        errors = (
            -self.gain_of(next(iter(watched[x].values()))) if x in watched else np.empty(0)
            for x in (TRAINING, VALIDATION)
        )
        return FitRecord(trace=Trace(*errors), watched=watched)
