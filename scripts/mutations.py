"""Halve each upper bound and double each lower one, a method at a time, and require that a test notices.

A first pass records which tests run which method. Each mutant then meets those tests, the quickest first. Only the
tests of sensitivity are asked, since they run a method alone and compare it with something independent. Only a failed
assertion counts, so the runner's refusal of crossing bounds kills nothing.
"""

import io
import math
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path

import pytest

from spherenets.distances.confidence import Limits
from spherenets.distances.method import Finding, Method
from spherenets.distances.metrics import TABLES

ROOT = Path(__file__).resolve().parents[1]
TESTS = sorted(map(str, ROOT.glob("tests/distances/test_sensitivity*.py")))
FACTORS = {"upper": 0.5, "lower": 2.0}

Result = float | Finding | Limits


def scaled(result: Result, factor: float) -> Result:
    if isinstance(result, Finding):
        return result._replace(value=factor * result.value, finite=result.finite and factor * result.finite)
    return result.map(lambda limit: factor * limit) if isinstance(result, Limits) else factor * result


def mutated(method: Method, result: Result) -> Result:
    """Doubling leaves 0 and infinity alone, so the lower bounds that are always one of them give 1 instead."""
    infinite = method.side == "lower" and isinstance(result, Finding) and result.value == math.inf
    if infinite or method.name == "no witness":
        return 1.0
    return scaled(result, FACTORS[method.side])


@contextmanager
def results_through(method: Method, change: Callable[[Method, Result], Result]) -> Iterator[None]:
    """The method gives change(method, result). It is frozen, and is changed in place because the tables hold it."""
    compute = method.compute
    object.__setattr__(method, "compute", lambda *arguments: change(method, compute(*arguments)))
    try:
        yield
    finally:
        object.__setattr__(method, "compute", compute)


class Session:
    """One run of pytest in this process, as whose plugin it hears of each test."""

    def __init__(self) -> None:
        self.current = ""
        self.seconds: dict[str, float] = {}
        self.failed_assertions: list[str] = []

    def run(self, *arguments: str) -> int:
        return pytest.main(["-q", "-p", "no:cacheprovider", f"--rootdir={ROOT}", *arguments], [self])

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self.current = str(ROOT / item.nodeid)

    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> None:
        if call.when == "call":
            self.seconds[self.current] = call.duration
            if call.excinfo and call.excinfo.errisinstance(AssertionError):
                self.failed_assertions.append(item.name)
                item.session.shouldstop = "the mutant is dead"


def tests_by_method(methods: list[Method]) -> dict[int, list[str]]:
    """For the id of each method, the tests in which it gave a result, the quickest first."""
    session, found = Session(), defaultdict[int, set[str]](set)

    def record(method: Method, result: Result) -> Result:
        found[id(method)].add(session.current)
        return result

    with ExitStack() as stack:
        for method in methods:
            stack.enter_context(results_through(method, record))
        if session.run(*TESTS):
            sys.exit("The tests must pass before any method is changed.")
    return {id(method): sorted(found[id(method)], key=session.seconds.__getitem__) for method in methods}


def killer(method: Method, tests: list[str]) -> str | None:
    """The first of the tests that notices the mutant."""
    session = Session()
    if tests:
        with results_through(method, mutated), redirect_stdout(io.StringIO()):
            session.run("--tb=no", *tests)
    return next(iter(session.failed_assertions), None)


def main() -> int:
    rows = [(metric, method) for metric in TABLES for method in metric.methods]
    tests, survivors = tests_by_method([method for _, method in rows]), []
    for metric, method in rows:
        label = f"{metric.name}: {method.name} ({method.side}, {method.trust})"
        test = killer(method, tests[id(method)])
        print(label, f"is killed by {test}" if test else "SURVIVES", flush=True)
        survivors += [label] * (test is None)
    print(f"\n{len(rows) - len(survivors)} of {len(rows)} mutants were killed.")
    print(*(f"Survivor: {label}\n" for label in survivors), sep="", end="")
    return int(bool(survivors))


if __name__ == "__main__":
    sys.exit(main())
