"""The manual's examples run, its links lead somewhere, and the stubs match the kernels."""

import ast
import importlib
import inspect
import re
from pathlib import Path

import pytest

import fastpet

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def read(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.xdist_group("cluster")
@pytest.mark.parametrize("page", [x for x in PAGES if "```python" in read(x)], ids=lambda x: x.stem)
def test_examples_run(page, tmp_path, monkeypatch):
    code = "\n".join(re.findall(r"```python\n(.*?)```", read(page), re.DOTALL))
    needs = re.findall(r"^(?:import|from) (\w+)", code, re.MULTILINE) + ["matplotlib"] * (
        "plot" in code
    )
    for package in needs:
        pytest.importorskip(package)
    monkeypatch.chdir(tmp_path)
    exec(compile(code, page.name, "exec"), {"__name__": "__main__"})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", read(page)):
        assert (page.parent / target).exists()
        if anchor:
            headings = re.findall(
                r"^#+ (.*)", read(page.parent / (target or page.name)), re.MULTILINE
            )
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_the_api_page_lists_every_public_name():
    listed = set(re.findall(r"^   (\w+)$", read(ROOT / "docs/api.md"), re.MULTILINE))
    names = [x for x in fastpet.__all__ if x[0] != "_"]
    modules = {x: getattr(fastpet, x) for x in names if inspect.ismodule(getattr(fastpet, x))}
    assert listed == set(names).union(*(x.__all__ for x in modules.values())) - set(modules)


@pytest.mark.parametrize(
    "source",
    sorted(x.relative_to(ROOT) for x in (ROOT / "fastpet").rglob("*.pyx") if "avx" not in x.stem),
    ids=str,
)
def test_stubs_match_the_compiled_modules(source):
    declared = ast.parse(read(Path(fastpet.__file__).parents[1] / source.with_suffix(".pyi"))).body
    module = importlib.import_module(".".join(source.with_suffix("").parts))
    owners = [(module, declared)]
    owners += [(getattr(module, x.name), x.body) for x in declared if isinstance(x, ast.ClassDef)]
    for owner, body in owners:
        stubbed = {
            x.name: [argument.arg for argument in x.args.args]
            for x in body
            if isinstance(x, ast.FunctionDef) and x.name[0] != "_"
        }
        compiled = {
            name: list(inspect.signature(x).parameters)
            for name, x in vars(owner).items()
            if name[0] != "_" and hasattr(x, "__code__") and x.__module__ == module.__name__
        }
        assert stubbed == compiled
