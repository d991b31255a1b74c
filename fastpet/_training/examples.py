"""All that a fit learns from."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from .._data.schema import Table
from .._data.validation import Validation
from .._model.task import Target
from .._types import Array, Floats, Rows, dense


class Examples(NamedTuple):
    table: Table
    target: Target
    validation: Validation

    def with_copies(self) -> "Examples":
        """With the copies among the rows found, so that they are held out together."""
        table, target, groups = self.table, self.target, self.validation.groups
        found = Validation.of(table, target.y, target.sample_weights, groups)
        return self._replace(validation=found)

    def evidence(self) -> Floats:
        """`Validation.evidence`, times the factors of the rows' classes."""
        given = self.target.sample_weights
        return self.validation.evidence() * (self.target.weights / np.where(given > 0, given, 1))

    def extended(self, rows: Rows, y: Array, weights: Floats) -> "Examples":
        """With more rows at the end, and no groups."""
        (schema, own), target = self.table, self.target
        if sp.issparse(own.X):
            X = sp.vstack([own.X, sp.csr_array(rows.X)], "csr")
        else:
            X = np.vstack([own.X, dense(rows.X)])
        weights = np.r_[target.sample_weights, weights]
        table = Table(schema, Rows(X, own.has_missing or rows.has_missing))
        return Examples(table, target.task.target(np.c_[target.y, y], weights), Validation(weights))

    def take(self, rows: Array) -> "Examples":
        table, target = self.table, self.target
        return Examples(
            table._replace(rows=table.rows.take(rows)),
            target.task.target(target.y.take(rows, axis=1), target.sample_weights[rows]),
            self.validation.take(rows),
        )
