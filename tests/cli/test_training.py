"""Trained networks over widths: in Python, on the command line and in a plan."""

import json

import numpy as np
import pytest

import spherenets as sn

RNG = np.random.default_rng(0)
X, Z, Y = RNG.normal(size=(5, 2)), RNG.normal(size=(2, 2)), RNG.normal(size=(5, 2))
FLAGS = ("relu", "--depth", "1", "--points", "points.csv", "--train", "train.csv", "--steps", "4", "--effort", "0.01")


def trained(width, y=Y[:, 1], rate=0.1, parametrisation="ntk", **options):
    network = sn.DeepNetwork("relu", [width], outputs=y.size // 5, parametrisation=parametrisation)
    return sn.Trained(network, X, y, rate, 4, **options)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savetxt("train.csv", np.c_[Y[:, 0], X, Y[:, 1]], delimiter=",", header="u,a,b,v", comments="")
    np.savetxt("points.csv", Z[:, ::-1], delimiter=",", header="b,a", comments="")


def test_the_gap_falls_like_the_root_of_the_width():
    rates = sn.deep_rates(trained(8), Z, [16, 256], metric="gap", effort=0.1, rng=0)
    assert 0.3 < rates.exponent[0] < 0.5 < rates.exponent[1] < 0.7
    assert rates.figure().axes[0].get_ylabel() == "linearisation gap"
    assert "trained for 4 steps of 0.1 on 5 rows" in rates.latex()


def test_the_width_that_is_needed():
    found = sn.width_needed(trained(16), Z, error=0.15, metric="gap", effort=0.2, rng=0)
    narrow, enough = (sn.linearisation_gap(trained(k), Z, effort=0.2, rng=1) for k in (found.too_narrow, found.enough))
    assert enough.value / enough.scale < 0.15 < narrow.value / narrow.scale
    assert found.enough < 4 * found.too_narrow
    assert "leaves out the rarest" in found.notes[0]


def test_the_search_stops_where_the_limit_diverges():
    network = trained(16, rate=0.005, parametrisation="standard")
    found = sn.width_needed(network, Z, error=0.01, metric="gap", effort=0.01, rng=0)
    assert found.enough is None
    assert 16 < max(found.brackets) < 16 * 1.2 * network.largest_stable_rate / 0.005
    assert "The search stops there: the limit diverges" in repr(found)
    with pytest.raises(ValueError, match="no estimate"):
        sn.estimate(network, Z)


def test_the_commands(command, files):
    options = "--parametrisation", "ntk", "--learning-rate", "0.1", "--metric", "gap"
    found = command.json("deep", *FLAGS, *options, "--drop", "u", "--widths", "8,16")
    expected = sn.deep_rates(trained(8), Z, [8, 16], metric="gap", effort=0.01, rng=0)
    assert [row["upper"] for row in found["rows"]] == [bracket.upper for bracket in expected.brackets.values()]
    found = command.json("width", *FLAGS, *options, "--target", "u", "--target", "v", "--error", "0.5", "--start", "8")
    expected = sn.width_needed(trained(8, Y), Z, error=0.5, metric="gap", effort=0.01, rng=0)
    assert found["enough"] == expected.enough > 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (FLAGS, "--train needs --steps and --learning-rate"),
        ((*FLAGS, "--learning-rate", "0.02"), "at width 256 the largest stable one"),
        ((*FLAGS, "--learning-rate", "1e-4", "--target", "w"), "no column 'w'"),
        ((*FLAGS, "--learning-rate", "1e-4", "--steps", "100000000"), "operations, past the limit"),
        ((*FLAGS, "--learning-rate", "1e-4", "--outputs", "3"), "y must have shape"),
        (("relu", "--points", "points.csv", "--steps", "3"), "--steps needs --train"),
        (("relu", "--points", "points.csv", "--metric", "gap"), "takes a Trained network"),
    ],
)
def test_bad_flags(command, files, flags, message):
    assert message in command.refuses("deep", *flags, *("--drop", "u", "--target", "v") * ("--train" in flags))


def test_a_target_that_is_not_last_is_asked_for(command, files):
    assert "add --target 'u'" in command.refuses("deep", *FLAGS, "--learning-rate", "0.1", "--drop", "v")


BLOCK = {"activations": "relu", "depths": 1, "widths": [8, 32], "points": "points.csv", "train": "train.csv"}
BLOCK |= {"drop": "u", "steps": [2, 4], "learning_rate": 0.02, "scale_rate": True, "metrics": "gap", "effort": 0.05}


def test_a_plan_resumes(files, reports_without_pdfs):
    first = sn.run_study({"deep": BLOCK | {"steps": 4}}, "out", workers=1)
    study = sn.run_study({"deep": BLOCK}, "out", workers=1)
    assert (first.computed, study.computed) == (2, 2)
    assert sn.load_study("out").rows == study.rows
    row = study.rows[-1]
    gap = sn.linearisation_gap(trained(8, Y[:, 1], 0.02, "standard", scale_rate=True).at_width(32), Z, rng=0)
    assert row["scale"] == pytest.approx(gap.scale)
    assert row["lower"] < gap.value < row["upper"]
    assert (row["steps"], row["copies"] > 64, row["diverged"]) == (4, True, 0)
    json.dumps(study.rows, allow_nan=False)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"learning_rate": 5}, "largest stable one"),
        ({"metrics": "tv"}, "does not go with train"),
        ({"outputs": 2}, "y must have shape"),
        ({"train": [[1, 2, np.nan]], "drop": []}, "train holds NaN"),
        ({"train": [[1, 2]], "drop": []}, "and then its targets"),
    ],
)
def test_bad_plans(files, change, message):
    with pytest.raises(ValueError, match=message):
        sn.run_study({"deep": BLOCK | change}, "out", workers=1)
