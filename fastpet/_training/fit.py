"""One fit: from a recipe, a table and a target to all that is learned."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from .._data.schema import Table
from .._model.calibration import learn_calibration
from .._model.forest import Forest
from .._model.readouts import FREQUENCY, Output
from .._model.tree import Tree
from .._tasks.task import Target
from .._threads import local_threads
from .._types import Array, Floats
from .._warnings import warn
from .bags import Bagging, draw_seed, tree_seeds
from .fingerprints import digest_vectors, fingerprint, sketch_of
from .fitted import Fitted, Origin, OutOfBag
from .growth import Grown, Plan, replay
from .out_of_bag import OutOfBagSums
from .parallel import grow_trees
from .recipe import Recipe
from .table import rank_table

History = dict[str, Array]
Growing = Generator[tuple[Grown, float], None, None]
# Yields each tree with its weight in the ensemble, and may add to the history.
Scheme = Callable[[Plan, list[int], History], Growing]


def make_plan(recipe: Recipe, table: Table, target: Target) -> Plan:
    groups = None if recipe.method == "all" else target.groups
    bagging = Bagging.of(
        recipe.method, target.weights, groups, recipe.max_samples, recipe.deviation
    )
    if not bagging.leaves_rows_out:
        _refuse_out_of_bag(recipe)
    n_threads = local_threads(recipe.n_jobs)
    ranked = replace(rank_table(table, target.weights > 0, n_threads), directions=recipe.directions)
    ranked = ranked.with_singles() if recipe.rules.random_thresholds else ranked
    digest, hashes = fingerprint(table.rows.X, target.y, n_threads)
    return Plan(
        ranked.standardised(target.weights > 0) if recipe.rules.n_terms else ranked,
        target,
        recipe.rules,
        bagging,
        digest,
        recipe.estimation_set,
        recipe.subspace_size,
        recipe.balances_each_tree,
        reports_leaves=recipe.needs_out_of_bag,
        is_one_tree=recipe.is_one_tree,
        sketch=sketch_of(hashes, target.weights) if target.task.has_counts else None,
    )


def _refuse_out_of_bag(recipe: Recipe) -> None:
    why = "this estimator, as it is set, leaves no rows out of its trees"
    if recipe.readout.pools:
        raise ValueError(
            f"estimate='calibrated' learns from out-of-bag rows, but {why}. Use bootstrap=True "
            "where that is a parameter, or fit with another estimate and then call "
            "calibrate(X, y) on held-out rows."
        )
    if recipe.oob_score or recipe.estimation_set == "out_of_bag":
        raise ValueError(
            f"Out of bag estimation only available if bootstrap=True or the like, but {why}."
        )


def fit(recipe: Recipe, table: Table, target: Target, earlier: Fitted | None = None) -> Fitted:
    """Grow independent trees, or add to those of an `earlier` fit."""
    plan = make_plan(recipe, table, target)
    if earlier:
        seed = _seed_to_go_on_from(earlier, recipe, table, plan)
        trees = earlier.forest.trees
    else:
        seed, trees = draw_seed(recipe.random_state), ()

    def independently(plan: Plan, seeds: list[int], _: History) -> Growing:
        return ((grown, 1.0) for grown in grow_trees(plan, seeds, recipe.n_jobs))

    origin = Origin(seed, plan.bagging, _setup(plan))
    return replace(_grow(independently, recipe, table, plan, seed, trees), origin=origin)


def fit_in_sequence(scheme: Scheme, recipe: Recipe, table: Table, target: Target) -> Fitted:
    """Grow trees whose rows depend on the trees before them."""
    if recipe.readout.pools:
        raise ValueError(
            "Each of these trees depends on every row's label, so out-of-bag rows cannot "
            "calibrate them. Fit with another estimate, then call calibrate(X, y) on held-out rows."
        )
    if recipe.oob_score and target.groups is not None and recipe.method != "all":
        raise ValueError("Draws by weight take single rows, so oob_score cannot honour groups.")
    plan = make_plan(recipe, table, replace(target, groups=None))
    return _grow(scheme, recipe, table, plan, draw_seed(recipe.random_state), ())


def with_progress(items: Iterable[Any], recipe: Recipe, total: int, unit: str) -> Iterable[Any]:
    return tqdm(items, recipe.progress, total, unit=unit) if recipe.progress else items


def _grow(
    scheme: Scheme, recipe: Recipe, table: Table, plan: Plan, seed: int, earlier: tuple[Tree, ...]
) -> Fitted:
    trees, tree_weights = list(earlier), [1.0] * len(earlier)
    history: History = {}
    seeds = tree_seeds(seed, recipe.n_trees)[len(trees) :]
    sums = OutOfBagSums(plan, recipe.readout) if recipe.needs_out_of_bag else None
    if sums:
        for tree in trees:
            sums.add(replay(plan, tree))
    with closing(scheme(plan, seeds, history)) as growing:
        for grown, tree_weight in with_progress(growing, recipe, len(seeds), "tree"):
            trees.append(grown.tree)
            tree_weights.append(tree_weight)
            if sums:
                sums.add(grown, tree_weight)

    forest = assemble(trees, np.array(tree_weights), plan)
    fitted = Fitted(table.schema, forest, plan.target.task, history=history, sketch=plan.sketch)
    if sums and recipe.readout.pools:
        weights = plan.target.sample_weights * sums.covered
        if not weights.any():
            raise ValueError("No row was left out of any tree, so none can calibrate them.")
        forest = calibrated(forest, sums.means(), plan.target.y, weights, recipe.n_jobs)
        fitted = replace(fitted, forest=forest)
    return _with_scores(fitted, recipe, sums) if sums and recipe.oob_score else fitted


def assemble(trees: list[Tree], tree_weights: Floats, plan: Plan) -> Forest:
    return Forest(
        tuple(trees),
        plan.table.kinds,
        tuple(map(Output, plan.target.task.totals(plan.target))),
        n_counted=int(np.count_nonzero(plan.target.weights)),
        tree_weights=tree_weights,
        divisor=float(np.cumsum(tree_weights)[-1]),
        directions=plan.table.directions,
    )


def calibrated(
    forest: Forest, means: Iterable[tuple[Any, ...]], y: Array, weights: Floats, n_jobs: int | None
) -> Forest:
    """The forest with a calibration from each output's frequencies and pooled counts."""
    outputs = (
        Output(
            output.totals,
            learn_calibration(
                frequencies, pooled, labels, weights, n_jobs, forest.directions is not None
            ),
        )
        for output, (frequencies, pooled, *_), labels in zip(forest.outputs, means, y, strict=True)
    )
    return replace(forest, outputs=tuple(outputs))


