"""Boström's two measures of probabilities."""

import numpy as np

from .._data.labels import known_labels, read_labels
from .._data.vectors import read_columns, read_weights
from .._model.metrics import OF_CLASSES
from .._types import Array, Data, Floats


def read_predictions(y: Data, probabilities: Data, classes: Data) -> tuple[Array, Floats]:
    """Each row's class as a column number, and the probabilities as rows by classes."""
    values = np.asarray(probabilities, np.float64)
    if values.ndim == 1:
        values = np.column_stack([1 - values, values])
    if values.ndim != 2 or not values.size or not (np.abs(values - 0.5) <= 0.5 + 1e-6).all():
        raise ValueError("The probabilities must be rows by classes, in [0, 1], with no NaN.")
    if classes is None:
        classes, labels = read_labels(y, len(values))
    else:
        labels = known_labels(read_columns(y, len(values), 1)[0], np.asarray(classes))
    if len(classes) != values.shape[1]:
        raise ValueError(
            f"There are {len(classes)} classes, but probabilities for {values.shape[1]}. "
            "Say which class each column is, with classes=model.classes_."
        )
    return labels, values


def total_auc(
    y: Data, probabilities: Data, classes: Data = None, sample_weight: Data = None
) -> float:
    """The area under the ROC curve of each class against the rest, weighted by prevalence.

    Parameters
    ----------
    y : array-like of shape (n_rows,)
        The true labels, of at least two classes.
    probabilities : array-like of shape (n_rows, n_classes)
        Or, of two classes, the second one's alone.
    classes : array-like, optional
        The class of each column; by default the sorted labels of `y`.
    sample_weight : array-like of shape (n_rows,), optional

    Returns
    -------
    float
        From 0 to 1; higher is better.
    """
    labels, values = read_predictions(y, probabilities, classes)
    weights = read_weights(sample_weight, len(labels))
    if np.count_nonzero(np.bincount(labels, weights)) < 2:
        raise ValueError("The area under the ROC curve needs rows of at least two classes.")
    return OF_CLASSES["roc_auc"].score(labels, values, weights)


def brier_score(
    y: Data, probabilities: Data, classes: Data = None, sample_weight: Data = None
) -> float:
    """The mean squared error of the probabilities, summed over classes.

    On two classes that is twice scikit-learn's `brier_score_loss`.

    Parameters
    ----------
    y, probabilities, classes, sample_weight
        As for `total_auc`.

    Returns
    -------
    float
        From 0 to 2; lower is better.
    """
    labels, values = read_predictions(y, probabilities, classes)
    return OF_CLASSES["brier_score"].score(labels, values, read_weights(sample_weight, len(labels)))
