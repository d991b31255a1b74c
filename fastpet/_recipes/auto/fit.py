"""Fit an auto forest: make features, grow the members, and weigh them by held-out rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import scipy.sparse as sp

from ..._data.features import MAX_NAMED, Cross, Features
from ..._engine.draws import uniforms
from ..._model.bags import draw_seed
from ..._model.links import IDENTITY, Floor, Link, Softmax
from ..._model.model import Model, Part
from ..._model.record import FitRecord, Fitted, HeldOut
from ..._tasks.objectives import Objective, Poisson, SquaredError, log_loss_for
from ..._threads import ONE_BLAS_THREAD, local_threads, map_in_threads
from ..._training.examples import Examples
from ..._training.trainer import Trainer, with_progress
from ..._types import Array, Floats
from ..time.model import TimedModel
from ..time.timeline import find_timeline
from .blending import Blend, blend_classes, blend_factors, blend_numbers
from .deadline import Deadline
from .folds import Fold, FoldBoosters, Problem, Settings, folds_of
from .later import with_errors_ahead, with_later
from .making import features_on_sight, features_on_trial, lines_for, loss_for_means, widened
from .members import (
    RANDOM_FOREST,
    Member,
    boosted_member,
    forest_member,
    n_folds_for,
    on_leading_features,
    settings_for,
)
from .slips import without_slips
from .spread import intervals_for

MIN_BOOSTED_UNITS = 20
MAX_BOOSTED_CLASSES = 256  # a round's time grows with the classes
MAX_BLENDED_ROWS = 25_000
PILOT_ROWS, PILOT_GROWTH = 8_000, 5
PILOT_SHARE, MOST_OVERHEAD = 0.08, 0.15  # of a time limit: for a pilot, and for all but the rounds
FOREST_SETUP = 6  # the time for a forest's first trees, over that for the boosters' bins
LEAST_WEIGHT = 0.1  # as a share of all members' weights; one with less is dropped


def _make_features(
    plain: Problem, folds: list[Fold], deadline: Deadline
) -> tuple[Features, list[Fold], Array]:
    """A line has seen labels, so each fold gets its own and is barred from the others. The last
    result lists them all."""
    schema, rows = plain.examples.table
    if sp.issparse(rows.X) or schema.n_features > MAX_NAMED:
        return Features(schema), folds, np.empty(0, np.intp)
    is_free = plain.constraints == 0
    made = features_on_sight(plain, is_free)
    if not folds:
        return Features(schema, tuple(made)), folds, np.empty(0, np.intp)
    more, in_line = features_on_trial(plain, made, is_free, deadline.share(0.15))
    of_folds = map_in_threads(
        lambda fold, _: lines_for(plain, in_line, fold.is_trained),
        folds if in_line else [],
        plain.n_threads,
    )
    lines = [line for some in of_folds for line in some]
    features = Features(schema, (*made, *more, *lines))
    places = np.arange(features.wide.n_features - len(lines), features.wide.n_features)
    owners = zip(folds, np.array_split(places, len(folds)), strict=True)
    return features, [fold._replace(barred=np.setdiff1d(places, x)) for fold, x in owners], places


def _blend_for(problem: Problem) -> Callable[[Floats, Array, Floats], Blend] | None:
    """None where the members can only be averaged, and so must all be boosters."""
    target = problem.examples.target
    if target.offsets is not None:  # which weights that do not add up to one would scale
        return None
    if target.task.classes is not None:
        return partial(blend_classes, n_threads=problem.n_threads)
    return {SquaredError: blend_numbers, Poisson: blend_factors}.get(type(problem.loss))


def _weigh(members: list[Member], problem: Problem) -> tuple[list[Member], Floats, Floats]:
    """The members that earn a place, their weights, and the shift."""
    target, scores = problem.examples.target, np.array([member.scores for member in members])
    rows = ~np.isnan(scores).any(axis=(0, 2)) & (problem.evidence > 0)
    rows &= uniforms(0, len(rows)) * rows.sum() < MAX_BLENDED_ROWS
    if not rows.any() or (blend := _blend_for(problem)) is None:
        return members, np.full(len(members), 1 / len(members)), np.zeros(scores.shape[2])
    evidence = problem.evidence[rows]
    weights, shift = blend(scores[:, rows], target.y[0, rows], evidence / evidence.mean())
    kept = [x for x, y in zip(members, weights, strict=True) if y >= LEAST_WEIGHT * weights.sum()]
    if len(kept) < len(members):
        return _weigh(kept, problem)
    return members, np.maximum(weights, 1e-9), shift


def _blend(members: list[Member], problem: Problem) -> tuple[tuple[Part, ...], Floats, Floats]:
    """A model's parts and start, and its scores for held-out rows."""
    members, weights, shift = _weigh(members, problem)
    parts = tuple(y.part._replace(weight=x) for x, y in zip(weights, members, strict=True))
    scores = sum(x * y.scores for x, y in zip(weights, members, strict=True))
    return parts, shift + weights @ [member.start for member in members], shift + scores


