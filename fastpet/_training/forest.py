"""A forest's trainer, which turns parameters into a recipe, and its trees into a model."""

import math
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from .._data.fingerprints import digest_vectors
from .._data.schema import Schema
from .._model.bags import Origin, draw_seed
from .._model.model import Model, Part, Serving
from .._model.readouts import MEAN, Readout
from .._model.record import FitRecord, Fitted, HeldOut
from .._model.tree import Tree
from .._tasks.classification import Classification, balanced
from .._warnings import warn
from .calibrating import calibration_for
from .examples import Examples
from .growth import Grown, Plan, replay
from .out_of_bag import OutOfBagSums
from .parallel import grow_trees
from .recipe import NO_LIMIT, Recipe, Rules
from .trainer import Trainer, check_more_trees, with_progress

# The parameters that shape one tree. A fit records them, and its trees show them.
TREE_PARAMETERS = (
    "criterion",
    "splitter",
    "max_depth",
    "min_samples_split",
    "min_samples_leaf",
    "min_weight_fraction_leaf",
    "max_features",
    "max_leaf_nodes",
    "min_impurity_decrease",
    "ccp_alpha",
)
# Friedman's improvement is the decrease in squared error, by another formula.
CRITERION_SYNONYMS = {"log_loss": "entropy", "friedman_mse": "squared_error"}


def count_features(max_features: Any, n_features: int) -> int:
    if isinstance(max_features, Integral):
        return min(int(max_features), n_features)
    if isinstance(max_features, str):
        return max(int((math.sqrt if max_features == "sqrt" else math.log2)(n_features)), 1)
    return max(int((max_features or 1) * n_features), 1)


def count_rows(amount: Any, n_rows: int) -> int:
    if isinstance(amount, Integral):
        return min(int(amount), NO_LIMIT)
    return math.ceil(float(amount) * n_rows)


@dataclass(frozen=True, kw_only=True)
class ForestTrainer(Trainer):
    """The defaults grow one exact tree on all rows."""

    criterion: str = "squared_error"
    splitter: str = "best"
    exact: bool = True
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: float | str | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    n_best: int = 1
    n_combinations: int = 0
    combination_size: int = 0

    n_estimators: int | None = None  # None for a single tree, which is no ensemble
    bootstrap: bool = False
    max_samples: float | None = None
    distribution: str | None = None  # of the rows' weights, in place of a bootstrap
    noise: float = 0.0
    draws_subspaces: bool = False  # `max_features` once for each tree

    class_weight: Any = None
    estimate: str | None = None  # None where leaves keep no counts
    m: float | str = 2.0
    estimation_set: str = "in_bag"
    oob_score: bool | str | Callable[[Any, Any], float] = False

    @property
    def has_independent_trees(self) -> bool:
        """Which grow in parallel, and can be merged."""
        return self.n_estimators is not None

    @property
    def leaves_rows_out(self) -> bool:
        """Whether its trees have rows whose targets played no part in them."""
        return bool(self.bootstrap) or self.distribution == "gaussian"

    @property
    def learns_from_held_out(self) -> bool:
        return self.estimate == "calibrated"

    @property
    def tree_settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in TREE_PARAMETERS}

    def rules(self, examples: Examples) -> Rules:
        n_rows, n_features = examples.table.rows.size, examples.table.schema.n_features
        return Rules(
            criterion=CRITERION_SYNONYMS.get(self.criterion, self.criterion),
            max_features=self.n_combinations or count_features(self.max_features, n_features),
            random_thresholds=self.splitter == "random",
            exact=bool(self.exact),
            n_terms=min(self.combination_size, n_features),
            n_best=self.n_best,
            max_depth=min(self.max_depth or NO_LIMIT, NO_LIMIT),
            max_leaves=min(self.max_leaf_nodes or 0, NO_LIMIT),
            min_split_rows=count_rows(self.min_samples_split, n_rows),
            min_leaf_rows=count_rows(self.min_samples_leaf, n_rows),
            min_leaf_share=self.min_weight_fraction_leaf,
            min_decrease=self.min_impurity_decrease,
            ccp_alpha=self.ccp_alpha * (1 + 1e-9),  # so that an alpha of the pruning path prunes
        )

    def recipe(self, examples: Examples) -> Recipe:
        task, rules, readout = examples.target.task, self.rules(examples), MEAN
        if self.max_samples is not None and not self.bootstrap:
            raise ValueError("max_samples is the size of a bootstrap, so it needs bootstrap=True.")
        is_by_class = self.class_weight == "balanced_bootstrap"
        if is_by_class and (not self.bootstrap or task.n_outputs > 1):
            raise ValueError(
                "class_weight='balanced_bootstrap' needs a forest with bootstrap=True, and one "
                "output. Otherwise, use 'balanced'."
            )
        if self.estimate and isinstance(task, Classification):
            readout = task.readout(self.estimate, self.m)
        return Recipe(
            rules,
            self.n_estimators or 1,
            self.random_state,
            method=self.distribution or ("bootstrap" if self.bootstrap else "all"),
            max_samples=self.max_samples,
            deviation=self.noise,
            is_by_class=is_by_class,
            subspace_size=rules.max_features if self.draws_subspaces else None,
            reweigh=balanced if self.class_weight == "balanced_subsample" else None,
            estimation_set=self.estimation_set,
            readout=readout,
            oob_score=self.oob_score,
            threshold=self.threshold,
            directions=self.directions(examples),
            is_one_tree=self.n_estimators is None,
            n_jobs=self.n_jobs,
            progress=self.progress,
        )

    def train(self, examples: Examples) -> Fitted:
        recipe = self.recipe(examples)
        plan = plan_for(recipe, examples)
        if self.earlier:
            seed = _seed_to_go_on_from(self.earlier, plan, examples.table.schema)
            trees = self.earlier.model.forest.trees
        else:
            seed, trees = draw_seed(recipe.random_state), ()
        seeds = plan.bagging.seeds(seed, recipe.n_trees)[len(trees) :]
        fitted = gather(grow_trees(plan, seeds), plan, examples, trees)
        return fitted.noting(origin=Origin(seed, plan.bagging, recipe.estimation_set, _setup(plan)))

    def finish(self, fitted: Fitted, examples: Examples) -> Fitted:
        fitted.model.forest.warn_if_flattened(fitted.model.forest.readout)
        return super().finish(fitted, examples).noting(settings=self.tree_settings)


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


