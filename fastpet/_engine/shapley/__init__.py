"""SHAP values, compiled once for each instruction set."""
