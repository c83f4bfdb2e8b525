import dataclasses
import json
import math

import pytest

import spherenets as sn
from spherenets.distances.bracket import combine


def test_a_bracket_is_frozen_and_prints_outward():
    bracket = combine("WF_2", [sn.Bound("lower", 0.123459, "<a>"), sn.Bound("upper", 0.200001, "b")])
    assert "0.1234 <= WF_2 <= 0.2001" in repr(bracket)
    assert "&lt;a&gt;" in bracket._repr_html_()
    with pytest.raises(dataclasses.FrozenInstanceError):
        bracket.asymptote = 1


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (("uper", -1.0, "x"), "side"),
        (("upper", -1.0, "x"), "not negative"),
        (("upper", math.nan, "x"), "not negative"),
        (("upper", "1", "x"), "a number"),
        (("upper", 1.0, "x", "sure"), "trust"),
        (("upper", 1.0, "x", "statistical", 99), "level"),
    ],
)
def test_a_bound_that_makes_no_sense_is_refused(fields, cause):
    with pytest.raises(ValueError, match=cause):
        sn.Bound(*fields)


@pytest.mark.parametrize(("side", "text"), [("lower", "0.5 <= W_2 <= inf"), ("upper", "0 <= W_2 <= 0.5")])
def test_a_bracket_with_one_side_prints(side, text):
    bracket = sn.Bracket("W_2", (sn.Bound(side, 0.5, "x"),))
    assert repr(bracket).startswith(text)
    assert json.loads(json.dumps(bracket.to_dict(), allow_nan=False))[side] == 0.5


def test_a_crossing_raises_or_withdraws_both_sides():
    sound = [sn.Bound("lower", 1.0, "a"), sn.Bound("upper", 2.0, "b")]
    with pytest.raises(ArithmeticError, match="cross"):
        combine("WF_2", [*sound, sn.Bound("lower", 2.5, "c")])
    sampled = sn.Bound("lower", 1.5, "c", "statistical", 0.99)
    bracket = combine("WF_2", [*sound, sampled, sn.Bound("upper", 1.2, "d")])
    assert (bracket.lower, bracket.upper) == (1, 2)
    assert ["withdrawn" in note for note in bracket.notes] == [True, True]
    assert combine("WF_2", [*sound, sampled, sn.Bound("upper", 1.2, "d", "proved")]).upper == 1.2
