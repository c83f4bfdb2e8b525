import pytest


@pytest.mark.parametrize("dim", [2, 3, 6])
def test_show(command, tmp_path, dim):
    document = command.json("show", "t^2", "--dim", dim, "--width", 400, "--out", tmp_path)
    row = document["rows"][7]
    assert row["difference"] == row["network"] - row["twin"]
    assert 0 < document["l2"] < min(document["sup"], 1.5)
    assert (tmp_path / "show.png").stat().st_size > 10_000


def test_show_writes_into_the_current_folder_and_replaces_nothing(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "show.png").write_text("mine")
    assert "show-2.png" in command("show", "relu", "--dim", 2).err
    assert (tmp_path / "show.png").read_text() == "mine"


def test_rates_in_the_sup_norm(command, tmp_path):
    arguments = ["--metric", "wfinf", "--widths", "4,64", "--sampled", "--samples", 40, "--out", tmp_path]
    document = command.json("rates", "t^2", *arguments)
    assert document["metric"] == "wfinf"
    assert all(row["noise_floor"] > 0 and row["sampled_metric"] == "WF_inf" for row in document["rows"])
