"""Output folders: nothing that was computed is lost, and nothing of the user's is touched."""

import csv
import errno
import io
import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import redirect_stdout
from itertools import count
from pathlib import Path

import pytest
from matplotlib.figure import Figure

import spherenets as sn
from spherenets.cli import saving
from spherenets.io.folders import Outputs
from spherenets.studies.regression import choosing
from spherenets.studies.sweeps import sweep, width

RATES = ("rates", "t^2", "--widths", "4,8,16")
GP = ("--target", "y", "--model", "gp")


@pytest.fixture(autouse=True)
def titles(monkeypatch, tmp_path):
    """Rendering takes most of a command's time, so a figure's file holds its title."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(saving, "figure_bytes", lambda figure, kind: " ".join(figure.get_suptitle().split()).encode())


@pytest.fixture(autouse=True)
def ctrl_c():
    """A shell starts a background job with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data.csv").write_text("a,y\n" + "".join(f"{i / 4},{i * i / 8}\n" for i in range(1, 9)))
    return "data.csv"


def contents(folder="out"):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).glob("[!.]*") if path.is_file()}


def rows(name):
    return list(csv.DictReader(Path(name).read_text().splitlines()))


def before_call(patch, owner, name, number, action):
    """`action` happens just before that call of the function."""
    calls, original = count(1), getattr(owner, name)

    def wrapped(*arguments, **options):
        if next(calls) == number:
            action()
        return original(*arguments, **options)

    patch.setattr(owner, name, wrapped)


def stop(number=signal.SIGINT):
    return lambda: signal.raise_signal(number)


def fail(code):
    def action(*arguments, **options):
        raise OSError(code, os.strerror(code))

    return action


def test_certificates_are_saved_when_nobody_reads_either_stream():
    read, write = os.pipe()
    os.close(read)
    call = [sys.executable, "-m", "spherenets", "prove", "lemma-16", "sharp-rate-2", "--out", "out"]
    assert subprocess.run(call, stdout=write, stderr=write).returncode == 0
    os.close(write)
    assert [sn.proofs.check(path).outcome for path in sorted(Path("out").glob("*.json"))] == ["refuted", "proved"]


@pytest.mark.parametrize(("code", "status"), [(errno.EPIPE, 0), (errno.EIO, 0), (errno.ENOSPC, 2)])
def test_a_result_is_saved_though_it_cannot_be_printed(command, code, status):
    class Broken(io.StringIO):
        write = fail(code)

    with redirect_stdout(Broken()):
        command(*RATES, "--out", "out", status=status)
    assert len(rows("out/rates.csv")) == 3


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_stopped_rerun_leaves_the_finished_run_and_says_that_it_is_partial(command, monkeypatch, number):
    previous = signal.signal(number, signal.default_int_handler)  # the tests may run under nohup
    command(*RATES, "--out", "out")
    finished = contents()
    assert b"partial" not in b"".join(finished.values())
    for stem, done in (("rates.partial", 2), ("rates.partial-2", 1)):
        with monkeypatch.context() as patch:
            before_call(patch, sweep, "run", done + 1, stop(number))
            assert "partial" in command(*RATES, "--out", "out", status=128 + number).out
        assert [row["complete"] for row in rows(f"out/{stem}.csv")] == ["False"] * done
        assert all(b"partial" in contents()[f"{stem}.{suffix}"] for suffix in ("tex", "png", "pdf"))
    assert finished.items() < contents().items() and len(rows("out/rates.partial.csv")) == 2
    command(*RATES, "--out", "out")
    assert contents() == finished
    assert signal.signal(number, previous) is signal.default_int_handler


def test_a_run_that_stops_between_activations_is_partial(command, monkeypatch):
    before_call(monkeypatch, sweep, "run", 2, stop())
    command("rates", "t^2", "t^3", "--widths", 4, "--out", "out", status=130)
    assert [row["complete"] for row in rows("out/rates.csv")] == ["False"]
    assert b"partial" in contents()["rates.tex"] and b"partial" in contents()["rates.png"]


def test_a_long_run_is_saved_as_it_goes(command, monkeypatch):
    command(*RATES, "--out", "out")
    finished, seen = contents(), {}
    monkeypatch.setattr(saving, "_CHECKPOINT_SECONDS", 0)
    before_call(monkeypatch, sweep, "run", 3, lambda: seen.update(contents()))
    assert "removed" not in command(*RATES, "--out", "out").err
    assert len(json.loads(seen["rates.partial.json"])["rows"]) == 2
    assert finished.items() < seen.items() and contents() == finished


