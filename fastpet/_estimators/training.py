"""One call of `fit`: from an estimator's parameters and the user's data to its fitted state."""

import math
import warnings
from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.metrics import r2_score
from sklearn.utils import check_random_state
from tqdm.auto import tqdm

from .._data import vectors
from .._data.schema import Schema, learn_schema
from .._model.calibration import learn_calibration
from .._model.estimates import CALIBRATED, FREQUENCY, MEAN, Estimate
from .._model.forest import Forest
from .._model.tree import Labels, Tree
from .._threads import local_threads
from .._training.bags import Bagging, tree_seeds
from .._training.growth import CRITERIA, NO_LIMIT, Grown, Plan, Rules, grow_trees
from .._training.out_of_bag import OutOfBagSums, replay
from .._training.table import digest_rows, digest_vectors, rank_table
from .._types import Array, Data, Floats
from .fitted import Fitted, Origin, OutOfBag

MIN_MEAN_WEIGHT = 0.25

Growing = Generator[tuple[Grown, float], None, None]


def count_features(max_features: Any, n_features: int) -> int:
    if isinstance(max_features, Integral):
        return min(int(max_features), n_features)
    if isinstance(max_features, str):
        return max(int((math.sqrt if max_features == "sqrt" else math.log2)(n_features)), 1)
    return max(int((max_features or 1) * n_features), 1)


def count_rows(amount: Any, n_rows: int) -> int:
    return (
        min(int(amount), NO_LIMIT) if isinstance(amount, Integral) else math.ceil(amount * n_rows)
    )


def draw_seed(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**63, dtype=np.int64))


def warn_if_flattened(estimate: Estimate, forest: Forest) -> None:
    if estimate.mass and (mean := forest.class_totals.sum() / forest.n_counted) < MIN_MEAN_WEIGHT:
        warnings.warn(
            f"Weights count as rows, and these average {mean:.2g}, so estimate={estimate.name!r} "
            "is mostly its prior. Rescale the weights to average 1.",
            stacklevel=4,
        )


