"""Explain a fitted model: what it relies on, why it predicts what it does, and its trees."""

from ._dependence import PartialDependence, partial_dependence
from ._errors import standard_errors
from ._importance import Importances, oob_permutation_importance
from ._proximity import proximity
from ._shap import ShapValues, shap_interaction_values, shap_values
from ._significance import ImportanceTest, importance_test
from ._summary import Summary, summary
from ._text import tree_text

__all__ = [
    "ImportanceTest",
    "Importances",
    "PartialDependence",
    "ShapValues",
    "Summary",
    "importance_test",
    "oob_permutation_importance",
    "partial_dependence",
    "proximity",
    "shap_interaction_values",
    "shap_values",
    "standard_errors",
    "summary",
    "tree_text",
]
