import json

import pytest

import spherenets as sn


def test_deep_gives_brackets_slopes_and_files(command, tmp_path):
    (tmp_path / "points.csv").write_text("a;b\n1;0\n0,5;1\n")
    options = ["--widths", "8,32", "--effort", 0.02, "--sampled", "--samples", 50, "--power", 1, "--out", tmp_path]
    text = command("deep", "relu", "--points", tmp_path / "points.csv", *options).out
    assert all(word in text for word in ("Basteri-Trevisan", "sampled W_1", "noise floor", "slope of the lower"))
    rows = json.loads((tmp_path / "deep.json").read_text())["rows"]
    assert [row["width"] for row in rows] == [8, 32]
    assert all(row["upper"] < min(row["basteri_trevisan"], 10 * row["lower"]) for row in rows)
    assert (tmp_path / "deep.pdf").read_bytes().startswith(b"%PDF")
    assert "(statistical at 98%" in text and r"\caption{$W_{2}$ for relu" in (tmp_path / "deep.tex").read_text()
    assert "weight_var" in command.refuses("deep", "relu", "--points", tmp_path / "points.csv", "--weight-var", -1)


def test_deep_takes_each_metric_and_the_sphere(command, tmp_path):
    (points := tmp_path / "points.csv").write_text("1,0\n0.5,1\n")
    quick = ["--widths", "8,64", "--effort", 0.02]
    found = command.json("deep", "relu", "--points", points, "--metric", "TV", *quick)
    assert found["metric"] == "tv" and 0.5 < found["exponent"][0] < found["exponent"][1] < 1.3
    assert "infinite" in command("deep", "relu", "--points", points, "--metric", "kl", *quick, "--out", tmp_path).out
    row = command.json("deep", "relu", "--dim", 2, "--widths", 4096, "--effort", 0)["rows"][0]
    assert row["relative_upper"] == row["upper"] / row["scale"] < 0.25
    assert "metric" in command.refuses("deep", "relu", "--dim", 2, "--metric", "tv")


def test_a_legend_lists_only_what_is_drawn():
    figure = sn.deep_rates(sn.DeepNetwork("relu", [8]), [[1.0]], [8, 16], effort=0).figure()
    labels = [text.get_text() for text in figure.legends[0].get_texts()]
    assert any("upper" in label for label in labels) and not any("lower" in label for label in labels)


@pytest.mark.usefixtures("reports_without_pdfs")
def test_a_plan_takes_each_metric_where_it_applies(tmp_path):
    plan = {"activations": "relu", "widths": [4, 8], "effort": 0.01, "metrics": ["wfinf", "tv", "kl"], "dims": 2}
    sn.run_study(plan | {"deep": {"points": [[1, 0], [0, 1]]}}, tmp_path, workers=1)
    rows = sn.load_study(tmp_path).rows
    assert [(row["metric"], row["error"]) for row in rows[::2]] == [("wfinf", None), ("tv", None), ("kl", None)]
    assert "infinite" in (tmp_path / "report.html").read_text()


def test_posterior_gives_both_sides_and_the_bound(command, tmp_path):
    (tmp_path / "data.csv").write_text("=x,$y$\n-1,0.5\n0,0\n1,0.7\n")
    arguments = ["posterior", "relu", "--data", tmp_path / "data.csv", "--effort", 0.1, "--target"]
    found = command.json(*arguments, "$Y$", "--out", tmp_path)
    assert all(abs(row["network_mean"] - row["process_mean"]) < 0.1 for row in found["rows"])
    assert found["bound"]["log_mu"] < 0
    assert (tmp_path / "posterior.csv").read_text().startswith("activation,'=x,network_mean")
    assert "its columns are" in command.refuses(*arguments, "z")


def test_a_metric_at_points_is_not_called_unknown_on_the_sphere():
    with pytest.raises(ValueError, match="the metric tv needs points"):
        sn.deep_rates(sn.DeepNetwork("relu", [8]), dim=3, metric="tv")
