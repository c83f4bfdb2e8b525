"""The manual's examples: `python` blocks of a page run in order, and `sh` blocks with this process as the command."""

import re
import runpy
import shlex
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda page: page.name
)
def test_examples_run(page, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in EXAMPLE.findall(page.read_text()):
        if language == "python":
            exec(code, names)
            continue
        setup, *calls = re.split(r"^spherenets ", code, flags=re.MULTILINE)
        subprocess.run(["sh", "-ec", setup], check=True)
        assert all(command(*shlex.split(call)).out for call in calls)


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([\w./-]+\.(?:md|png))", page.read_text())]
    assert [link for page, link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("name", ["reference", "methods"])
def test_a_generated_page_is_current(name):
    script = runpy.run_path(str(ROOT / "scripts" / f"{name}.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), f"run scripts/{name}.py"
