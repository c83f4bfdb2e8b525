"""How often the 99% bound between posteriors holds: coverage_posterior.py [SEEDS] [EFFORT] [CASE ..]

Each posterior is found by quadrature. The bound should exceed the mean cost of its coupling, which exceeds W_2.
"""

import math
import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple
from unittest import mock

import numpy as np
from scipy import special, stats

import spherenets as sn
from spherenets._support.types import Array


class Truth(NamedTuple):
    """`coupled` and `apart` are the root mean costs of the two couplings, and `w2` is known at one input only."""

    network: sn.DeepNetwork
    x: Array
    y: Array
    noise_var: float
    coupled: float
    apart: float
    mean_gaps: Array
    std_gaps: Array
    w2: float


def by_quadrature(network: sn.DeepNetwork, x: Array, y: Array, noise_var: float, nodes: Array, prior: Array) -> Truth:
    """For a prior that is N(0, nodes[i]) with probability prior[i]. The limit's kernel is the first node."""
    inverses = np.linalg.inv(nodes + noise_var * np.eye(len(y)))
    means, covariances = nodes @ inverses @ y, nodes - nodes @ inverses @ nodes
    weights = prior * np.exp((np.linalg.slogdet(inverses)[1] - inverses @ y @ y) / 2)
    weights /= weights.sum()
    variances = np.diagonal(covariances, axis1=1, axis2=2)
    apart = np.sum((means - means[0]) ** 2 + variances + variances[0], axis=1)
    shared = np.sqrt(np.abs(np.linalg.eigvals(covariances @ covariances[0]))).sum(axis=1)
    mean, unit, w2 = weights @ means, np.sqrt(variances[0]), math.nan
    std = np.sqrt(weights @ (variances + (means - mean) ** 2))
    if len(y) == 1:  # the optimal map on the line matches distribution functions
        grid = mean + std * np.linspace(-12, 12, 1201)
        below = weights @ special.ndtr((grid - means) / np.sqrt(variances))
        middles = np.clip((below[1:] + below[:-1]) / 2, 1e-15, 1 - 1e-15)
        w2 = math.sqrt(np.diff(below) @ ((grid[1:] + grid[:-1]) / 2 - means[0] - unit * special.ndtri(middles)) ** 2)
    costs = math.sqrt(weights @ (apart - 2 * shared)), math.sqrt(weights @ apart)
    return Truth(network, x, y, noise_var, *costs, np.abs(mean - means[0]) / unit, np.abs(std / unit - 1), w2)


def one_input(width: int, target: float) -> Truth:
    """With J ~ Binomial(width, 1/2) ReLUs active, the variance is a multiple of chi^2_J, plus the bias's."""
    roots, step = np.linspace(0, 20, 2001, retstep=True)
    roots, active = roots[1:] - step / 2, np.arange(1, width + 1)[:, None]
    prior = np.sum(stats.binom.pmf(active, width, 0.5) * stats.chi.pdf(roots, active), axis=0) * step
    nodes = 0.1 + 2 * 2.1 * np.array([0.5, 0, *roots**2 / width])
    network, prior = sn.DeepNetwork("relu", [width]), np.array([0, 0.5**width, *prior])
    return by_quadrature(network, np.ones((1, 1)), np.array([target]), 1.0, nodes[:, None, None], prior)


def one_neuron(rows: int, noise_var: float) -> Truth:
    """A grid over the weight and the bias of one tanh neuron."""
    x, normals = np.linspace(-1, 1, rows)[:, None], np.linspace(-6, 6, 161)
    weight, bias = (grid.reshape(-1, 1) for grid in np.meshgrid(normals, normals))
    features, prior = (
        np.tanh(2**0.5 * weight * x.T + 0.1**0.5 * bias),
        special.softmax(-(weight**2 + bias**2) / 2)[:, 0],
    )
    nodes = 2 * features[:, :, None] * features[:, None] + 0.1
    nodes, prior = np.concatenate([np.tensordot(prior, nodes, 1)[None], nodes]), np.array([0, *prior])
    return by_quadrature(sn.DeepNetwork("tanh", [1]), x, np.tanh(3 * x[:, 0] + 1), noise_var, nodes, prior)


CASES: dict[str, Callable[[], Truth]] = {
    "relu, width 4, y = 2": partial(one_input, 4, 2.0),
    "relu, width 64, y = 6": partial(one_input, 64, 6.0),
    "relu, width 4, y = 7": partial(one_input, 4, 7.0),
    "relu, width 4, y = 20": partial(one_input, 4, 20.0),
    "tanh, 4 rows": partial(one_neuron, 4, 0.1),
    "tanh, 8 rows": partial(one_neuron, 8, 0.004),
}


def measure(name: str, truth: Truth, seeds: int, effort: float) -> str:
    with mock.patch(
        "spherenets.bayes.posterior._HOPED_GAIN", 1e100
    ):  # the lemma's Monte Carlo would be most of the work
        runs = [sn.posterior(*truth[:3], noise_var=truth.noise_var, effort=effort, rng=seed) for seed in range(seeds)]
    bounds = np.array([run.w2_bound.value for run in runs if run.w2_bound])
    near = sum(abs(run.mean_gap.largest - truth.mean_gaps.max()) < 2 * run.mean_gap.largest_error for run in runs)
    return (
        f"{name}: {sum(run.method == 'tempering' for run in runs)} of {seeds} tempered, {len(bounds)} gave a bound; "
        f"{np.sum(bounds >= truth.coupled)} above the coupling's {truth.coupled:.4g}, "
        f"{np.sum(bounds >= truth.w2)} above W_2 = {truth.w2:.4g}; median {np.median(bounds):.4g}, "
        f"least {bounds.min(initial=math.inf):.4g}, trivial {truth.apart:.4g}; largest gap within two errors in {near}"
    )


if __name__ == "__main__":
    seeds, effort = int(sys.argv[1]) if len(sys.argv) > 1 else 200, float(sys.argv[2]) if len(sys.argv) > 2 else 1
    for name, case in CASES.items():
        if any(part in name for part in sys.argv[3:] or [""]):
            print(measure(name, case(), seeds, effort), flush=True)
