"""An ONNX graph under construction, and its part that turns a user's table into numbers."""

from collections import Counter
from typing import Any

import numpy as np

from .._data.cells import CATEGORY
from .._data.columns import Column
from .._data.schema import NEAR_ZERO, Schema
from .._extras import import_extra

ML = "ai.onnx.ml"
GAPS_AS_TEXT = ("None", "nan", "<NA>")


class Graph:
    def __init__(self, taken: tuple[str, ...]) -> None:
        """Inner values get names that are none of those `taken`."""
        self.onnx = import_extra("onnx", "onnx")
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []
        self.table = ""  # `read_inputs` sets these two
        self.level_indices: dict[int, str] = {}
        self.prefix = "_"
        while any(name.startswith(self.prefix) for name in taken):
            self.prefix += "_"

    def type_of(self, dtype: Any) -> int:
        return int(self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def tensor(self, values: Any, name: str | None = None) -> Any:
        array = np.asarray(values)
        array = array.astype(object) if array.dtype.kind in "UT" else array
        return self.onnx.numpy_helper.from_array(array, name)

    def constant(self, values: Any) -> str:
        self.constants.append(self.tensor(values, f"{self.prefix}constant{len(self.constants)}"))
        return str(self.constants[-1].name)

    def add(self, operator: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        """Add a node and return its output's name. An input that is not a name is a constant, and
        an attribute that is an array is a list of integers."""
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        name = name or f"{self.prefix}{operator}{len(self.nodes)}"
        arrays = {key: x for key, x in attributes.items() if isinstance(x, np.ndarray)}
        others = {key: x for key, x in attributes.items() if key not in arrays}
        node = self.onnx.helper.make_node(
            operator, names, [name], f"node{len(self.nodes)}", **others
        )
        for key, array in arrays.items():  # the helper would check each of millions of items
            attribute = node.attribute.add(name=key, type=self.onnx.AttributeProto.INTS)
            attribute.ints.extend(array.tolist())
        self.nodes.append(node)
        return name

    def columns(self, value: str, start: int, stop: int) -> str:
        return self.add("Slice", value, [start], [stop], [1])

    def cast(self, value: str, dtype: Any) -> str:
        return self.add("Cast", value, to=self.type_of(dtype))

    def declare(self, ends: list[Any], name: str, dtype: Any, *widths: int) -> str:
        """Add to `inputs` or `outputs`."""
        info = self.onnx.helper.make_tensor_value_info(name, self.type_of(dtype), ["rows", *widths])
        ends.append(info)
        return name

    def give(self, name: str, value: str, dtype: Any, *widths: int) -> None:
        self.add("Identity", value, name=self.declare(self.outputs, name, dtype, *widths))


def _input_type(column: Column, as_float: bool = False) -> Any:
    if column.has_text:
        return object
    return np.float64 if as_float and column.kind != CATEGORY else column.dtype


def _match_rounding(graph: Graph, cells: str, numbers: dict[Any, int]) -> str:
    """Let a fraction find its level if either has been through float32, as it does in Python."""
    fractions = [level for level in numbers if isinstance(level, float)]
    with np.errstate(over="ignore"):
        singles = np.array(fractions, np.float32).tolist()
    if singles != fractions:
        sources = Counter(singles)
        for level, single in zip(fractions, singles, strict=True):
            if sources[single] == 1 and single % 1:
                numbers.setdefault(single, numbers[level])
    elif fractions:
        rounded = graph.cast(graph.cast(cells, np.float32), np.float64)
        is_whole = graph.add("Equal", rounded, graph.add("Floor", rounded))
        return graph.add("Where", is_whole, cells, rounded)
    return cells


def _level_numbers(graph: Graph, cells: str, column: Column, missing: str) -> str:
    """Each cell's place among the levels, or their count if it is missing."""
    if column.has_text:
        numbers = {str(level): number for number, level in enumerate(column.levels)}
        if len(numbers) < len(column.levels):
            raise ValueError("A column has a number and text that are spelled alike, as 1 and '1'.")
    else:
        cells = graph.cast(cells, column.dtype)
        numbers = {level: number for number, level in enumerate(column.levels)}  # type: ignore[misc]
        cells = _match_rounding(graph, cells, numbers)
    if column.marks_new and column.dtype == "float64":
        gaps: list[Any] = [missing, *GAPS_AS_TEXT] if column.has_text else [np.nan]
        numbers = dict.fromkeys(gaps, column.n_levels) | numbers
    return graph.add(
        "LabelEncoder",
        cells,
        domain=ML,
        keys_tensor=graph.tensor(np.array(list(numbers), _input_type(column))),
        values_tensor=graph.tensor(np.array(list(numbers.values()), np.int64)),
        default_tensor=graph.tensor(np.array([len(column.levels)], np.int64)),
    )


def read_inputs(
    graph: Graph, schema: Schema, as_float: bool, missing: str
) -> tuple[str, dict[int, str]]:
    """Declare the inputs. Return the table in float64, with NaN for missing and levels as their
    numbers; and for each categorical column, those numbers as indices."""

    def as_read(cells: str) -> str:
        rounded = graph.cast(cells, np.float32) if schema.rounds_to_float32 else cells
        numbers = graph.cast(rounded, np.float64)
        if schema.also_missing != "zeros":
            return numbers
        return graph.add(
            "Where", graph.add("LessOrEqual", graph.add("Abs", numbers), NEAR_ZERO), np.nan, numbers
        )

    whole = ""
    if schema.names is None:
        dtype = "float64" if as_float else schema.dtype
        dtype = "object" if any(x.has_text for x in schema.categories.values()) else dtype
        whole = graph.declare(graph.inputs, "X", dtype, schema.n_features)
        if not schema.categories:
            return as_read(whole), {}

    columns, indices = [], {}
    for index in range(schema.n_features):
        column = schema.column(index)
        if schema.names is None:
            cells = graph.add("Gather", whole, [index], axis=1)
        else:
            cells = graph.declare(
                graph.inputs, schema.names[index], _input_type(column, as_float), 1
            )
        if column.is_unread or (column.kind == CATEGORY and not column.levels):
            shape = graph.add("Shape", cells)
            columns.append(graph.add("ConstantOfShape", shape, value=graph.tensor([np.nan])))
        elif column.kind == CATEGORY:
            indices[index] = _level_numbers(graph, cells, column, missing)
            numbers = np.append(np.arange(column.n_levels), np.nan)
            columns.append(graph.add("Gather", numbers, indices[index]))
        else:
            columns.append(as_read(cells))
    return graph.add("Concat", *columns, axis=1), indices


def spelling_of_missing(schema: Schema, chosen: str | None) -> str:
    """Text that is no level of any column, and so is read as missing."""
    owners = {
        level: index
        for index, x in schema.categories.items()
        if not x.is_unread
        for level in x.levels
    }
    if chosen is None and (clashes := [text for text in GAPS_AS_TEXT if text in owners]):
        raise ValueError(
            f"Column {schema.feature_names()[owners[clashes[0]]]!r} has the level {clashes[0]!r}, "
            "which is also what ONNX Runtime makes of a gap in a column of text. Pass "
            "missing_text, and put that text into the gaps of what you serve."
        )
    if chosen in owners:
        raise ValueError(f"missing_text is {chosen!r}, which is a level of a column.")
    spelling = chosen or ""
    while spelling in owners:
        spelling += "?"
    return spelling
