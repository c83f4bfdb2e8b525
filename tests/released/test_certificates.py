"""A certificate checks whichever release wrote it, and a migration excuses no other change."""

import json
from pathlib import Path

import pytest

import spherenets as sn
from spherenets.proofs.certificates import RejectedCertificate

FOLDER = Path(__file__).with_name("194b03e") / "certificates"


@pytest.fixture
def check(tmp_path):
    def checked(stored):
        (tmp_path / "c.json").write_text(json.dumps(stored))
        return sn.proofs.check(tmp_path / "c.json")

    return checked


@pytest.mark.parametrize("name", ["sharp-dimension-2", "sharp-distance"])
def test_a_theorem_that_was_named_by_a_file_must_still_be_listed(name, check):
    stored = json.loads((FOLDER / f"{name}.json").read_text())
    [named] = [theorem for theorem in stored["trusted"] if "derivations.md" in theorem]
    verdict = check(stored)
    assert verdict and ".md" not in verdict.text()
    others = [theorem for theorem in stored["trusted"] if theorem != named]
    reworded = [theorem.replace("derivations", "other") for theorem in stored["trusted"]]
    for trusted in (others, reworded, [[named], *others], None):
        with pytest.raises(RejectedCertificate, match="trusted"):
            check(stored | {"trusted": trusted})
    with pytest.raises(RejectedCertificate, match="statement"):
        check(stored | {"statement": "1 <= 0"})


def test_a_certificate_names_its_release_and_any_release_is_accepted(check):
    stored = sn.proofs.check(FOLDER / "equality.json").certificate()
    assert stored["spherenets"] == sn.__version__
    assert check(stored | {"spherenets": "9.0.0"})
    with pytest.raises(RejectedCertificate, match="spherenets is not"):
        check(stored | {"spherenets": 9})
    del stored["spherenets"]
    with pytest.raises(ValueError, match="lacks spherenets"):
        check(stored)
