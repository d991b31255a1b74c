"""Join forests that were fitted apart."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from .._data.cells import DESCRIPTIONS
from .._data.schema import Schema, describe_mismatch, join_schemas
from .._model.forest import Forest
from .._model.readouts import Output
from .._training.fitted import Fitted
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
        if (a.kind, a.levels) != (b.kind, b.levels):
            name = first.feature_names()[index]
            if a.kind != b.kind:
                return f"Column {name!r} held {DESCRIPTIONS[a.kind]} and {DESCRIPTIONS[b.kind]}."
            apart = sorted(set(a.levels) ^ set(b.levels), key=str)[:5]
            return f"Column {name!r} has categories that only one of them saw, such as {apart}."
    return ""


def _check_match(first: Fitted, other: Fitted, place: int) -> None:
    if mismatch := first.task.mismatch(other.task):
        raise ValueError(f"Forests 0 and {place} have {mismatch}.")
    if mismatch := _column_mismatch(first.schema, other.schema):
        raise ValueError(f"Forests 0 and {place} have different columns. {mismatch}")


def join_fitted(parts: list[Fitted], changed_by: str) -> Fitted:
    forests = [part.forest for part in parts]
    trees = tuple(tree for forest in forests for tree in forest.trees)
    outputs = zip(*(forest.outputs for forest in forests), strict=True)
    forest = Forest(
        trees,
        forests[0].kinds,
        outputs=tuple(Output(np.sum([x.totals for x in same], axis=0)) for same in outputs),
        n_counted=sum(forest.n_counted for forest in forests),
        tree_weights=np.ones(len(trees)),
        divisor=float(len(trees)),
    )
    return replace(
        parts[0],
        schema=join_schemas([part.schema for part in parts]),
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
        Of one type, with the same classes, columns and categories. They are not changed.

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
