"""The tables that commands and plans read."""

import csv
import io
import json
import socket
from contextlib import redirect_stdout

import numpy as np
import pytest

import spherenets as sn
from spherenets.studies.runs import runners
from spherenets.studies.runs.plan import read_plan

ROWS = [(i / 4, (i * 3 % 7) / 2, i * i / 8) for i in range(1, 9)]
GP, DEEP = ("--target", "y", "--model", "gp"), ("deep", "relu", "--widths", 8, "--effort", 0)
PLAN = {"activations": "relu", "widths": 8, "effort": 0}


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(name, header, rows=ROWS):
        (tmp_path / name).write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]), "utf-8")
        return name

    return save


@pytest.fixture
def with_id(write):
    return write("ids.csv", "id,a,b,y", [(f"s{i}", *row) for i, row in enumerate(ROWS)])


@pytest.mark.parametrize(
    "call",
    [
        (*DEEP, "--points"),
        ("width", "relu", "--depth", 1, "--effort", 0, "--error", 0.5, "--points"),
        ("regress", *GP),
        ("posterior", "relu", "--depth", 1, "--width", 4, "--effort", 0.001, "--target", "y", "--data"),
    ],
    ids=lambda call: call[0],
)
def test_every_command_chooses_columns_and_rows(command, write, with_id, call, tmp_path):
    clean = command.json(*call, write("clean.csv", "a,b,y"), "--rows", 4)
    assert "--drop 'id'" in command.refuses(*call, with_id)
    assert command.json(*call, with_id, "--drop", "id", "--header", "--rows", 4) == clean
    (tmp_path / "gbk.csv").write_text("7\n" + (tmp_path / with_id).read_text().replace("id", "编号"), "gbk")
    assert command.json(*call, "gbk.csv", "--encoding", "gbk", "--skip", 1, "--drop", "编号", "--rows", 4) == clean


def test_a_plan_takes_an_encoding_and_lines_to_skip(write, tmp_path):
    def points(**keys):
        return read_plan({"deep": PLAN | {"points": "data.csv"} | keys}).deep[0]["points"]

    (tmp_path / "data.csv").write_text("7\nx,вес\n1,2\n", "cp1251")
    assert points(encoding="cp1251", skip=1, columns="вес") == [[2]]
    with pytest.raises(ValueError, match='add encoding = "NAME"'):
        points(skip=1, columns="вес")
    with pytest.raises(ValueError, match="encoding must be text"):
        points(encoding=1251)


def test_too_many_rows_are_refused_with_the_way_out(command, write):
    np.save("many.npy", np.ones((5000, 2), np.uint8))
    assert "which is 4,378; --rows N" in command.refuses(*DEEP, "--points", "many.npy")
    assert "which is 4,000; --rows N" in command.refuses("regress", "many.npy", "--target", 2)
    assert "which is 500; --rows N" in command.refuses("posterior", "relu", "--data", "many.npy", "--target", 2)
    assert "3 of its 5,000 rows" in command(*DEEP, "--points", "many.npy", "--rows", 3).err
    assert "--rows needs --points" in command.refuses(*DEEP, "--dim", 2, "--rows", 3)
    assert len(read_plan({"deep": PLAN | {"points": "many.npy", "inputs": [2, 3]}}).cells()) == 2


def test_a_plan_chooses_as_a_command_does_and_keeps_its_keys(write, with_id):
    def keys(**block):
        return [cell.key for cell in read_plan({"deep": PLAN | block}).cells()]

    assert keys(points=with_id, drop="id") == keys(points=with_id, columns=["a:y"], header=True) == keys(points=ROWS)
    assert keys(points=with_id, drop="id", rows=3) == keys(points=write("clean.csv", ""), rows=3) != keys(points=ROWS)
    with pytest.raises(ValueError, match="add drop = 'id'"):
        keys(points=with_id)
    study = sn.run_study({"deep": PLAN | {"points": write("eye.csv", "0,1", [(1.0, 0.0)])}}, "study", workers=1)
    assert "header = false" in study.notes[0]
    with pytest.raises(ValueError, match="would overwrite the input"):
        sn.run_study({"deep": PLAN | {"points": "study/results.csv", "columns": "width"}}, "study")


