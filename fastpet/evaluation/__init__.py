"""Score probabilities, compare estimates, and read out-of-bag error, on your own data."""

from ._comparison import Comparison, WinLoss, compare_estimates, win_loss
from ._curves import ErrorCurve, oob_curve, tune_max_features
from ._metrics import brier_score, total_auc
from ._threshold import ThresholdCurve, tune_threshold

__all__ = [
    "Comparison",
    "ErrorCurve",
    "ThresholdCurve",
    "WinLoss",
    "brier_score",
    "compare_estimates",
    "oob_curve",
    "total_auc",
    "tune_max_features",
    "tune_threshold",
    "win_loss",
]