def _link_for(problem: Problem) -> Link:
    target = problem.examples.target
    if target.task.classes is not None:
        return Softmax()
    is_never_negative = (target.y[0, target.weights > 0] >= 0).all()
    return Floor() if problem.loss.link == IDENTITY and is_never_negative else problem.loss.link


def _folds_for(problem: Problem) -> list[Fold]:
    """None where boosting does not pay."""
    _, target, validation = problem.examples
    (width,), has_classes = target.task.widths, target.task.classes is not None
    has_other_member = _blend_for(problem) is not None
    if has_other_member and validation.n_units < MIN_BOOSTED_UNITS:
        return []
    if has_classes and has_other_member and not 1 < width <= MAX_BOOSTED_CLASSES:
        return []
    if validation.n_units < 2:
        raise ValueError(
            f"loss={problem.loss.name!r} needs more than 1 sample, or group, to hold out."
        )
    n_folds = n_folds_for(int(np.count_nonzero(target.weights)), has_classes)
    return folds_of(validation.folds(n_folds, problem.seed, target.y[0] if has_classes else None))


def _grow_members(
    problem: Problem,
    first: FoldBoosters | None,
    others: list[Settings],
    barred: Array,
    deadline: Deadline,
) -> Iterator[Member]:
    """The likeliest to help come first, as the time may run out. Forests may not use the
    features that are `barred`."""
    has_classes = problem.examples.target.task.classes is not None
    if first is None:
        yield from (forest_member(problem, barred, x, deadline.share(0.6)) for x in (True, False))
        return
    yield (boosted := boosted_member(first))
    for settings in others:
        boosters = FoldBoosters(problem, settings, first.folds, first.tables)
        yield boosted_member(boosters.grow(deadline.share(0.6)))
    if _blend_for(problem) is None:
        return
    least_left = FOREST_SETUP * first.setup_seconds
    if has_classes and deadline.left > least_left:
        yield forest_member(problem, barred, True, deadline.share(0.5))
    if deadline.left > least_left:
        forest = forest_member(problem, barred, False, deadline.share(0.6))
        # One fold's booster errs more than all folds' mean will, so held-out rows flatter a forest.
        if has_classes or forest.beats(boosted, problem):
            yield forest
    if deadline.left > least_left and not problem.timeline:  # its leading feature would be the time
        yield from filter(None, [on_leading_features(first, deadline)])


