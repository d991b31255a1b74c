"""The ensembles of Gatnar and Rozmus (2006) in which each step learns from the last."""

from dataclasses import field, replace

import numpy as np

from .._model.estimates import CALIBRATED
from .._training import sequential
from .._training.bags import Bagging, tree_seeds
from .._training.growth import Plan
from .._types import Array, Floats
from .family import Committee, LeavesRowsOut
from .fitted import Fitted
from .parameters import public, with_parameters
from .tasks import Classifier, EnsembleRegressor
from .training import Growing, Trainer, count_rows, draw_seed
from .trees import SingleTree


class _SequentialTrainer(Trainer):
    def bagging(self) -> Bagging:
        if self.estimate == CALIBRATED:
            raise ValueError(
                "Each of these trees depends on every row's label, so out-of-bag rows cannot "
                "calibrate them. Fit with another estimate, then call calibrate(X, y) on held-out "
                "rows."
            )
        resamples = self.option("mode") == "sampling"
        if resamples and self.groups is not None and self.option("oob_score"):
            raise ValueError("Draws by weight take single rows, so oob_score cannot honour groups.")
        return Bagging.of("bootstrap" if resamples else "all", self.weights, None)

    def origin(self, plan: Plan, seed: int) -> None:
        return None


class _BoostingTrainer(_SequentialTrainer):
    def grow(self, plan: Plan, seeds: list[int]) -> Growing:
        errors = []
        for grown, weight, error in sequential.boost(
            plan, seeds, self.option("mode") == "sampling"
        ):
            errors.append(error)
            yield grown, weight
        self.history["errors"] = np.array(errors)


@public
@with_parameters
class AdaBoostM1Classifier(LeavesRowsOut, Committee):
    """AdaBoost.M1 (Freund and Schapire, 1997; eq. 12 to 15), with probabilities by weighted vote.

    Boosting ends at a tree that makes no error, which an unpruned tree would be: hence the
    default `min_samples_leaf`. A tree that errs on half of the weight is dropped; weighting then
    ends, and sampling starts again from even weights. Only sampling leaves rows out, and as it
    draws the hard rows most, `oob_score_` is only a rough guide.

    Attributes
    ----------
    estimator_weights_, estimator_errors_ : ndarray of shape (n_trees,)
        Each tree's weight (eq. 13) and weighted error (eq. 14). The other attributes are those of
        `RandomForestClassifier`, without `estimators_samples_`.
    """

    n_estimators: int = field(default=100, kw_only=False)
    mode: str = "weighting"
    min_samples_leaf: float = 3
    max_features: float | str | None = None
    _trainer = _BoostingTrainer

    @property
    def estimator_weights_(self) -> Floats:
        return np.array(self._model.forest.tree_weights)

    @property
    def estimator_errors_(self) -> Floats:
        return np.array(self._model.history["errors"])


class _ArcingTrainer(_SequentialTrainer):
    def grow(self, plan: Plan, seeds: list[int]) -> Growing:
        return ((grown, 1.0) for grown in sequential.arc(plan, seeds))


@public
@with_parameters
class ArcX4Classifier(LeavesRowsOut, Committee):
    """Arc-x4 (Breiman, 1998; eq. 16): rows are drawn in proportion to 1 + misses^4.

    As the hard rows are drawn most, `oob_score_` is only a rough guide. The attributes are those
    of `RandomForestClassifier`, without `estimators_samples_`.
    """

    n_estimators: int = field(default=100, kw_only=False)
    max_features: float | str | None = None
    mode = "sampling"
    _trainer = _ArcingTrainer


class _WindowTrainer(_SequentialTrainer):
    def grow(self, plan: Plan, seeds: list[int]) -> Growing:
        size = self.estimator.initial_size
        size = size and count_rows(size, plan.bagging.n_units)
        grown, additions = sequential.grow_window(plan, seeds[0], size, self.estimator.increment)
        self.history["window"] = np.sort(np.concatenate(additions))
        self.history["sizes"] = np.cumsum([len(rows) for rows in additions])
        yield grown, 1.0


@public
@with_parameters
class WindowingClassifier(Classifier, SingleTree):
    """C4.5's windowing (Quinlan, 1993): one tree, on a sample that grows by the rows it gets wrong.

    It ends when every row outside the window is classified rightly. Leaves count the window.

    Attributes
    ----------
    window_ : ndarray
        The rows in the last window.
    window_sizes_ : ndarray
        The window's size in each round. The other attributes are those of `DecisionTreeClassifier`.
    """

    initial_size: float | None = None
    increment: int | None = None
    _trainer = _WindowTrainer

    @property
    def window_(self) -> Array:
        return np.array(self._model.history["window"])

    @property
    def window_sizes_(self) -> Array:
        return np.array(self._model.history["sizes"])


class _AdaptiveTrainer(Trainer):
    def train(self) -> Fitted:
        estimator = self.estimator
        size, n_stages = estimator.n_estimators, estimator.max_stages
        seeds = tree_seeds(draw_seed(estimator.random_state), size * n_stages)
        stage_seeds = [seeds[start : start + size] for start in range(0, len(seeds), size)]
        stages = sequential.bag_adaptively(self.plan(), stage_seeds, estimator.n_jobs)
        stage_trees, errors = zip(*self.progress(stages, n_stages, "stage"), strict=True)

        self.history["errors"] = np.array(errors)
        trees = [tree for stage in stage_trees[: np.argmin(errors) + 1] for tree in stage]
        fitted = self.assemble(trees, np.ones(len(trees)), None)
        # Trees are averaged within a stage, and stages are added.
        return replace(fitted, forest=replace(fitted.forest, divisor=float(size)))


@public
@with_parameters
class AdaptiveBaggingRegressor(EnsembleRegressor):
    """Adaptive bagging (Breiman, 1999; eq. 11): stages of bagging on out-of-bag residuals.

    It stops when the residuals' mean square passes 1.1 times its lowest, and keeps the stages up
    to the lowest.

    Attributes
    ----------
    n_stages_ : int
        The number of stages kept.
    stage_errors_ : ndarray
        The mean square of the out-of-bag residuals after each stage that was tried.
    """

    n_estimators: int = field(default=100, kw_only=False)
    max_stages: int = 10
    max_features: float | str | None = 1.0
    max_samples: float | None = None
    bootstrap = True
    _trainer = _AdaptiveTrainer

    @property
    def n_stages_(self) -> int:
        return int(np.argmin(self.stage_errors_)) + 1

    @property
    def stage_errors_(self) -> Floats:
        return np.array(self._model.history["errors"])
