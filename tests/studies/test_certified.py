import shlex
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import spherenets as sn
from spherenets import proofs
from spherenets.distances.metrics import WF_2, WF_INF
from spherenets.studies.certified import certify
from spherenets.studies.sweeps.sphere import rates_sweep


@pytest.mark.parametrize(
    ("activation", "dim", "readout", "rate"),
    [
        ("relu", 10, "gaussian", ("1/6", "1/6", False)),
        (lambda t: np.maximum(t, 0), 2, "signs", (1, 1, True)),
        ("erf", 3, "signs", ("0.8", "0.92", True)),
        ("-t^2 + t", 5, "signs", (1, 1, True)),
        ("t^3", 2, "gaussian", (1, 1, True)),
    ],
)
def test_the_source_writes_a_certificate_of_the_statement(
    activation, dim, readout, rate, command, tmp_path, monkeypatch
):
    found = certify(WF_2, sn.Network(activation, dim, 1, readout))
    assert (found.low, found.high, found.logarithm) == (Fraction(rate[0]), Fraction(rate[1]), rate[2])
    monkeypatch.chdir(tmp_path)
    if found.source.startswith("spherenets prove"):
        command(*shlex.split(found.source)[1:])
    else:
        exec(found.source, {"spherenets": sn})
    [certificate] = tmp_path.rglob("*.json")
    verdict = proofs.check(certificate)
    assert (verdict.outcome, verdict.claim.statement) == ("proved", found.statement)


def test_nothing_is_certified_outside_the_theorems_or_where_the_proof_is_slow():
    others = [{"readout": "uniform"}, {"weights": "sphere"}, {"bias_var": 0.5}]
    networks = [sn.Network("relu", 3, 1, **options) for options in others] + [sn.Network("relu", 784, 1)]
    networks += [sn.Network(name, 3, 1) for name in ("abs", "t", "t + 1", "t^11", "t^7 + 0.12345t")]
    assert [certify(WF_2, network) for network in networks] == [None] * 9
    assert certify(WF_INF, sn.Network("relu", 3, 1)) is None


def test_a_proof_that_is_left_undecided_certifies_nothing(monkeypatch):
    prove = proofs.WidthRate.prove
    monkeypatch.setattr(proofs.WidthRate, "prove", lambda claim: replace(prove(claim), outcome="undecided"))
    assert certify(WF_2, sn.Network("relu", 17, 1)) is None


def test_the_default_widths_show_the_exponent_of_tanh():
    found = sn.rates("tanh", 3)
    low, high = found.exponent_range.rounded(2)
    assert low < found.certified.low < high <= low + 0.35
    assert "exponent is proved to be 1, up to a logarithm" in found.latex() and "e+19" not in repr(found)
    assert rates_sweep(sn.Network("tanh", 3, 1), None, "wf2", None, False, 100).widths[-1] == 4096
