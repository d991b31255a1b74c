"""Join forests that were fitted apart."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from .._data.cells import DESCRIPTIONS, EMPTY
from .._data.schema import Schema, describe_mismatch, join_schemas
from .._model.forest import Forest
from .._model.readouts import Output
from .._model.splits import Splits
from .._model.tree import Tree
from .._training.fitted import Fitted
from .._types import Array
from .ensemble import IndependentTrees, require_independent_trees
from .tree_model import fitted_trees

Model = TypeVar("Model")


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


def _check_match(first: Fitted, other: Fitted, place: int) -> None:
    if mismatch := first.task.mismatch(other.task):
        raise ValueError(f"Forests 0 and {place} have {mismatch}.")
    if not np.array_equal(np.asarray(first.forest.directions), np.asarray(other.forest.directions)):
        raise ValueError(f"Forests 0 and {place} have different monotonic constraints.")
    if mismatch := _column_mismatch(first.schema, other.schema):
        raise ValueError(f"Forests 0 and {place} have different columns. {mismatch}")


def _trees_under(schema: Schema, part: Fitted) -> list[Tree]:
    """A forest's trees, for a table whose columns have more levels than it saw."""
    old_numbers = {}
    for index, old in part.schema.categories.items():
        if old.levels and old.levels != (levels := schema.column(index).levels):
            known = {level: number for number, level in enumerate(old.levels)}
            old_numbers[index] = np.array([known.get(level, -1) for level in levels] + [-1])
    if not old_numbers:
        return list(part.forest.trees)
    return [
        tree._replace(splits=_translated(tree.splits, part.schema, old_numbers))
        for tree in part.forest.trees
    ]


def _translated(splits: Splits, old: Schema, old_numbers: dict[int, Array]) -> Splits:
    """Each changed column is read through a recoding, to which a new level is a missing one."""
    recodings, terms = splits.list_recodings(), splits.terms.copy()
    first_combination = old.n_features + len(recodings)
    numbers = np.arange(first_combination + len(terms))
    for column in old_numbers:
        numbers[column] = old.n_features + len(recodings)
        recodings.append(splits.recoding_of(column, old.kinds, old.n_levels[column]))
    numbers[first_combination:] += len(old_numbers)
    terms["feature"] = numbers[terms["feature"]]
    recodings = [
        x._replace(table=x.table[old_numbers.get(x.column, slice(None))]) for x in recodings
    ]
    return splits.renumbered(numbers)._replace(terms=terms).with_recodings(recodings)


def join_fitted(parts: list[Fitted], changed_by: str) -> Fitted:
    forests = [part.forest for part in parts]
    schema = join_schemas([part.schema for part in parts])
    trees = tuple(tree for part in parts for tree in _trees_under(schema, part))
    outputs = zip(*(forest.outputs for forest in forests), strict=True)
    forest = Forest(
        trees,
        schema.kinds,
        outputs=tuple(Output(np.sum([x.totals for x in same], axis=0)) for same in outputs),
        n_counted=sum(forest.n_counted for forest in forests),
        tree_weights=np.ones(len(trees)),
        divisor=float(len(trees)),
        directions=forests[0].directions,
    )
    return replace(
        parts[0],
        schema=schema,
        forest=forest,
        origin=None,
        out_of_bag={},
        changed_by=changed_by,
    )


def merge(forests: Iterable[Model]) -> Model:
    """Join forests that were fitted apart into one, in which every tree weighs the same.

    Parameters
    ----------
    forests : iterable of fitted ensembles of independent trees
        Of one type, with the same classes and columns. They are not changed. To each forest's
        trees, a level that only the others saw is missing.

    Returns
    -------
    A new forest, with the first one's parameters, and no out-of-bag results or calibration.

    Raises
    ------
    ValueError
        If they do not match, or if two trees grew from one seed on the same rows.
    """
    models: list[Any] = [forests] if isinstance(forests, IndependentTrees) else list(forests)
    if not models:
        raise ValueError("There are no forests to merge.")
    parts: list[Fitted] = []
    owners: dict[tuple[int, int], int] = {}
    for place, model in enumerate(models):
        require_independent_trees(model, "merge")
        if type(model) is not type(models[0]):
            names = type(models[0]).__name__, type(model).__name__
            raise ValueError(
                f"Forests 0 and {place} are of different types: {' and '.join(names)}."
            )
        parts.append(fitted_trees(model, "merge", several_outputs=True))
        _check_match(parts[0], parts[-1], place)
        for tree in parts[-1].forest.trees:
            if (owner := owners.setdefault((tree.seed, tree.rows_digest), place)) != place:
                raise ValueError(
                    f"Forests {owner} and {place} repeat a seed on the same rows, and so repeat "
                    "trees. Fit each with its own random_state."
                )
    merged = models[0]._with(join_fitted(parts, "merge"))
    result: Model = merged.set_params(n_estimators=len(merged))
    return result
