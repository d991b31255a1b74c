"""What the readers of other libraries' boosters share."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from .._data.cells import as_level, read_cell
from .._data.columns import Column, category_of
from .._model.links import IDENTITY, Exp, Link, Sigmoid, Softmax
from .._model.model import Model
from .._model.task import Task
from .._tasks.classification import Classification
from .._tasks.regression import Regression
from .._types import Array

# What reading a damaged dump can raise.
_DAMAGE = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError)


class UnmatchedError(ValueError):
    """The model is whole, but fastpet could not give the same answers."""


class Imported(NamedTuple):
    model: Model
    parameters: dict[str, Any]  # of fastpet's estimator, such as its loss


@contextmanager
def reading(tool: str) -> Iterator[None]:
    try:
        yield
    except UnmatchedError as error:
        raise ValueError(f"{tool} cannot match {error}.") from None
    except _DAMAGE as error:
        raise ValueError(f"{tool} cannot read this model, which is damaged: {error}.") from None


class Levels(NamedTuple):
    """A categorical column, whose levels the other library knows by codes of its own."""

    column: Column
    codes: Array  # of each level, in the column's order

    @classmethod
    def of(cls, by_code: Mapping[int, Any], is_ordered: bool = False) -> "Levels":
        codes = {as_level(*read_cell(cell)): code for code, cell in by_code.items()}
        if len(codes) < len(by_code):
            raise UnmatchedError("a column in which two categories are the same value")
        column = category_of(codes, is_ordered)
        return cls(column, np.array([codes[level] for level in column.levels], np.int64))


def task_and_link(kind: str, n_scores: int, classes: Array | None) -> tuple[Task, Link]:
    """`kind` is "classes", "log" or "identity". Classes that have no labels are numbered."""
    if kind != "classes":
        if n_scores > 1:
            raise UnmatchedError("a model of several targets")
        return Regression(1), Exp() if kind == "log" else IDENTITY
    n_classes = max(n_scores, 2)
    labels = np.arange(n_classes) if classes is None else np.array(classes)
    if labels.shape != (n_classes,) or not np.array_equal(labels, np.unique(labels)):
        raise UnmatchedError(
            f"these classes to the model's {n_classes}. Give each label once, and sorted"
        )
    return Classification(
        (labels,), (np.ones(len(labels)),)
    ), Softmax() if n_scores > 1 else Sigmoid()
