import errno
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import spherenets as sn
from spherenets._support import threads
from spherenets.studies.runs import report, runners, store, study
from spherenets.studies.runs.plan import read_plan
from spherenets.studies.runs.series import series

PLAN = """
title = "<script>document.title = 'ran'</script> 5% & $x_1$"
activations = "-t^2"
dims = 2
widths = [8, 2, 4, 16, 12, 3]
effort = 0.05
seed = 5

[deep]
activations = "relu"
widths = 4
points = "points.csv"
effort = 0.01
"""
SMALL = {"activations": "t^2", "dims": 3, "widths": [4, 16]}


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plan")
    (folder / "points.csv").write_text("1,0\n0.5,1\n")
    (folder / "plan.toml").write_text(PLAN)
    return folder / "plan.toml"


@pytest.fixture(scope="module")
def serial(plan):
    return sn.run_study(plan, plan.parent / "serial", workers=1)


@pytest.fixture
def copy(serial, tmp_path):
    return Path(shutil.copytree(serial.folder, tmp_path / "copy"))


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path.relative_to(folder): path.read_bytes() for path in files}


def wait_for(condition):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_rows_follow_the_plan_and_load_into_pandas(serial):
    frame = sn.load_study(serial.folder).to_pandas()
    assert frame["width"].tolist() == [8, 2, 4, 16, 12, 3, 4]
    assert frame["lower"][0] < 0.17 < frame["upper"][0]
    assert frame["upper_method"].tolist()[-2:] == ["posterior flow", "mixture flow"]
    low, high = series(serial)[0].exponent
    assert low < 0.8 < high  # the true distances fall from 0.51 at width 2 to about 0.095 at 16


def test_killed_workers_and_a_killed_run_leave_the_same_study(plan, serial, tmp_path):
    def stored():
        return {path: path.stat().st_ino for path in tmp_path.glob("cells/*.json")}

    def workers():
        return [child for child in psutil.Process(run.pid).children() if "LokyProcess" in " ".join(child.cmdline())]

    run = subprocess.Popen([sys.executable, "-m", "spherenets", "study", plan, "--out", tmp_path, "--workers", "2"])
    wait_for(stored)
    workers()[0].kill()
    count = len(stored())
    wait_for(lambda: len(stored()) > count + 1)
    orphans = workers()
    run.send_signal(signal.SIGKILL)
    run.wait()
    wait_for(lambda: not any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in orphans))
    before = stored()
    assert sn.run_study(plan, tmp_path, workers=1).computed == 7 - len(before)
    assert before.items() <= stored().items()
    assert contents(tmp_path) == contents(serial.folder)


def test_on_processes_only_the_cell_that_kills_its_worker_fails(monkeypatch):
    def compute(cells):
        if any((cell.parameters["dim"], cell.parameters["width"]) == (2, 8) for cell in cells):
            os._exit(1)
        return [cell.record(None, "it ran") for cell in cells]

    monkeypatch.setattr(runners, "compute", compute)
    cells = read_plan(SMALL | {"dims": [2, 3, 4, 5], "widths": [4, 8, 16]}).cells()
    found = sorted((record["seed"], record["error"]) for record in runners.results(cells, None, 2))
    assert found == sorted((cell.key, runners._DIED if cell is cells[1] else "it ran") for cell in cells)


