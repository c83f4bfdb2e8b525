"""How often the 99% bounds between posteriors hold: coverage_posterior.py [SEEDS] [EFFORT] [CASE ..]

Each posterior is found by quadrature. The bound on W_2 should exceed the root mean cost of its coupling, which exceeds
W_2, and the lemma's limit on mu(g) should be below the mean likelihood.

`coverage_posterior.py digits` shows instead how the bound loosens as the rows grow.
"""

import math
import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special, stats

import spherenets as sn
from spherenets._support.types import Array
from spherenets.bayes.posterior.coupling import bound_w2
from spherenets.bayes.posterior.lemma import log_mean_lower
from spherenets.bayes.posterior.limit import limit_posterior
from spherenets.bayes.posterior.particles import Model
from spherenets.bayes.posterior.sample import from_prior, prior_count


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
    log_mu: float


def by_quadrature(network: sn.DeepNetwork, x: Array, y: Array, noise_var: float, nodes: Array, prior: Array) -> Truth:
    """For a prior that is N(0, nodes[i]) with probability prior[i]. The limit's kernel is the first node."""
    inverses = np.linalg.inv(nodes + noise_var * np.eye(len(y)))
    means, covariances = nodes @ inverses @ y, nodes - nodes @ inverses @ nodes
    weights = prior * np.exp((np.linalg.slogdet(noise_var * inverses)[1] - inverses @ y @ y) / 2)
    log_mu, weights = math.log(weights.sum()), weights / weights.sum()
    variances = np.diagonal(covariances, axis1=1, axis2=2)
    apart = np.sum((means - means[0]) ** 2 + variances + variances[0], axis=1)
    shared = np.sqrt(np.abs(np.linalg.eigvals(covariances @ covariances[0]))).sum(axis=1)
    mean, unit, w2 = weights @ means, np.sqrt(variances[0]), math.nan
    std = np.sqrt(weights @ (variances + (means - mean) ** 2))
    if len(y) == 1:  # the optimal map on the line matches distribution functions
        grid = mean + std * np.sinh(np.linspace(-8, 8, 2000)) / 100
        below = weights @ special.ndtr((grid - means) / np.sqrt(variances + 1e-300))
        middles = np.clip((below[1:] + below[:-1]) / 2, 1e-15, 1 - 1e-15)
        w2 = math.sqrt(np.diff(below) @ ((grid[1:] + grid[:-1]) / 2 - means[0] - unit * special.ndtri(middles)) ** 2)
    costs = math.sqrt(weights @ (apart - 2 * shared)), math.sqrt(weights @ apart)
    gaps = np.abs(mean - means[0]) / unit, np.abs(std / unit - 1)
    return Truth(network, x, y, noise_var, *costs, *gaps, w2, log_mu)


def one_input(width: int, target: float, noise_var: float = 1.0, bias_var: float = 0.1) -> Truth:
    """With J ~ Binomial(width, 1/2) ReLUs active, the variance is a multiple of chi^2_J, plus the bias's."""
    edges, active = np.linspace(0, 4.5, 2001) ** 2, np.arange(1, width + 1)[:, None]
    roots = (edges[1:] + edges[:-1]) / 2
    prior = np.sum(stats.binom.pmf(active, width, 0.5) * stats.chi.pdf(roots, active), axis=0) * np.diff(edges)
    nodes = bias_var + 2 * (2 + bias_var) * np.array([0.5, 0, *roots**2 / width])
    network, prior = sn.DeepNetwork("relu", [width], bias_var=bias_var), np.array([0, 0.5**width, *prior])
    return by_quadrature(network, np.ones((1, 1)), np.array([target]), noise_var, nodes[:, None, None], prior)


def far_bump() -> Truth:
    """One neuron at one input, which fits its target only on a bump nearly five deviations out."""
    network, normals = sn.DeepNetwork("tanh(t) + 30*exp(-4*(t-7)^2)", [1]), np.linspace(-7, 7, 2001)
    nodes, prior = 2 * network.activation(2.1**0.5 * normals) ** 2 + 0.1, special.softmax(-(normals**2) / 2)
    nodes, prior = np.array([prior @ nodes, *nodes]), np.array([0, *prior])
    return by_quadrature(network, np.ones((1, 1)), np.array([9.0]), 0.1, nodes[:, None, None], prior)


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
    "relu, width 16, no bias, y = 0": partial(one_input, 16, 0.0, 1e-4, 0.0),
    "far bump": far_bump,
}


def bounds(truth: Truth, seeds: int, effort: float, risk: float = 0.01) -> Array:
    """The bounds on W_2 and on log mu(g) as `posterior` finds them, a row for each, without the estimates' sampler."""
    network, x, y, noise_var = truth[:4]
    stack = network.stack(x.shape[1])
    limit, inputs = limit_posterior(network, x, y, x, noise_var), stack.inputs(x)
    model = Model(stack, inputs, y, inputs, noise_var)
    count, found = prior_count(model, effort), []
    for seed in range(seeds):
        draws = from_prior(model, limit, count, np.random.default_rng(seed), lambda done, total: None).draws
        bound = bound_w2(model, limit, draws, 1 - risk)
        found.append((bound.value if bound else np.inf, log_mean_lower(draws.logs, risk / 2)))
    return np.transpose(found)


def measure(name: str, truth: Truth, seeds: int, effort: float) -> str:
    uppers, lowers = bounds(truth, seeds, effort)
    return (
        f"{name}: {np.sum(uppers >= truth.coupled)} of {seeds} above the coupling's {truth.coupled:.4g}, "
        f"W_2 = {truth.w2:.4g}; median {np.median(uppers):.4g}, least {uppers.min():.4g}, trivial {truth.apart:.4g}; "
        f"{np.sum(lowers <= truth.log_mu)} below mu(g), median ratio {np.exp(np.median(lowers) - truth.log_mu):.3g}"
    )


def on_digits() -> None:
    from sklearn.datasets import load_digits

    pixels, digits = (part[:200] for part in load_digits(return_X_y=True))
    x, y = pixels / 16, (digits - digits.mean()) / digits.std()
    for rows in (2, 5, 10, 20, 200):
        found = sn.posterior(sn.DeepNetwork("relu", [64, 64]), x[:rows], y[:rows], rng=0)
        print(f"{rows} rows: {found.w2_bound}, trivial {found.bound.trivial:.3g}, {found.coupling_estimate}")
        print(f"  {found.method}, size {found.effective_size:.0f}", found.mean_gap, found.std_gap, flush=True)


if __name__ == "__main__" and sys.argv[1:] == ["digits"]:
    on_digits()
elif __name__ == "__main__":
    seeds, effort = int(sys.argv[1]) if len(sys.argv) > 1 else 100, float(sys.argv[2]) if len(sys.argv) > 2 else 1
    for name, case in CASES.items():
        if any(part in name for part in sys.argv[3:] or [""]):
            print(measure(name, case(), seeds, effort), flush=True)
