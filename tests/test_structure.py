"""Imports point down, the core stands alone, and the manual's map of it is true."""

import ast
import graphlib
import importlib.util
import inspect
import pickle
import re
import subprocess
import sys
from pathlib import Path

import pytest
from twins import CLASSES

import fastpet

PACKAGE = Path(fastpet.__file__).parent
LAYERS = [
    {"_types", "_version", "_extras", "_printing", "_threads", "_warnings"},
    {"_engine"},
    {"_data"},
    {"_model"},
    {"_tasks"},
    {"_training"},
    {"_sklearn"},
    {"_recipes", "_interop"},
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


CORE = [x for x in MODULES if layer_of(x) <= layer_of("fastpet._training")]


def test_the_core_fits_predicts_and_saves_with_nothing_else_loaded():
    script = f"""
import sys, types
import numpy as np
sys.modules["fastpet"] = package = types.ModuleType("fastpet")
package.__path__ = [{str(PACKAGE)!r}]
from fastpet._model.state.model import model_from_state, model_to_state
from fastpet._tasks.regression import Regression
from fastpet._training.boosting.trainer import BoosterTrainer
from fastpet._training.forest import ForestTrainer
from fastpet._tasks.objectives import SquaredError
X = np.arange(400.0).reshape(-1, 2)
for kind, options in (ForestTrainer, {{}}), (BoosterTrainer, {{"objective": SquaredError()}}):
    model, _ = kind(task_class=Regression, **options).fit_table(X, X[:, 0], None, None)
    found = model_from_state(model_to_state(model), [Regression]).predict(X)
    assert np.corrcoef(found[:, 0], X[:, 0])[0, 1] > 0.99
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    ours = {x for x in loaded if x.startswith("fastpet.") and x in MODULES}
    assert "fastpet._training.forest" in ours
    assert ours <= set(CORE)


def test_only_the_adapter_imports_private_parts_of_other_libraries():
    private = {
        x for x in MODULES for y in imports_of(x) if "._" in y and not y.startswith("fastpet")
    }
    assert private == {"fastpet._sklearn"}


def test_the_reading_order_gives_each_files_size_to_within_a_third():
    page = (PACKAGE.parent / "docs/contributing.md").read_text(encoding="utf-8")
    listed = re.findall(r"^\| `(\S+\.py)` \| (\d+) \|", page, re.M)
    assert len(listed) > 10
    for name, size in listed:
        n_lines = len((PACKAGE / name).read_text(encoding="utf-8").splitlines())
        assert n_lines == pytest.approx(int(size), rel=1 / 3), name


@pytest.mark.parametrize("cls", CLASSES)
def test_each_parameter_is_documented_and_checked_and_no_other_is_inherited(cls):
    parameters = inspect.signature(cls).parameters
    section = inspect.getdoc(cls).partition("Parameters\n----------\n")[2].partition("\n\n")[0]
    headings = (x.partition(" : ")[0] for x in section.splitlines() if not x.startswith(" "))
    assert set(re.findall(r"\w+", " ".join(headings))) == parameters.keys()
    assert parameters.keys() <= cls._accepted.keys()
    assert {x for x in cls._accepted if hasattr(cls, x)} == parameters.keys()


@pytest.mark.parametrize("cls", CLASSES)
def test_a_pickle_names_no_private_module(cls):
    assert b"_estimators." not in pickle.dumps(cls())
    assert type(pickle.loads(pickle.dumps(cls()))) is cls
