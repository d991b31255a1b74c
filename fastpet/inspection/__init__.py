"""Explain a fitted model: what it relies on, why it predicts what it does, and its trees."""

from ._importance import Importances, oob_permutation_importance
from ._proximity import proximity
from ._shap import ShapValues, shap_values
from ._text import tree_text

__all__ = [
    "Importances",
    "ShapValues",
    "oob_permutation_importance",
    "proximity",
    "shap_values",
    "tree_text",
]
