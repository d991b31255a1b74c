"""Fast, exact forests of probability estimation trees, with scikit-learn's interface."""

from . import distributed, evaluation, export, inspection, plots
from ._estimators.family import (
    BaggedTreesClassifier,
    ObliqueForestClassifier,
    RandomSplitClassifier,
    RandomSubspaceClassifier,
    WaggedTreesClassifier,
)
from ._estimators.forests import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from ._estimators.merging import merge
from ._estimators.sequential import (
    AdaBoostM1Classifier,
    AdaptiveBaggingRegressor,
    ArcX4Classifier,
    WindowingClassifier,
)
from ._estimators.stacking import StackingClassifier
from ._estimators.trees import ClassifierView as ClassifierView  # pickles name the views here
from ._estimators.trees import DecisionTreeClassifier, DecisionTreeRegressor
from ._estimators.trees import RegressorView as RegressorView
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
