"""Fast, exact forests of probability estimation trees, with scikit-learn's interface."""

from . import distributed, evaluation, export, inspection, plots
from ._estimators.adaptive import AdaptiveBaggingRegressor
from ._estimators.bagging import BaggedTreesClassifier, WaggedTreesClassifier
from ._estimators.boosting import AdaBoostM1Classifier, ArcX4Classifier
from ._estimators.extra_trees import ExtraTreesClassifier, ExtraTreesRegressor
from ._estimators.merging import merge
from ._estimators.random_forests import RandomForestClassifier, RandomForestRegressor
from ._estimators.randomised import (
    ObliqueForestClassifier,
    RandomSplitClassifier,
    RandomSubspaceClassifier,
)
from ._estimators.stacking import StackingClassifier
from ._estimators.trees import ClassifierView as ClassifierView  # pickles name the views here
from ._estimators.trees import DecisionTreeClassifier, DecisionTreeRegressor
from ._estimators.trees import RegressorView as RegressorView
from ._estimators.windowing import WindowingClassifier
from ._version import __version__
from .storage import load, save

__all__ = [
    "AdaBoostM1Classifier",
    "AdaptiveBaggingRegressor",
    "ArcX4Classifier",
    "BaggedTreesClassifier",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "ObliqueForestClassifier",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "RandomSplitClassifier",
    "RandomSubspaceClassifier",
    "StackingClassifier",
    "WaggedTreesClassifier",
    "WindowingClassifier",
    "__version__",
    "distributed",
    "evaluation",
    "export",
    "inspection",
    "load",
    "merge",
    "plots",
    "save",
]
