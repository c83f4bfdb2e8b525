"""Models that are named by their file, in the commands and in plans."""

import json

import numpy as np
import pytest

import spherenets as sn

MODEL = """
from pathlib import Path
from torch import nn
from parts import OUTPUTS

Path(__file__).with_name("ran").touch()

def build(width):
    return nn.Sequential(nn.Flatten(), nn.Linear(4, width), nn.Tanh(), nn.Linear(width, OUTPUTS))
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    (tmp_path / "model.py").write_text(MODEL)
    (tmp_path / "parts.py").write_text("OUTPUTS = 2\n")
    (tmp_path / "points.csv").write_text("a,b,c,d\n1,0,2,0.5\n0,1,1,0.25\n")
    return tmp_path


def twin(width, outputs=2):
    network = sn.DeepNetwork("tanh", [width], outputs=outputs, init="pytorch")
    return sn.w2(network, [[1, 0, 2, 0.5], [0, 1, 1, 0.25]], effort=0)


def test_the_commands(folder, command):
    flags = "--model", "model.py:build", "--points", "points.csv", "--shape", "2,2", "--effort", 0
    found = command.json("deep", *flags, "--widths", "4,8")
    assert found["model"] == "model.py:build"
    assert [row["relative_upper"] for row in found["rows"]] == pytest.approx(
        [twin(k).upper / twin(k).scale for k in (4, 8)]
    )
    assert command.json("width", *flags, "--error", 1e-3, "--start", 4)["enough"] is None


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ((), "either an activation"),
        (("relu", "--model", "model.py:build"), "either an activation"),
        (("--model", "model.py"), "as in model.py:build"),
        (("--model", "other.py:build"), "other.py does not exist"),
        (("--model", "model.py:make"), "no function named make"),
        (("--model", "model.py:build", "--depth", 3), "--depth does not go with --model"),
        (("--model", "model.py:build", "--shape", "3,3"), "holds 9 numbers, and a row has 4"),
        (("--model", "model.py:build", "--drop", "a"), "fails on 2 inputs of shape (3,)"),
        (("--model", "broken.py:build"), "broken.py, line 1"),
        (("relu", "--shape", "4"), "--shape needs --model"),
    ],
)
def test_refusals(flags, cause, folder, command):
    (folder / "broken.py").write_text("def build(:\n")
    assert cause in command.refuses("deep", *flags, "--points", "points.csv", "--effort", 0)


@pytest.mark.usefixtures("reports_without_pdfs")
def test_the_table_of_a_study_names_its_models(folder, command):
    lines = "[[deep]]", 'models = "model.py:build"', 'points = "points.csv"', "shape = [2, 2]", "widths = 4"
    (folder / "plan.toml").write_text("\n".join(("effort = 0", *lines)))
    assert "model.py:build" in command("study", "plan.toml", "--out", "out", "--workers", "1").out


@pytest.mark.usefixtures("reports_without_pdfs")
def test_a_plan_runs_the_file_and_stored_results_do_not(folder):
    plan = {"activations": "relu", "widths": 4, "effort": 0}
    plan["deep"] = {"models": "model.py:build", "points": "points.csv", "shape": [2, 2]}
    [row] = sn.run_study(plan, "out", workers=1).rows
    assert row["upper"] == pytest.approx(twin(4).upper)
    assert sn.run_study(plan, "out", workers=1).computed == 0

    (folder / "parts.py").write_text("OUTPUTS = 3\n")
    assert sn.run_study(plan, "out", workers=1).rows[0]["scale"] == pytest.approx(twin(4, 3).scale)
    (folder / "ran").unlink()
    (folder / "model.py").write_text(MODEL + "\n# changed\n")
    assert np.isfinite(sn.load_study("out").rows[0]["upper"])
    assert not (folder / "ran").exists()
    assert str(folder) not in json.dumps(json.loads((folder / "out/study.json").read_text()))