def _fit(plain: Problem, whole: Deadline, progress: str | None) -> Fitted:
    (schema, _), target, _ = plain.examples
    if isinstance(plain.loss, SquaredError) and target.offsets is None:
        plain = replace(plain, examples=without_slips(plain.examples, plain.seed, plain.n_threads))
        plain = replace(plain, loss=loss_for_means(plain, whole.share(0.1)))
    features, folds, lines = _make_features(plain, _folds_for(plain), whole)
    problem, has_classes = widened(plain, features), target.task.classes is not None
    deadline = whole.share(0.45 if plain.timeline else 0.9)
    first, others = None, list[Settings]()
    if folds:
        settings, *others = settings_for(int(np.count_nonzero(target.weights)), *target.task.widths)
        first = FoldBoosters(problem, settings, folds).grow(deadline.share(0.6 if others else 0.85))
    # Each of a forest's trees would keep an order of its own for every cross.
    crosses = np.array([span.start for x, span in features if isinstance(x, Cross)], np.intp)
    grown = _grow_members(problem, first, others, np.append(lines, crosses), deadline)
    members, link = list(with_progress(grown, progress, None, "member")), _link_for(problem)
    parts, start, scores = _blend(members, problem)
    model, predictions = (
        Model(schema, target.task, parts, start, link, made=features.made),
        link(scores),
    )
    if first and problem.timeline:
        # A forest of numbers can win by the neighbours in time that a later row will not have.
        lasting = [x for x in members if has_classes or x.part.name != RANDOM_FOREST]
        ahead = (parts, start) if len(lasting) == len(members) else _blend(lasting, problem)[:2]
        model = with_later(model, *ahead, problem, first, lines, whole.share(0.6))
    if not has_classes:
        model = replace(
            model, intervals=intervals_for(problem, predictions[:, 0], whole.share(0.4))
        )
    if first:
        model = with_errors_ahead(model, problem, first, lines, whole.share(0.9))
    return Fitted(model, FitRecord({model.forest.readout: HeldOut.of(target, predictions)}))


def _fit_in_time(problem: Problem, deadline: Deadline, progress: str | None) -> Fitted:
    """On as many rows as the time allows. A pilot with no time at all shows what a row costs."""
    _, target, validation = problem.examples
    labels = None if target.labels is None else target.labels[0]

    def sample_of(share: float) -> Array:
        is_taken = validation.hold_out(share, problem.seed, labels)
        return np.flatnonzero(is_taken & (target.weights > 0))

    def in_place(fitted: Fitted, rows: Array) -> Fitted:
        """With the held-out predictions where their rows were."""
        model, ((readout, found),) = fitted.model, fitted.record.held_out.items()
        predictions = np.full((len(target.weights), found.predictions.shape[1]), np.nan)
        predictions[rows] = found.predictions
        if isinstance(model, TimedModel) and problem.timeline:
            model = replace(model, clock=problem.timeline.clock)
        return Fitted(model, FitRecord({readout: found._replace(predictions=predictions)}))

    n_rows = np.count_nonzero(target.weights)
    share = max(PILOT_ROWS / n_rows, MIN_BOOSTED_UNITS / validation.n_units)
    if share > 0.5:
        return _fit(problem, deadline, progress)
    while True:  # A small pilot's fixed costs would pass for the rows'.
        some, before = problem.take(rows := sample_of(share)), deadline.left
        pilot = _fit(some, Deadline.after(0), None)
        overhead = max(before - deadline.left, 1e-6) / share  # of all rows
        is_settled = overhead < MOST_OVERHEAD * deadline.left or share * PILOT_GROWTH > 0.5
        if is_settled or overhead * share * PILOT_GROWTH > PILOT_SHARE * deadline.left:
            break
        share *= PILOT_GROWTH
    affordable = MOST_OVERHEAD * deadline.left / overhead
    if affordable < share / 2:
        return in_place(pilot, rows)
    deadline = Deadline.after(deadline.left - min(affordable, 1) * overhead / 4)
    if affordable < 1:
        rows = sample_of(max(affordable, share))
        return in_place(_fit(problem.take(rows), deadline, progress), rows)
    return _fit(problem, deadline, progress)


@dataclass(frozen=True, kw_only=True)
class AutoTrainer(Trainer):
    objective: Objective | None = None  # None for the log loss of the classes
    time_limit: float | None = None

    reads_words = True

    @property
    def learns_from_held_out(self) -> bool:
        return True

    def train(self, examples: Examples) -> Fitted:
        deadline, target = Deadline.after(self.time_limit), examples.target
        loss = self.objective or log_loss_for(target.task.widths[0])
        loss.check(target.y[0], target.weights)
        if target.offsets is not None and self.time_column not in ("auto", None):
            raise ValueError(
                f"{self.name} cannot take both a time_column and an offset or exposure."
            )
        problem = Problem(
            examples,
            loss,
            self.directions(examples),
            draw_seed(self.random_state) >> 12,
            local_threads(self.n_jobs),
            find_timeline(examples, self.time_column) if target.offsets is None else None,
        )
        fit = _fit if self.time_limit is None else _fit_in_time
        with ONE_BLAS_THREAD:
            return fit(problem, deadline, self.progress)
