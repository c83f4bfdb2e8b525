"""How tight the brackets are, and what that costs."""

import math
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from itertools import product
from typing import Any

import numpy as np
from known_distances import deep_linear
from papers.digits import standardised_digits
from sklearn.datasets import load_digits

import spherenets as sn
from benchmarks.timing import report, seconds
from spherenets._support.threads import thread_map
from spherenets.distances.bracket import outward
from spherenets.distances.points.posterior_flow.plan import effort_for_chains
from spherenets.distances.public import at_points
from spherenets.sphere.grids import healpy
from spherenets.sphere.rings import rings


def relative_range(bracket: Any) -> str:
    return f"{bracket.lower / bracket.scale:.2g} .. {bracket.upper / bracket.scale:.2g}"


def ends(bracket: Any) -> str:
    return " .. ".join(outward(getattr(bracket, side), side, 3) for side in ("lower", "upper"))


def one_bracket(rows: int, width: int, depth: int) -> tuple[Any, float, float]:
    start = time.perf_counter()
    bracket = sn.w2(sn.DeepNetwork("relu", [width] * depth), standardised_digits(rows), rng=0)
    return bracket, time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def digits() -> None:
    """Each bracket has a process of its own, so that the peak memory is its own."""
    for case in ((10, 256, 2), (50, 1024, 2), (200, 4096, 2), (100, 16384, 3), (1000, 1024, 3)):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            found, taken, memory = pool.submit(one_bracket, *case).result()
        relative = relative_range(found)
        report(f"{case}: {relative}, {taken:.0f} s, {memory:.2f} GB: upper / lower", found.upper / found.lower)


def data_sets() -> None:
    """Where the posterior flow runs chains, at the least effort from 1 on at which it does."""
    shapes = ((80, 40, 2), (200, 256, 2), (500, 256, 3))
    cases = [(sn.DeepNetwork("relu", [width] * depth), standardised_digits(rows)) for rows, width, depth in shapes]
    linear = deep_linear(500, 256, 3).problem
    for (network, points), target in zip([*cases, (linear.network, np.eye(500))], (3.5, 5, 8, 3), strict=True):
        effort, start = max(effort_for_chains(at_points(network, points)), 1), time.process_time()
        found = sn.w2(network, points, effort=effort, rng=0)
        others = {bound.method: round(bound.value, 4) for bound in found.bounds if bound.level}
        label = f"{len(points)} rows, {network.hidden_widths}, effort {effort:g}: {relative_range(found)}, {others}"
        report(f"{label}, {time.process_time() - start:.0f} CPU s: ratio", found.upper / found.lower, f"<= {target}")


def laws() -> None:
    for dim, readout, weights, bias_var in product(
        (3, 10), ("signs", "gaussian", "uniform"), ("gaussian", "sphere"), (0, 0.5)
    ):
        networks = [sn.Network("relu", dim, k, readout, weights=weights, bias_var=bias_var) for k in (16, 256, 4096)]
        ratios = [found.upper / found.lower for found in (sn.wf2(network, effort=0) for network in networks)]
        print(f"n = {dim}, {readout}, {weights} weights, bias {bias_var}: upper / lower", *np.round(ratios, 1))
    points = load_digits().data[:10] / 16
    start = time.perf_counter()
    found = sn.w2(sn.DeepNetwork("relu", [128] * 3, init="pytorch"), points, rng=0)
    relative = relative_range(found)
    report(f"PyTorch: {relative}, {time.perf_counter() - start:.0f} s: ratio", found.upper / found.lower, "<= 3")
    start = time.perf_counter()
    widths = sn.width_needed(sn.DeepNetwork("relu", [64, 64]), points, error=0.05, rng=0)
    report(f"widths {widths.too_narrow} and {widths.enough}: seconds", time.perf_counter() - start, "about 60")


def flow() -> None:
    """upper / lower against seconds on one thread."""
    brackets = []

    def bracket(network: Any, effort: float) -> None:
        brackets.append(sn.wf2(network, effort=effort, rng=0))

    network = sn.Network("t^2", 3, 256)
    bracket(network, 0.5)
    for effort in (0, 1, 4, 16):
        taken = seconds(bracket, network, effort, repeats=0)
        report(
            f"t^2, n = 3, k = 256, effort {effort}, {taken:.1f} s: upper / lower",
            brackets[-1].upper / brackets[-1].lower,
        )
    one, two = (seconds(bracket, network, 4, repeats=0, threads=threads) for threads in (1, 2))
    report("posterior flow: times faster on two threads", one / two, ">= 1.7")


def tightness() -> None:
    """WF_2 with sign readouts: the deterministic bracket, and then what the spectra of degree 2 make of it."""
    for name, dim in (("t^2", 3), ("t^3", 3), ("tanh", 3), ("relu", 3), ("relu", 5)):
        print(f"{name}, n = {dim}:", *(ends(sn.wf2(sn.Network(name, dim, k))) for k in (4096, 65536, 2**30)), sep=" | ")
    for network in (*(("t^2", n, k) for n in (100, 1000) for k in (256, 1024, 4096)), ("relu", 784, 256)):
        start, found = time.perf_counter(), sn.wf2(sn.Network(*network), effort=1, rng=0)
        print(*network, ends(found), f"{found.upper / found.lower:.3f}, {time.perf_counter() - start:.1f} s")


def healpy_suprema(degree: int, radius: float, count: int) -> list[float]:
    hp = healpy()
    nside = next(side for side in range(8, 4096, 8) if hp.max_pixrad(side) <= radius)
    alm = np.ones(hp.Alm.getsize(degree), complex)
    return [np.abs(hp.alm2map(alm, nside, lmax=degree)).max() for _ in range(count)]


def suprema() -> None:
    """Enclosures of sup |h| on the ordinary sphere, each on a grid with the same guarantee, and whole brackets."""
    for degree, count in ((16, 512), (64, 64), (160, 16)):
        grid = rings(3, degree)
        coefficients = np.random.default_rng(0).standard_normal((count, len(grid.degrees)))
        ours = seconds(grid.suprema, coefficients)
        report(f"suprema of degree {degree}: ms each", 1000 * ours / count)
        halves = seconds(thread_map, grid.suprema, np.split(coefficients, 2), threads=2)
        report(f"suprema of degree {degree}: times faster on two threads", ours / halves)
        radius = math.acos(1 / grid.excess) / degree
        if degree <= 16:  # beyond it the matrix of harmonics takes gigabytes
            matrix = sn.harmonics(sn.Grid.gauss(3, math.ceil(1.48 * math.pi / radius)).points, degree).T.copy()
            theirs = seconds(lambda rows, matrix: np.abs(rows @ matrix).max(axis=1), coefficients, matrix)
            report(f"suprema of degree {degree}: times faster than NumPy", theirs / ours)
        if find_spec("healpy"):
            theirs = seconds(healpy_suprema, degree, radius, count)
            report(f"suprema of degree {degree}: times faster than healpy", theirs / ours)
    for network in (("t^2", 3), ("t^2", 784), ("relu", 3), ("tanh", 3), ("relu", 784)):
        start, found = time.perf_counter(), sn.wf_inf(sn.Network(*network, 256), effort=1, rng=0)
        taken, sure = time.perf_counter() - start, ends(sn.wf_inf(sn.Network(*network, 256)))
        print(*network, sure, "->", ends(found), f"{found.upper / found.lower:.3g}, {taken:.1f} s")
