"""Convert a fitted model for other runtimes. ONNX and Treelite need the extras of their names."""

from ._onnx import to_onnx
from ._sklearn import to_sklearn
from ._treelite import to_treelite

__all__ = ["to_onnx", "to_sklearn", "to_treelite"]
