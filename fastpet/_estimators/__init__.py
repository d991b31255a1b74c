"""The scikit-learn classes: parameters, fit and predict over the layers below."""
