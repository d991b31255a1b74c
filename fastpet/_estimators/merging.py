"""Join forests that were fitted apart."""

from collections.abc import Iterable
from typing import Any, TypeVar

from .._model.record import Fitted
from .._recipes.joining import check_match, digests_of_trees, join_fitted
from .access import forest_trainer_of
from .tree_model import TreeModel

SomeForest = TypeVar("SomeForest")


def merge(forests: Iterable[SomeForest]) -> SomeForest:
    """Join forests that were fitted apart into one, in which every tree weighs the same.

    Parameters
    ----------
    forests : iterable of fitted ensembles of independent trees
        Of one type, with the same classes and columns. They are not changed. To each forest's
        trees, a level that only the others saw is missing.

    Returns
    -------
    A new forest, with the first one's parameters, and no out-of-bag scores or calibration.

    Raises
    ------
    ValueError
        If they do not match, or if two trees grew from one seed on the same rows.
    """
    models: list[Any] = [forests] if isinstance(forests, TreeModel) else list(forests)
    if not models:
        raise ValueError("There are no forests to merge.")
    parts: list[Fitted] = []
    owners: dict[tuple[int, int], int] = {}
    for place, model in enumerate(models):
        forest_trainer_of(model, "merge")
        if type(model) is not type(models[0]):
            names = type(models[0]).__name__, type(model).__name__
            raise ValueError(
                f"Forests 0 and {place} are of different types: {' and '.join(names)}."
            )
        parts.append(model._fitted)
        check_match(parts[0].model, parts[-1].model, place)
        for tree, digest in zip(
            parts[-1].model.forest.trees, digests_of_trees(parts[-1]), strict=True
        ):
            if (owner := owners.setdefault((tree.seed, digest), place)) != place:
                raise ValueError(
                    f"Forests {owner} and {place} repeat a seed on the same rows, and so repeat "
                    "trees. Fit each with its own random_state."
                )
    merged = models[0]._with(join_fitted(parts, "merge"))
    result: SomeForest = merged.set_params(n_estimators=len(merged))
    return result
