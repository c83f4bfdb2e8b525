import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from papers import stable_table
from papers.stable_data import jump_splits

import spherenets as sn
from spherenets.studies.regression.choosing import differences

RELEASED = Path(__file__).with_name("table-194b03e")


def test_a_run_resumes_and_only_fits_what_is_missing_damaged_or_changed(tmp_path, monkeypatch):
    fitted, measure, splits = [], stable_table.measure, list(jump_splits("jump-at-0", 4))
    first = stable_table.cells("jump", "nngp", splits[:3], tmp_path)
    monkeypatch.setattr(stable_table, "measure", lambda m, s: fitted.append(m.random_state) or measure(m, s))
    paths = sorted(tmp_path.glob("cells/*.json"))
    paths[1].write_text(paths[1].read_text()[:50])
    assert len(stable_table.cells("jump", "nngp", splits, tmp_path, fit=False)) == 2
    splits[2] = splits[3]
    again = stable_table.cells("jump", "nngp", splits, tmp_path)
    assert fitted == [1, 2, 3]
    assert [cell["rmse"] for cell in again[:2]] == [cell["rmse"] for cell in first[:2]]
    paths[0].write_text(json.dumps(json.loads(paths[0].read_text()) | {"format_version": 99}))
    with pytest.raises(ValueError, match="newer format"):
        stable_table.cells("jump", "nngp", splits, tmp_path)


def test_a_released_cell_is_used_as_it_is_and_a_new_one_is_checked(tmp_path):
    splits, folder = list(jump_splits("jump-at-0", 2)), shutil.copytree(RELEASED, tmp_path / "table")
    [old] = folder.glob("cells/*")
    before = old.read_bytes()
    assert stable_table.cells("jump-at-0", "gp", splits, folder)[0] == json.loads(before)
    assert old.read_bytes() == before
    [new] = set(folder.glob("cells/*")) - {old}
    cell = json.loads(new.read_text())
    assert cell["spherenets"] == sn.__version__
    new.write_text(json.dumps(cell | {"rmse": 0.1}))
    assert len(stable_table.cells("jump-at-0", "gp", splits, folder, fit=False)) == 1


def test_a_model_without_cells_says_so_beside_the_papers_figures():
    line = stable_table.table_text([stable_table.summary("yacht", "diwp", [])]).splitlines()[1]
    assert "not run" in line and "0.60 (0.20)" in line


def test_the_jumps_figure_has_a_panel_for_each_model():
    figure = stable_table.jump_figure(["nngp", "gp"])
    assert [axes.get_title() for axes in figure.axes] == ["nngp", "gp"]
    np.testing.assert_allclose(figure.axes[1].lines[0].get_ydata()[[50, 350]], [0, 5], atol=0.6)


def test_the_standard_error_of_a_difference_is_its_spread_over_data_sets():
    shared, own = np.random.default_rng(0).standard_normal((2, 1000, 300))
    found = [differences(1e200 * (1.2 * a + 0.4 * b), 1e200 * a) for a, b in zip(shared, own, strict=True)]
    for name, truth in (("rmse", 1.6**0.5 - 1), ("mae", (1.6**0.5 - 1) * (2 / np.pi) ** 0.5)):
        gaps, errors = (np.array([row[f"{name}_difference{part}"] / 1e200 for row in found]) for part in ("", "_se"))
        assert abs(gaps.mean() - truth) < 4 * gaps.std() / 1000**0.5
        assert errors.mean() == pytest.approx(gaps.std(), rel=4 / 2000**0.5)


@pytest.mark.parametrize(
    ("name", "key"), [("gp", "4551f8ba15c7f029"), ("diwp", "611c0d220edccb94"), ("deep", "ffc91fda1eb0ff8b")]
)
def test_cells_keep_the_keys_under_which_a_release_stored_them(name, key):
    assert stable_table._key(name, stable_table.fresh_model(name, 0), next(jump_splits("jump-at-0", 1))) == key
