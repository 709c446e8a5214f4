"""Sphinx's settings: `sphinx-build -W --keep-going docs build/docs`."""

from importlib import metadata

project = "zaptree"
release = metadata.version(project)
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

html_theme = "furo"
html_title = f"{project} {release}"
html_show_copyright = False
smartquotes = False  # docstrings quote option values, and write a transpose as L'
myst_heading_anchors = 3  # the anchors that a Markdown viewer makes, so links work in both

default_role = "literal"  # docstrings write code as Markdown does
autodoc_typehints = "none"  # docstrings give the types in words
autodoc_member_order = "bysource"
autodoc_default_options = {"members": True, "inherited-members": "dict, BaseException"}
napoleon_google_docstring = False
napoleon_use_param = napoleon_use_rtype = False
napoleon_custom_sections = [("Attributes", "params_style")]
toc_object_entries_show_parents = "hide"


def skip_scikit_learns_members(app, what, name, member, skip, options):
    """Their docstrings link into scikit-learn's manual, which an offline build cannot reach."""
    return skip or (getattr(member, "__module__", None) or "").startswith("sklearn.")


def setup(app):
    app.connect("autodoc-skip-member", skip_scikit_learns_members)