def test_a_stopped_search_and_a_stopped_comparison_keep_what_they_found(command, monkeypatch, data):
    before_call(monkeypatch, width, "run", 3, stop())
    before_call(monkeypatch, choosing, "cross_validate", 2, stop())
    command("width", "t^2", "--dim", 3, "--out", "out", status=130)
    command("regress", data, "--target", "y", "--model", "gp,nngp", "--folds", 2, "--out", "out", status=130)
    assert [row["complete"] for row in rows("out/width.csv")] == ["False"] * 2
    assert [(row["model"], row["complete"]) for row in rows("out/regress.csv")] == [("gp", "False")]
    assert b"partial" in contents()["width.png"]


def test_a_result_is_saved_without_a_figure_that_fails(command, monkeypatch):
    command("rates", "t^3", "--widths", 4, "--out", "out")
    before_call(monkeypatch, saving, "figure_bytes", 2, stop())
    command(*RATES, "--out", "out", status=130)
    assert sorted(contents()) == ["rates.csv", "rates.json", "rates.tex"] and len(rows("out/rates.csv")) == 3


def test_a_signal_waits_for_the_files_to_be_in_place(command, monkeypatch):
    before_call(monkeypatch, os, "fsync", 2, stop(signal.SIGTERM))
    command(*RATES, "--out", "out", status=143)
    assert len(contents()) == 5


def test_a_users_figure_is_neither_overwritten_nor_removed(command):
    exact = ("spectrum", "t^2", "--degree", 2, "--exact", "--out", "out")
    command(*exact)
    for suffix in ("pdf", "png"):
        Figure(figsize=(1, 1)).savefig(f"out/spectrum.{suffix}")
    before = contents()
    assert "removed" not in command(*exact).err
    assert "spectrum.png, which spherenets did not write" in command.refuses("spectrum", "t^2", "--out", "out")
    assert contents() == before


@pytest.mark.parametrize("name", ["rates.json", "rates.csv", "rates.tex", "rates.png", "rates.pdf"])
def test_what_is_in_the_way_is_refused_before_any_work(command, monkeypatch, name):
    monkeypatch.setattr(sweep, "run", None)
    Path("file").mkdir(), Path("link").mkdir(), Path("folder", name).mkdir(parents=True)
    Path("link", name).symlink_to("nowhere")
    if name.endswith(("png", "pdf")):
        Figure(figsize=(1, 1)).savefig(Path("file", name))
    else:
        Path("file", name).write_text('{"about": "spherenets.rates, format_version"}')
    for folder in ("file", "link", "folder"):
        assert f"{folder}/{name}, which spherenets did not write" in command.refuses(*RATES, "--out", folder)
        assert os.listdir(folder) == [name]


def test_an_edited_file_is_the_users(command):
    command(*RATES, "--out", "out")
    Path("out/rates.tex").write_bytes(edited := contents()["rates.tex"] + b"% my caption")
    assert "rates.tex, which has changed" in command.refuses(*RATES, "--out", "out")
    assert contents()["rates.tex"] == edited


def test_a_file_that_appears_during_the_run_stays_and_the_result_goes_beside_it(command, monkeypatch):
    before_call(monkeypatch, sweep, "run", 2, lambda: Path("out/rates.pdf").write_text("mine"))
    assert "rates.new.json" in command(*RATES, "--out", "out").err
    assert contents()["rates.pdf"] == b"mine" and len(rows("out/rates.new.csv")) == 3


def test_an_input_is_not_overwritten_under_another_name(command, data):
    before = Path(data).rename("regress.csv").read_bytes()
    Path("link.csv").symlink_to("regress.csv")
    assert "overwrite the input" in command.refuses("regress", "link.csv", *GP, "--out", ".")
    assert Path("regress.csv").read_bytes() == before


def test_a_reused_folder_holds_one_run_of_each_command(command, data):
    command(*RATES, "--out", "out")
    run = command("regress", data, "--target", "y", "--chains", 1, "--draws", 4, "--warmup", 0, "--out", "out")
    assert "needs 8 draws for an R-hat" in run.out and "disagree" not in run.out
    assert "removed out/draws.nc" in command("regress", data, *GP, "--out", "out").err
    assert "draws.nc" not in contents() and "rates.pdf" in contents()


@pytest.mark.parametrize(("owner", "step", "calls"), [(os, "fsync", 3), (Path, "replace", 9)])
def test_a_failure_at_any_step_leaves_the_earlier_files_and_names_one(monkeypatch, owner, step, calls):
    outputs = Outputs(Path("out"), "x", ["x.json", "x.csv", "x.png"])
    outputs.replace({"x.json": "old", "x.png": "old"})
    for number in range(1, calls + 1):
        with monkeypatch.context() as patch, pytest.raises(OSError, match=r"No space.*out/(\.spherenets/)?x\.\w+'"):
            before_call(patch, owner, step, number, fail(errno.ENOSPC))
            outputs.replace({"x.json": "new", "x.csv": "new"})
        assert contents() == {"x.json": b"old", "x.png": b"old"} and outputs.holds("x.json", "old")