def _with_scores(fitted: Fitted, recipe: Recipe, sums: OutOfBagSums) -> Fitted:
    if not sums.covered.all():
        warn(
            f"Some inputs do not have OOB scores: {np.count_nonzero(~sums.covered)} rows were "
            "drawn by every tree. Their out-of-bag predictions are NaN and are left out of the "
            "score; use more trees."
        )
    results = {
        readout: OutOfBag.of(
            sums.target,
            sums.predictions(fitted.forest.outputs, readout),
            recipe.oob_score,
            recipe.threshold,
        )
        for readout in [FREQUENCY] * recipe.readout.pools + [recipe.readout]
    }
    return replace(fitted, out_of_bag=results)


def _setup(plan: Plan) -> str:
    bagging = plan.bagging
    units = np.zeros(bagging.n_rows) if bagging.units is None else bagging.units
    return (
        f"{digest_vectors(plan.target.weights, units)} {plan.estimation_set} {bagging.method} "
        f"{bagging.n_draws} {bagging.deviation}"
    )


def repeats(earlier: Fitted, table: Table, plan: Plan) -> bool:
    """Whether an earlier fit had this data, and drew and counted it in this way."""
    return (
        earlier.origin is not None
        and _setup(plan) == earlier.origin.setup
        and plan.rows_digest == earlier.forest.trees[0].rows_digest
        and table.schema.reads_like(earlier.schema)
        and np.array_equal(np.asarray(plan.table.directions), np.asarray(earlier.forest.directions))
        and not plan.target.task.mismatch(earlier.task)
    )


def _seed_to_go_on_from(earlier: Fitted, recipe: Recipe, table: Table, plan: Plan) -> int:
    if earlier.changed_by or earlier.origin is None:
        raise ValueError(f"warm_start cannot follow {earlier.changed_by}. Fit afresh instead.")
    if not repeats(earlier, table, plan):
        raise ValueError(
            "warm_start needs the same rows, labels, weights and groups as the earlier fit, "
            "and the same constraints and way of drawing and counting them. "
            "To use new rows, see recount or fastpet.merge."
        )
    n_earlier = len(earlier.forest.trees)
    if recipe.n_trees < n_earlier:
        raise ValueError(
            f"n_estimators={recipe.n_trees} must be larger or equal to "
            f"len(estimators_)={n_earlier} when warm_start==True."
        )
    if recipe.n_trees == n_earlier:
        warn("Warm-start fitting without increasing n_estimators does not fit new trees.")
    return earlier.origin.seed
