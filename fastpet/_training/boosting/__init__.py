"""Gradient boosting (Friedman, 2001): each tree takes a Newton step on the loss of those before."""
