"""Validation forward in time, and the models that it gives."""
