"""Compare estimates on one data set, and methods over many."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import binomtest
from sklearn.base import clone

from .._data.sources import take_rows
from .._estimators.access import leaves_rows_out, trainer_of
from .._model.bags import draw_seed
from .._model.metrics import OF_CLASSES
from .._printing import as_frame, format_table
from .._recipes.any_classifier import LabelledTable, in_columns
from .._types import Array, Data, Floats

PAPER_ESTIMATES = ("vote", "frequency", "laplace", "m=1", "m=2", "m=n_classes")


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Cross-validated scores of several estimates. It prints as a table.

    Attributes
    ----------
    scores : dict
        `scores[metric][estimate]`, for "accuracy", "total_auc", "brier_score" and "log_loss".
    probabilities : dict
        For each estimate, the held-out probabilities of `rows`, with columns by `classes`.
    rows, y : ndarray
        The rows that were tested, in order and once for each test, and their labels.
    classes : ndarray
    """

    scores: dict[str, dict[str, float]]
    probabilities: dict[str, Floats]
    rows: Array
    y: Array
    classes: Array

    def to_frame(self) -> Any:
        """A pandas frame of the scores, with a row for each estimate."""
        return as_frame(self.scores)

    def __repr__(self) -> str:
        rows = [
            [name, *(f"{scores[name]:.4f}" for scores in self.scores.values())]
            for name in self.probabilities
        ]
        return format_table([["estimate", *self.scores], *rows])


def _read_estimate(forest: Any, estimate: Any) -> tuple[str, tuple[str, Any]]:
    """An estimate's label, and its arguments for `predict_proba`."""
    label = "=".join(map(str, estimate)) if isinstance(estimate, tuple) else str(estimate)
    if not label.startswith("m="):
        forest._check_value("estimate", label)
        return label, (label, None)
    m: Any = label.removeprefix("m=")
    m = float(m) if m.lstrip(".")[:1].isdigit() else m
    forest._check_value("m", m)
    return label, ("m", m)


def _score(labels: Array, probabilities: Floats, weights: Floats) -> dict[str, float]:
    if np.count_nonzero(np.bincount(labels, weights)) < 2:
        raise ValueError("The rows that were tested must have at least two classes.")
    found = {name: x.score(labels, probabilities, weights) for name, x in OF_CLASSES.items()}
    return {"accuracy": 1 - found.pop("error_rate"), "total_auc": found.pop("roc_auc"), **found}


def compare_estimates(
    forest: Any,
    X: Data,
    y: Data,
    cv: Any = 10,
    estimates: Iterable[Any] | None = None,
    *,
    groups: Data = None,
    sample_weight: Data = None,
    random_state: Any = 0,
) -> Comparison:
    """Cross-validate several estimates on the same trees, with one fit a fold.

    Predictions are pooled over the folds and then scored. A class that a training fold lacks gets
    probability zero. Log loss clips at float64's epsilon, as scikit-learn's does.

    Parameters
    ----------
    forest : fastpet classifier made of trees
        It is cloned, not changed.
    X : table of shape (n_rows, n_features)
    y : array-like of shape (n_rows,)
    cv : int, splitter or iterable of splits, default=10
        A number means shuffled, stratified folds that keep groups and copies together.
    estimates : iterable, optional
        Of "vote", "frequency", "laplace", "calibrated", "m", and such as "m=5" or ("m", 5). By
        default Boström's six, and the calibrated one if the forest leaves rows out.
    groups, sample_weight : array-like of shape (n_rows,), optional
        For `fit`; groups also for the splitter, and weights for the scores.
    random_state : int, RandomState or None, default=0
        For the shuffle, where `cv` is a number.

    Returns
    -------
    Comparison
    """
    trainer = trainer_of(forest, "compare_estimates")
    if "estimate" not in forest.get_params():
        raise TypeError(
            f"compare_estimates needs leaves that count classes, unlike {trainer.name}'s."
        )
    if estimates is None:
        estimates = [*PAPER_ESTIMATES, "calibrated"] if leaves_rows_out(forest) else PAPER_ESTIMATES
    estimates = [estimates] if isinstance(estimates, str) else estimates
    chosen = dict(_read_estimate(forest, estimate) for estimate in estimates)
    if not chosen:
        raise ValueError("estimates is empty.")
    template = clone(forest).set_params(estimate="calibrated" if "calibrated" in chosen else "vote")
    table = LabelledTable(X, y, sample_weight, groups)
    table.validate(None)

    tests, folds = [], []
    for train, test in table.splits(cv, draw_seed(random_state)):
        fitted, X_test = table.fit(template, train), take_rows(X, test)
        predictions = (fitted.predict_proba(X_test, *how) for how in chosen.values())
        folds.append([in_columns(x, fitted.classes_, table.classes) for x in predictions])
        tests.append(test)
    if not tests:
        raise ValueError("cv gave no splits.")
    order = np.argsort(np.concatenate(tests), kind="stable")
    rows = np.concatenate(tests)[order]
    pooled = dict(zip(chosen, np.concatenate(folds, axis=1)[:, order], strict=True))

    labels = table.labels[rows]
    weights = np.ones(len(rows)) if table.weights is None else table.weights[rows]
    scores: dict[str, dict[str, float]] = {}
    for name, probabilities in pooled.items():
        for metric, score in _score(labels, probabilities, weights).items():
            scores.setdefault(metric, {})[name] = score
    return Comparison(scores, pooled, rows, table.classes[labels], table.classes)


