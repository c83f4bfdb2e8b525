import gc
import json
import os
from dataclasses import replace

import numba
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from spherenets.cli.main import main
from spherenets.distances.metrics import WF_2
from spherenets.distances.public import on_sphere
from spherenets.distances.runner import run, unmet_need
from spherenets.studies.runs import report

# Idle BLAS threads spin, and would take the cores from the other test processes.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
threadpool_limits(1, user_api="blas")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=15, database=None)
settings.load_profile("seeded")

# SymPy, Numba and PyTorch leave millions of objects, which the default thresholds would search again and again.
gc.set_threshold(50_000, 20, 20)
LONGEST = ("test_install.py", "test_docs.py")


def pytest_collection_modifyitems(items):
    """The longest tests start first, so that no worker waits for one at the end."""
    items.sort(key=lambda item: item.path.name not in LONGEST)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture
def reports_without_pdfs(monkeypatch):
    """A study's report still draws each figure as a PNG, but leaves its PDFs blank: they take most of the time."""
    drawn = report.figure_bytes
    monkeypatch.setattr(
        report,
        "figure_bytes",
        lambda figure, kind, **options: b" " if kind == "pdf" else drawn(figure, kind, **options),
    )


@pytest.fixture
def first_order():
    """Gives a network's deterministic upper side without the second-order bound and local velocities."""

    def upper(network, metric=WF_2):
        methods = tuple(method for method in metric.methods if not method.name.startswith(("second", "local")))
        return run(replace(metric, methods=methods), on_sphere(network), effort=0).upper

    return upper


@pytest.fixture
def bound_by():
    """Gives the bound of one method of a metric's table, with no other beside it to cross it or to stand in for it."""

    def value(metric, side, name, problem, effort=0.02, proved=False):
        named = [m for m in metric.methods if (m.side, m.name, m.trust == "proved") == (side, name, proved)]
        [method] = [m for m in named if unmet_need(m, problem) is None]
        alone = replace(metric, methods=(method,), floor=lambda problem, draws: None)
        [bound] = run(alone, problem, effort=effort, level=0.9995, rng=0, proved=proved).bounds
        return bound.value

    return value


@pytest.fixture
def assert_within_twice(bound_by):
    """Asserts that a method's bound on a known distance holds, and would not if it were twice as tight."""

    def check(side, name, known, **options):
        value = bound_by(known.metric, side, name, known.problem, **options)
        assert known.high / 2 < value <= known.high if side == "lower" else known.low <= value < 2 * known.low

    return check


class Command:
    """Runs the command in this process."""

    def __init__(self, capsys):
        self.capsys = capsys

    def __call__(self, *arguments, status=0):
        found = main([str(argument) for argument in arguments])
        captured = self.capsys.readouterr()
        assert found == status, captured.err
        return captured

    def json(self, *arguments, status=0):
        return json.loads(self(*arguments, "--json", status=status).out)

    def refuses(self, *arguments):
        captured = self(*arguments, status=2)
        assert captured.out == ""
        assert captured.err.count("\n") == 1
        return captured.err


@pytest.fixture
def command(capsys):
    return Command(capsys)


@pytest.fixture
def at_each_thread_count():
    """Calls a function on one thread and on all, and returns both results."""
    most = numba.get_num_threads()

    def both(function):
        numba.set_num_threads(1)
        first = function()
        numba.set_num_threads(most)
        return first, function()

    yield both
    numba.set_num_threads(most)
