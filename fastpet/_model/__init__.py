"""Fitted trees and leaf counts as plain arrays, and the arithmetic that makes predictions of them."""
