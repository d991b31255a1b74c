"""From a recipe, a table and a target to a fitted forest; see fit.py. It sees no estimator."""
