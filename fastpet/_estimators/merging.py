"""Join forests that were fitted apart."""

from collections.abc import Iterable
from typing import Any, TypeVar

from .._model.joining import check_match, join_models
from .._model.model import Model
from .access import Learner
from .tree_model import TreeModel

Fitted = TypeVar("Fitted")


def merge(forests: Iterable[Fitted]) -> Fitted:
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
    parts: list[Model] = []
    owners: dict[tuple[int, int], int] = {}
    for place, model in enumerate(models):
        Learner(model, "merge").require_independent_trees()
        if type(model) is not type(models[0]):
            names = type(models[0]).__name__, type(model).__name__
            raise ValueError(
                f"Forests 0 and {place} are of different types: {' and '.join(names)}."
            )
        parts.append(model._fitted)
        check_match(parts[0], parts[-1], place)
        for tree in parts[-1].forest.trees:
            if (owner := owners.setdefault((tree.seed, tree.rows_digest), place)) != place:
                raise ValueError(
                    f"Forests {owner} and {place} repeat a seed on the same rows, and so repeat "
                    "trees. Fit each with its own random_state."
                )
    merged = models[0]._with(join_models(parts, "merge"))
    result: Fitted = merged.set_params(n_estimators=len(merged))
    return result
