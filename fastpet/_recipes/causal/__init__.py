"""The causal forest."""
