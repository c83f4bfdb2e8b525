"""The estimate where people see it: beside the brackets of sweeps, searches and studies."""

import csv
from dataclasses import replace

import numpy as np
import pytest

import spherenets as sn
from spherenets.studies.runs.series import series
from spherenets.studies.sweeps import likely, sweep, width

LINEAR, POINT = sn.DeepNetwork("t", [64, 192], 1, 0), [[1.0]]
LEADING = 3 * (2 + 2 / 3) / 96**0.5  # W_2 times the width


def test_a_sweep_shows_the_estimate_and_keeps_its_brackets(monkeypatch):
    found = sn.deep_rates(LINEAR, POINT, [2, 200], effort=0.03, rng=0)
    narrow, wide = found.estimates.values()
    assert wide.value == pytest.approx(LEADING / 200, rel=0.2) and not narrow.reliable
    assert wide.text in repr(found) and "the estimate is unreliable at width 2" in repr(found)
    assert "is not a bound. One marked $^?$ is unreliable" in found.latex()
    axes, *_, bars = (figure := found.figure()).axes
    lines = {line.get_label(): list(line.get_ydata()) for line in axes.lines}
    assert lines["estimate (not a bound)"] == [narrow.value, wide.value]
    assert narrow.value in lines["unreliable estimate"]
    assert [bar.get_width() for bar in bars.patches] == list(wide.by_layer)
    assert "estimate (not a bound)" in [text.get_text() for text in figure.legends[0].get_texts()]
    monkeypatch.setattr(sweep, "estimate_if_any", lambda *known: None)
    assert sn.deep_rates(LINEAR, POINT, [2], effort=0.03, rng=0).brackets[2] == found.brackets[2]


def test_there_is_none_at_no_effort_or_with_no_fourth_moment():
    assert not sn.deep_rates(LINEAR, POINT, [8], effort=0).estimates
    assert sn.width_needed(LINEAR, POINT, error=0.5, effort=0).likely is None
    heavy = sn.DeepNetwork("t", [8], weights=["gaussian", "student(3)"])
    assert not sn.deep_rates(heavy, POINT, [8], effort=0.01, rng=0).estimates


def test_the_search_starts_at_the_likely_width(monkeypatch):
    monkeypatch.setattr(width, "_SAMPLED_STEPS", 1)
    found = sn.width_needed(LINEAR, POINT, error=0.01, effort=0.05, rng=0)
    assert found.likely == pytest.approx(LEADING / 0.01, rel=0.15)
    assert [k for k, b in found.brackets.items() if b.lower_bound.trust == "statistical"] == [found.likely]
    assert found.estimate.width == found.to_dict()["likely"] == found.likely
    assert f"likely: width {found.likely} (an estimate, not a bound)" in repr(found)


def test_a_likely_width_that_the_search_contradicts_is_doubted(monkeypatch):
    true = likely.estimate_if_any

    def too_small(*known):
        found = true(*known)
        return replace(found._basis, expansion=replace(found._basis.expansion, narrowing=np.full(2, 0.01))).at(64)

    monkeypatch.setattr(width, "_SAMPLED_STEPS", 1)
    monkeypatch.setattr(likely, "estimate_if_any", too_small)
    found = sn.width_needed(LINEAR, POINT, error=0.1, effort=0.03, rng=0)
    assert found.likely <= found.too_narrow
    assert "the brackets of the search contradict it" in found.estimate.doubts


@pytest.mark.usefixtures("reports_without_pdfs")
def test_a_study_stores_it_and_reports_it(tmp_path):
    plan = {"activations": ["t"], "widths": [100], "points": POINT, "weight_var": 1, "bias_var": 0, "effort": 0.03}
    sn.run_study({"deep": plan}, tmp_path, workers=1)
    (found,) = series(sn.load_study(tmp_path))[0].estimates.values()
    assert found.value == pytest.approx(3 * 4 / 96**0.5 / 100, rel=0.2)
    assert found.text.replace("+-", "±") in (tmp_path / "report.html").read_text(encoding="utf-8")
    (row,) = csv.DictReader((tmp_path / "results.csv").read_text(encoding="utf-8").splitlines())
    assert (float(row["estimate"]), row["estimate_reliable"]) == (found.value, str(found.reliable))
    with pytest.raises(ValueError, match="stored estimate"):
        found.at_width(200)


def test_the_bar_chart():
    found = sn.estimate(LINEAR, POINT, effort=0.03, rng=0)
    (axes,) = sn.shares_figure(found).axes
    assert [bar.get_width() for bar in axes.patches] == list(found.by_layer)
    assert [label.get_text() for label in axes.get_yticklabels()] == list(found.layers)
