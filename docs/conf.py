"""Sphinx settings for `make docs`. The site's root is the repository's, so links work in both."""

import re

import procab

project = "procab"
release = procab.__version__
root_doc = "README"
include_patterns = ["*.md", "docs/*.md"]

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_enable_extensions = ["html_image"]
myst_heading_anchors = 4
default_role = "literal"
autodoc_default_options = {"members": True, "member-order": "bysource"}
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented"
napoleon_use_ivar = True
# Pygments cannot colour CSV.
suppress_warnings = ["misc.highlighting_failure"]

html_theme = "furo"
html_show_copyright = False
html_copy_source = False


def toctree(caption, pages):
    entries = "\n".join(pages)
    return f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{entries}\n```\n"


def add_contents(app, page, source):
    """Build the sidebar from the README's own tables of pages, each under its heading."""
    if page != root_doc:
        return
    for caption, table in re.findall(r"^### (.*)\n\n((?:\|.*\n)+)", source[0], re.MULTILINE):
        pages = re.findall(r"^\| \[.*?\]\((docs/\w+)\.md\)", table, re.MULTILINE)
        source[0] += toctree(caption, pages)
    source[0] += toctree("Project", ["CHANGELOG", "CONTRIBUTING"])


def setup(app):
    app.connect("source-read", add_contents)
