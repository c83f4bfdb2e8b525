"""Brackets on WF_inf beside those of another checkout, whose path is in SPHERENETS_RELEASE."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks.timing import report

_SEEDS = 3
_BRACKET = """
import sys, time
import spherenets as sn

sn.wf_inf(sn.Network("softplus", 3, 8), effort=0.1, rng=0)  # loads the compiled loops, and fills no cache that counts
start, found = time.process_time(), sn.wf_inf(sn.Network(sys.argv[1], 3, 256), effort=1, rng=int(sys.argv[2]))
print(time.process_time() - start, found.lower, found.upper)
"""


def _bracket(checkout: Path, activation: str, seed: int) -> list[float]:
    """Seconds on one thread and both sides, in a process of its own."""
    settings = os.environ | {"PYTHONPATH": str(checkout), "NUMBA_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-c", _BRACKET, activation, str(seed)]
    return list(map(float, subprocess.check_output(command, cwd=checkout, env=settings).split()))


def release() -> None:
    if not (other := os.environ.get("SPHERENETS_RELEASE")):
        print("Set SPHERENETS_RELEASE to a checkout of the last release, to time WF_inf beside it.")
        return
    checkouts = {"this checkout": Path(__file__).resolve().parents[2], "the release": Path(other).resolve()}
    for activation in ("relu", "tanh"):
        runs = np.array([[_bracket(path, activation, seed) for path in checkouts.values()] for seed in range(_SEEDS)])
        for name, (taken, lower, upper) in zip(checkouts, runs.transpose(1, 2, 0), strict=True):
            sides = f"{np.median(lower):.3g} .. {np.median(upper):.3g}"
            print(
                f"{activation}, {name}: {sides}, {np.median(taken):.1f} s, upper / lower", *np.round(upper / lower, 1)
            )
        ours, theirs = np.median(runs[..., 0], axis=0)
        report(f"{activation}, n = 3, k = 256, effort 1: times faster than the release", theirs / ours, ">= 2")
