"""The other ensembles of independent trees in Gatnar and Rozmus (2006)."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from .._training.bags import Bagging
from .._training.growth import Plan, Rules
from .forests import IndependentTrees
from .parameters import public, with_parameters
from .tasks import EnsembleClassifier
from .training import Trainer, count_features


@with_parameters
class Committee(EnsembleClassifier):
    """Trees that vote (eq. 10), each by the rows and weights that it grew on."""

    estimate: str = "vote"


@with_parameters
class LeavesRowsOut:
    oob_score: bool | Callable[[Any, Any], float] = False
    estimation_set: str = "in_bag"


@public
@with_parameters
class BaggedTreesClassifier(IndependentTrees, LeavesRowsOut, Committee):
    """Bagging (Breiman, 1996): trees on bootstraps, with every feature tried at every node.

    The attributes are those of `RandomForestClassifier`.
    """

    max_samples: float | None = None
    bootstrap = True


class _WaggingTrainer(Trainer):
    def bagging(self) -> Bagging:
        method, noise = self.estimator.distribution, self.estimator.noise
        return Bagging.of(method, self.weights, self.groups, deviation=noise)


@public
@with_parameters
class WaggedTreesClassifier(IndependentTrees, LeavesRowsOut, Committee):
    """Wagging (Bauer and Kohavi, 1999): trees on all rows, with random weights.

    Each tree's weights are rescaled to the rows' original total. A row whose Gaussian weight is
    cut to zero is out of that tree's bag; exponential weights leave no row out. The attributes
    are those of `RandomForestClassifier`.
    """

    distribution: str = "gaussian"
    noise: float = 2.0
    _trainer = _WaggingTrainer


class _SubspaceTrainer(Trainer):
    def plan(self) -> Plan:
        size = count_features(self.estimator.max_features, self.schema.n_features)
        return replace(super().plan(), subspace_size=size)


@public
@with_parameters
class RandomSubspaceClassifier(IndependentTrees, Committee):
    """Random subspaces (Ho, 1998): each tree takes all rows, and its own draw of the features.

    `max_features` is drawn once for each tree, not at each node. The attributes are those of
    `RandomForestClassifier`, without the out-of-bag ones.
    """

    max_features: float | str | None = 0.5
    _trainer = _SubspaceTrainer


@public
@with_parameters
class RandomSplitClassifier(IndependentTrees, Committee):
    """Random split selection (Dietterich and Kong, 1995): each node draws one of its best splits.

    Every tree takes all rows, and several of the best splits may be on one feature. The
    attributes are those of `RandomForestClassifier`, without the out-of-bag ones.
    """

    n_best: int = 20


class _ObliqueTrainer(Trainer):
    def rules(self) -> Rules:
        n_terms = min(self.estimator.combination_size, self.schema.n_features)
        return super().rules()._replace(max_features=self.estimator.n_combinations, n_terms=n_terms)

    def plan(self) -> Plan:
        plan = super().plan()
        return replace(plan, table=plan.table.standardised(self.weights > 0))


@public
@with_parameters
class ObliqueForestClassifier(IndependentTrees, LeavesRowsOut, EnsembleClassifier):
    """Forest-RC (Breiman, 2001): splits on random linear combinations of standardised features.

    Each node draws `n_combinations` sums of `combination_size` features, with coefficients
    uniform in [-1, 1], and takes the best threshold of the best sum. A categorical feature
    enters as the indicator of one level, drawn from the node's rows. A missing value adds nothing
    to a sum, as the feature's mean would. Where no sum can split a node, single features are
    tried. The attributes are those of `RandomForestClassifier`.
    """

    n_combinations: int = 8
    combination_size: int = 3
    bootstrap: bool = True
    max_samples: float | None = None
    estimation_set: str = "all"
    _trainer = _ObliqueTrainer
