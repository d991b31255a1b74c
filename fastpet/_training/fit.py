"""Fit one forest: from a recipe and examples to a model."""

from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from .._data.fingerprints import digest_vectors, fingerprint, sketch_of
from .._data.schema import Schema
from .._data.validation import Repeats
from .._model.bags import Origin, draw_seed
from .._model.held_out import HeldOut
from .._model.model import Model, Part
from .._model.readouts import FREQUENCY
from .._model.tree import Tree
from .._threads import local_threads
from .._types import Array
from .._warnings import warn
from .calibrating import calibrated_forward, calibration_for
from .examples import Examples
from .forward import THRICE
from .growth import Grown, Plan, replay
from .out_of_bag import OutOfBagSums
from .parallel import grow_trees
from .recipe import Recipe

MIN_TRIAL_TREES = 10


def fit(recipe: Recipe, examples: Examples, earlier: Model | None = None) -> Model:
    """Grow independent trees, or add to those of an `earlier` fit."""
    plan = plan_for(recipe, examples)
    if earlier:
        seed = _seed_to_go_on_from(earlier, plan, examples.table.schema)
        trees = earlier.forest.trees
    else:
        seed, trees = draw_seed(recipe.random_state), ()
    seeds = plan.bagging.seeds(seed, recipe.n_trees)[len(trees) :]
    model = gather(grow_trees(plan, seeds), plan, examples, trees)
    if recipe.readout.pools:
        trial = trial_of(recipe, seed, len(THRICE))
        model = calibrated_forward(
            model, examples, lambda some: fit(trial, some).reading(recipe.readout)
        )
    origin = Origin(seed, plan.bagging, recipe.estimation_set, _setup(plan))
    return replace(model, origin=origin)


def trial_of(recipe: Recipe, seed: int, n_trials: int) -> Recipe:
    """For fits that only test a recipe, and together take about as long as it does."""
    return replace(
        recipe,
        n_trees=max(recipe.n_trees // n_trials, min(recipe.n_trees, MIN_TRIAL_TREES)),
        random_state=seed % 2**32,
        readout=FREQUENCY if recipe.readout.pools else recipe.readout,
        oob_score=False,
        progress=None,
    )


def plan_for(recipe: Recipe, examples: Examples) -> Plan:
    plan = replace(Plan.of(recipe, examples), reports_leaves=recipe.needs_out_of_bag)
    if plan.bagging.leaves_rows_out:
        return plan
    why = "this estimator, as it is set, leaves no rows out of its trees"
    if recipe.readout.pools:
        raise ValueError(
            f"estimate='calibrated' learns from out-of-bag rows, but {why}. Use bootstrap=True "
            "where that is a parameter, or fit with another estimate and then call "
            "calibrate(X, y) on held-out rows."
        )
    if recipe.oob_score or recipe.estimation_set == "out_of_bag":
        raise ValueError(f"Out-of-bag results need bootstrap=True or the like, but {why}.")
    return plan


def marks_of(recipe: Recipe, examples: Examples) -> tuple[int, Repeats, Array | None]:
    """What a model keeps of its rows, if it has no plan: their digest, repeats and sketch."""
    table, target, _ = examples
    digest, hashes = fingerprint(table.rows.X, target.y, local_threads(recipe.n_jobs))
    sketch = sketch_of(hashes, target.weights) if recipe.keeps_sketch else None
    return digest, examples.repeats(hashes), sketch


def with_progress(items: Iterable[Any], title: str | None, total: int, unit: str) -> Iterable[Any]:
    return tqdm(items, title, total, unit=unit) if title else items


def gather(
    growing: Generator[Grown, None, None],
    plan: Plan,
    examples: Examples,
    earlier: tuple[Tree, ...] = (),
) -> Model:
    """Make a model of trees as they come, with whatever the recipe wants of out-of-bag rows."""
    recipe, task = plan.recipe, plan.target.task
    trees, tree_weights = list(earlier), [1.0] * len(earlier)
    sums = OutOfBagSums(plan, recipe.readout) if recipe.needs_out_of_bag else None
    if sums:
        for tree in trees:
            sums.add(replay(plan, tree))
    with closing(growing):
        for grown in with_progress(growing, recipe.progress, recipe.n_trees - len(trees), "tree"):
            trees.append(grown.tree)
            tree_weights.append(grown.weight)
            if sums:
                sums.add(grown)

    model = Model(
        examples.table.schema,
        task,
        (Part(plan.forest_of(trees, np.array(tree_weights))),),
        link=task.link,
        repeats=examples.repeats(plan.row_hashes),
        sketch=sketch_of(plan.row_hashes, plan.target.weights) if recipe.keeps_sketch else None,
        threshold=recipe.threshold,
        n_jobs=recipe.n_jobs,
    )
    if sums is None:
        return model
    model = model.reading(recipe.readout)
    if recipe.readout.pools:
        evidence = examples.validation.evidence()
        calibration = calibration_for(model, sums.means(), plan.target, evidence)
        model = replace(model, calibration=calibration)
    return _with_scores(model, sums) if recipe.oob_score else model


def _with_scores(model: Model, sums: OutOfBagSums) -> Model:
    if not sums.covered.all():
        warn(
            f"Every tree drew {np.count_nonzero(~sums.covered)} of the rows, so their out-of-bag "
            "predictions are NaN and are left out of the score. Use more trees."
        )
    results, plan = {}, sums.plan
    for version in (model.uncalibrated(), model) if model.calibration else (model,):
        readout = version.forest.readout
        predictions = version.finish([sums.means(readout.pools)])
        results[readout] = HeldOut.of(
            plan.target, predictions, version.decide, plan.recipe.oob_score
        )
    return replace(model, held_out=results)


def _setup(plan: Plan) -> str:
    bagging = plan.bagging
    units = np.zeros(bagging.n_rows) if bagging.units is None else bagging.units
    method = bagging.method if bagging.strata is None else "by-class"
    return (
        f"{digest_vectors(plan.target.weights, units)} {plan.recipe.estimation_set} "
        f"{method} {bagging.n_draws} {bagging.deviation}"
    )


def follows(earlier: Model, plan: Plan, schema: Schema) -> bool:
    """Whether an earlier fit had this data, and drew and counted it in this way."""
    return (
        earlier.origin is not None
        and _setup(plan) == earlier.origin.setup
        and earlier.grew_on(plan.rows, plan.target.y)
        and schema.reads_like(earlier.schema)
        and np.array_equal(np.asarray(plan.table.directions), np.asarray(earlier.forest.directions))
        and not plan.target.task.mismatch(earlier.task)
    )


def _seed_to_go_on_from(earlier: Model, plan: Plan, schema: Schema) -> int:
    if earlier.changed_by or earlier.origin is None:
        raise ValueError(f"warm_start cannot follow {earlier.changed_by}. Fit afresh instead.")
    if not follows(earlier, plan, schema):
        raise ValueError(
            "warm_start needs the same rows, labels, weights and groups as the earlier fit, "
            "and the same constraints and way of drawing and counting them. "
            "To use new rows, see recount or fastpet.merge."
        )
    check_more_trees(plan.recipe.n_trees, len(earlier.forest.trees), "n_estimators")
    return earlier.origin.seed


def check_more_trees(n_wanted: int, n_earlier: int, parameter: str) -> None:
    if n_wanted < n_earlier:
        raise ValueError(
            f"warm_start only adds to a model, but {parameter} is {n_wanted} and the model already "
            f"has {n_earlier}."
        )
    if n_wanted == n_earlier:
        warn(f"warm_start has nothing to add, as the model already has {parameter}={n_wanted}.")