def test_a_port_that_accepts_and_says_nothing_is_no_scheduler(tmp_path, monkeypatch):
    monkeypatch.setattr(runners, "_PATIENCE", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(OSError, match="no Dask scheduler answers"):
        sn.run_study(SMALL, tmp_path, scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}")


def test_every_file_of_a_study_but_its_csv_names_the_release(serial):
    files = [path for path in serial.folder.rglob("*.*") if path.is_file() and path.suffix not in (".lock", ".csv")]
    assert {path.suffix for path in files} == {".json", ".sha256", ".html", ".tex", ".pdf"}
    for path in files:
        if path.suffix in (".json", ".sha256"):
            assert json.loads(path.read_text())["spherenets"] == sn.__version__
        else:
            assert f"spherenets {sn.__version__}".encode() in path.read_bytes()


def test_a_dask_cluster_gives_the_same_study(command, plan, serial, tmp_path):
    from distributed import LocalCluster

    with LocalCluster(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as cluster:
        found = command.json("study", plan, "--out", tmp_path, "--scheduler", cluster.scheduler_address)
        address = cluster.scheduler_address
    assert found["rows"] == serial.rows
    assert contents(tmp_path) == contents(serial.folder)
    assert "no Dask scheduler answers" in command.refuses("study", plan, "--out", tmp_path, "--scheduler", address)


def test_a_client_a_cluster_and_an_address_all_reach_dask(tmp_path, monkeypatch):
    from distributed import Client, LocalCluster

    monkeypatch.setattr(report, "MOST_FIGURES", 0)
    monkeypatch.setattr(runners, "serially", None)
    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=1, **options) as cluster, Client(cluster, set_as_default=False) as client:
        ways = [cluster, cluster.scheduler_address, client]
        found = [sn.run_study(SMALL, tmp_path / str(i), client=way).rows for i, way in enumerate(ways)]
    assert found[0] == found[1] == found[2] and found[0][0]["upper"] > 0
    for wrong, cause in ((client, "client is closed"), (cluster, "cluster is closed"), (4, "not by int")):
        with pytest.raises(ValueError, match=cause):
            sn.run_study(SMALL, tmp_path / "new", client=wrong)
    assert not (tmp_path / "new").exists()


def test_cells_from_a_worker_of_another_release_are_refused(tmp_path, monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setattr(runners, "compute", lambda cells: [cell.record(None) | {"revision": 7} for cell in cells])
    cluster = LocalCluster(n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None)
    with cluster, pytest.raises(ValueError, match=r"revision 7 .* the same release"):
        sn.run_study(SMALL, tmp_path, client=cluster)
    assert not list(tmp_path.glob("cells/*"))


@pytest.mark.usefixtures("reports_without_pdfs")
def test_on_dask_only_the_cell_that_kills_its_worker_fails(tmp_path, monkeypatch):
    import dask
    from distributed import LocalCluster

    def compute(cells):
        if any(cell.parameters["width"] == 8 for cell in cells):
            os._exit(1)
        return [cell.record(None, "it ran") for cell in cells]

    monkeypatch.setattr(runners, "compute", compute)
    monkeypatch.setattr(runners, "_SILENCE", 0.2)
    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    # With no time to restart, the cluster closes the worker at each death.
    hasty = {"distributed.scheduler.allowed-failures": 0, "distributed.deploy.lost-worker-timeout": "0s"}
    with dask.config.set(hasty), LocalCluster(**options) as cluster:
        rows = sn.run_study(SMALL | {"widths": [4, 8, 16]}, tmp_path, client=cluster).rows
    assert [row["error"] for row in rows] == ["it ran", runners._DIED, "it ran"]


@pytest.mark.filterwarnings("error:the Dask cluster")
def test_a_study_says_that_it_waits_for_a_worker(tmp_path, monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setattr(runners, "_SILENCE", 0.01)
    cluster = LocalCluster(n_workers=0, protocol="tcp", host="127.0.0.1", dashboard_address=None)
    with cluster, pytest.raises(UserWarning, match="has no workers"):
        sn.run_study(SMALL, tmp_path, client=cluster.scheduler_address)


def test_the_default_workers_obey_a_containers_quota(tmp_path, monkeypatch):
    monkeypatch.setattr(threads, "_cores", lambda: 1)
    monkeypatch.setattr(runners, "on_processes", None)
    monkeypatch.setattr(study, "write_report", lambda study: None)
    assert sn.run_study(SMALL | {"dims": [2, 3]}, tmp_path).computed == 4


@pytest.mark.usefixtures("reports_without_pdfs")
def test_a_larger_plan_reuses_cells_and_a_damaged_one_is_computed_again(tmp_path):
    first = sn.run_study(SMALL, tmp_path, workers=1)
    damaged = min(tmp_path.glob("cells/*"))
    damaged.write_text(damaged.read_text().replace('"upper": ', '"upper": 1', 1))
    (tmp_path / "study.json").write_text("")
    second = sn.run_study(SMALL | {"widths": [2, 4, 16]}, tmp_path, workers=1)
    assert (second.computed, second.rows[1:]) == (2, first.rows)
    assert damaged.name in second.notes[0]


def test_a_later_option_enters_a_key_only_when_it_is_not_at_its_default():
    def keys(**options):
        return [cell.key for cell in read_plan(SMALL | {"readouts": ["signs", "gaussian"]} | options).cells()]

    assert keys(level=0.99) == keys()
    assert [one == other for one, other in zip(keys(level=0.9), keys(), strict=True)] == [True, True, False, False]
    assert read_plan(SMALL | {"effort": 0.05, "level": 0.9}).cells()[0].bracket().upper_bound.level == 0.9


@pytest.mark.usefixtures("reports_without_pdfs")
def test_a_failed_cell_is_recorded_and_the_rest_go_on(command, tmp_path):
    (tmp_path / "p.toml").write_text(
        'activations = "t^2"\nwidths = 4\n[deep]\ndepths = [30, 1]\npoints = [[3]]\neffort = 0'
    )
    failed, fine = command.json("study", tmp_path / "p.toml", "--out", tmp_path / "out", "--workers", 1, status=1)[
        "rows"
    ]
    assert ("overflows" in failed["error"], failed["upper"], fine["error"]) == (True, None, None)
    assert "overflows" in (tmp_path / "out" / "report.html").read_text()


def test_a_full_disk_keeps_what_is_stored(tmp_path, monkeypatch):
    def full(descriptor):
        if any(tmp_path.glob("cells/*.json")):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(OSError, match="No space left"):
            sn.run_study(SMALL, tmp_path, workers=1)
    assert [row["error"] for row in sn.load_study(tmp_path).rows] == [None, "not computed yet"]
    assert sn.run_study(SMALL, tmp_path, workers=1).computed == 1


def test_folders_that_are_not_ours_to_change_are_refused_untouched(plan, copy, tmp_path):
    def refused(folder, cause):
        before = contents(folder)
        with pytest.raises(ValueError, match=cause):
            sn.run_study(plan, folder)
        assert contents(folder) == before

    with store.Store(copy).locked():
        refused(copy, "in use")
    for path in (min(copy.glob("cells/*")), copy / "study.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 3}))
        refused(copy, "newer format")
    (tmp_path / "study.json").write_text("{}")
    refused(tmp_path, "other files")


def test_a_folder_of_format_1_opens():
    [row] = sn.load_study(Path(__file__).with_name("format-1")).rows
    assert (row["activation"], row["dim"], row["width"], row["error"]) == ("t^2", 3, 256, None)
    assert row["upper"] == pytest.approx(0.15, abs=1e-3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('activations = "relu"\ndims = 3\nwidth = 4', "did you mean 'widths'"),
        ('activations = "relu"\ndims = [3\nwidths = 4', "line 3"),
        ('activations = "relu"\ndims = [3', "line 2"),
        ('activations = ["relu", "rleu"]\ndims = 3\nwidths = 4', "rleu"),
        ('activations = "relu"\ndims = [3, 1]\nwidths = 4', "dims must be at least 2"),
        ('activations = "relu"\nwidths = 4', "needs dims"),
        ('activations = "relu"\nwidths = 4\n[deep]\npoints = [[1]]\nbias_var = -1', "bias_var"),
        (f'activations = "relu"\ndims = {list(range(2, 999))}\nwidths = {list(range(2, 999))}', "number of cells"),
    ],
    ids=range(8),
)
def test_a_bad_plan_is_refused_before_any_work(command, tmp_path, text, cause):
    (tmp_path / "plan.toml").write_text(text)
    assert cause in command.refuses("study", tmp_path / "plan.toml", "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_users_text_is_escaped_in_latex_and_csv(serial):
    assert r"-t\textasciicircum{}2" in (serial.folder / "tables.tex").read_text()
    assert (serial.folder / "results.csv").read_text().splitlines()[1].startswith("'-t^2,")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_page_stands_alone_in_a_browser(serial, tmp_path):
    probe = "<script>onload = () => document.body.dataset.seen = [...document.images].map(i => i.naturalWidth > 0) + ' ' + (document.documentElement.scrollWidth <= innerWidth)</script>"  # noqa: E501
    (tmp_path / "page.html").write_text(
        (serial.folder / "report.html").read_text().replace("</body>", f"{probe}</body>")
    )
    options = [
        "--headless",
        "--no-sandbox",
        "--disable-background-networking",
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    page = subprocess.run(
        ["chromium", *options, "--dump-dom", tmp_path / "page.html"],
        capture_output=True,
        text=True,
        check=True,
        timeout=120,
    ).stdout
    assert 'data-seen="true,true true"' in page
    assert "<title>&lt;script&gt;" in page
    assert "posterior flow, statistical at 99%" in page
    assert not re.search(r'(src|href)="(?!data:|#)', page)


@pytest.mark.usefixtures("reports_without_pdfs")
def test_the_printed_table_tells_laws_apart(command, tmp_path):
    (tmp_path / "plan.toml").write_text('activations = "t"\ndims = 3\nwidths = 16\nweights = ["gaussian", "sphere"]')
    header, *rows = command("study", tmp_path / "plan.toml", "--out", tmp_path / "s", "--workers", 1).out.splitlines()
    assert "weights" in header
    assert "init" not in header
    assert ["sphere" in row for row in rows] == [False, True]


def test_no_two_series_share_a_title_or_a_printed_row(command, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "MOST_FIGURES", 0)
    blocks = ["", "outputs = 2", 'first_layer = "unscaled"', "weight_var = 2.0000001"]
    blocks = [f"points = [[1.0]]\n{block}" for block in blocks] + ["points = [[2.0]]", "points = [[1.0, 1.0]]"]
    (tmp_path / "plan.toml").write_text("\n[[deep]]\n".join(['activations = "relu"\nwidths = 4\neffort = 0', *blocks]))
    header, *rows = command("study", tmp_path / "plan.toml", "--out", tmp_path / "s", "--workers", 1).out.splitlines()
    titles = [group["title"] for group in json.loads((tmp_path / "s/results.json").read_text())["series"]]
    assert len(set(titles)) == len({row[: header.index("width")] for row in rows}) == 6
    assert titles[1].endswith("2 outputs, point set 1") and titles[4].endswith("point set 2")