@dataclass(frozen=True, repr=False)
class WinLoss:
    """Wins and losses between methods. It prints as Boström's Table 1.

    Attributes
    ----------
    wins : dict
        `wins[a][b]` is the number of data sets on which `a` beats `b`; its losses are `wins[b][a]`.
    p_values : dict
        `p_values[a][b]` is the two-sided sign test's, with ties left out.
    """

    wins: dict[Any, dict[Any, int]]
    p_values: dict[Any, dict[Any, float]]

    def to_frame(self) -> Any:
        """A pandas frame with a row for each ordered pair of methods."""
        pairs = [(a, b) for a in self.wins for b in self.wins if a != b]
        return as_frame(
            {
                "method": [a for a, _ in pairs],
                "other": [b for _, b in pairs],
                "wins": [self.wins[a][b] for a, b in pairs],
                "losses": [self.wins[b][a] for a, b in pairs],
                "p_value": [self.p_values[a][b] for a, b in pairs],
            }
        )

    def __repr__(self) -> str:
        def cell(a: Any, b: Any) -> str:
            return f"{self.wins[a][b]}/{self.wins[b][a]} ({self.p_values[a][b]:.2g})"

        rows = [[a, *("-" if a == b else cell(a, b) for b in self.wins)] for a in self.wins]
        return format_table([["wins/losses (p)", *self.wins], *rows])


def win_loss(scores: Any, greater_is_better: bool = True) -> WinLoss:
    """Count each method's wins against each other over many data sets, with sign tests.

    Parameters
    ----------
    scores : dict or data frame
        For each method, or column, its scores on the same data sets in the same order.
    greater_is_better : bool, default=True
        False for a Brier score or a loss.

    Returns
    -------
    WinLoss
    """
    try:
        names = list(getattr(scores, "column_names", getattr(scores, "columns", scores)))
        columns = {name: np.asarray(scores[name], np.float64) for name in names}
    except (TypeError, ValueError, LookupError) as error:
        raise ValueError(
            f"scores must be a dict or a frame with a column of numbers for each method: {error}"
        ) from None
    if len(columns) < 2 or len({column.shape for column in columns.values()}) > 1:
        raise ValueError("win_loss needs at least two methods, with one score for each data set.")
    if lacking := [name for name, column in columns.items() if np.isnan(column).any()]:
        raise ValueError(f"These methods have missing scores: {lacking}.")

    beats = np.greater if greater_is_better else np.less
    wins = {a: {b: int(beats(columns[a], columns[b]).sum()) for b in names} for a in names}

    def sign_test(won: int, lost: int) -> float:
        return float(binomtest(won, won + lost).pvalue) if won + lost else 1.0

    return WinLoss(wins, {a: {b: sign_test(wins[a][b], wins[b][a]) for b in names} for a in names})
