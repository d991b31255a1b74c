"""Convert a fitted model for other runtimes. These need `fastpet[onnx]` or `fastpet[treelite]`."""

from ._onnx import to_onnx
from ._treelite import to_treelite

__all__ = ["to_onnx", "to_treelite"]
