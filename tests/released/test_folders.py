"""The studies and output folders of each release open whole, and a run there loses none of their files."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray
from matplotlib.figure import Figure

import spherenets as sn
from spherenets.studies.runs import cell, report, store
from spherenets.studies.runs.series import series

FIRST, SECOND = RELEASES = [Path(__file__).with_name(name) for name in ("0.1.0", "194b03e")]
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


@pytest.fixture(autouse=True)
def blank_figures(monkeypatch):
    monkeypatch.setattr(report, "MOST_FIGURES", 1)
    monkeypatch.setattr(report, "figure_bytes", lambda *arguments, **options: b" ")


@pytest.fixture
def quick(monkeypatch):
    """Where the new numbers do not matter."""
    bounds = (sn.Bound("lower", 0.01, "one"), sn.Bound("upper", 0.1, "other"))
    monkeypatch.setattr(cell.Cell, "bracket", lambda self, problem: sn.Bracket(self.metric.name, bounds))


def study_of(release, tmp_path):
    return Path(shutil.copytree(release / "study", tmp_path / "study"))


def cells(study, folder="cells"):
    return {path.name.partition(".")[0]: path.read_bytes() for path in study.glob(f"{folder}/*.json")}


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@each_release
def test_a_study_opens_whole_and_marked(release):
    study = sn.load_study(release / "study")
    for before, now in zip(json.loads((study.folder / "results.json").read_text())["rows"], study.rows, strict=True):
        assert (before | {"old": True}).items() <= now.items()
    frame = study.to_pandas()
    assert frame["may_be_wrong"].all() and not frame[["lower_finite_sample", "upper_finite_sample"]].any(axis=None)
    assert "could give wrong bounds" in study.notes[0]


def test_sound_old_cells_are_reused_until_they_are_asked_for(quick, tmp_path, command, monkeypatch):
    monkeypatch.setattr(cell, "WRONG_REVISIONS", frozenset())
    study = study_of(FIRST, tmp_path)
    min(study.glob("cells/*.json")).unlink()
    before, call = cells(study), ("study", FIRST / "plan.toml", "--out", study, "--workers", 1)
    printed = command(*call)
    assert "1 computed, 10 reused" in printed.err
    assert before.items() <= cells(study).items()
    assert printed.out.count(" old\n") == sum(row["old"] for row in sn.load_study(study).rows) == 10
    for text in ((study / name).read_text() for name in ("report.html", "tables.tex")):
        assert "cell is old" in text and "may be wrong" not in text
    assert "10 computed" in command(*call, "--recompute-old").err


@each_release
def test_cells_that_may_be_wrong_are_computed_again_and_kept(release, tmp_path):
    study = study_of(release, tmp_path)
    before = cells(study)
    found = sn.run_study(release / "plan.toml", study, workers=1)
    assert found.computed == len(before) and not any(row["old"] or row["may_be_wrong"] for row in found.rows)
    assert cells(study, "old") == before and cells(study).keys() == before.keys()
    old_report = {name: text for name, text in files(release / "study").items() if name.parts[0] != "cells"}
    assert files(study / "old/report-1") | {Path("study.json"): old_report[Path("study.json")]} == old_report
    assert "may be wrong" not in (study / "report.html").read_text()
    assert sn.run_study(release / "plan.toml", study, workers=1).computed == 0


@pytest.mark.parametrize("step", ["keep_old", "save"])
def test_an_interrupted_resume_loses_nothing_and_leaves_a_marked_report(quick, tmp_path, monkeypatch, step):
    study, original = study_of(SECOND, tmp_path), getattr(store.Store, step)
    before, rows = cells(study), sn.load_study(study).rows

    def second_fails(self, record):
        if cells(study) != before:
            raise KeyboardInterrupt
        original(self, record)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(store.Store, step, second_fails)
        sn.run_study(SECOND / "plan.toml", study, workers=1)
    now = sn.load_study(study).rows
    assert [row in rows for row in now] == [row["may_be_wrong"] for row in now] and sum(r in rows for r in now) == 5
    assert cells(study) | cells(study, "old") == before
    assert "cells may be wrong" in (study / "report.html").read_text()
    assert sn.run_study(SECOND / "plan.toml", study, workers=1).computed == 5
    assert cells(study, "old") == before


def test_a_cell_that_cannot_be_computed_again_stays_and_is_marked_everywhere(quick, tmp_path, command, monkeypatch):
    study, bracket = study_of(SECOND, tmp_path), cell.Cell.bracket
    monkeypatch.setattr(
        cell.Cell, "bracket", lambda self, problem: 1 / 0 if self.parameters["width"] == 8 else bracket(self, problem)
    )
    before, marks = sn.load_study(study).rows, [True, False] * 3
    printed = command("study", SECOND / "plan.toml", "--out", study, "--workers", 1, status=1)
    assert "3 failed" in printed.err and "ZeroDivisionError" in printed.err
    assert ["may be wrong" in line for line in printed.out.splitlines()[1:]] == marks
    assert "statistical (asymptotic)" in printed.out
    assert sn.load_study(study).rows[::2] == before[::2]

    document, table = json.loads((study / "results.json").read_text()), (study / "results.csv").read_text()
    assert [row["may_be_wrong"] for row in document["rows"]] == marks
    assert all(group["may_be_wrong"] for group in document["series"])
    found = [(row["may_be_wrong"], row["exponent_may_be_wrong"]) for row in csv.DictReader(table.splitlines())]
    assert found == [(str(mark), "True") for mark in marks]
    latex, page = (study / "tables.tex").read_text(), (study / "report.html").read_text()
    assert ["dagger" in line for line in latex.splitlines() if line.startswith("$")] == marks
    assert latex.count(r"$\dagger$ may be wrong") == 3
    assert ["may be wrong" in line for line in page.splitlines() if line.startswith('<tr><td class="n">')] == marks
    assert "at 95%, on average up to 5% may miss" in page and "hundred" not in page

    rates = series(sn.load_study(study))[0]
    assert "may be wrong" in str(rates.exponent_range)
    for figure in (rates.figure(), sn.compare([rates]).figure()):
        [crosses] = [line for line in figure.axes[0].lines if line.get_marker() == "x"]
        assert crosses.get_xydata().tolist() == [[8, before[0]["lower"]], [8, before[0]["upper"]]]
        assert any("may be wrong" in text.get_text() for text in figure.legends[0].get_texts())


def test_a_stored_plan_keeps_its_cells_of_wf_inf_at_effort_0(tmp_path):
    """In format 1 a plan's effort did not apply to WF_inf. Its cells there must still be found."""
    folder = study_of(FIRST, tmp_path)
    stored = json.loads((folder / "study.json").read_text())
    del stored["checksum"]
    stored["plan"]["sphere"][0] |= {"metrics": ["wfinf"], "effort": 2.0}
    (folder / "study.json").write_text(json.dumps(stored | {"checksum": cell.digest(stored)}))
    rows = [row for row in sn.load_study(folder).rows if row["metric"] == "wfinf"]
    assert [(row["effort"], row["error"]) for row in rows] == [(0, None)] * 4


