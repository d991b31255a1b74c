"""A model forgets the columns that no tree reads, so that no file holds their values."""

from dataclasses import replace

import numpy as np

from .._data.fingerprints import digest_table, fingerprint, sketch_of
from .._model.model import Model
from .._tasks.effects import Effects
from .examples import Examples


def without_unread_columns(model: Model, examples: Examples) -> Model:
    """It then knows its training rows by the other columns alone."""
    (_, rows), target, _ = examples
    if isinstance(model.task, Effects):
        X = model.task.study.X.copy()
        if isinstance(X, np.ndarray):
            X[:, ~model.is_read] = np.nan
        else:
            X.data[~model.is_read[X.indices]] = 0
            X.eliminate_zeros()
        model = replace(model, task=Effects(model.task.study._replace(X=X)))
    if (
        not model.unread_categories
        and len({x.rows_digest for x in model.all_trees.trees} - {0}) < 2
    ):
        return model
    schema = model.schema.without(model.unread_categories)
    X = schema.blank_unread(rows).X
    digest, hashes = fingerprint(X, target.y, 1)
    parts = tuple(
        part._replace(
            forest=replace(
                part.forest, trees=tuple(x._replace(rows_digest=digest) for x in part.forest.trees)
            )
        )
        for part in model.parts
    )
    intervals, sketch = model.intervals, model.sketch
    if intervals and intervals.table is not None:
        intervals = intervals._replace(table=digest_table(X))
    if sketch is not None:
        sketch = sketch_of(hashes, target.weights)
    return replace(model, schema=schema, parts=parts, intervals=intervals, sketch=sketch)
