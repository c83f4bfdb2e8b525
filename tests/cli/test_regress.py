import json

import numpy as np
import pytest
import xarray
from scipy import stats

from spherenets import __version__


@pytest.fixture
def data(tmp_path):
    x = np.random.default_rng(0).uniform(-1, 1, (24, 2))
    np.savetxt(tmp_path / "train.csv", np.c_[x, 3 * x[:, 0]], delimiter=",", header="=a,$b^^$,y", comments="")
    return tmp_path / "train.csv"


def test_prediction_matches_columns_by_name_and_keeps_names_as_text(command, data, tmp_path):
    (tmp_path / "new.csv").write_text("note;$B^^$;=A\nfirst;0,1;0,5\nsecond;0,2;-0,5\n")
    options = ["--predict", tmp_path / "new.csv", "--draws", 8, "--warmup", 8, "--out", tmp_path]
    found = command.json("regress", data, "--target", "Y", *options)
    np.testing.assert_allclose([row["median"] for row in found["rows"]], [1.5, -1.5], atol=0.05)
    assert (tmp_path / "regress.csv").read_text().startswith("'=a,$b^^$,median,low,high")
    record = json.loads((tmp_path / ".spherenets/regress.sha256").read_text())
    for stored in (found, record, xarray.load_datatree(tmp_path / "draws.nc").attrs):
        assert stored["spherenets"] == __version__
    assert f"spherenets {__version__}".encode() in (tmp_path / "regress.png").read_bytes()


@pytest.mark.parametrize("model", ["nngp", "gp"])
def test_baselines_cross_validate(command, data, model):
    assert command.json("regress", data, "--target", "y", "--folds", 3, "--model", model)["scores"]["rmse"] < 0.2


def test_bad_input(command, data):
    assert "(0, 2]" in command.refuses("regress", data, "--target", "y", "--alpha", 3)
    assert "no use for alpha" in command.refuses("regress", data, "--target", "y", "--alpha", 1, "--model", "gp")


def test_models_are_compared_on_the_folds_that_each_gets_alone(command, data, tmp_path):
    common = ["regress", data, "--target", "y", "--folds", 2]
    assert "RMSE - nngp's" in command(*common, "--model", "nngp, GP", "--depth", 1, "--out", tmp_path).out
    first, second = json.loads((tmp_path / "regress.json").read_text())["rows"]
    assert first["rmse"] == command.json(*common, "--model", "nngp", "--depth", 1)["scores"]["rmse"]
    assert second["rmse"] == command.json(*common, "--model", "gp")["scores"]["rmse"]
    assert second["rmse_difference"] == pytest.approx(second["rmse"] - first["rmse"])
    assert first["rmse_difference"] is None and (tmp_path / "regress.png").stat().st_size


def test_a_bayesian_process_names_its_lengths(command, data):
    found = command.json("regress", data, "--target", "y", "--model", "gp-bayes", "--draws", 8, "--warmup", 2)
    assert [row["parameter"] for row in found["parameters"][::2]] == ["length_scale =a", "signal_var"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["deep,gp"], "need --folds"),
        (["gp,deep,gp", "--folds", 2], "gp is named twice"),
        (["deep,gp-bays", "--folds", 2], "did you mean 'gp-bayes'"),
        (["deep,gp", "--folds", 2, "--steps", 5], "a use for steps"),
        (["deep,diwp", "--folds", 2, "--inducing", 5000], "model diwp, inducing must be at most"),
    ],
)
def test_a_bad_comparison(command, data, options, cause):
    assert cause in command.refuses("regress", data, "--target", "y", "--model", *options)


def test_the_variational_bound_is_shown(command, data):
    pytest.importorskip("torch")
    short, long = (command.json("regress", data, "--target", "y", "--model", "diwp", "--steps", n) for n in (2, 60))
    assert long["elbo"] > short["elbo"] + 4 * (long["elbo_error"] + short["elbo_error"])


def test_copies_change_no_score_of_the_folds(command, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 30)
    table = np.c_[x, x + 0.1 * rng.standard_normal(30)]
    found = []
    for rows in (table, np.vstack([table, table.astype(np.float32)])):
        np.savetxt(tmp_path / "data.csv", rows, delimiter=",", header="a,y", comments="")
        options = ["regress", tmp_path / "data.csv", "--target", "y", "--folds", 3, "--model"]
        alone, both = command.json(*options, "nngp"), command.json(*options, "nngp,gp", "--intervals", "plug-in")
        assert len(alone["rows"]) == len(rows)
        found.append(alone["scores"] | {key: value for key, value in both["rows"][1].items() if "difference" in key})
    assert found[0] == pytest.approx(found[1])
    assert alone["notes"] == both["notes"] == ["Left out as copies of other rows: 30 of 60."]


def test_the_log_score_is_the_mean_log_density(command, data):
    """At its mode a model's law is normal, so the interval gives its deviation."""
    options = ["regress", data, "--target", "y", "--folds", 3, "--model", "nngp"]
    found = command.json(*options)
    logs = [
        stats.norm.logpdf(row["observed"], row["median"], (row["high"] - row["median"]) / stats.norm.ppf(0.95))
        for row in found["rows"]
    ]
    assert found["scores"]["log_score"] == pytest.approx(np.mean(logs))
    assert f"{np.mean(logs):.4g}" in command(*options).out
