"""Fit an auto forest: make features, grow the members, and weigh them by held-out rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..._data.features import MAX_NAMED, Features
from ..._engine.draws import uniforms
from ..._model.bags import draw_seed
from ..._model.held_out import HeldOut
from ..._model.links import IDENTITY, Floor, Link, Softmax
from ..._model.model import Model
from ..._tasks.losses import Loss, SquaredError
from ..._threads import local_threads
from ..._types import Array, Floats
from ..blending import blend_classes, blend_numbers
from ..examples import Examples
from ..fit import marks_of, with_progress
from ..recipe import Recipe
from .bags import Bag, Bagged, Ground, bags_of
from .deadline import Deadline
from .later import with_errors_ahead, with_later
from .making import features_on_sight, features_on_trial, lines_for, loss_for_means, widened
from .members import FOREST_ROWS, Member, boosted_member, extra_trees, kinds_for, n_bags_for
from .slips import without_slips
from .spread import with_intervals

MIN_BOOSTED_UNITS = 20
MAX_BOOSTED_CLASSES = 32  # a round's time grows with the classes
MAX_BLENDED_ROWS = 50_000
PILOT_ROWS, MOST_OVERHEAD = 8_000, 0.4  # the share of a time limit that may go on other than rounds
LEAST_WEIGHT = 0.05  # as a share of all members' weights; one with less is dropped


class Wishes(NamedTuple):
    loss: Loss
    deadline: Deadline


def _make_features(
    plain: Ground, bags: list[Bag], wishes: Wishes
) -> tuple[Features, list[Bag], Array]:
    """A line has seen labels, so each bag gets its own and is barred from the others. The last
    result lists them all."""
    schema, rows = plain.examples.table
    if sp.issparse(rows.X) or schema.n_features > MAX_NAMED:
        return Features(schema), bags, np.empty(0, np.intp)
    is_free = plain.constraints == 0
    made = features_on_sight(plain, is_free)
    if not bags:
        return Features(schema, tuple(made)), bags, np.empty(0, np.intp)
    more, in_line = features_on_trial(plain, made, is_free, wishes.deadline.share(0.15))
    lines = [x for bag in bags if in_line for x in lines_for(plain, in_line, bag.is_trained)]
    features = Features(schema, (*made, *more, *lines))
    places = np.arange(features.wide.n_features - len(lines), features.wide.n_features)
    owners = zip(bags, np.array_split(places, len(bags)), strict=True)
    return features, [bag._replace(barred=np.setdiff1d(places, x)) for bag, x in owners], places


def _blend(members: list[Member], ground: Ground) -> tuple[list[Member], Floats, Floats]:
    """The members that earn a place, their weights, and the offset."""
    target, scores = ground.examples.target, np.array([member.scores for member in members])
    rows = ~np.isnan(scores).any(axis=(0, 2)) & (ground.evidence > 0)
    rows &= uniforms(0, len(rows)) * rows.sum() < MAX_BLENDED_ROWS
    has_classes = target.task.classes is not None
    if not rows.any() or not (has_classes or isinstance(ground.loss, SquaredError)):
        return members, np.full(len(members), 1 / len(members)), np.zeros(scores.shape[2])
    blend = blend_classes if has_classes else blend_numbers
    evidence = ground.evidence[rows]
    weights, offset = blend(scores[:, rows], target.y[0, rows], evidence / evidence.mean())
    kept = [x for x, y in zip(members, weights, strict=True) if y >= LEAST_WEIGHT * weights.sum()]
    if len(kept) < len(members):
        return _blend(kept, ground)
    return members, np.maximum(weights, 1e-9), offset


def _link_for(ground: Ground) -> Link:
    target = ground.examples.target
    if target.task.classes is not None:
        return Softmax()
    is_never_negative = (target.y[0, target.weights > 0] >= 0).all()
    return Floor() if ground.loss.link == IDENTITY and is_never_negative else ground.loss.link


def _bags_for(ground: Ground) -> list[Bag]:
    """None where boosting does not pay."""
    _, target, validation = ground.examples
    (width,), has_classes = target.task.widths, target.task.classes is not None
    has_other_member = has_classes or isinstance(ground.loss, SquaredError)
    if has_other_member and validation.n_units < MIN_BOOSTED_UNITS:
        return []
    if has_classes and not 1 < width <= MAX_BOOSTED_CLASSES:
        return []
    if validation.n_units < 2:
        raise ValueError(
            f"loss={ground.loss.name!r} needs more than 1 sample, or group, to hold out."
        )
    n_bags = n_bags_for(int(np.count_nonzero(target.weights)))
    return bags_of(validation.folds(n_bags, ground.seed, target.y[0] if has_classes else None))


def _fit(recipe: Recipe, examples: Examples, wishes: Wishes, seed: int, digest: int) -> Model:
    (schema, _), target, validation = examples
    if isinstance(wishes.loss, SquaredError):
        examples = without_slips(examples, seed, recipe.n_jobs)
    plain = Ground(examples, wishes.loss, recipe.directions, seed, local_threads(recipe.n_jobs))
    if isinstance(wishes.loss, SquaredError):
        plain = replace(plain, loss=loss_for_means(plain, wishes.deadline.share(0.1)))
    features, bags, lines = _make_features(plain, _bags_for(plain), wishes)
    ground, has_classes = widened(plain, features), target.task.classes is not None
    deadline = wishes.deadline.share(0.45 if validation.timeline else 0.9)
    n_rows = int(np.count_nonzero(target.weights))
    kinds = kinds_for(n_rows, has_classes) if bags else []
    tables, boosted, members = list(map(ground.table_for, bags)), [], []
    has_forest = not kinds or (has_classes and n_rows < FOREST_ROWS)
    n_members = len(kinds) + 1 if has_forest else len(kinds)
    for number in with_progress(range(n_members), recipe.progress, n_members, "member"):
        its_own = deadline.share(0.6 if number < n_members - 1 else 1)
        if number < len(kinds):
            boosted.append(Bagged(ground, kinds[number], bags, tables).grow(its_own))
            members.append(boosted_member(boosted[-1], digest))
        elif not members or deadline.left > 0:
            members.append(extra_trees(ground, recipe, lines, its_own))

    members, weights, offset = _blend(members, ground)
    link = _link_for(ground)
    predictions = link(offset + sum(x * y.scores for x, y in zip(weights, members, strict=True)))
    parts = tuple(y.part._replace(weight=x) for x, y in zip(weights, members, strict=True))
    model = Model(
        schema,
        target.task,
        parts,
        offset + weights @ [member.start for member in members],
        link,
        made=features.made,
        held_out={parts[0].forest.readout: HeldOut.of(target, predictions)},
    )
    if boosted:
        model = with_later(model, ground, boosted[0], lines, wishes.deadline.share(0.6))
    if has_classes:
        return model
    model = with_intervals(model, ground, predictions[:, 0], wishes.deadline.share(0.4))
    if validation.timeline and boosted:
        return with_errors_ahead(model, ground, boosted[0], lines, wishes.deadline.share(0.9))
    return model


def _fit_in_time(
    recipe: Recipe, examples: Examples, wishes: Wishes, seed: int, digest: int
) -> Model:
    """On as many rows as the time allows. A pilot with no time at all shows what a row costs."""
    _, target, validation = examples
    deadline, labels = wishes.deadline, None if target.labels is None else target.labels[0]

    def fit_share(share: float, recipe: Recipe, deadline: Deadline) -> Model:
        (rows,) = np.nonzero(validation.hold_out(share, seed, labels) & (target.weights > 0))
        some = examples.take(rows, keeps_time=True)
        model = _fit(recipe, some, wishes._replace(deadline=deadline), seed, digest)
        ((readout, found),) = model.held_out.items()
        predictions = np.full((len(target.weights), found.predictions.shape[1]), np.nan)
        predictions[rows] = found.predictions
        held_out = {readout: found._replace(predictions=predictions)}
        clock = model.clock and validation.timeline and validation.timeline.clock
        return replace(model, held_out=held_out, clock=clock)

    share = max(
        PILOT_ROWS / np.count_nonzero(target.weights), MIN_BOOSTED_UNITS / validation.n_units
    )
    if share > 0.5:
        return _fit(recipe, examples, wishes, seed, digest)
    before = deadline.left
    pilot = fit_share(share, replace(recipe, progress=None), Deadline.after(0))
    overhead = max(before - deadline.left, 1e-6) / share  # of all rows
    affordable = MOST_OVERHEAD * deadline.left / overhead
    if affordable < share / 2:
        return pilot
    deadline = Deadline.after(deadline.left - min(affordable, 1) * overhead / 4)
    if affordable < 1:
        return fit_share(max(affordable, share), recipe, deadline)
    return _fit(recipe, examples, wishes._replace(deadline=deadline), seed, digest)


def fit_auto(recipe: Recipe, examples: Examples, wishes: Wishes) -> Model:
    digest, repeats, sketch = marks_of(recipe, examples)
    fit = _fit if wishes.deadline == Deadline() else _fit_in_time
    model = fit(recipe, examples, wishes, draw_seed(recipe.random_state) >> 12, digest)
    return replace(model, repeats=repeats, sketch=sketch)
