"""The compiled loops, against their peers and the core's peak."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from importlib.util import find_spec
from itertools import product
from typing import Any

import numba
import numpy as np
from scipy.spatial.distance import cdist

import spherenets as sn
import tensors
from benchmarks.timing import in_turn, report, seconds
from spherenets._support.normals import normals
from spherenets._support.threads import thread_map
from spherenets._support.types import Array, Function
from spherenets.distances.empirical import sampled
from spherenets.sphere.points import spread_points
from tensors.jit import OPTIONS, prefer_wide_vectors

FUNCTIONS: dict[str, Function] = {"relu": lambda z: np.maximum(z, 0, out=z), "tanh": lambda z: np.tanh(z, out=z)}
OPERATIONS = {"relu": 2, "tanh": 31}  # for each neuron and point, beside the 2n of the dot product


def blocked_numpy(name: str, weights: Array, readout: Array, points: Array, block: int = 64) -> Array:
    out = np.empty((len(weights), len(points)))
    for s in range(len(weights)):
        columns = np.ascontiguousarray(weights[s].T)
        for start in range(0, len(points), block):
            out[s, start : start + block] = FUNCTIONS[name](points[start : start + block] @ columns) @ readout[s]
    return out / math.sqrt(weights.shape[1])


def jax_seconds(name: str, *arrays: Array) -> float:
    import jax

    jax.config.update("jax_enable_x64", True)
    sigma = {"relu": jax.nn.relu, "tanh": jax.numpy.tanh}[name]
    forms = [
        lambda w, a, x: jax.lax.map(lambda pair: sigma(x @ pair[0].T) @ pair[1], (w, a)),
        lambda w, a, x: jax.lax.map(lambda pair: (sigma((x[:, None] * pair[0]).sum(-1)) * pair[1]).sum(-1), (w, a)),
    ]
    return min(seconds(lambda f: f(*arrays).block_until_ready(), jax.jit(form)) for form in forms)


@numba.njit(**OPTIONS)
def multiply_adds(values: Array) -> None:
    """64 for each value, in 8 chains, so that only the core's width limits them."""
    prefer_wide_vectors()
    for _ in range(1000):
        for j in range(len(values)):
            x = values[j]
            a, b, c, d, e, f, g, h = x, x + 1, x + 2, x + 3, x + 4, x + 5, x + 6, x + 7
            for _ in range(8):
                a, b, c, d, e, f, g, h = (
                    a * x + x,
                    b * x + x,
                    c * x + x,
                    d * x + x,
                    e * x + x,
                    f * x + x,
                    g * x + x,
                    h * x + x,
                )
            values[j] = (a + b + c + d + e + f + g + h) * 1e-3 + 0.1


@cache
def peak_rate() -> float:
    """Operations a second on one core, where a multiply-add counts as two."""
    return 2 * 64 * 1000 * 1024 / seconds(multiply_adds, np.full(1024, 0.1), repeats=30)


