"""What users do with verdicts: set them in LaTeX, check many at once, and define new kinds."""

import json
import shutil
import subprocess

import pytest
import sympy as sp

from spherenets import proofs
from spherenets.proofs import Inequality, Verdict, between, every
from spherenets.proofs.language.claim import KINDS
from spherenets.proofs.language.functions import FUNCTIONS
from spherenets.proofs.theorems.dimension import SharpDimension

d, m, n, x = sp.symbols("d m n x")


@pytest.fixture
def square():
    class Square(proofs.Claim):
        kind = "square"

        def __init__(self, number):
            self.number, self.statement, self.scope = number, f"{number} is 100% a square_ \\input{{x}} Ж", "one case"

        def prove(self):
            root = round(self.number**0.5)
            return Verdict(self, "proved" if root**2 == self.number else "refuted", evidence=[{"roots": (root, -root)}])

        def data(self):
            return {"number": self.number}

        @classmethod
        def from_data(cls, data):
            return cls(data["number"])

    yield Square
    KINDS.pop("square", None)


def test_a_kind_of_ones_own_is_checked_once_it_is_defined(square, tmp_path):
    square(49).prove().save(path := tmp_path / "c.json")
    assert proofs.check(path).claim.number == 49
    path.write_text(path.read_text().replace("49", "50"))
    with pytest.raises(ValueError, match="rejected"):
        proofs.check(path)
    del KINDS["square"]
    with pytest.raises(ValueError, match="unknown kind 'square'; import the class"):
        proofs.check(path)


def test_a_kind_cannot_be_taken_over(square):
    for name, kind in [("Inequality", "inequality"), ("Other", "square")]:
        with pytest.raises(ValueError, match="belongs to"):
            type(name, (square,), {"kind": kind})
    type("Mine", (Inequality,), {})
    assert KINDS["inequality"] is Inequality
    again = type("Square", (square,), {"kind": "square", "__module__": square.__module__})
    assert KINDS["square"] is again
    with pytest.raises(ValueError, match="no such field"):
        type("Posing", (square,), {"data": lambda self: {"kind": "inequality"}})(4).prove().certificate()


def test_a_verdict_in_latex():
    assert Inequality(proofs.eigenvalue("relu", 3, d) < 0, {d: range(2, 9)}).prove().latex().splitlines() == [
        r"\begin{description}",
        r"\item[Statement:] $\lambda\left(\text{relu}, 3, d\right) < 0$",
        r"\item[Scope:] for $d = 2,\allowbreak 3,\allowbreak \dots,\allowbreak 8$",
        r"\item[Verdict:] refuted",
        r"\item[First counterexample:] $d = 2$",
        r"\item[On trust:] the Funk-Hecke formula and the addition theorem",
        r"\end{description}",
    ]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_with_amsmath_alone(square, tmp_path):
    odd = sp.symbols(["\\input{x}", "a_b_c", "x_1", "alpha", "ж", "n'"])
    everything = sum(entry.sympy(x + 2) ** 2 for entry in FUNCTIONS.values()) + sp.Min(x, 1) * sp.factorial(x) ** 2
    claims = [
        square(4),
        Inequality(everything + sp.Max(x, 1) ** 2 >= abs(x), {x: between(0, 0.5)}),
        Inequality(sum(y**2 for y in odd) >= 0, dict.fromkeys(odd, 1)),
        Inequality(sp.Eq(sp.Sum(m + 1, (m, 1, n)) ** 2, sp.binomial(n, 2) ** 2), {n: every(1)}),
        Inequality(proofs.wf_inf("t^2", 3, 4) ** 2 <= proofs.least_eigenvalue(3, 2) ** 2),
        proofs.PolynomialRate("t^3 - 3t"),
        proofs.ReluDecay(0.031, 0.091),
        proofs.SharpRate("t^2", 3, 1e-7, sp.Rational(100, 3)),
        SharpDimension(3),
    ]
    body = "".join(Verdict(claim, "undecided", ("a & b",), reason="x^2 < 5%").latex() for claim in claims)
    assert "\\input" not in body
    text = rf"\documentclass{{article}}\usepackage{{amsmath}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "paper.tex").write_text(text, encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "-draftmode", "paper"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert run.returncode == 0, run.stdout[-1500:]


def test_many_certificates_are_all_checked(command, tmp_path):
    a, b, c, gone = (tmp_path / f"{name}.json" for name in "abcd")
    assert "no certificate" in command("prove", "--check", tmp_path, status=2).out
    for path, bound in ((a, 1), (b, 2), (c, 3)):
        Inequality(n <= bound, {n: 2}).prove().save(path)
    assert command("prove", "--check", tmp_path).out.splitlines()[:2] == [
        f"{a} is valid. refuted: n <= 1, for n = 2",
        f"{b} is valid. proved: n <= 2, for n = 2",
    ]
    a.write_text(json.dumps(json.loads(a.read_text()) | {"verdict": "proved"}))
    found = command.json("prove", "--check", a, b, status=1)
    assert not found["valid"] and [row["valid"] for row in found["certificates"]] == [False, True]
    b.write_text("{")
    lines = command("prove", "--check", gone, a, b, c, status=2).out.splitlines()
    for line, word in zip(lines, ["No such file", "rejected", "damaged", "is valid"], strict=True):
        assert word in line
    assert command("prove", "--check", c).out.startswith("The certificate is valid.\nproved")
