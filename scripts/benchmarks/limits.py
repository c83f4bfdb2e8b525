"""The kernels of infinitely wide networks, beside the same recursions in JAX, and their memory."""

import os
import time
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.util import find_spec
from multiprocessing import get_context
from typing import Any

import numba
import numpy as np

import spherenets as sn
from benchmarks.timing import CORES, report, seconds

DENSE, CONVOLUTIONS, GAIN, BIAS_VAR = 5, 3, 2.0, 0.1


def convolutional(width: int, activation: str = "ReLU") -> Any:
    from torch import nn

    layers: list[Any] = [nn.Conv2d(width if index else 3, width, 3, padding=1) for index in range(CONVOLUTIONS)]
    for layer in (*layers, last := nn.Linear(width, 1)):
        nn.init.normal_(layer.weight, std=(GAIN / layer.weight[0].numel()) ** 0.5)
        nn.init.normal_(layer.bias, std=BIAS_VAR**0.5)
    hidden = [part for layer in layers for part in (layer, getattr(nn, activation)())]
    return nn.Sequential(*hidden, nn.AdaptiveAvgPool2d(1), nn.Flatten(), last)


def in_jax(width: int) -> dict[str, Callable[[Any], tuple[Any, Any]]]:
    """Both kernels of the two networks, in the standard parametrisation."""
    import jax.numpy as jnp

    def relu(kernel: Any, tangent: Any, products: Any) -> tuple[Any, Any]:
        root = jnp.sqrt(jnp.maximum(products - kernel**2, 0))
        slopes = 0.5 - jnp.arctan2(root, kernel) / (2 * np.pi)
        return root / (2 * np.pi) + slopes * kernel, slopes * tangent

    def layer(kernel: Any, tangent: Any, fan_in: int) -> tuple[Any, Any]:
        return GAIN * kernel + BIAS_VAR, GAIN * tangent + fan_in * kernel + 1

    def dense(x: Any) -> tuple[Any, Any]:
        kernel, tangent = layer(x @ x.T / x.shape[1], 0, x.shape[1])
        variances = GAIN * jnp.mean(x * x, axis=1) + BIAS_VAR
        for _ in range(DENSE):
            kernel, tangent = layer(*relu(kernel, tangent, jnp.outer(variances, variances)), width)
            variances = GAIN * variances / 2 + BIAS_VAR
        return kernel, tangent

    def window(values: Any) -> Any:
        """The mean over a 3 x 3 window that moves in both images at once. The axes are n, m, h, h', w, w'."""
        for _ in range(2):  # a product with a band matrix is quicker in JAX than a sum of shifted copies
            size = values.shape[-1]
            band = sum(np.kron(*[np.eye(size, k=shift)] * 2) for shift in (-1, 0, 1)) / 3
            values = (values.reshape(-1, size**2) @ band).reshape(values.shape).transpose(0, 1, 4, 5, 2, 3)
        return values

    def images(x: Any) -> tuple[Any, Any]:
        kernel = jnp.einsum("nchw,mcij->nmhiwj", x, x) / x.shape[1]
        tangent, channels = jnp.zeros(()), x.shape[1]
        for index in range(CONVOLUTIONS):
            kernel, tangent = layer(window(kernel), window(tangent) if index else 0, 9 * channels)
            variances, channels = jnp.einsum("nnhhww->nhw", kernel), width
            kernel, tangent = relu(kernel, tangent, jnp.einsum("nhw,mij->nmhiwj", variances, variances))
        return layer(kernel.mean((2, 3, 4, 5)), tangent.mean((2, 3, 4, 5)), width)

    return {"dense": dense, "images": images}


def against_jax(cores: int, width: int = 64) -> None:
    """In a process of its own, since JAX takes every core that it sees when it starts. One core is timed by its CPU."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    import jax

    jax.config.update("jax_enable_x64", True)
    rng, recursions = np.random.default_rng(0), in_jax(width)
    timed = partial(seconds, threads=cores, clock=time.process_time if cores == 1 else time.perf_counter)
    cases = {
        "dense": (sn.DeepNetwork("relu", [width] * DENSE, GAIN, BIAS_VAR), rng.standard_normal((2000, 784))),
        "images": (sn.TorchNetwork(convolutional, width), rng.standard_normal((32, 3, 8, 8))),
    }
    for name, (network, points) in cases.items():
        for index, kind in enumerate(("kernel", "tangent_kernel")):
            ours, theirs = getattr(network, kind), jax.jit(lambda x, f=recursions[name], index=index: f(x)[index])
            np.testing.assert_allclose(ours(points), theirs(given := jax.numpy.asarray(points)), rtol=1e-6)
            own, peer = timed(ours, points), timed(lambda f, x: f(x).block_until_ready(), theirs, given)
            report(f"{kind}, {name}, {cores} core(s), {own:.3f} s: times faster than JAX", peer / own, ">= 1")


def network_kernels() -> None:
    for cores in sorted({1, CORES}) if find_spec("jax") else ():
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            pool.submit(against_jax, cores).result()
    rng = np.random.default_rng(0)
    smooth = {
        "five tanh layers, 2000 rows": (sn.DeepNetwork("tanh", [64] * DENSE), (2000, 784)),
        "three SiLU convolutions, 32 images": (
            sn.TorchNetwork(partial(convolutional, activation="SiLU"), 64),
            (32, 3, 8, 8),
        ),
    }
    for name, (network, shape) in smooth.items():
        own = seconds(network.kernel, rng.standard_normal(shape), repeats=2, clock=time.process_time)
        report(f"kernel, {name}: seconds on one core", own)
    points = rng.standard_normal((10_000, 784))
    numba.set_num_threads(CORES)
    tracemalloc.start()
    size = sn.DeepNetwork("relu", [64] * DENSE).tangent_kernel(points).nbytes
    report(
        "tangent_kernel, 10,000 rows of 784: peak memory over the result's",
        tracemalloc.get_traced_memory()[1] / size,
        "<= 2",
    )
    tracemalloc.stop()
