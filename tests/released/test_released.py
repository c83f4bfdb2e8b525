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


def bracket_of(problem):
    options = problem["options"] | {"rng": 0}
    if problem["metric"] == "w2":
        return sn.w2(sn.DeepNetwork(*problem["network"], **problem["keywords"]), problem["points"], **options)
    activation, dim, width, readout = problem["network"]
    return sn.rates(activation, dim, [width], readout=readout, metric=problem["metric"], **options).rows[0].bracket


@pytest.mark.parametrize("problem", PROBLEMS, ids=lambda p: " ".join(map(str, [p["metric"], *p["network"]])))
def test_every_method_gives_what_it_gave(problem):
    """A statistical bound is stored as its mean and deviation over twelve seeds."""
    bracket = bracket_of(problem)
    assert bracket.asymptote == (problem["asymptote"] and pytest.approx(problem["asymptote"], rel=1e-6))
    for stored in problem["bounds"]:
        expected = math.inf if stored["value"] is None else stored["value"]
        same_kind = [b for b in bracket.bounds if (b.side, b.trust) == (stored["side"], stored["trust"])]
        found = [b.value for b in same_kind if b.method == stored["method"]]
        error = 5 * stored.get("deviation", 0) + 1e-6 * stored["value"] + 1e-12 if stored["value"] is not None else 0
        if (problem["metric"], stored["method"]) == ("w2", "independent draws"):  # moments have since tightened it
            found = [max(value, expected) for value in found]
        if stored["method"].startswith("band projections"):  # capacity has too, and the name lists the largest shares
            parts = {"band projections", "capacity", "lattice"}
            found = [min(b.value, expected) for b in same_kind if set(b.method.split(" + ")) <= parts]
        assert any(value == pytest.approx(expected, abs=error) for value in found), (stored, bracket.bounds)


@pytest.mark.parametrize("path", sorted(RELEASE.parent.glob("*/certificates/*")), ids=lambda path: path.stem)
def test_a_certificate_checks(path):
    assert sn.proofs.check(path).outcome == json.loads(path.read_text())["verdict"]


@pytest.mark.parametrize("name", ["deep", "shallow"])
def test_a_pickled_regressor_predicts_as_it_did(name):
    stored = json.loads((RELEASE / "predictions.json").read_text())[name]
    model = pickle.loads(lzma.decompress((RELEASE / f"{name}.pickle.xz").read_bytes()))
    np.testing.assert_allclose(model.predict(stored["inputs"]), stored["predict"], atol=1e-6)
    np.testing.assert_allclose(model.predict_quantiles(stored["inputs"], [0.05, 0.95]), stored["quantiles"], atol=1e-6)
