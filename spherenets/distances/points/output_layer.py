"""An output layer that is not Gaussian.

Upper bounds go by way of the `limit.twin`, which has Gaussian output weights, and no output bias of another law.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from spherenets._support.threads import blocks, seeded_map
from spherenets._support.types import Array
from spherenets.distances.confidence import Limits, long_tailed_limit, upper_limit, upper_limits
from spherenets.distances.method import Draws, Method, Need, Problem
from spherenets.distances.mixture import witness
from spherenets.distances.mixture.budget import BUDGET, draws_within, least_draws
from spherenets.distances.mixture.mixtures import Mixture
from spherenets.distances.mixture.monte_carlo import WITNESS_COORDINATES, flow_sizes
from spherenets.distances.mixture.unseen import Watch
from spherenets.distances.points import limit
from spherenets.distances.points.blurred import blurred_gap, plain_gap
from spherenets.distances.points.hypotheses import GAUSSIAN_OUTPUT, KERNEL, SAMPLEABLE
from spherenets.distances.points.last_layer import mixture_at
from spherenets.distances.points.uniform_readouts import cost_of, squared_lengths, start_for
from spherenets.networks.laws import UNIFORM, Law
from spherenets.networks.layers import Layer

_LEAST_DRAWS, _MOST_DRAWS = 64, 20_000  # the latter at effort 1
_CHAINS_SHARE, _MOST_CHAINED, _NEURONS_TO_A_ROW = 0.5, 2000, 3
_RIDGE = 1e-12  # of the trace
# Random frequencies and the share of the budget. Without layers each draw builds a whole network, so more of both pay.
_WITNESS_WORK = {True: (80, 1), False: (240, 5)}
_RADII = np.linspace(0.25, 5, 20)  # along each of two chosen directions


def _by_neuron(problem: Problem[Any], draws: Draws, size: int | None = None) -> tuple[Mixture, Watch]:
    variances, vectors = limit.principal(problem)
    return mixture_at(problem, (variances[:size], vectors[:, :size]), draws.rng, by_neuron=True)


def _sampled(mixture: Mixture, summary: Callable[[Array], Array], cost: float, share: float, draws: Draws) -> Array:
    cost += mixture.cost
    count = draws_within(mixture, cost, share, least_draws(cost, _LEAST_DRAWS), draws.effort)
    parts = blocks(count := min(count, max(int(_MOST_DRAWS * draws.effort), _LEAST_DRAWS)), count // 16)
    return np.concatenate(
        seeded_map(lambda part, rng: mixture.map(summary, part.stop - part.start, rng), parts, draws.rng)
    )


def conditional_squares(features: Array, law: Law) -> Array:
    """At least W_2^2 between sum_i a_i h_i and the Gaussian of its covariance, for each stack of rows h_i.

    It is Stein's bound of the first and the second order, or else the cost of coupling each a_i to a normal.
    """
    each_alone = plain_gap(law) ** 2 * np.sum(features**2, axis=(1, 2))
    if math.isinf((spread := law.stein).first):
        return each_alone
    left, roots, _ = np.linalg.svd(features, full_matrices=False)
    shares, values = left**2, roots**2 + 1e-300
    harmonic = 2 / (1 / values[:, :, None] + 1 / values[:, None])
    first, leverages = np.sum(shares @ harmonic * shares, axis=2), shares.sum(axis=2)
    second = np.minimum(3 * leverages * first, 2 * leverages**2 * np.sum(features**2, axis=2))
    a, b = spread.first * first.sum(axis=1), spread.second * (second.sum(axis=1) + 1e-300)
    excess = np.sqrt(np.maximum(a / b - 1, 1e-20))
    return np.minimum(a * (np.arcsinh(excess) / excess) ** 2 * (1 + 1e-9), each_alone)


def weights_upper(problem: Problem[Any], draws: Draws, mapped: Mixture | None = None) -> Limits:
    """Limits on what it costs to make the output weights Gaussian, for the values or for a linear map of them."""
    if (last := limit.output_layer(problem)).weights.is_gaussian:
        return Limits(0.0, 0.0)
    mixture = mapped or _by_neuron(problem, draws)[0]
    rank, most = min(len(mixture.variances), last.fan_in), plain_gap(last.weights) ** 2  # the latter of tr C
    chained = _chained_draws(mixture, last, draws.effort)
    cost = 5000 + last.fan_in * len(mixture.variances) * (60 + 2 * rank)
    share = 0.1 if chained or limit.has_layers(problem) else 0.4  # without layers, few draws pay much for the unseen
    found = _sampled(mixture, lambda factors: conditional_squares(factors[:, :-1], last.weights), cost, share, draws)
    risk = draws.risk / (2 if chained else 1)
    squares = upper_limits(found, risk, most * mixture.traces, most * mixture.unseen(len(found)))
    if chained:
        square = _by_chains(mixture, last, chained, risk, draws) + most * mixture.unseen(chained)
        squares = squares._replace(asymptotic=min(squares.asymptotic, square))
    return squares.map(lambda square: math.sqrt(mixture.outputs * square))


def _chained_draws(mixture: Mixture, last: Layer, effort: float) -> int:
    """It is 0 where the chains do not apply, could not gain, or are too dear."""
    if last.weights is not UNIFORM or _NEURONS_TO_A_ROW * (size := len(mixture.variances)) > last.fan_in:
        return 0
    count = int(effort * min(_CHAINS_SHARE * BUDGET / (mixture.cost + cost_of(size, last.fan_in)), _MOST_CHAINED))
    return count * (count >= _LEAST_DRAWS)


def _by_chains(mixture: Mixture, last: Layer, count: int, risk: float, draws: Draws) -> float:
    """An asymptotic limit on the mean squared length of the path."""

    def drawn(part: slice, rng: np.random.Generator) -> Array:
        return mixture.map(lambda fs: np.array([squared_lengths(f[:-1], rng) for f in fs]), part.stop - part.start, rng)

    speeds, rest = np.concatenate(seeded_map(drawn, blocks(count, count // 16), draws.rng)).T
    before = start_for(len(mixture.variances), last.fan_in) * math.sqrt(upper_limit(speeds, risk / 10))
    return (before + math.sqrt(max(long_tailed_limit(rest, 0.9 * risk), 0))) ** 2


def with_bias_upper(problem: Problem[Any], without: float) -> float:
    """From a bound for the network without its bias.

    Coupled independently, the bias adds in square. Or it is first blurred by the normal that all inputs share.
    """
    last, (values, vectors) = limit.output_layer(problem), limit.principal(limit.twin(problem))
    if last.biases.is_gaussian:
        return without
    count, ridge = problem.network.outputs * len(values), _RIDGE * values.sum()
    common, size = 1 / np.sum(vectors.sum(axis=0) ** 2 / (values + ridge)), math.sqrt(count * last.bias_var)
    blurred = size * blurred_gap(last.biases, common / last.bias_var)[1] + 3 * math.sqrt(count * ridge)
    return min(math.hypot(without, size * plain_gap(last.biases)), without + blurred)


def _witness(problem: Problem[Any], draws: Draws) -> Limits:
    """The cosine witness. Given the hidden layers, E cos(o . X) is a product over the output layer's parameters."""
    last, (variances, vectors) = limit.output_layer(problem), limit.principal(problem)
    mixture, watch = _by_neuron(problem, draws, min(max(flow_sizes(variances)), WITNESS_COORDINATES))
    variances = mixture.variances
    chosen = np.array([np.eye(len(variances))[0], vectors[:, : len(variances)].sum(axis=0) / variances + 1e-100])
    chosen /= np.sqrt(chosen**2 @ variances)[:, None]
    count, share = _WITNESS_WORK[limit.has_layers(problem)]
    random = witness.random_frequencies(variances, draws.rng)[:count]
    frequencies = np.vstack([random, *(np.outer(_RADII, direction) for direction in chosen)])

    def gaps(factors: Array) -> Array:
        return last.characteristic(factors @ frequencies.T) - witness.limit_means(frequencies, variances)

    cost = len(frequencies) * last.characteristic_cost
    pilot = _sampled(mixture, gaps, cost, 0.4 * share, draws)
    fitted = witness.fit_witness(frequencies, variances, pilot.mean(axis=0), np.cov(pilot.T) / len(pilot))
    fresh = _sampled(mixture, lambda factors: gaps(factors) @ fitted.coefficients, cost, share, draws)
    # The watch is the twin's, which may lack the bias.
    bias, rounding = len(vectors) * last.bias_var, 1e-13 * last.fan_in * fitted.size
    rare = mixture.unseen(len(fresh)) + 2 * watch.chance(len(fresh)) * bias
    whole = replace(mixture, traces=mixture.traces + bias, unbiased=False)
    found = witness.gap_limits(fitted, fresh, draws.risk, whole, rare)
    root, shift = math.sqrt(mixture.outputs), limit.shift(problem)
    return found.map(lambda gap: max(root * fitted.distance(gap - rounding) - shift, 0))


_OTHER_OUTPUT = Need("an output layer that is not Gaussian", lambda p: not GAUSSIAN_OUTPUT.holds(p))
PRODUCT_WITNESS = Method("product witness", "lower", (KERNEL, _OTHER_OUTPUT, *SAMPLEABLE), _witness, "statistical")
