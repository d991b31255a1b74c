"""Fitted trees and leaf counts as plain arrays, and the arithmetic that predicts from them."""
