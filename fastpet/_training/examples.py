"""All that a fit learns from."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from .._data.columnar import Columnar
from .._data.schema import Table
from .._data.validation import Validation
from .._model.task import Target
from .._threads import local_threads
from .._types import Array, Floats, Rows, dense


class Examples(NamedTuple):
    table: Table
    target: Target
    validation: Validation

    def with_copies(self, n_jobs: int | None = 1) -> "Examples":
        """With the copies among the rows found, so that they are held out together."""
        table, target, groups = self.table, self.target, self.validation.groups
        found = Validation.of(table, target.y, target.sample_weights, groups, local_threads(n_jobs))
        return self._replace(validation=found)

    def evidence(self) -> Floats:
        """`Validation.evidence`, times the factors of the rows' classes."""
        given = self.target.sample_weights
        return self.validation.evidence() * (self.target.weights / np.where(given > 0, given, 1))

    def with_offsets(self, offsets: Floats | None) -> "Examples":
        return self._replace(target=replace(self.target, offsets=offsets))

    def extended(self, more: "Examples") -> "Examples":
        """With more rows at the end. Groups are kept only if both have them."""
        (schema, own), target, rows = self.table, self.target, more.table.rows
        if sp.issparse(own.X):
            X = sp.vstack([own.X, sp.csr_array(rows.X)], "csr")
        elif isinstance(own.X, Columnar):
            X = own.X.followed_by(dense(rows.X))
        else:
            X = np.vstack([own.X, dense(rows.X)])
        weights = np.r_[target.sample_weights, more.target.sample_weights]
        first, second = self.validation.groups, more.validation.groups
        groups = None if first is None or second is None else np.r_[first, first.max() + 1 + second]
        table = Table(schema, Rows(X, own.has_missing or rows.has_missing))
        whole = Examples(
            table,
            target.task.target(np.c_[target.y, more.target.y], weights),
            Validation(weights, groups),
        )
        return whole.with_offsets(
            None if target.offsets is None else np.c_[target.offsets, more.target.offsets]
        )

    def take(self, rows: Array) -> "Examples":
        table, target = self.table, self.target
        some = Examples(
            table._replace(rows=table.rows.take(rows)),
            target.task.target(target.y.take(rows, axis=1), target.sample_weights[rows]),
            self.validation.take(rows),
        )
        return some.with_offsets(
            None if target.offsets is None else target.offsets.take(rows, axis=1)
        )
