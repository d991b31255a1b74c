"""A forest's out-of-bag predictions, worked out again from its training rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import clone

from .._estimators.ensemble import leaves_rows_out, require_independent_trees
from .._estimators.tree_model import fitted_trees
from .._tasks.metrics import Metric
from .._training.fit import make_plan, repeats
from .._training.growth import replay
from .._training.out_of_bag import OutOfBagSums
from .._types import Array, Data, Floats

N_PARTS = 10  # of the rows, whose scores' spread gives a standard error


def check_forest(forest: Any, purpose: str) -> None:
    require_independent_trees(forest, purpose)
    if not leaves_rows_out(forest):
        raise ValueError(f"{purpose} needs out-of-bag rows, and so bootstrap=True or the like.")


class Replay:
    """If the forest is not fitted, a clone is fitted on the data."""

    def __init__(self, purpose: str, forest: Any, *data: Data) -> None:
        check_forest(forest, purpose)
        self.forest = forest if forest.__sklearn_is_fitted__() else clone(forest).fit(*data)
        self.fitted = fitted_trees(self.forest, purpose)
        if self.fitted.changed_by:
            raise ValueError(f"{self.fitted.changed_by} leaves no out-of-bag results.")
        table, self.target = self.forest._read(*data)
        self.plan = make_plan(self.forest._recipe(table, self.target), table, self.target)
        if not repeats(self.fitted, table, self.plan):
            raise ValueError(
                f"{purpose} needs the training rows, labels, weights and groups, in their order."
            )
        self.sums = OutOfBagSums(self.plan, self.forest._usable_readout())

    def steps(self) -> Iterator[None]:
        """Add the trees one by one."""
        for tree in self.fitted.forest.trees:
            self.sums.add(replay(self.plan, tree))
            yield

    def finish(self) -> "Replay":
        for _ in self.steps():
            pass
        return self

    def scored(self) -> tuple[Array, Array, Floats]:
        """The rows that can be scored so far, with their y and their predictions."""
        (rows,) = np.nonzero(self.sums.scored)
        (y,) = self.fitted.task.truths(self.target.y)
        return rows, y[..., rows], self.sums.predictions(self.fitted.forest.outputs)[rows]

    def loss(self, name: str, metric: Metric) -> tuple[float, float]:
        """Unweighted, as `oob_score_` is; and its standard error over samples of rows or groups."""
        rows, y, predictions = self.scored()
        if not len(rows):
            return np.nan, np.nan
        if name == "error_rate":
            predictions = self.fitted.task.decided(predictions, self.forest.threshold)
        ones, groups = np.ones(len(rows)), self.target.groups
        parts = (rows if groups is None else groups[rows]) % N_PARTS
        of_parts = [
            metric.loss(y[..., x], predictions[x], ones[x])
            for x in (parts == part for part in np.unique(parts))
        ]
        known = np.array(of_parts)[~np.isnan(of_parts)]
        error = known.std(ddof=1) / np.sqrt(len(known)) if len(known) > 1 else np.nan
        return metric.loss(y, predictions, ones), float(error)
