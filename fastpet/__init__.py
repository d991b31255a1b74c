"""Fast forests of probability estimation trees, with scikit-learn's interface."""

from . import distributed, evaluation, export, inspection, plots
from ._estimators.adaptive import AdaptiveBaggingRegressor
from ._estimators.auto import AutoForestClassifier, AutoForestRegressor
from ._estimators.bagging import BaggedTreesClassifier, WaggedTreesClassifier
from ._estimators.causal import CausalForest
from ._estimators.converting import from_lightgbm, from_sklearn, from_xgboost
from ._estimators.extra_trees import ExtraTreesClassifier, ExtraTreesRegressor
from ._estimators.gradient_boosting import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from ._estimators.imputer import ForestImputer
from ._estimators.merging import merge
from ._estimators.quantiles import QuantileForestRegressor
from ._estimators.random_forests import RandomForestClassifier, RandomForestRegressor
from ._estimators.randomised import (
    ObliqueForestClassifier,
    RandomSplitClassifier,
    RandomSubspaceClassifier,
)
from ._estimators.ranker import HistGradientBoostingRanker
from ._estimators.reweighting import AdaBoostM1Classifier, ArcX4Classifier
from ._estimators.stacking import StackingClassifier
from ._estimators.survival import SurvivalForest
from ._estimators.trees import ClassifierView as ClassifierView  # pickles name the views here
from ._estimators.trees import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)
from ._estimators.trees import RegressorView as RegressorView
from ._estimators.unsupervised import IsolationForest, RandomTreesEmbedding
from ._estimators.windowing import WindowingClassifier
from ._tasks.own_loss import Loss
from ._version import __version__
from .storage import load, save

__all__ = [
    "AdaBoostM1Classifier",
    "AdaptiveBaggingRegressor",
    "ArcX4Classifier",
    "AutoForestClassifier",
    "AutoForestRegressor",
    "BaggedTreesClassifier",
    "CausalForest",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "ForestImputer",
    "HistGradientBoostingClassifier",
    "HistGradientBoostingRanker",
    "HistGradientBoostingRegressor",
    "IsolationForest",
    "Loss",
    "ObliqueForestClassifier",
    "QuantileForestRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "RandomSplitClassifier",
    "RandomSubspaceClassifier",
    "RandomTreesEmbedding",
    "StackingClassifier",
    "SurvivalForest",
    "WaggedTreesClassifier",
    "WindowingClassifier",
    "__version__",
    "distributed",
    "evaluation",
    "export",
    "from_lightgbm",
    "from_sklearn",
    "from_xgboost",
    "inspection",
    "load",
    "merge",
    "plots",
    "save",
]
