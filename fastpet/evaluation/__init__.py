"""Score probabilities, compare estimates, and read out-of-bag error, on your own data."""

from .._recipes.causal.study import Estimate, Projection
from ._comparison import Comparison, WinLoss, compare_estimates, win_loss
from ._curves import ErrorCurve, oob_curve, tune_max_features
from ._metrics import brier_score, total_auc
from ._survival import concordance, integrated_brier_score
from ._threshold import ThresholdCurve, tune_threshold
from ._uplift import UpliftCurve, uplift_curve

__all__ = [
    "Comparison",
    "ErrorCurve",
    "Estimate",
    "Projection",
    "ThresholdCurve",
    "UpliftCurve",
    "WinLoss",
    "brier_score",
    "compare_estimates",
    "concordance",
    "integrated_brier_score",
    "oob_curve",
    "total_auc",
    "tune_max_features",
    "tune_threshold",
    "uplift_curve",
    "win_loss",
]
