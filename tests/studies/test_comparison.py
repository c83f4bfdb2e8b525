from dataclasses import replace

import numpy as np
import pytest

import spherenets as sn

SIDES = {4: (0.1, 0.2), 64: (0.01, 0.05)}


def test_two_lambdas_are_told_apart():
    one, other = (sn.rates(f, 2, [4, 16]) for f in (lambda t: t**2, lambda t: np.tanh(t)))
    both = sn.compare([one, other])
    assert [text.get_text() for text in both.figure().legends[0].get_texts()][:2] == ["<lambda> #1", "<lambda> #2"]
    assert both.results["<lambda> #2"].rows == other.rows
    assert one.latex().split(r"\label")[1][:30] != other.latex().split(r"\label")[1][:30]
    assert r"$\mathrm{WF}_2$ for square, dimension 2" in sn.compare({"square": one, "odd": other}).latex()


def test_labels_say_what_differs_and_the_title_what_is_shared(by_hand):
    found = sn.compare([by_hand(SIDES), by_hand(SIDES, "max(t, 1)")])
    assert (found.title, list(found.results)) == ("dimension 3", ["relu", "max(t, 1)"])
    found = sn.compare([by_hand(SIDES, dim=dim) for dim in (2, 784)])
    assert (found.title, list(found.results)) == ("relu", ["dimension 2", "dimension 784"])
    assert list(sn.compare([by_hand(SIDES, effort=effort) for effort in (0, 1)]).results) == ["effort 0", "effort 1"]


def test_a_row_of_the_table_holds_one_function_in_every_dimension(by_hand):
    def result(formula, dim):
        return replace(by_hand(SIDES, "<lambda>", dim=dim), parsed=sn.Activation(formula).formula)

    found = sn.compare([result("t^2", 2), result("t^3", 3), result("t^2", 3)])
    cubic, measured = repr(found).split("Exponents of")[1].splitlines()[5:7]
    assert cubic.split() == ["<lambda>", "#2", "certified", "-"] and measured.count("0.25 .. 1.09 (a)") == 1
    panels = found.figure().axes
    assert [(axes.get_title(), len(axes.collections)) for axes in panels] == [("$n = 2$", 1), ("$n = 3$", 2)]
    assert "Exponents" not in sn.compare([result("t^2", 3), result("t^3", 3)]).latex()


def test_what_cannot_share_a_figure_is_refused(by_hand):
    with pytest.raises(ValueError, match="one metric, and these results are in WF_2 and TV"):
        sn.compare([by_hand(SIDES), by_hand(SIDES, metric="TV")])
    for wrong in (["relu"], [], by_hand(SIDES)):
        with pytest.raises(ValueError, match="compare"):
            sn.compare(wrong)
