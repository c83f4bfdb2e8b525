"""What the releases computed and stored. The files in each folder were made by that release, and are never edited."""

import json
import lzma
import math
import pickle
from pathlib import Path

import numpy as np
import pytest

import spherenets as sn

RELEASE = Path(__file__).with_name("0.1.0")
PROBLEMS = json.loads((RELEASE / "brackets.json").read_text())

STUDY = json.loads((RELEASE.with_name("194b03e") / "study" / "results.json").read_text())["rows"]
# How much wider a side may be. A statistical one now pays for rare events and for a finite-sample level.
ROUNDING, QUARTER = 1 + 1e-6, 1.25


def bracket_of(problem):
    options = problem["options"] | {"rng": 0}
    if problem["metric"] == "w2":
        return sn.w2(sn.DeepNetwork(*problem["network"], **problem["keywords"]), problem["points"], **options)
    activation, dim, width, readout = problem["network"]
    return sn.rates(activation, dim, [width], readout=readout, metric=problem["metric"], **options).rows[0].bracket


def widest_allowed(stored):
    """A statistical bound is stored as its mean and deviation over twelve seeds."""
    value = math.inf if stored["value"] is None else stored["value"]
    error, factor = (5 * stored["deviation"], QUARTER) if stored["trust"] == "statistical" else (0, ROUNDING)
    return (value + error) * factor if stored["side"] == "upper" else (value - error) / factor


@pytest.mark.parametrize("problem", PROBLEMS, ids=lambda p: " ".join(map(str, [p["metric"], *p["network"]])))
def test_no_bracket_got_wider(problem):
    bracket, stored = bracket_of(problem), problem["bounds"]
    assert bracket.asymptote == (problem["asymptote"] and pytest.approx(problem["asymptote"], rel=1e-6))
    if problem["options"].get("proved"):  # its lower side was not proved then
        assert bracket.lower_bound.trust == "proved" and bracket.lower > 0
    else:
        assert bracket.lower >= max(widest_allowed(bound) for bound in stored if bound["side"] == "lower")
    assert bracket.upper <= min(widest_allowed(bound) for bound in stored if bound["side"] == "upper")
    if any(bound["trust"] == "proved" for bound in stored):
        assert bracket.upper_bound.trust == "proved"


@pytest.mark.parametrize("row", STUDY, ids=lambda row: f"{row['metric']} {row['width']}")
def test_no_bracket_of_a_study_got_wider(row):
    if row["metric"] == "wf2":
        bracket, factor = sn.wf2(sn.Network("t^2", 3, row["width"], weights="sphere", bias_var=0.5)), ROUNDING
    else:
        network, options = sn.DeepNetwork("relu", [row["width"]]), {"effort": row["effort"], "level": row["level"]}
        bracket, factor = getattr(sn, row["metric"])(network, [[1, 0], [0.5, 1]], rng=0, **options), QUARTER
    assert row["lower"] / factor <= bracket.lower and bracket.upper <= row["upper"] * factor


@pytest.mark.parametrize("path", sorted(RELEASE.parent.glob("*/certificates/*")), ids=lambda path: path.stem)
def test_a_certificate_checks(path):
    assert sn.proofs.check(path).outcome == json.loads(path.read_text())["verdict"]


@pytest.mark.parametrize("name", ["deep", "shallow"])
def test_a_pickled_regressor_predicts_as_it_did(name):
    stored = json.loads((RELEASE / "predictions.json").read_text())[name]
    model = pickle.loads(lzma.decompress((RELEASE / f"{name}.pickle.xz").read_bytes()))
    np.testing.assert_allclose(model.predict(stored["inputs"]), stored["predict"], atol=1e-6)
    np.testing.assert_allclose(model.predict_quantiles(stored["inputs"], [0.05, 0.95]), stored["quantiles"], atol=1e-6)
