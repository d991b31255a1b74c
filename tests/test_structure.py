"""Imports point down, and the written-out constructors and docstrings stay in step."""

import ast
import graphlib
import importlib.util
import inspect
import pickle
import re
from pathlib import Path

import pytest
from twins import CLASSES

import fastpet

PACKAGE = Path(fastpet.__file__).parent
LAYERS = [
    {"_types", "_version", "_extras", "_printing", "_threads", "_warnings", "_sklearn"},
    {"_engine"},
    {"_data"},
    {"_model"},
    {"_tasks"},
    {"_training"},
    {"_estimators"},
    {"evaluation", "inspection", "plots", "export", "storage", "distributed"},
    {""},
]
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def imports_of(module):
    """Those inside functions too."""
    path = MODULES[module]
    package = module if path.stem == "__init__" else module.rpartition(".")[0]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (x if (x := f"{base}.{y.name}") in MODULES else base for y in node.names)


def layer_of(module):
    top = [*module.split("."), ""][1]
    return next(number for number, layer in enumerate(LAYERS) if top in layer)


def test_imports_point_down_with_no_circle():
    graph = {x: {y for y in imports_of(x) if y.partition(".")[0] == "fastpet"} for x in MODULES}
    upwards = [(x, y) for x in graph for y in graph[x] if layer_of(y) > layer_of(x)]
    assert upwards == []
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) >= len(MODULES)


def parameters_in_docstring(cls):
    """Following any "As for" to the class that it names."""
    section = inspect.getdoc(cls).partition("Parameters\n----------\n")[2].partition("\n\n")[0]
    found = {}
    for entry in re.split(r"\n(?=\S)", section):
        entry = re.sub(r"\s+", " ", entry)
        if shared := re.fullmatch(r"(.*) As for `(\w+)`\.", entry):
            theirs = parameters_in_docstring(getattr(fastpet, shared[2]))
            found |= {name: theirs[name] for name in shared[1].split(", ")}
        else:
            name, _, found[name] = entry.partition(" : ")
    return found


@pytest.mark.parametrize("cls", CLASSES)
def test_constructor_and_docstring_are_written_out_and_agree(cls):
    source = inspect.getsource(cls)
    assert "def __init__(" in source
    assert "    Parameters\n    ----------" in source
    documented = parameters_in_docstring(cls)
    arguments = inspect.signature(cls).parameters
    assert documented.keys() == arguments.keys()
    for name, argument in arguments.items():
        assert argument.annotation is not argument.empty
        assert vars(cls(**{name: source}))[name] is source
        allowed, _, meaning = cls._accepted[name]
        assert documented[name] == f"{allowed}, default={argument.default!r} {meaning}"


@pytest.mark.parametrize("cls", CLASSES)
def test_a_pickle_names_no_private_module(cls):
    assert b"_estimators." not in pickle.dumps(cls())
    assert type(pickle.loads(pickle.dumps(cls()))) is cls
