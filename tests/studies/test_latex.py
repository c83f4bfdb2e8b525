import math
import re
import shutil
import subprocess
from dataclasses import replace
from fractions import Fraction

import pytest

import spherenets as sn
from spherenets.io.latex import escape

HOSTILE = r"\input{x} $5 & 10% #1 a_b ~ <λ> | Erdős Poincaré ąșíßễ Σοφία t² ≤ 函 [x] " + "long_name_" * 12


def test_numbers_are_rounded_outward_and_typeset(by_hand):
    text = by_hand({16: (8.4e-5, 123456.0), 2**40: (1.2399e-7, 0.012301), 10**15: (0, math.inf)}).latex()
    assert [re.findall(r"\$(.*?)\$", line) for line in text.splitlines() if line.startswith("$")] == [
        ["16", r"8.4\times10^{-5}", r"1.24\times10^{5}"],
        ["2^{40}", r"1.23\times10^{-7}", "0.0124"],
        ["10^{15}", "0", r"\infty"],
    ]
    assert r"\caption{$\mathrm{WF}_2$ for relu" in text


def test_users_text_stays_text():
    assert escape(r"\input{a}$%") == r"\textbackslash{}input\{a\}$\$$\%"
    assert escape("Poincaré í --effort") == r"Poincar\'{e} \'{\i} -{}-effort"


def test_other_scripts_are_kept_beside_what_pdflatex_sets(by_hand):
    assert escape("函ą") == r"\spherenetschar{函}{[U+51FD]\hspace{0pt}}\spherenetschar{ą}{\c{a}}"
    assert r"\providecommand{\spherenetschar}" in by_hand({4: (1, 2)}, "λ").latex()


def test_a_label_follows_the_settings_or_the_user(by_hand):
    def label(rates, *given):
        return re.search(r"\\label\{(.*)\}", rates.latex(*given))[1]

    one = by_hand({4: (1, 2)})
    assert label(one) == label(by_hand({4: (1.5, 2), 8: (1, 2)})) != label(by_hand({4: (1, 2)}, dim=4))
    assert label(one, "tab:mine") == "tab:mine"
    with pytest.raises(ValueError, match="a label is made of"):
        one.latex("a}b")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_a_hundred_tables_and_the_worst_ones_compile_and_fit(by_hand, tmp_path):
    side = (1.2345e-105, "band projections + capacity + lattice", "statistical", 0.999)
    worst = by_hand({j * 10**13 - 1: (side, 9.87e105) for j in range(1, 101)}, HOSTILE, notes=(HOSTILE,))
    sampled = sn.rates("t^2", 2, [4], effort=0, samples=20).rows[0].sampled
    worst = replace(worst, rows=tuple(replace(row, sampled=sampled) for row in worst.rows))
    noted = by_hand({4: (1, 2), 8: (0, math.inf)}, metric="WF_inf", notes=tuple(f"{j} word " * 30 for j in range(40)))
    usual = [by_hand({2**j: (0.1 / 2**j, 1 / 2**j) for j in range(9)}, "t^3 - 3t")] * 100
    names = {HOSTILE: None, "erf(t)/2 + |t|": sn.Activation("erf(t)/2 + |t|").formula, "[x]": None}
    slower = sn.Certified(Fraction(41, 50), Fraction(19, 20), True, "", "")
    grid = [
        replace(by_hand({16: (0.1 * (dim != 4), 1), 2**40: (1e-9, 1e-8)}, name, dim=dim), certified=slower, parsed=f)
        for name, f in names.items()
        for dim in (2, 4, 5, 6, 784)
    ]
    tables = sn.compare(grid).latex() + worst.latex() + noted.latex() + sn.compare(usual).latex()
    (tmp_path / "tables.tex").write_text(tables, "utf-8")
    (tmp_path / "paper.tex").write_text(r"\documentclass{article}\begin{document}Text.\input{tables}\end{document}")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "-draftmode", "paper"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace", timeout=120)
    assert run.returncode == 0, run.stdout[-2000:]
    assert re.findall("Overfull.*|Float too large.*|Missing character.*", (tmp_path / "paper.log").read_text()) == []
    labels = re.findall(r"\\newlabel\{(.*?)\}", (tmp_path / "paper.aux").read_text())
    assert len(set(labels)) == tables.count(r"\begin{table}") > 102
    assert tables.count(r"1.23\times10^{-105}") == 100
