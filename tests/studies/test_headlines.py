import runpy
import sys
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parents[2] / "scripts"


@pytest.mark.parametrize(
    ("name", "column"),
    [("polynomials", "published"), ("relu_and_tanh", "enough"), ("depth", "exponent"), ("training", "kernel drift")],
)
@pytest.mark.usefixtures("reports_without_pdfs")
def test_the_quick_form(name, column, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["study", "--quick", "--workers", "1", "--out", str(tmp_path)])
    runpy.run_path(str(SCRIPTS / f"study_{name}.py"), run_name="__main__")
    printed = capsys.readouterr()
    assert column in printed.out
    assert " 0 failed" in printed.err
    assert (tmp_path / "answer.png").stat().st_size > 10_000
