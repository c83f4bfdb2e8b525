import json


def test_deep_gives_brackets_slopes_and_files(command, tmp_path):
    (tmp_path / "points.csv").write_text("a;b\n1;0\n0,5;1\n")
    options = ["--widths", "8,32", "--effort", 0.02, "--sampled", "--samples", 50, "--power", 1, "--out", tmp_path]
    text = command("deep", "relu", "--points", tmp_path / "points.csv", *options).out
    assert all(word in text for word in ("Basteri-Trevisan", "sampled W_1", "noise floor", "slope of the lower"))
    rows = json.loads((tmp_path / "deep.json").read_text())["rows"]
    assert [row["width"] for row in rows] == [8, 32]
    assert all(row["upper"] < min(row["basteri_trevisan"], 10 * row["lower"]) for row in rows)
    assert (tmp_path / "deep.pdf").read_bytes().startswith(b"%PDF")
    assert "weight_var" in command.refuses("deep", "relu", "--points", tmp_path / "points.csv", "--weight-var", -1)


def test_posterior_gives_both_sides_and_the_bound(command, tmp_path):
    (tmp_path / "data.csv").write_text("=x,$y$\n-1,0.5\n0,0\n1,0.7\n")
    arguments = ["posterior", "relu", "--data", tmp_path / "data.csv", "--effort", 0.1, "--target"]
    found = command.json(*arguments, "$Y$", "--out", tmp_path)
    assert all(abs(row["network_mean"] - row["process_mean"]) < 0.1 for row in found["rows"])
    assert found["bound"]["log_mu"] < 0
    assert (tmp_path / "posterior.csv").read_text().startswith("activation,'=x,network_mean")
    assert "its columns are" in command.refuses(*arguments, "z")