def gather(
    growing: Generator[Grown, None, None],
    plan: Plan,
    examples: Examples,
    earlier: tuple[Tree, ...] = (),
) -> Fitted:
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

    forest = plan.forest_of(trees, np.array(tree_weights))
    serving = Serving(threshold=recipe.threshold, n_jobs=recipe.n_jobs)
    model = Model(examples.table.schema, task, (Part(forest),), link=task.link, serving=serving)
    model = model.reading(recipe.readout) if recipe.readout.gives_shares else model
    if sums is None:
        return Fitted(model)
    if recipe.readout.pools:
        evidence = examples.validation.evidence()
        calibration = calibration_for(model, sums.means(), plan.target, evidence)
        model = replace(model, calibration=calibration)
    return Fitted(model, FitRecord(_held_out(model, sums) if recipe.oob_score else {}))


def _held_out(model: Model, sums: OutOfBagSums) -> dict[Readout, HeldOut]:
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
    return results


def _setup(plan: Plan) -> str:
    bagging = plan.bagging
    units = np.zeros(bagging.n_rows) if bagging.units is None else bagging.units
    method = bagging.method if bagging.strata is None else "by-class"
    return (
        f"{digest_vectors(plan.target.weights, units)} {plan.recipe.estimation_set} "
        f"{method} {bagging.n_draws} {bagging.deviation}"
    )


def follows(earlier: Fitted, plan: Plan, schema: Schema) -> bool:
    """Whether an earlier fit had this data, and drew and counted it in this way."""
    model, origin = earlier.model, earlier.record.origin
    return (
        origin is not None
        and _setup(plan) == origin.setup
        and earlier.grew_on(plan.rows, plan.target.y)
        and schema.reads_like(model.schema)
        and np.array_equal(np.asarray(plan.table.directions), np.asarray(model.forest.directions))
        and not plan.target.task.mismatch(model.task)
    )


def _seed_to_go_on_from(earlier: Fitted, plan: Plan, schema: Schema) -> int:
    model, record = earlier
    if record.changed_by or record.origin is None:
        raise ValueError(f"warm_start cannot follow {record.changed_by}. Fit afresh instead.")
    if not follows(earlier, plan, schema):
        raise ValueError(
            "warm_start needs the same rows, labels, weights and groups as the earlier fit, "
            "and the same constraints and way of drawing and counting them. "
            "To use new rows, see recount or fastpet.merge."
        )
    check_more_trees(plan.recipe.n_trees, len(model.forest.trees), "n_estimators")
    return record.origin.seed
