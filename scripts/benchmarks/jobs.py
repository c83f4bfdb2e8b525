"""Whole jobs as a user runs them: a command, a study, a fit."""

import math
import os
import resource
import subprocess
import sys
import tempfile
import tracemalloc
from pathlib import Path
from typing import Any

import numpy as np
import ot
from papers.stable_data import benchmark_splits

import spherenets as sn
from benchmarks.loops import blocked_numpy
from benchmarks.timing import report, seconds
from spherenets.sphere.points import spread_points


def sampled_estimate() -> float:
    """What people run today: 2000 networks of 1024 neurons against 2000 limits, at 3072 points, in NumPy and POT."""
    rng, network = np.random.default_rng(0), sn.Network("relu", 3, 1024)
    points = spread_points(3, 3072, rng)
    weights, readout = network.sample_weights(2000, rng=rng)
    values = blocked_numpy("relu", weights, readout, points)
    variances, vectors = np.linalg.eigh(network.kernel(points))
    limits = rng.standard_normal((2000, 3072)) @ (vectors * np.sqrt(np.maximum(variances, 0))).T
    return math.sqrt(ot.emd2([], [], ot.dist(values, limits) / 3072, numItermax=10**9))


def command(*arguments: str) -> None:
    subprocess.run([sys.executable, "-m", "spherenets", *arguments], check=True, capture_output=True)


def rates() -> None:
    report("--help: seconds", seconds(command, "--help"), "< 0.5")
    low, high = (seconds(command, "rates", "relu", "--dim", dim, repeats=3) for dim in ("3", "784"))
    report("rates relu --dim 3: seconds, the whole process", low)
    report("rates: peak memory in GB", resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6, "< 1")
    report("rates: n = 784 over n = 3", high / low, "<= 3")
    baseline = seconds(sampled_estimate, repeats=0, threads=2)
    report("rates: times faster than one sampled estimate", baseline / low, ">= 5")


def stable() -> None:
    """On the first split of Yacht, in the folder that the environment variable UCI names."""
    if "UCI" not in os.environ:
        return print("stable: skipped, since UCI names no folder with yacht.csv")
    x, y, *_ = next(benchmark_splits(Path(os.environ["UCI"]), "yacht", 1))
    sn.StableKernelRegressor(random_state=0).fit(x[::9], y[::9])  # compiles
    speeds = []
    from_prior: dict[str, Any] = {"method": "prior", "warmup": 250, "draws": 500}
    for options in ({}, from_prior):
        model = sn.StableKernelRegressor(**options, random_state=0)
        taken = seconds(model.fit, x, y, repeats=0, threads=2)
        speeds.append(min(size.min() for size in model.ess_.values()) / taken)
        report(f"Yacht by {model.method}: seconds on two threads", taken, "" if options else "< 20")
    report("Yacht: HMC's least effective samples a second, over the prior's", speeds[0] / speeds[1], ">= 20")


def studies() -> None:
    with tempfile.TemporaryDirectory() as folder:
        plan = Path(folder, "plan.toml")
        for dims in (10, 100):  # t with signs is Gaussian, so its cells cost only their bookkeeping
            plan.write_text(f"activations = 't'\ndims = {list(range(2, 2 + dims))}\nwidths = {list(range(1, 101))}")
            resumed = seconds(command, "study", str(plan), "--out", f"{folder}/{dims}", "--json", repeats=1)
            report(f"study of {100 * dims:,} cells: seconds to resume, the whole process", resumed, "< 10")
            tracemalloc.start()
            sn.run_study(plan, f"{folder}/{dims}")
            report(f"study of {100 * dims:,} cells: MB allocated to resume", tracemalloc.get_traced_memory()[1] / 1e6)
            tracemalloc.stop()
        plan.write_text(f"activations = 't^2'\ndims = 3\nwidths = {list(range(16, 36))}\neffort = 1")
        one, two = (
            seconds(command, "study", str(plan), "--out", f"{folder}/w{n}", "--workers", n, repeats=0) for n in "12"
        )
        report(f"study of {one:.0f} s: times faster with two workers", one / two, ">= 1.7")
