"""Fit an auto forest: make features, grow the members, and weigh them by held-out rows."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from ..._data.features import MAX_NAMED, Features
from ..._engine.draws import uniforms
from ..._model.bags import draw_seed
from ..._model.links import IDENTITY, Floor, Link, Softmax
from ..._model.model import Model
from ..._model.record import FitRecord, Fitted, HeldOut
from ..._tasks.objectives import Objective, SquaredError, log_loss_for
from ..._threads import local_threads
from ..._training.examples import Examples
from ..._training.trainer import Trainer, with_progress
from ..._types import Array, Floats
from ..time.model import TimedModel
from ..time.timeline import find_timeline
from .blending import blend_classes, blend_numbers
from .deadline import Deadline
from .folds import Fold, FoldBoosters, Problem, folds_of
from .later import with_errors_ahead, with_later
from .making import features_on_sight, features_on_trial, lines_for, loss_for_means, widened
from .members import FOREST_ROWS, Member, boosted_member, extra_trees, n_folds_for, settings_for
from .slips import without_slips
from .spread import intervals_for

MIN_BOOSTED_UNITS = 20
MAX_BOOSTED_CLASSES = 32  # a round's time grows with the classes
MAX_BLENDED_ROWS = 50_000
PILOT_ROWS, MOST_OVERHEAD = 8_000, 0.4  # the share of a time limit that may go on other than rounds
LEAST_WEIGHT = 0.05  # as a share of all members' weights; one with less is dropped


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
    lines = [x for fold in folds if in_line for x in lines_for(plain, in_line, fold.is_trained)]
    features = Features(schema, (*made, *more, *lines))
    places = np.arange(features.wide.n_features - len(lines), features.wide.n_features)
    owners = zip(folds, np.array_split(places, len(folds)), strict=True)
    return features, [fold._replace(barred=np.setdiff1d(places, x)) for fold, x in owners], places


def _blend(members: list[Member], problem: Problem) -> tuple[list[Member], Floats, Floats]:
    """The members that earn a place, their weights, and the shift."""
    target, scores = problem.examples.target, np.array([member.scores for member in members])
    rows = ~np.isnan(scores).any(axis=(0, 2)) & (problem.evidence > 0)
    rows &= uniforms(0, len(rows)) * rows.sum() < MAX_BLENDED_ROWS
    has_classes = target.task.classes is not None
    # Weights that do not add up to one would scale an offset too.
    can_blend = (has_classes or isinstance(problem.loss, SquaredError)) and target.offsets is None
    if not (rows.any() and can_blend):
        return members, np.full(len(members), 1 / len(members)), np.zeros(scores.shape[2])
    blend = blend_classes if has_classes else blend_numbers
    evidence = problem.evidence[rows]
    weights, shift = blend(scores[:, rows], target.y[0, rows], evidence / evidence.mean())
    kept = [x for x, y in zip(members, weights, strict=True) if y >= LEAST_WEIGHT * weights.sum()]
    if len(kept) < len(members):
        return _blend(kept, problem)
    return members, np.maximum(weights, 1e-9), shift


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
    has_other_member = has_classes or isinstance(problem.loss, SquaredError)
    has_other_member &= target.offsets is None
    if has_other_member and validation.n_units < MIN_BOOSTED_UNITS:
        return []
    if has_classes and has_other_member and not 1 < width <= MAX_BOOSTED_CLASSES:
        return []
    if validation.n_units < 2:
        raise ValueError(
            f"loss={problem.loss.name!r} needs more than 1 sample, or group, to hold out."
        )
    n_folds = n_folds_for(int(np.count_nonzero(target.weights)))
    return folds_of(validation.folds(n_folds, problem.seed, target.y[0] if has_classes else None))


def _fit(plain: Problem, whole: Deadline, progress: str | None) -> Fitted:
    (schema, _), target, _ = plain.examples
    if isinstance(plain.loss, SquaredError) and target.offsets is None:
        plain = replace(plain, examples=without_slips(plain.examples, plain.seed, plain.n_threads))
        plain = replace(plain, loss=loss_for_means(plain, whole.share(0.1)))
    features, folds, lines = _make_features(plain, _folds_for(plain), whole)
    problem, has_classes = widened(plain, features), target.task.classes is not None
    deadline = whole.share(0.45 if plain.timeline else 0.9)
    n_rows = int(np.count_nonzero(target.weights))
    settings = settings_for(n_rows, has_classes) if folds else []
    tables, boosted, members = list(map(problem.table_for, folds)), [], []
    has_forest = not settings or (has_classes and n_rows < FOREST_ROWS and target.offsets is None)
    n_members = len(settings) + 1 if has_forest else len(settings)
    for number in with_progress(range(n_members), progress, n_members, "member"):
        its_own = deadline.share(0.6 if number < n_members - 1 else 1)
        if number < len(settings):
            boosted.append(FoldBoosters(problem, settings[number], folds, tables).grow(its_own))
            members.append(boosted_member(boosted[-1]))
        elif not members or deadline.left > 0:
            members.append(extra_trees(problem, lines, its_own))

    members, weights, shift = _blend(members, problem)
    link = _link_for(problem)
    predictions = link(shift + sum(x * y.scores for x, y in zip(weights, members, strict=True)))
    parts = tuple(y.part._replace(weight=x) for x, y in zip(weights, members, strict=True))
    start = shift + weights @ [member.start for member in members]
    model = Model(schema, target.task, parts, start, link, made=features.made)
    if boosted:
        model = with_later(model, problem, boosted[0], lines, whole.share(0.6))
    if not has_classes:
        model = replace(
            model, intervals=intervals_for(problem, predictions[:, 0], whole.share(0.4))
        )
    if boosted:
        model = with_errors_ahead(model, problem, boosted[0], lines, whole.share(0.9))
    return Fitted(model, FitRecord({model.forest.readout: HeldOut.of(target, predictions)}))


def _fit_in_time(problem: Problem, deadline: Deadline, progress: str | None) -> Fitted:
    """On as many rows as the time allows. A pilot with no time at all shows what a row costs."""
    _, target, validation = problem.examples
    labels = None if target.labels is None else target.labels[0]

    def fit_share(share: float, deadline: Deadline, progress: str | None) -> Fitted:
        (rows,) = np.nonzero(
            validation.hold_out(share, problem.seed, labels) & (target.weights > 0)
        )
        model, record = _fit(problem.take(rows), deadline, progress)
        ((readout, found),) = record.held_out.items()
        predictions = np.full((len(target.weights), found.predictions.shape[1]), np.nan)
        predictions[rows] = found.predictions
        if isinstance(model, TimedModel) and problem.timeline:
            model = replace(model, clock=problem.timeline.clock)
        return Fitted(model, FitRecord({readout: found._replace(predictions=predictions)}))

    n_rows = np.count_nonzero(target.weights)
    share = max(PILOT_ROWS / n_rows, MIN_BOOSTED_UNITS / validation.n_units)
    if share > 0.5:
        return _fit(problem, deadline, progress)
    before = deadline.left
    pilot = fit_share(share, Deadline.after(0), None)
    overhead = max(before - deadline.left, 1e-6) / share  # of all rows
    affordable = MOST_OVERHEAD * deadline.left / overhead
    if affordable < share / 2:
        return pilot
    deadline = Deadline.after(deadline.left - min(affordable, 1) * overhead / 4)
    if affordable < 1:
        return fit_share(max(affordable, share), deadline, progress)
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
        return (_fit if self.time_limit is None else _fit_in_time)(problem, deadline, self.progress)
