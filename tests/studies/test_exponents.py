import csv
import json
import math
from dataclasses import replace

import pytest

import spherenets as sn
from spherenets.studies.runs import report


def flow(value, level=0.99):
    return value, "posterior flow", "statistical", level


def test_the_range_is_rounded_outward(by_hand):
    rates = by_hand({10: (0.1, 0.2), 1000: (0.001, 0.002)})
    assert rates.exponent == pytest.approx((0.849485, 1.150515))
    assert "with a in 0.84 .. 1.16\n" in repr(rates)
    assert r"$0.84 \le a \le 1.16$." in rates.latex()
    assert rates.exponent_level is None


@pytest.mark.parametrize(
    ("first", "middle", "last", "level"),
    [
        ((0.1, flow(0.2)), (0.01, 0.02), (0.001, flow(0.002, 0.95)), 0.94),
        (((0.1, "witness", "statistical", 0.99), flow(0.2)), (0.01, 0.02), (0.001, 0.002), 0.99),
        ((0.1, 0.2), (0.01, flow(0.02)), (0.001, 0.002), None),
    ],
)
def test_each_statistical_end_spends_its_risk_once(by_hand, first, middle, last, level):
    rates = by_hand({10: first, 100: middle, 1000: last})
    assert rates.to_dict()["exponent_level"] == level
    assert level is None or f"(statistical at {100 * level:.0f}%, asymptotic)" in repr(rates)
    assert level is None or rf"(statistical at {100 * level:.0f}\%, asymptotic)" in rates.latex()


def test_a_search_gives_its_own_level():
    found = sn.width_needed(sn.DeepNetwork("relu", [8]), [[1.0]], error=0.2, effort=0.02, level=0.9, rng=0)
    assert found.to_dict()["exponent_level"] == 0.9


@pytest.mark.parametrize(("middle", "last"), [(True, True), (False, True), (True, False)])
def test_a_level_is_asymptotic_if_one_that_it_rests_on_is(by_hand, middle, last):
    rates = by_hand(
        {10: (0.1, (*flow(0.2), True)), 100: (0.01, (*flow(0.02), middle)), 1000: (0.001, (*flow(0.002), last))}
    )
    assert rates.exponent_finite_sample is rates.to_dict()["exponent_finite_sample"] is last
    assert ("98%, asymptotic" in repr(rates)) == (r"98\%, asymptotic" in rates.latex()) == (not last)
    search = sn.WidthNeeded(0.05, 0.9, 0, None, None, replace(rates, _joint_level=0.9))
    assert search.to_dict()["finite_sample"] is search.to_dict()["exponent_finite_sample"] is (middle and last)
    legend = " ".join(text.get_text() for text in rates.figure().legends[0].get_texts())
    for shown in (repr(search), legend, sn.compare([rates]).figure().get_suptitle()):
        assert "%" in shown and ("asymptotic" in shown) != (middle and last)
    assert not replace(search, _floor_is_sampled=True).finite_sample


def test_an_open_range_says_why(by_hand):
    rates = by_hand({10: (0.1, 0.2), 1000: (0, 0.001)})
    assert rates.exponent is None
    assert rates.to_dict()["exponent_limits"] == [pytest.approx(1), None]
    assert "(one-sided, as the lower bound is 0 at width 1000)" in repr(rates)
    assert r"$a \le 1.16$" in by_hand({10: (0, 0.2), 1000: (0.001, 0.002)}).latex()
    assert "unknown, as the upper bound is infinite" in repr(by_hand({10: (1, math.inf), 20: (1, math.inf)}))
    assert "exponent" not in repr(by_hand({10: (0.1, 0.2)}))


def test_a_slope_across_methods_says_so_everywhere(by_hand):
    sides = {k: (0.01 / k, flow(0.1 / k) if k < 100 else (k**-0.5, "Stein kernel")) for k in (4, 16, 64, 256, 1024)}
    rates = by_hand(sides)
    assert rates.slopes["upper"] > 0
    assert [list(run.values()) for run in rates.to_dict()["slopes_by_method"]["upper"]] == [
        ["posterior flow", 4, 64, pytest.approx(-1)],
        ["Stein kernel", 256, 1024, pytest.approx(-0.5)],
    ]
    assert rates.to_dict()["mixed_slopes"] == ["upper"]
    legend = " ".join(text.get_text() for text in rates.figure().legends[0].get_texts())
    for shown in (repr(rates), rates.latex(), legend):
        assert shown.count("mixes methods") == 1
        assert "-0.50" in shown and "for Stein kernel at widths 256 to 1024" in " ".join(shown.split())


def test_the_parts_of_one_method_and_a_bound_of_zero_mix_nothing(by_hand):
    names = {4: "capacity", 16: "band projections", 64: "band projections + capacity"}
    rates = by_hand({k: ((0.1 / k, name), 1 / k) for k, name in names.items()} | {256: ((0, "no witness"), 1 / 256)})
    assert rates.to_dict()["mixed_slopes"] == []


def test_a_study_gives_each_row_its_own_series_exponent(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "MOST_FIGURES", 0)
    plan = {"activations": ["t^2", "t^3", "t"], "dims": 3, "widths": [4096, 16]}
    rows = sn.run_study(plan, tmp_path, workers=1).rows
    stored = list(csv.DictReader((tmp_path / "results.csv").read_text().splitlines()))
    summaries = json.loads((tmp_path / "results.json").read_text())["series"]
    for index in (0, 2):
        wide, narrow = rows[index : index + 2]
        high = math.log(narrow["upper"] / wide["lower"], 256)
        assert summaries[index // 2]["exponent"][1] == pytest.approx(high)
        assert all(high <= float(row["exponent_high"]) < high + 1e-4 for row in stored[index : index + 2])
    assert stored[-1]["exponent_high"] == ""
    page = (tmp_path / "report.html").read_text()
    assert "unknown, as the distance is 0" in page and page.count("the exponent is 1, up to a logarithm (proved)") == 2
