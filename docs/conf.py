"""Sphinx's settings. contributing.md has the commands that build the site."""

import re

from sphinx.application import Sphinx
from sphinxcontrib.katex import KATEX_DEFAULT_OPTIONS

from spherenets import __version__

project, release = "spherenets", __version__
extensions = ["myst_parser", "sphinxcontrib.katex"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
smartquotes = False  # it would change the primes and the ".." of plain formulas

katex_prerender = True
KATEX_DEFAULT_OPTIONS["throwOnError"] = True  # the setting `katex_options` does not reach the renderer
katex_css_path = "katex.min.css"

html_theme, html_title, html_show_copyright = "furo", f"spherenets {release}", False
html_static_path = ["site.css", "../build/node_modules/katex/dist"]
html_css_files = ["site.css"]


def add_sidebar(app: Sphinx, name: str, source: list[str]) -> None:
    """The lists of index.md make the sidebar, so that no page holds markup that only Sphinx reads."""
    if name == "index":
        for section in source[0].split("\n## ")[1:]:
            entries = [f"{title} <{page}>" for title, page in re.findall(r"^- \[(.*?)\]\((.*?)\.md\)", section, re.M)]
            source[0] += "\n".join(["\n```{toctree}\n:hidden:", f":caption: {section.split()[0]}\n", *entries, "```\n"])


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_sidebar)