def evaluate() -> None:
    report("the core's peak, in billions of operations a second", peak_rate() / 1e9)
    one, two = (seconds(thread_map, multiply_adds, np.full((16, 1024), 0.1), repeats=15, threads=n) for n in (1, 2))
    report("that loop, which needs no memory: times faster on two threads", one / two)
    rng = np.random.default_rng(0)
    for dim, width, count in product((2, 3, 8, 64), (64, 1024), (256, 3072)):
        size = max(3 * 10**7 // (width * count * max(dim // 4, 1)), 2)
        arrays = (
            rng.standard_normal((size, width, dim)),
            rng.standard_normal((size, width)),
            spread_points(dim, count, rng),
        )
        cells = []
        for name, operations in OPERATIONS.items():
            ours = seconds(sn.evaluate, name, *arrays)
            theirs = min(seconds(blocked_numpy, name, *arrays, block, repeats=2) for block in (16, 64, 256))
            share = (2 * dim + operations) * size * width * count / ours / peak_rate()
            cells.append(f"{name} {theirs / ours:.1f} times NumPy, {share:.0%} of the peak")
        print(f"n = {dim}, k = {width}, m = {count}:", "; ".join(cells), flush=True)
    weights, readout = map(np.ascontiguousarray, sn.Network("relu", 3, 1024).sample_weights(64, rng=0))
    arrays = (weights, readout, spread_points(3, 3072, rng))
    for name in OPERATIONS:
        ours, both = (seconds(sn.evaluate, name, *arrays, repeats=15, threads=threads) for threads in (1, 2))
        gap = np.abs(sn.evaluate(name, *arrays) - blocked_numpy(name, *arrays)).max()
        report(f"evaluate {name}: largest difference from NumPy", gap, "<= 1e-12")
        report(f"evaluate {name}: times faster on two threads", ours / both, ">= 1.8")
        if find_spec("jax"):  # pin the process to one core for this line: JAX uses all that it sees
            report(f"evaluate {name}: times faster than JAX", jax_seconds(name, *arrays) / ours, ">= 1.3")


def dense_powers(vectors: Array, order: int) -> Array:
    out = vectors
    for _ in range(order - 1):
        out = (out[:, :, None] * vectors[:, None, :]).reshape(len(vectors), -1)
    return out


def kernels() -> None:
    rng = np.random.default_rng(0)
    vectors, (a, b) = rng.standard_normal((32, 10)), rng.standard_normal((2, 1000, 770))
    ratio = seconds(dense_powers, vectors, 6) / seconds(tensors.power, vectors, 6)
    report("tensor powers, n = 10, d = 6: times faster than dense", ratio, ">= 20")
    ours, both = (seconds(sn.sup_distances, a, b, threads=threads) for threads in (1, 2))
    report("sup_distances: times faster than SciPy's cdist", seconds(cdist, a, b, "chebyshev") / ours, ">= 4")
    report("sup_distances: times faster on two threads", ours / both, ">= 1.8")


def targets() -> None:
    """`sup_distances` and ReLU's `evaluate` on one thread, each in turn with its peer."""
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((2, 1000, 770))
    ours, theirs = in_turn(partial(sn.sup_distances, a, b), partial(cdist, a, b, "chebyshev"))
    report("sup_distances, 1000 x 1000 at 770 points: times SciPy's cdist", theirs / ours, ">= 4")
    arrays = "relu", rng.standard_normal((32, 1024, 3)), rng.standard_normal((32, 1024)), spread_points(3, 3072, rng)
    ours, *peers = in_turn(partial(sn.evaluate, *arrays), *(partial(blocked_numpy, *arrays, n) for n in (16, 64, 256)))
    report("evaluate relu, 32 networks, n = 3, k = 1024, m = 3072: times NumPy", min(peers) / ours, ">= 5")


def transport() -> None:
    """The solvers of `sampled_wp` against SciPy's, on 2000 Gaussian samples a side."""
    for inputs in (1, 2, 3, 10):
        a, b = np.random.default_rng(0).standard_normal((2, 2000, inputs))
        theirs = seconds(sampled.transport, cdist(a, b), 2, repeats=1)
        ours = seconds(sampled.between_rows, a, b, 2, repeats=1)
        report(f"transport at {inputs} input(s): times faster than the assignment solver", theirs / ours)


def deep_by_weights(points: Array, size: int, width: int = 1024) -> None:
    rng = np.random.default_rng(0)
    for _ in range(size):
        values = points.T
        for layer, rows in enumerate((width, width, width, 1)):
            values = np.maximum(values, 0) if layer else values
            values = rng.standard_normal((rows, len(values))) @ values * math.sqrt(2 / len(values))
            values += math.sqrt(0.1) * rng.standard_normal((rows, 1))


def deep() -> None:
    network, points = sn.DeepNetwork("relu", [1024] * 3), np.random.default_rng(0).standard_normal((10, 3))
    by_weights = 50 * seconds(deep_by_weights, points, 20, repeats=2)
    for threads in (1, 2):
        ours = seconds(network.sample, points, 1000, threads=threads)
        report(f"deep sampling on {threads} thread(s): times faster than drawing weights", by_weights / ours, ">= 100")
        operations = 1000 * 3 * 1024 * 2 * 2 * len(points) ** 2  # two products a layer; the normals are not counted
        report(f"deep sampling on {threads} thread(s): share of the peak", operations / ours / threads / peak_rate())


def plumbing() -> None:
    """What is written here in place of a library's, and what that gains."""
    generator = np.random.Generator(np.random.SFC64(0))
    ratio = seconds(generator.standard_normal, 120_000, repeats=50) / seconds(normals, generator, 120_000, repeats=50)
    report("normals: times faster than NumPy's", ratio, "> 1")

    def one_future_each(work: Callable[[Any], Any], items: Any) -> list[Any]:
        with ThreadPoolExecutor(2) as pool:
            return list(pool.map(work, items))

    rows = generator.standard_normal((32, 40_000))
    ours, theirs = (seconds(each, np.tanh, rows, repeats=50, threads=2) for each in (thread_map, one_future_each))
    report("thread_map on short jobs: times faster than Executor.map", theirs / ours, "> 1")