def test_at_no_moment_do_two_runs_stand_side_by_side(monkeypatch):
    outputs, move = Outputs(Path("out"), "x", ["x.json", "x.csv", "x.png"]), Path.replace
    outputs.replace({"x.json": "old", "x.png": "old"})

    def watched(source, target):
        move(source, target)
        assert len(set(contents().values())) <= 1 and sorted(outputs.ours()) == sorted(contents())

    monkeypatch.setattr(Path, "replace", watched)
    outputs.replace({"x.json": "new", "x.csv": "new"})
    assert contents() == {"x.json": b"new", "x.csv": b"new"}


def test_a_result_that_cannot_be_saved_is_printed(command, monkeypatch):
    before_call(monkeypatch, os, "fsync", 3, fail(errno.ENOSPC))
    run = command(*RATES, "--out", "out", "--json", status=2)
    assert "out/rates.csv: No space left on device" in run.err
    assert len(json.loads(run.out)["rows"]) == 3 and contents() == {}


@pytest.mark.parametrize(
    "call",
    [
        RATES,
        ("deep", "relu", "--dim", 2),
        ("width", "relu", "--dim", 2),
        ("spectrum", "relu"),
        ("show", "relu"),
        ("prove", "lemma-16"),
        ("regress", "data.csv", *GP),
        ("posterior", "relu", "--data", "data.csv", "--target", "y"),
        ("study", "plan.toml"),
    ],
    ids=lambda call: call[0],
)
def test_a_folder_that_cannot_be_written_is_refused_first(command, monkeypatch, data, call):
    """Permissions do not bind the root user, so the file system's answer is made up."""
    Path("plan.toml").write_text('activations = "t"\ndims = 3\nwidths = 4')
    monkeypatch.setattr(tempfile, "TemporaryFile", fail(errno.EROFS))
    assert command.refuses(*call, "--out", "out").endswith("out: Read-only file system\n")


def test_a_record_that_is_newer_is_refused_and_one_that_is_lost_loses_nothing(command):
    call = ("spectrum", "t^2", "--exact", "--out", "out", "--degree")
    command(*call, 2)
    first, record = contents(), Path("out/.spherenets/spectrum.sha256")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format_version": 99}))
    assert "newer format" in command.refuses(*call, 3)
    record.write_text("{")
    command(*call, 3)
    assert contents("out/old/spectrum-1") == first != contents()


def test_a_certificate_of_another_statement_is_kept_and_a_users_file_stays(command):
    for dim in (3, 3, 5):
        command("prove", "sharp-rate-2", "--dim", dim, "--out", "out")
    dims = {name: json.loads(text)["claim"]["dim"] for name, text in contents().items()}
    assert dims == {"sharp-rate-2.json": 5, "sharp-rate-2.earlier-1.json": 3}
    Path("out/lemma-16.json").write_text("mine")
    assert "did not write" in command.refuses("prove", "sharp-rate-2", "lemma-16", "--out", "out")


def test_a_study_leaves_a_users_files_too(monkeypatch):
    plan = {"activations": "t", "dims": 3, "widths": 4}
    sn.run_study(plan, "out", workers=1)
    mine = [Path("out/figures/series-2.pdf"), Path("out/.draft.partial")]
    for path in mine:
        path.write_text("mine")
    sn.run_study(plan | {"widths": [4, 8]}, "out", workers=1)
    with pytest.raises(ValueError, match=r"series-2\.pdf, which spherenets did not write"):
        sn.run_study(plan | {"dims": [3, 4]}, "out", workers=1)
    assert [path.read_text() for path in mine] == ["mine"] * 2 and len(sn.load_study("out").rows) == 2


def test_no_control_character_reaches_the_terminal_or_a_figure(command, data):
    name = "\x1b[2J\x9b\x07\u202e"
    Path(data).write_text(Path(data).read_text().replace("a,y", f"a{name},y{name}"), "utf-8")
    run = command("regress", data, "--target", f"y{name}", "--model", "gp", "--out", f"out{name}")
    refusal = command.refuses("regress", f"missing{name}", *GP)
    for text in (run.out, run.err, refusal, contents(f"out{name}")["regress.png"].decode()):
        assert r"\x1b[2J\x9b\x07\u202e" in text and text.replace("\n", "").isprintable()
    assert f"a{name}" in rows(f"out{name}/regress.csv")[0]
