"""A model as a few flat arrays, and back. docs/format.md specifies them.

Reading trusts nothing: every index that a kernel will follow is checked here first.
"""
