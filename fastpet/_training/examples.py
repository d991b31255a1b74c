"""All that a fit learns from."""

from typing import Any, NamedTuple

from .._data.schema import Table
from .._data.validation import Validation
from .._model.task import Target
from .._types import Array


class Examples(NamedTuple):
    table: Table
    target: Target
    validation: Validation

    def validated(self, time_column: Any) -> "Examples":
        """With copies and time looked for."""
        table, target, groups = self.table, self.target, self.validation.groups
        found = Validation.of(table, target.y, target.sample_weights, groups, time_column)
        return self._replace(validation=found)

    def take(self, rows: Array, keeps_clock: bool = False) -> "Examples":
        table, target = self.table, self.target
        return Examples(
            table._replace(rows=table.rows.take(rows)),
            target.task.target(target.y.take(rows, axis=1), target.sample_weights[rows]),
            self.validation.take(rows, keeps_clock),
        )
