"""Class labels, their numbers and their weights."""

from typing import Any

import numpy as np

from .._types import Array, Data, Floats
from .vectors import MAX_MAGNITUDE, distinct_values, read_columns, read_weights

MAX_CLASSES = 10_000


def learn_classes(column: Array) -> tuple[Array, Array]:
    """The classes, and each row's class as its place among them."""
    classes, labels = distinct_values(column, "y")
    if classes.dtype.kind == "f":
        if np.isinf(classes).any():
            raise ValueError("Input y contains infinity.")
        if (classes != np.round(classes)).any():
            raise ValueError("Unknown label type: continuous. Use a regressor for such targets.")
    if len(classes) > MAX_CLASSES:
        raise ValueError(f"y has {len(classes):,} classes; the limit is {MAX_CLASSES:,}.")
    return classes, labels


def _items(labels: Array) -> list[Any]:
    # As Python's numbers, huge integers compare exactly; but dates would lose their type.
    return list(labels) if labels.dtype.kind in "mM" else labels.tolist()


def find_labels(column: Array, classes: Array) -> Array:
    """Each row's place among the classes, or -1."""
    found, labels = distinct_values(column, "y")
    if isinstance(found[0], str) != isinstance(classes[0], str):
        raise ValueError(
            f"y has classes that the model does not know: {found[:5]}. Mix of label input types: "
            f"the model's are such as {classes[:2]}."
        )
    if found.dtype.kind == classes.dtype.kind == "M":
        found = found.astype(common := np.result_type(found, classes))
        classes = classes.astype(common)
    places = {label: place for place, label in enumerate(_items(classes))}
    return np.array([places.get(label, -1) for label in _items(found)], np.int32)[labels]


def known_labels(column: Array, classes: Array) -> Array:
    labels = find_labels(column, classes)
    if labels.min() < 0:
        new = np.unique(column[labels < 0])[:5]
        raise ValueError(f"y has classes that the model does not know: {new}.")
    return labels


def read_labels(y: Data, n_rows: int) -> tuple[Array, Array]:
    """`learn_classes` of a y that must be one column."""
    return learn_classes(read_columns(y, n_rows, 1)[0])


def accuracy(y: Data, predicted: Array, sample_weight: Data) -> float:
    """Unlike scikit-learn's, it takes any labels that `fit` does."""
    outputs = predicted.reshape(len(predicted), -1).T
    is_right = np.ones(len(predicted), bool)
    for truth, answers in zip(read_columns(y, len(predicted), len(outputs)), outputs, strict=True):
        classes, labels = distinct_values(answers, "the prediction")
        is_right &= find_labels(truth, classes) == labels
    return float(np.average(is_right, weights=read_weights(sample_weight, len(is_right))))


def balancing_factors(totals: Floats) -> Floats:
    """The factor for each class that makes their totals equal, and keeps their sum."""
    present = totals > 0
    return np.divide(totals.sum() / present.sum(), totals, np.ones(len(totals)), where=present)


def class_factors(class_weight: Any, classes: Array, totals: Floats) -> Floats:
    """What one output's `class_weight` multiplies each class by, given their sample weights."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str):
        return balancing_factors(totals)
    # As in scikit-learn, a key may be a label's spelling, or the number that a label spells.
    spelled = {str(key): factor for key, factor in class_weight.items()}
    given = [class_weight.get(label, spelled.get(str(label))) for label in _items(classes)]
    absent = [label for label, factor in zip(classes, given, strict=True) if factor is None]
    if absent and len(classes) - len(absent) != len(class_weight):
        raise ValueError(f"The classes, {np.array(absent)}, are not in class_weight.")
    factors = np.array([1 if factor is None else factor for factor in given], np.float64)
    if not ((factors >= 0) & (factors <= MAX_MAGNITUDE)).all():
        raise ValueError("The values of class_weight must be finite and not negative.")
    return factors
