"""The manual's examples: `python` blocks of a page run in order, and `sh` blocks with this process as the command."""

import inspect
import re
import runpy
import shlex
import subprocess
from collections import defaultdict
from decimal import Decimal
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
NUMBER = re.compile(r"(?<![\w.^])-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")
MONTE_CARLO = Decimal("0.1")  # a seed fixes the draws only on one kind of processor, so "about" allows this share


def agrees(comment, printed):
    """Whether the comment's numbers were printed in that order: to their digits, or roughly if it says "about"."""
    remaining = map(Decimal, NUMBER.findall(printed))
    for claimed in map(Decimal, NUMBER.findall(comment)):
        allowed = Decimal("0.5").scaleb(claimed.as_tuple().exponent) + MONTE_CARLO * abs(claimed) * ("about" in comment)
        if not any(abs(number - claimed) <= allowed for number in remaining):
            return False
    return True


def run_python(code, names):
    printed = defaultdict(str)

    def record(*values, sep=" "):
        printed[inspect.currentframe().f_back.f_lineno] += sep.join(map(str, values)) + "\n"

    names["print"] = record
    exec(code, names)
    for number, line in enumerate(code.splitlines(), 1):
        assert agrees(line.partition("  # ")[2], printed[number]), f"{line}\nprinted {printed[number]}"


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if {"python", "sh"} & dict(FENCE.findall(page.read_text())).keys()],
    ids=lambda page: page.name,
)
@pytest.mark.usefixtures("reports_without_pdfs")
def test_examples_run_and_print_what_their_comments_say(page, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in FENCE.findall(page.read_text()):
        if language == "python":
            run_python(code, names)
        elif language == "sh":
            setup, *calls = re.split(r"^spherenets ", code, flags=re.MULTILINE)
            subprocess.run(["sh", "-ec", setup], check=True)
            assert all(command(*shlex.split(call)).out for call in calls)


@pytest.mark.parametrize(
    "code", ["print(0.0266)  # 0.026", "print(1, 2)  # 2 and 1", "print(90)  # about 75", "x = 3  # 3"]
)
def test_a_wrong_comment_is_caught(code):
    with pytest.raises(AssertionError):
        run_python(code, {})


def test_no_example_hides_under_another_language():
    assert {language for page in PAGES for language, _ in FENCE.findall(page.read_text())} <= {"python", "sh", "text"}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / (path or page.name)
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, path, anchor))
    assert broken == []


@pytest.mark.parametrize("name", ["reference", "methods"])
def test_a_generated_page_is_current(name):
    script = runpy.run_path(str(ROOT / "scripts" / f"{name}.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), f"run scripts/{name}.py"
