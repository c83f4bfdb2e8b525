"""What a user has set in python-flint or mpmath changes no result, and is left as it was."""

import flint
import mpmath
import numpy as np
import pytest
import sympy as sp

import spherenets as sn
from spherenets import proofs

X = sp.Symbol("x")


@pytest.mark.parametrize(("cap", "bits"), [(2, 3), (40, 900)])
def test_a_certificate_holds_under_any_settings(tmp_path, monkeypatch, cap, bits):
    verdict = proofs.Inequality(sp.exp(X) >= 1 + X + X**2 / 2 + X**3 / 6, {X: proofs.between(-1, 1)}).prove()
    verdict.save(tmp_path / "exp.json")
    settings = {"cap": cap, "prec": bits, "pretty": False, "unicode": True}
    for name, value in settings.items():
        monkeypatch.setattr(flint.ctx, name, value)
    with mpmath.workprec(bits):
        assert proofs.check(tmp_path / "exp.json").outcome == "proved"
        assert mpmath.mp.prec == bits
    assert {name: getattr(flint.ctx, name) for name in settings} == settings


def test_a_bound_does_not_follow_the_precision_of_mpmath():
    def upper(activation):
        return sn.w2(sn.DeepNetwork(activation, [16, 16]), np.eye(2), effort=0).upper

    with mpmath.workprec(3):
        rough = upper("-tanh(7t/8)")  # the mirror image has the same bound, and caches of its own
    assert rough == pytest.approx(upper("tanh(7t/8)"), rel=1e-9)