def test_a_command_runs_again_in_a_folder_without_a_record_and_keeps_its_files(tmp_path, command):
    folder = shutil.copytree(SECOND / "output", tmp_path / "out")
    assert "old/spectrum-1" in command("spectrum", "t^2", "--exact", "--out", folder).err
    assert files(folder / "old/spectrum-1") == files(SECOND / "output")
    assert sorted(path.name for path in folder.glob("spectrum.*")) == ["spectrum.csv", "spectrum.json"]


@pytest.mark.parametrize(("suffix", "metadata"), [("png", None), ("pdf", {"CreationDate": None})])
def test_a_users_figure_beside_results_without_a_record_stays(tmp_path, command, suffix, metadata):
    folder = shutil.copytree(SECOND / "output", tmp_path / "out", ignore=shutil.ignore_patterns("*.png", "*.pdf"))
    Figure(figsize=(1, 1)).savefig(mine := folder / f"spectrum.{suffix}", metadata=metadata)
    before = mine.read_bytes()
    assert "which spherenets did not write" in command.refuses("spectrum", "t^2", "--out", folder)
    command("spectrum", "t^2", "--exact", "--out", folder)
    assert mine.read_bytes() == before


def test_stored_draws_open_and_outlast_a_fit_that_has_none(tmp_path, command):
    folder = shutil.copytree(SECOND / "regress", tmp_path / "out")
    stored = {
        row["parameter"]: row["median"] for row in json.loads((folder / "regress.json").read_text())["parameters"]
    }
    assert np.median(xarray.load_datatree(folder / "draws.nc").posterior["noise_var"]) == stored["noise_var"]
    (tmp_path / "data.csv").write_text("a,y\n0.1,1\n0.2,3\n0.4,2\n0.7,5\n")
    command("regress", tmp_path / "data.csv", "--target", "y", "--model", "gp", "--out", folder)
    assert files(folder / "old/regress-1") == files(SECOND / "regress")
