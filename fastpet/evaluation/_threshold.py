"""Where to cut a probability, to decide between two classes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._estimators.access import trainer_of
from .._printing import as_frame
from .._types import Data, Floats
from ._out_of_bag import fitted_on, held_out_predictions

MAX_CALLS = 200  # of a user's metric

# From the weights of true and false positives, and of false and true negatives.
METRICS: dict[str, Callable[..., Floats]] = {
    "balanced_accuracy": lambda tp, fp, fn, tn: (tp / (tp + fn) + tn / (tn + fp)) / 2,
    "accuracy": lambda tp, fp, fn, tn: (tp + tn) / (tp + fp + fn + tn),
    "f1": lambda tp, fp, fn, tn: 2 * tp / (2 * tp + fp + fn),
    "matthews_corrcoef": lambda tp, fp, fn, tn: (
        (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))
    ),
}


@dataclass(frozen=True, eq=False, repr=False)
class ThresholdCurve:
    """The out-of-bag score at each threshold.

    Attributes
    ----------
    thresholds, scores : ndarray
        Higher scores are better. Given costs, a score is minus the mean cost.
    metric : str
    """

    thresholds: Floats
    scores: Floats
    metric: str

    @property
    def best(self) -> float:
        """The threshold with the highest score, for `set_params(threshold=...)`."""
        return float(self.thresholds[np.nanargmax(self.scores)])

    def __float__(self) -> float:
        return self.best

    def to_frame(self) -> Any:
        """A pandas frame with a row for each threshold."""
        return as_frame({"threshold": self.thresholds, self.metric: self.scores})

    def __repr__(self) -> str:
        score = np.nanmax(self.scores)
        return f"Best threshold {self.best:.4g}, with an out-of-bag {self.metric} of {score:.4g}"


def tune_threshold(
    forest: Any,
    X: Data,
    y: Data,
    metric: str | Callable[[Any, Any], float] = "balanced_accuracy",
    *,
    costs: Mapping[str, float] | None = None,
    sample_weight: Data = None,
    groups: Data = None,
    time_column: Any = "auto",
) -> ThresholdCurve:
    """Find the best `threshold` for two classes from out-of-bag rows. The forest is not changed.

    Where its bags part rows from their copies, a clone that keeps them together stands in.

    Parameters
    ----------
    forest : fastpet classifier that leaves rows out
        If it is not fitted, a clone is fitted on the data.
    X, y, sample_weight, groups
        As given to `fit`. Other rows are refused.
    metric : str or callable, default="balanced_accuracy"
        Or "accuracy", "f1", "matthews_corrcoef", or `metric(y_true, y_pred)`, to maximise.
    costs : dict, optional
        The costs of a "false_positive" and a "false_negative", in place of a metric. The second
        class is the positive one.
    time_column : "auto", str, int or None, default="auto"
        By default the estimator's own. Given one, the rows are predicted forward in time.

    Returns
    -------
    ThresholdCurve
        Its `best` is the one to use.
    """
    if costs is not None and (
        set(costs) != {"false_positive", "false_negative"} or not min(costs.values()) >= 0
    ):
        raise ValueError(
            "costs needs the keys 'false_positive' and 'false_negative', and no negative cost."
        )
    if not callable(metric) and metric not in METRICS:
        raise ValueError(f"metric must be one of {list(METRICS)} or a function, not {metric!r}.")
    trainer = trainer_of(forest, "tune_threshold")
    trainer = trainer if time_column == "auto" else replace(trainer, time_column=time_column)
    examples = trainer.read(X, y, sample_weight, groups).with_copies()
    classes = examples.target.task.classes
    if classes is None or examples.target.task.widths != (2,):
        raise ValueError("tune_threshold needs one output of exactly two classes.")
    fitted = fitted_on(forest, examples, "tune_threshold")
    rows, probabilities = held_out_predictions(trainer, examples, fitted, "tune_threshold")
    labels, weights = examples.target.y[0, rows], examples.validation.evidence()[rows]
    if len(np.unique(labels)) != 2:
        raise ValueError("tune_threshold needs out-of-bag rows of exactly two classes.")

    # The cuts lie between the distinct probabilities, and at both ends.
    distinct, places = np.unique(probabilities[:, 1], return_inverse=True)
    cuts = np.r_[0, (distinct[1:] + distinct[:-1]) / 2, [1.0] * int(distinct[-1] < 1)]
    tn, fn = (np.r_[0, np.cumsum(np.bincount(places, weights * (labels == k)))] for k in (0, 1))
    tp, fp, fn, tn = (x[: len(cuts)] for x in (fn[-1] - fn, tn[-1] - tn, fn, tn))
    if costs is not None:
        total = costs["false_positive"] * fp + costs["false_negative"] * fn
        return ThresholdCurve(cuts, -total / weights.sum(), "negative cost")
    if callable(metric):
        cuts = cuts[:: len(cuts) // MAX_CALLS + 1]
        extra = {} if sample_weight is None else {"sample_weight": weights}
        scores = [
            metric(classes[labels], classes[(probabilities[:, 1] >= cut) * 1], **extra)
            for cut in cuts
        ]
        return ThresholdCurve(cuts, np.array(scores, float), getattr(metric, "__name__", "score"))
    with np.errstate(invalid="ignore", divide="ignore"):
        return ThresholdCurve(cuts, METRICS[metric](tp, fp, fn, tn), metric)
