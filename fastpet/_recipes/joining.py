"""Join plain models that were fitted apart."""

from dataclasses import replace

import numpy as np

from .._data.cells import DESCRIPTIONS, EMPTY
from .._data.schema import Schema, describe_mismatch, join_schemas
from .._model.model import Model, Part
from .._model.new_levels import with_more_levels
from .._model.record import FitRecord, Fitted
from .._model.task import Task
from .._model.tree import Tree
from .time.model import with_drift_of


def _column_mismatch(first: Schema, other: Schema) -> str:
    if first.names and other.names and first.names != other.names:
        return describe_mismatch(first.names, other.names)
    if first.n_features != other.n_features:
        return f"One has {first.n_features} columns, and the other {other.n_features}."
    if first.names != other.names:
        return "Only one has column names."
    for index in sorted({*first.special, *other.special}):
        a, b = first.column(index), other.column(index)
        if a.kind != b.kind and EMPTY not in (a.kind, b.kind):
            name = first.feature_names()[index]
            return f"Column {name!r} held {DESCRIPTIONS[a.kind]} and {DESCRIPTIONS[b.kind]}."
    return ""


def check_match(first: Model, other: Model, place: int) -> None:
    if mismatch := first.task.mismatch(other.task):
        raise ValueError(f"Forests 0 and {place} have {mismatch}.")
    if not np.array_equal(np.asarray(first.forest.directions), np.asarray(other.forest.directions)):
        raise ValueError(f"Forests 0 and {place} have different monotonic constraints.")
    if mismatch := _column_mismatch(first.schema, other.schema):
        raise ValueError(f"Forests 0 and {place} have different columns. {mismatch}")


def _trees_under(schema: Schema, task: Task, part: Model) -> list[Tree]:
    """A forest's trees, for a table that has more levels and targets than it saw."""
    adopt = task.adopter(part.task)
    trees = [tree._replace(leaves=adopt(tree.leaves)) for tree in part.forest.trees]
    return with_more_levels(trees, part.schema, schema)


def join_fitted(fits: list[Fitted], changed_by: str) -> Fitted:
    parts, records = [x.model for x in fits], [x.record for x in fits]
    first, forests = parts[0], [part.forest for part in parts]
    schema = join_schemas([part.schema for part in parts])
    task = first.task.joined([part.task for part in parts[1:]])
    trees = tuple(tree for part in parts for tree in _trees_under(schema, task, part))
    by_output = zip(*(forest.totals for forest in forests), strict=True)
    forest = replace(
        first.forest,
        trees=trees,
        kinds=schema.kinds,
        totals=tuple(np.sum(totals, axis=0) for totals in by_output),
        n_counted=sum(forest.n_counted for forest in forests),
        tree_weights=np.ones(len(trees)),
        divisor=float(len(trees)),
        is_clipped=all(forest.is_clipped for forest in forests),
        readout=first.forest.plain_readout,
    )
    checked = [part.intervals for part in parts if part.intervals]
    intervals = checked[0].joined(checked[1:]) if len(checked) == len(parts) else None
    model = Model(schema, task, (Part(forest),), link=task.link, intervals=intervals)
    record = FitRecord(
        changed_by=changed_by,
        settings=records[0].settings,
        digests=tuple(digest for x in fits for digest in digests_of_trees(x)),
        sketch=records[0].sketch,
    )
    return Fitted(with_drift_of(model, parts), record)


def digests_of_trees(fitted: Fitted) -> list[int]:
    digests = np.array(fitted.record.digests or 0, np.uint64)
    return list(np.broadcast_to(digests, len(fitted.model.forest.trees)).tolist())
