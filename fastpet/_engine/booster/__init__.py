"""The grower of gradient boosting."""
