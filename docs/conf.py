"""The site: the README, the pages that its last table lists, and a page for each public name."""

import re

import fastpet

project, release = "fastpet", fastpet.__version__
extensions = ["myst_parser", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**"]
exclude_patterns = ["build", ".*"]  # or Sphinx would walk through them
html_theme = "furo"
myst_heading_anchors = 3

default_role = "literal"
autodoc_default_options = {"members": True, "inherited-members": "BaseEstimator,dict"}
autodoc_typehints = "none"
napoleon_use_ivar = True
napoleon_use_param = napoleon_use_rtype = False


def add_contents(app, name, source):
    """Here, so that the README stays plain Markdown."""
    if name == root_doc:
        pages = re.findall(r"^\| \[.*?\]\((\S+)\.md\)", source[0].partition("## Manual")[2], re.M)
        source[0] += "\n```{toctree}\n:hidden:\n" + "\n".join(pages) + "\n```\n"


def skip_scikit_learns(app, what, name, member, skip, options):
    """Its docstrings link into its own site."""
    return (getattr(member, "__module__", None) or "").startswith("sklearn") or None


def setup(app):
    app.connect("autodoc-skip-member", skip_scikit_learns)
    app.connect("source-read", add_contents)
