"""Fitted trees as plain arrays, and the readouts that predict from them."""
