import csv
import json
import subprocess
import sys

import numpy as np
import pytest

import spherenets as sn
from spherenets.studies.sweeps import sweep


def test_the_main_job(command, tmp_path):
    text = command("rates", "relu", "--dim", 3, "--out", tmp_path / "new").out
    stored = json.loads((tmp_path / "new/rates.json").read_text())
    assert stored["rows"][:2] == command.json("rates", "relu", "--widths", "16,256")["rows"]
    assert stored["format_version"] == 2
    assert [row["width"] for row in stored["rows"]] == [2**j for j in (4, 8, 12, 16, 22, 28, 34, 40)]
    assert stored["rows"][1]["upper"] == sn.wf2(sn.Network("relu", 3, 256)).upper
    for side, slope in stored["slopes"].items():
        logs = np.log([(row["width"], row[side]) for row in stored["rows"]])
        assert -1.1 < slope < -0.45 and slope == pytest.approx(np.polyfit(*logs.T, 1)[0])
    assert stored["published"][0]["slope"] == -0.3
    assert "Klukowski" in text and "\n 2^40  " in text
    assert "as k grows without bound, the exponent is 3/4 (proved)" in text
    assert stored["certified"]["low"] == "3/4" and stored["exponent"][0] < 3 / 4 < stored["exponent"][1]
    assert stored["exponent"][1] - stored["exponent"][0] < 0.3
    assert (tmp_path / "new/rates.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "new/rates.pdf").read_bytes().startswith(b"%PDF")


def test_several_activations_give_what_each_gives_alone(command, tmp_path):
    options = ["--dim", 2, "--widths", "16,256"]
    text = command("rates", "-t^2", "relu", *options, "--out", tmp_path).out
    stored, alone = json.loads((tmp_path / "rates.json").read_text()), command.json("rates", "relu", *options)
    assert stored["complete"] and stored["results"][1].items() < alone.items()
    assert text.endswith(command("rates", "relu", *options).out) and text.count("exponent: ") == 2
    rows = list(csv.DictReader((tmp_path / "rates.csv").read_text().splitlines()))
    assert [row["activation"] for row in rows] == ["'-t^2", "'-t^2", "relu", "relu"]
    assert 0 <= alone["exponent"][0] - float(rows[-1]["exponent_low"]) < 1e-4
    assert (tmp_path / "rates.tex").read_text().count(r"\caption{$\mathrm{WF}_2$ for ") == 2


def test_a_formula_stays_text_in_a_spreadsheet(command, tmp_path):
    command("rates", "-t^2", "--widths", "1e3,4", "--out", tmp_path)
    rows = list(csv.DictReader((tmp_path / "rates.csv").read_text().splitlines()))
    assert [(row["activation"], row["width"]) for row in rows] == [("'-t^2", "4"), ("'-t^2", "1000")]


def test_a_distance_of_zero_has_a_figure_and_no_slope(command, tmp_path):
    assert command.json("rates", "t", "--widths", "4,16", "--out", tmp_path)["slopes"] == {"lower": None, "upper": None}
    assert (tmp_path / "rates.png").exists()


def test_a_sampled_estimate_comes_with_its_floor_and_its_own_stream(command):
    both = command.json("rates", "relu", "--widths", "4,8", "--sampled", "--samples", 60, "--seed", 3)["rows"]
    alone = command.json("rates", "relu", "--widths", "8", "--sampled", "--samples", 60, "--seed", 3)["rows"]
    assert both[1] == alone[0]
    assert both[0]["noise_floor"] > 0


def test_an_interrupted_sweep_prints_what_it_has(command, monkeypatch):
    def interrupt(metric, problem, **options):
        if problem.network.width == 4096:
            raise KeyboardInterrupt
        return sn.wf2(problem.network)

    monkeypatch.setattr(sweep, "run", interrupt)
    widths = ["--widths", "16,32,4096,8192"]
    document = command.json("rates", "relu", *widths, status=130)
    assert [row["width"] for row in document["rows"]] == [16, 32]
    assert not document["complete"]
    document = command.json("rates", "relu", "t^2", *widths, status=130)
    assert (document["complete"], [len(result["rows"]) for result in document["results"]]) == (False, [2])


def test_an_interrupted_table_keeps_the_dimensions_that_were_begun(command, monkeypatch):
    def interrupt(metric, problem, **options):
        if (problem.network.dim, problem.network.width) == (3, 16):
            raise KeyboardInterrupt
        return sn.wf2(problem.network)

    monkeypatch.setattr(sweep, "run", interrupt)
    table = command("rates", "t^2", "--dim", "2,3,4", "--widths", "4,8,16", status=130).out.split("Exponents of ")[1]
    assert "partial" in table and "n = 3" in table and "n = 4" not in table
    assert "(a) computed, over widths 4 to 16\n(b) computed, over widths 4 to 8" in table


def test_several_dimensions_give_one_table_of_exponents(command, tmp_path):
    options = ["--widths", "16,256"]
    text = command("rates", "relu", "t^2", "--dim", "3,2", *options, "--out", tmp_path).out
    results = json.loads((tmp_path / "rates.json").read_text())["results"]
    assert [(r["activation"], r["dim"]) for r in results] == [("relu", 2), ("relu", 3), ("t^2", 2), ("t^2", 3)]
    assert results[1].items() < command.json("rates", "relu", *options).items()
    [_, table] = text.split("Exponents of WF_2, sign readouts\n\n")
    header, certified, measured, square = (line.split() for line in table.splitlines()[:4])
    assert (header[2:], certified[2:], square) == (list("n=2n=3"), ["1*", "3/4"], ["t^2", "certified", "1*", "1*"])
    assert [float(measured[5]), float(measured[7])] == pytest.approx(results[1]["exponent"], abs=0.01)
    latex = (tmp_path / "rates.tex").read_text()
    assert latex.count("caption{Exponents") == 1 and latex.index("& $3/4$") < latex.index("WF}_2$ for relu")
    row = list(csv.DictReader((tmp_path / "rates.csv").read_text().splitlines()))[2]
    assert (row["dim"], row["certified_high"], row["certified_logarithm"]) == ("3", "0.75", "False")


@pytest.mark.parametrize("fault", [RuntimeError, ArithmeticError, np.linalg.LinAlgError])
def test_a_fault_of_our_own_is_not_bad_input(command, monkeypatch, fault):
    def fail(*arguments, **options):
        raise fault("the cause")

    monkeypatch.setattr(sweep, "run", fail)
    assert f"not because of the input: {fault.__name__}: the cause" in command("rates", "relu", status=70).err


def test_no_more_effort_is_advised_where_a_hypothesis_fails(command):
    assert "More effort" in command("rates", "t^2", "--widths", 16).err
    assert "More effort" not in command("rates", "t^10", "--dim", 2, "--widths", 16).err


def test_spectrum(command, tmp_path):
    rows = command.json("spectrum", "relu", "--degree", 4, "--out", tmp_path)["rows"]
    assert [rows[2]["eigenvalue"], rows[2]["tail"], rows[1]["hermite"]] == pytest.approx(
        [3 / 256, 1.12675853622e-2, 0.5]
    )
    assert {path.suffix for path in tmp_path.glob("spectrum.*")} == {".json", ".csv", ".png", ".pdf"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["rates", "rleu"], "did you mean 'relu'"),
        (["rates", "relu", "--dim", ","], "--dim is empty"),
        (["rates", "relu", "--dim", "3,1"], "dim must be at least 2"),
        (["rates", "relu", "--widths", "16,0"], "width must be at least 1"),
        (["rates", "relu", "--widths", "9^9^9"], "not a whole number"),
        (["rates", "exp(t^2)"], "not square-integrable"),
        (["rates", "relu", "--sampled", "--samples", "1e6"], "memory limit"),
        (["spectrum", "relu", "--degree", "1e9"], "at most"),
        (["rates"], "required"),
        (["rates", "relu", "rleu"], "did you mean 'relu'"),
        (["rates", "t^3", "-", "3t"], "put quotes around 't^3 - 3t'"),
        (["rates", "t^3", "-3t"], "or write '(-3t)'"),
        (["rates", "2", "t^2"], "put quotes around '2 t^2'"),
    ],
)
def test_bad_input_is_one_line(command, arguments, cause):
    assert cause in command.refuses(*arguments)


def test_help_imports_nothing_heavy():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "spherenets", "--help"], capture_output=True, text=True
    )
    assert "rates" in run.stdout
    assert not any(name in run.stderr for name in ("numpy", "sympy", "numba", "matplotlib"))