class Trainer:
    """Trains independent trees. A subclass overrides the steps in which its ensemble differs.

    An estimator has only the parameters that mean something for it; `option` fills in the rest.
    """

    def __init__(
        self,
        estimator: Any,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        groups: Data = None,
        known: tuple[Schema, Array | None, Floats] | None = None,
    ) -> None:
        """`known` has the schema, classes and class factors of a table; X is then some of its
        rows, encoded."""
        self.estimator = estimator
        if known is None:
            self.schema, self.rows = learn_schema(X, estimator.categorical_features)
        else:
            self.schema, self.rows = known[0], X
        n_rows = self.rows.size
        self.sample_weights = vectors.read_weights(sample_weight, n_rows)
        self.groups = vectors.read_groups(groups, n_rows)
        self.history: dict[str, Array] = {}

        self.classes: Array | None = None
        if estimator.criterion == "squared_error":
            self.y = vectors.read_targets(y, n_rows)
            self.class_factors, self.weights = np.ones(1), self.sample_weights
            return
        if known is None or known[1] is None:
            self.classes, self.y = vectors.read_labels(y, n_rows)
            totals = np.bincount(self.y, self.sample_weights, len(self.classes))
            self.class_factors = vectors.class_factors(estimator.class_weight, self.classes, totals)
        else:
            self.classes, self.class_factors = known[1], known[2]
            self.y = vectors.read_known_labels(y, n_rows, self.classes)
        self.weights = self.sample_weights
        if (self.class_factors != 1).any():
            self.weights = self.weights * self.class_factors[self.y]

    def option(self, name: str, default: Any = None) -> Any:
        return getattr(self.estimator, name, default)

    @cached_property
    def estimate(self) -> Estimate:
        if self.classes is None:
            return MEAN
        return Estimate.of(self.estimator.estimate, self.estimator.m, len(self.classes))

    @property
    def needs_out_of_bag(self) -> bool:
        return bool(self.option("oob_score")) or self.estimate == CALIBRATED

    def rules(self) -> Rules:
        estimator, n_rows = self.estimator, self.rows.size
        return Rules(
            criterion=CRITERIA[estimator.criterion],
            max_features=count_features(self.option("max_features"), self.schema.n_features),
            random_thresholds=self.option("splitter") == "random",
            n_best=self.option("n_best", 1),
            max_depth=min(estimator.max_depth or NO_LIMIT, NO_LIMIT),
            max_leaves=min(estimator.max_leaf_nodes or 0, NO_LIMIT),
            min_split_rows=count_rows(estimator.min_samples_split, n_rows),
            min_leaf_rows=count_rows(estimator.min_samples_leaf, n_rows),
            min_leaf_share=estimator.min_weight_fraction_leaf,
            min_decrease=estimator.min_impurity_decrease,
            ccp_alpha=estimator.ccp_alpha,
        )

    def bagging(self) -> Bagging:
        max_samples = self.option("max_samples")
        if self.option("bootstrap", False):
            return Bagging.of("bootstrap", self.weights, self.groups, max_samples)
        if max_samples is not None:
            raise ValueError("max_samples cannot be set with bootstrap=False.")
        return Bagging.of("all", self.weights, None)

    def check_rows_are_left_out(self, bagging: Bagging) -> None:
        if bagging.leaves_rows_out:
            return
        why = "this estimator, as it is set, leaves no rows out of its trees"
        if self.estimate == CALIBRATED:
            raise ValueError(
                f"estimate='calibrated' learns from out-of-bag rows, but {why}. Use bootstrap=True "
                "where that is a parameter, or fit with another estimate and then call "
                "calibrate(X, y) on held-out rows."
            )
        if self.option("oob_score") or self.option("estimation_set") == "out_of_bag":
            raise ValueError(f"Out-of-bag results need bootstrap=True or the like, but {why}.")

    def plan(self) -> Plan:
        rules, bagging = self.rules(), self.bagging()
        self.check_rows_are_left_out(bagging)
        n_threads = local_threads(self.option("n_jobs", 1))
        return Plan(
            rank_table(self.rows, self.schema.kinds, n_threads, rules.random_thresholds),
            self.y if self.classes is None else Labels.of(self.y, len(self.classes)),
            rules,
            self.weights,
            bagging,
            rows_digest=digest_rows(self.rows.X, self.y, n_threads),
            estimation_set=self.option("estimation_set", "in_bag"),
            balance_each_tree=self.option("class_weight") == "balanced_subsample",
            reports_leaves=self.needs_out_of_bag,
        )

    def grow(self, plan: Plan, seeds: list[int]) -> Growing:
        """Yield each tree with its weight in the ensemble."""
        return ((grown, 1.0) for grown in grow_trees(plan, seeds, self.option("n_jobs", 1)))

    def origin(self, plan: Plan, seed: int) -> Origin | None:
        bagging = plan.bagging
        units = np.zeros(len(self.weights)) if bagging.units is None else bagging.units
        setup = (
            f"{digest_vectors(self.weights, units)} {plan.estimation_set} {bagging.method} "
            f"{bagging.n_draws} {bagging.deviation}"
        )
        return Origin(seed, bagging, setup)

    def progress(self, items: Iterable[Any], total: int, unit: str = "tree") -> Iterable[Any]:
        if not self.option("verbose"):
            return items
        bar: Iterable[Any] = tqdm(items, type(self.estimator).__name__, total, unit=unit)
        return bar

    def repeats(self, earlier: Fitted, plan: Plan) -> bool:
        """Whether an earlier fit had this data, and drew and counted it in this way."""
        origin = self.origin(plan, 0)
        return (
            origin is not None
            and earlier.origin is not None
            and origin.setup == earlier.origin.setup
            and plan.rows_digest == earlier.forest.trees[0].rows_digest
            and self.schema.reads_like(earlier.schema)
            and np.array_equal(np.asarray(self.classes), np.asarray(earlier.classes))
        )

    def earlier_fit(self, plan: Plan) -> Fitted | None:
        """What `warm_start` grows on from."""
        earlier: Fitted | None = self.option("_fitted") if self.option("warm_start") else None
        if earlier is None:
            return None
        if earlier.changed_by or earlier.origin is None:
            raise ValueError(f"warm_start cannot follow {earlier.changed_by}. Fit afresh instead.")
        if not self.repeats(earlier, plan):
            raise ValueError(
                "warm_start needs the same rows, labels, weights and groups as the earlier fit, "
                "and the same way of drawing and counting them. To use new rows, see recount or "
                "fastpet.merge."
            )
        n_earlier, n_trees = len(earlier.forest.trees), self.option("n_estimators")
        if n_trees < n_earlier:
            raise ValueError(
                f"With warm_start, n_estimators={n_trees} must be at least {n_earlier}."
            )
        if n_trees == n_earlier:
            warnings.warn(
                "Warm-start fitting without increasing n_estimators does not fit new trees.",
                stacklevel=4,
            )
        return earlier

    def train(self) -> Fitted:
        plan = self.plan()
        earlier = self.earlier_fit(plan)
        seed = earlier.origin.seed if earlier and earlier.origin else None
        seed = draw_seed(self.estimator.random_state) if seed is None else seed
        trees = list(earlier.forest.trees) if earlier else []
        tree_weights = [1.0] * len(trees)
        seeds = tree_seeds(seed, self.option("n_estimators", 1))[len(trees) :]

        sums = OutOfBagSums(plan, self.estimate, self.groups) if self.needs_out_of_bag else None
        for tree in trees if sums else ():
            sums.add(replay(plan, tree))  # type: ignore[union-attr]
        with closing(self.grow(plan, seeds)) as growing:
            for grown, tree_weight in self.progress(growing, len(seeds)):
                trees.append(grown.tree)
                tree_weights.append(tree_weight)
                if sums:
                    sums.add(grown, tree_weight)

        fitted = self.assemble(trees, np.array(tree_weights), self.origin(plan, seed))
        return self.add_out_of_bag(fitted, sums) if sums else fitted

    def assemble(self, trees: list[Tree], tree_weights: Floats, origin: Origin | None) -> Fitted:
        labels = np.zeros(len(self.y), np.intp) if self.classes is None else self.y
        forest = Forest(
            tuple(trees),
            self.schema.kinds,
            class_totals=np.bincount(labels, self.weights, len(self.class_factors)),
            n_counted=int(np.count_nonzero(self.weights)),
            tree_weights=tree_weights,
            divisor=float(np.cumsum(tree_weights)[-1]),
        )
        warn_if_flattened(self.estimate, forest)
        return Fitted(
            self.schema, forest, self.classes, self.class_factors, origin, history=self.history
        )

    def add_out_of_bag(self, fitted: Fitted, sums: OutOfBagSums) -> Fitted:
        covered, means = sums.covered, sums.means()
        if self.option("oob_score") and not covered.all():
            warnings.warn(
                f"{np.count_nonzero(~covered)} rows were drawn by every tree. Their out-of-bag "
                "predictions are NaN and are left out of the score; use more trees.",
                stacklevel=4,
            )
        predictions = {self.estimate: means}
        if sums.pooled is not None:
            weights = self.sample_weights * covered
            if not weights.any():
                raise ValueError("No row was left out of any tree, so none can calibrate them.")
            n_jobs = self.option("n_jobs", 1)
            calibration = learn_calibration(means, sums.pooled, self.y, weights, n_jobs)
            fitted = replace(fitted, forest=replace(fitted.forest, calibration=calibration))
            if self.option("oob_score"):
                predictions = {FREQUENCY: means, CALIBRATED: calibration.apply(means, sums.pooled)}
        if not self.option("oob_score"):
            return fitted
        results = {key: OutOfBag(x, self.score(x, covered)) for key, x in predictions.items()}
        return replace(fitted, out_of_bag=results)

    def score(self, predictions: Floats, covered: Array) -> float:
        if not covered.any():
            return math.nan
        metric, truth = self.option("oob_score"), self.y[covered]
        if self.classes is None:
            return float((metric if callable(metric) else r2_score)(truth, predictions[covered, 0]))
        winners = predictions[covered].argmax(axis=1)
        if callable(metric):
            return float(metric(self.classes[truth], self.classes[winners]))
        return float(np.mean(winners == truth))