def test_missing_targets_are_said_and_the_rest_are_scored(command, write):
    data, rows = write("data.csv", "a,b,y"), [(1, 1, 2), (2, 1, ""), (1, 2, "NA"), (0.5, 2, 1)]
    run = command("regress", data, *GP, "--predict", write("gaps.csv", "a,b,y", rows), "--json")
    whole = command.json("regress", data, *GP, "--predict", write("whole.csv", "a,b,y", rows[::3]))
    assert "'y' in 2 of 4 rows" in run.err
    assert json.loads(run.out)["scores"] == pytest.approx(whole["scores"])
    assert [row["observed"] for row in json.loads(run.out)["rows"]] == [2, None, None, 1]
    assert "no scores" in command("regress", data, *GP, "--predict", write("none.csv", "a,b", [(1, 2)])).err


def test_rows_to_predict_are_matched_with_numbers_for_names(command, write):
    new = write("new.csv", "0,1", [(3, 4)])
    assert len(command.json("regress", write("data.csv", "0,1,y"), *GP, "--predict", new)["rows"]) == 1
    bare = ("regress", write("bare.csv", ""), "--model", "gp", "--target", 1)
    found = command.json(*bare, "--predict", write("two.csv", "", [(3, 4)]))
    assert (found["scores"], found["rows"][0]["2"], found["rows"][0]["3"]) == ({}, 3, 4)


def test_lines_are_skipped_in_the_training_table_alone(command, write):
    call = ("regress", write("data.csv", "7\na,b,y"), *GP, "--skip", 1, "--predict")
    assert len(command.json(*call, write("new.csv", "a,b", [(3, 4)]))["rows"]) == 1
    assert command.refuses(*call, write("new.csv", "a,b\nm,kg", [(3, 4)])).strip().endswith("no part of the table")


def test_users_columns_never_collide_with_ours(command, write):
    command("regress", write("data.csv", "low,input_low,y"), *GP, "--out", "out")
    with open("out/regress.csv") as file:
        row = next(csv.DictReader(file))
    assert (float(row["input_input_low"]), float(row["input_low"])) == ROWS[0][:2]
    assert float(row["low"]) < float(row["high"])


def test_a_name_that_the_terminal_lacks_is_printed_as_an_escape(command, write):
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "ascii")) as terminal:
        command("regress", write("data.csv", "函,b,y"), *GP)
    assert rb"\u51fd" in terminal.buffer.getvalue()


def test_plans_in_other_encodings_and_nested_too_deeply(command, tmp_path):
    plan = tmp_path / "plan.toml"
    for encoding in ("utf-16", "cp1252"):
        plan.write_text("title = 'Größe'\nactivations = 't'\ndims = 3\nwidths = 4", encoding)
        assert read_plan(plan).title == "Größe"
    plan.write_text("dims = " + "[" * 2000 + "]" * 2000)
    assert "plan.toml is no plan" in command.refuses("study", plan, "--out", tmp_path / "out")


@pytest.mark.parametrize("scheme", ["tcp", "tls", "http"])
def test_what_is_no_scheduler_is_refused(monkeypatch, scheme):
    monkeypatch.setattr(runners, "_PATIENCE", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(OSError, match="no Dask scheduler answers"):
        runners.connected(f"{scheme}://127.0.0.1:{silent.getsockname()[1]}").__enter__()


def test_a_table_for_a_paper_has_no_advice_and_claims_no_fall():
    result = sn.rates("relu", 784, [128, 256])
    assert "would narrow" in repr(result) and "would narrow" not in result.latex()
    assert "no fall is shown" in result.latex()
