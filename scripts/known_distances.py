"""Problems whose distance is known without spherenets, for the tests and for the scripts that measure coverage."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, reduce
from typing import Any, NamedTuple

import numpy as np
from quadratures import (
    LAWS,
    Mixture,
    at_a_point,
    by_quantiles,
    chi_squares,
    linear_sup_distance,
    one_neuron,
    radial_distances,
    relu_layer,
    scale_mixture_distance,
    signs_distance,
    sum_distance,
    two_values,
)
from scipy import special, stats

import spherenets as sn
from spherenets._support.types import Array
from spherenets.distances.method import Metric, Problem
from spherenets.distances.metrics import GAP, KL, METRICS, TRAINED_W_2, TV, W_2, WF_2
from spherenets.distances.public import on_sphere
from spherenets.networks.domains import Points, Sphere


class Known(NamedTuple):
    """low <= the distance <= high."""

    metric: Metric
    problem: Problem[Any]
    low: float
    high: float


def deep_linear(rows: int, width: int, depth: int) -> Known:
    """At orthonormal inputs each layer multiplies the variance by its own chi^2 / width, so the logarithms convolve."""
    step = math.sqrt(2 / width) / 4
    logs = np.arange(-80, 32) * step
    one = special.softmax(stats.chi2.logpdf(width * np.exp(logs), width) + logs)
    masses = reduce(np.convolve, [one] * depth)
    value = radial_distances(np.exp(depth * logs[0] + step * np.arange(len(masses))), masses, rows)[W_2]
    network = sn.DeepNetwork("t", [width] * depth, 1, 0, first_layer="unscaled")
    return Known(W_2, Problem(network, Points(np.eye(rows))), 0.995 * value, 1.005 * value)


def _at_many_inputs() -> dict[str, Known]:
    """A linear network at orthonormal inputs is a scale mixture, though its covariance is a Wishart matrix."""
    cases = {}
    for dim, width, outputs in ((3, 8, 1), (20, 400, 1), (1, 32, 3), (1, 400, 20)):
        bias_var = 0.001 * (dim == 1)  # without one, nothing bounds the relative entropy from above
        network = sn.DeepNetwork("t", [width], 1, [0, bias_var], outputs=outputs, first_layer="unscaled")
        squares, masses = chi_squares(width)
        for metric, value in radial_distances(squares / width + bias_var, masses, dim * outputs).items():
            known = Known(metric, Problem(network, Points(np.eye(dim))), 0.995 * value, 1.005 * value)
            cases[f"{metric.key} linear, width {width}, {dim} x {outputs} values"] = known
    return cases


def _divergences() -> dict[str, Known]:
    relu, truths = Problem(sn.DeepNetwork("relu", [16]), Points([[1.0]])), radial_distances(*relu_layer(16), 1)
    circle = Points([[math.cos(angle), math.sin(angle)] for angle in np.arange(7) * 0.4])
    # One neuron gives a surface in R^7. A layer of 8 is off at a point with probability 1 / 256.
    surface, collapsing = (Problem(sn.DeepNetwork("relu", widths, 2, 0), circle) for widths in ([1], [8, 8]))
    rare = Problem(sn.DeepNetwork("step(t-4)", [20], 1, 0.001), Points([[1.0]]))
    variances, masses = two_values(20, 0, 1, special.ndtr(-4 / math.sqrt(1.001)))
    cases = {"a ReLU layer": (relu, truths), "a rare neuron": (rare, radial_distances(0.001 + variances, masses, 1))}
    return {
        f"{m.key} of {name}": Known(m, problem, 0.995 * values[m], 1.005 * values[m])
        for name, (problem, values) in cases.items()
        for m in (TV, KL)
    } | {
        "tv of one neuron": Known(TV, surface, 1, 1),
        "kl of one neuron": Known(KL, surface, math.inf, math.inf),
        "kl of a layer that may be off": Known(KL, collapsing, math.inf, math.inf),
    }


def _functions() -> dict[str, Known]:
    linear = Problem(sn.DeepNetwork("t", [16], 1, 0, first_layer="unscaled"), Sphere(3))
    polynomial = Problem(sn.DeepNetwork("t^2", [64] * 6, 0.5, 0.1), Sphere(25))
    return {
        "deep wf2, linear": Known(WF_2, linear, 0.0434, 0.0436),
        "deep wf2, t^2": Known(WF_2, polynomial, 3.876, 4.25),
    }


def _on_other_spheres() -> dict[str, Known]:
    """A linear network is a vector whose law is invariant under rotation, so only its length counts."""

    def case(metric: str, value: float, *network: Any, **options: Any) -> tuple[str, Known]:
        problem = on_sphere(sn.Network(*network, **options))
        return f"{metric} {network} {options}", Known(METRICS[metric], problem, 0.995 * value, 1.005 * value)

    root, length, sizes = 3**0.5, stats.chi(3).ppf, np.linspace(0, 1, 2001)[1::2]
    fixed = [by_quantiles(np.array([root]), np.ones(1), length, power) for power in (2, 1)]
    gaussian = by_quantiles(root * stats.halfnorm.ppf(sizes), np.ones(len(sizes)), length) / root
    uniform = radial_distances(3 * sizes**2, np.full(len(sizes), 1e-3), 3)[W_2] / root
    squares, masses = chi_squares(16)
    biased = radial_distances(squares / 16, masses, 4)[W_2] / root
    return dict(
        [
            case("wf2", fixed[0] / root, "t", 3, 1, weights="sphere"),
            case("wf2", fixed[0] / root, "t", 3, 1, weights="sphere", bias_var=0.5),
            case("wfinf", fixed[1], "t", 3, 1, weights="sphere"),
            case("wf2", gaussian, "t", 3, 1, "gaussian", weights="sphere"),
            case("wf2", uniform, "t", 3, 1, "uniform"),
            case("wf2", biased, "t", 3, 16, "gaussian", bias_var=1 / 3),
            case(
                "wfinf",
                2 * by_quantiles(root * (2 * sizes - 1), sizes * 0 + 1, special.ndtri, 1),
                "2",
                3,
                1,
                "uniform",
            ),
        ]
    )


def _by_layer() -> dict[str, Known]:
    """Linear, at x = 1. With signs in the first layer, the output is a sum of the last layer's parameters."""

    def case(value: float, width: int, gain: float, bias_var: Any, **laws: Any) -> Known:
        network = sn.DeepNetwork("t", [width], [1, gain], bias_var, **laws)
        return Known(W_2, Problem(network, Points([[1.0]])), 0.98 * value, 1.02 * value)

    cases = {}
    for name, law in LAWS.items():
        values = law.ppf(special.ndtr((nodes := one_neuron(lambda t: t, 1.0))[0].clip(-7, 7)))
        hidden = scale_mixture_distance(values**2, nodes[1])
        cases[f"w2 {name} hidden"] = case(hidden, 1, 1, 0, weights=[name, "gaussian"])
        cases[f"w2 {name} output"] = case(sum_distance(*[law] * 3), 3, 3, 0, weights=["signs", name])
        biased = sum_distance(law, stats.norm(scale=0.5))
        cases[f"w2 {name} bias"] = case(biased, 1, 0.25, [0, 1], weights=["signs", "gaussian"], biases=name)
    return cases


def _by_features() -> dict[str, Known]:
    moments: dict[float, float] = {order: stats.norm.moment(order) for order in (4, 16)}
    linear = sn.FeatureNetwork(lambda x, rng: x @ rng.standard_normal((3, 8)), lambda x: x @ x.T, moments=moments)
    squares, masses = chi_squares(8)
    return {
        f"{metric.key} of features": Known(metric, Problem(linear, Points(np.eye(3))), 0.995 * x, 1.005 * x)
        for metric, x in radial_distances(squares / 8, masses, 3).items()
    }


def linear_model(pooled: bool) -> sn.TorchNetwork:
    """At a unit input it is a scale mixture. Pooling over one position changes nothing, but leaves it no kernel."""
    from torch import nn

    def build(width: int) -> nn.Module:
        first, last = nn.Linear(3, width, bias=False), nn.Linear(width, 1, bias=False)
        nn.init.normal_(first.weight)
        nn.init.normal_(last.weight, std=width**-0.5)
        one_position = nn.Unflatten(1, (width, 1)), nn.AvgPool1d(1), nn.Flatten()
        return nn.Sequential(first, *([nn.MaxPool1d(1)] if pooled else one_position), last)

    return sn.TorchNetwork(build, 2)


def _by_models() -> dict[str, Known]:
    squares, masses = chi_squares(2)
    truths, cases = radial_distances(squares / 2, masses, 1), {}
    for pooled, metric in ((False, W_2), (True, W_2), (True, TV), (True, KL)):
        problem = Problem(linear_model(pooled), Points(np.eye(1, 3))).as_seen(lambda: np.random.default_rng(0), 0.05)
        known = Known(metric, problem, 0.99 * truths[metric], 1.01 * truths[metric])
        cases[f"{metric.key} of a model" + " with no kernel" * pooled] = known
    return cases


def _two_layers_at_points() -> dict[str, Known]:
    """A linear network at orthonormal inputs is a scale mixture."""
    squares, masses = chi_squares(8)
    network, signs = sn.Network("t", 3, 8, "gaussian"), sn.Network("2", 3, 9)
    cases = {
        f"{metric.key} of two layers": Known(metric, Problem(network, Points(np.eye(3))), 0.995 * x, 1.005 * x)
        for metric, x in radial_distances(squares / 8, masses, 3).items()
    }
    # In R^3, one coordinate of a uniform direction is uniform, so a sign times it is too.
    uniform, lattice = sum_distance(LAWS["uniform"]), 2 * 3**0.5 * signs_distance(9, 2)
    fixed = Problem(sn.Network("t", 3, 1, weights="sphere"), Points(np.eye(1, 3)))
    return cases | {
        "w2 of a constant with signs": Known(W_2, Problem(signs, Points(np.eye(3))), 0.998 * lattice, 1.002 * lattice),
        "w2 with weights on a sphere": Known(W_2, fixed, 0.98 * uniform, 1.02 * uniform),
    }


def _one_square(dim: int) -> dict[str, Known]:
    """t^2 at width 1 is the matrix +-w w^T, and its limit is a GOE plus a normal multiple of I.

    Any coupling is at least as far as the parts of degree 2 alone. Matching sorted spectra gives one coupling.
    """
    rng, count = np.random.default_rng(0), 40_000
    own, square = np.zeros((count, dim)), rng.standard_normal((count, dim, dim))
    own[:, 0] = np.sort(rng.choice([-1, 1], count) * rng.chisquare(dim, count))
    own, limit = np.sort(own), np.linalg.eigvalsh(square + square.swapaxes(1, 2)) / 2**0.5
    gaps = own - own.mean(axis=1, keepdims=True) - limit + limit.mean(axis=1, keepdims=True)
    means = own.mean(axis=1) - np.sort(rng.normal(0, math.sqrt(1 + 2 / dim), count))
    unit, problem = math.sqrt(2 / (dim * (dim + 2))), on_sphere(sn.Network("t^2", dim, 1))
    ends = {
        "wf2": (
            unit * np.linalg.norm(gaps.mean(axis=0)),
            np.mean(np.sum((unit * gaps) ** 2, axis=1) + means**2) ** 0.5,
        ),
        "wfinf": (np.ptp(gaps.mean(axis=0)) / 2, np.abs(gaps + means[:, None]).max(axis=1).mean()),
    }
    return {
        f"{metric} of one square in R^{dim}": Known(METRICS[metric], problem, 0.99 * low, 1.01 * high)
        for metric, (low, high) in ends.items()
    }


def _trained(values: Array, predicted: Array, limit: Any, *training: Any) -> tuple[Problem[Any], float, float]:
    """The problem for 16 linear neurons at the input 1 with the target 2, its W_2 and its gap, from a large sample."""
    quantiles = limit.ppf((np.arange(len(values)) + 0.5) / len(values))
    trained = sn.Trained(sn.DeepNetwork("t", [16], 1, 0, parametrisation="ntk"), [[1.0]], [2.0], *training)
    distance, gap = (math.sqrt(np.mean(x**2)) for x in (np.sort(values) - quantiles, values - predicted))
    return Problem(trained, Points([[1.0]])), distance, gap


def _linear_neurons() -> tuple[Array, Array, Array]:
    """f = a . w / k^(1/2), |w|^2 / k and |a|^2 / k."""
    rng, count = np.random.default_rng(0), 500_000
    along, squares = rng.standard_normal(count), rng.chisquare(16, count) / 16
    return along * np.sqrt(squares), squares, (along**2 + rng.chisquare(15, count)) / 16


@cache
def trained_linear() -> tuple[Problem[Any], float, float]:
    """One step with h = 1/4 and the residual r takes f to f - h r (|a|^2 + |w|^2) / k + h^2 r^2 f / k."""
    f, weights, readouts = _linear_neurons()
    values = f - (f - 2) / 4 * (weights + readouts) + (f - 2) ** 2 * f / 256
    return _trained(values, 1 + f / 2, stats.norm(1, 0.5), 0.125, 1)


@cache
def trained_readout() -> tuple[Problem[Any], float, float]:
    """Three steps with h = 2/5 multiply the residual by (1 - h |w|^2 / k)^3."""
    f, weights, _ = _linear_neurons()
    values = 2 + (f - 2) * (1 - 0.4 * weights) ** 3
    return _trained(values, 2 + (f - 2) * 0.216, stats.norm(1.568, 0.216), 0.2, 3, "last")


def _after_training() -> dict[str, Known]:
    return {
        f"{metric.key} {case.__name__}": Known(metric, replace(case()[0], _shared={}), 0.97 * value, 1.03 * value)
        for case in (trained_linear, trained_readout)
        for metric, value in zip((TRAINED_W_2, GAP), case()[1:], strict=True)
    }


@cache
def known_distances() -> dict[str, Known]:
    def near(value: float) -> tuple[float, float]:
        return 0.998 * value, 1.002 * value

    def sphere(metric: str, *network: Any, ends: tuple[float, float]) -> tuple[str, Known]:
        return f"{metric} {network}", Known(METRICS[metric], on_sphere(sn.Network(*network)), *ends)

    def deep(x: float, *network: Any, law: Mixture, limit: float | None = None) -> tuple[str, Known]:
        problem = Problem(sn.DeepNetwork(*network), Points([[x]]))
        return f"w2 {network} at {x:g}", Known(W_2, problem, *near(scale_mixture_distance(*law, limit)))

    def squared(function: Callable[[Array], Array], deviation: float, *breaks: float) -> Mixture:
        values, masses = one_neuron(function, deviation, breaks)
        return values**2, masses

    chi, masses = chi_squares(4, 60)
    z, chances = one_neuron(lambda t: t, 1.0)
    tail, thin = special.ndtr(-np.array([4.5, 0.4, 3.0])), special.ndtr(0.3001) - special.ndtr(0.3)
    cases = [
        sphere("wf2", "t", 3, 4, "gaussian", ends=near(0.141071)),
        sphere("wf2", "t", 3, 16, "gaussian", ends=near(0.0435164)),
        sphere("wf2", "t^2", 2, 2, ends=(0.50, 0.52)),  # by transport on a fine grid
        sphere("wf2", "t^2", 2, 8, ends=(0.16, 0.18)),
        sphere("wf2", "2", 3, 9, ends=near(2 * signs_distance(9, 2))),
        # Rounding its values to +-1 gives the lower end. Keeping degree 1 gives the upper: 2 - 4 / pi in square.
        sphere("wf2", "sign", 3, 1, ends=(signs_distance(1, 2), math.sqrt(2 - 4 / math.pi))),
        sphere("wf2", "1+1400*step(t-6)", 2, 64, "gaussian", ends=(0.0584, math.inf)),
        # For one neuron, between the distance at a point and that of independent draws
        sphere("wf2", "relu", 3, 1, ends=(at_a_point(lambda u: special.ndtri(np.maximum(2 * u - 1, 0.5))), 1)),
        sphere("wf2", "tanh", 3, 1, ends=(at_a_point(lambda u: np.tanh(special.ndtri(u))), 0.889)),
        sphere("wfinf", "t", 3, 16, "gaussian", ends=near(linear_sup_distance(16))),
        sphere("wfinf", "t", 3, 1024, "gaussian", ends=near(linear_sup_distance(1024))),
        sphere("wfinf", "t", 3, 2, "gaussian", ends=near(linear_sup_distance(2))),
        # The network's supremum is at most 1, and the limit's at least that of its linear part.
        sphere("wfinf", "tanh", 100, 1, ends=(0.6057 * stats.chi(100).mean() - 1, math.inf)),
        sphere("wfinf", "2", 3, 9, ends=near(2 * signs_distance(9, 1))),
        # Its supremum reaches the bump whenever the weight's norm exceeds 12.3; the limit's is below 12.
        sphere("wfinf", "tanh(t)+1000*exp(-9000*(t-12.3)^2)", 200, 1, ends=(969, math.inf)),
        sphere("wf2", "tanh(t)+1e4*exp(-1-1e10*sin(t-0.3)^2)", 3, 1, ends=(6.7, math.inf)),
        deep(1, "relu", [16], 2, 0.1, law=relu_layer(16)),
        deep(1, "t", [4, 4], 1, 0, law=(np.outer(chi, chi) / 16, np.outer(masses, masses))),
        deep(1, "t^2", [1], 1, 0, law=(z**4, chances)),
        deep(1, "exp(t)", [1], 1, 0, law=squared(np.exp, 1)),
        deep(1, "1+30*step(t-3)", [4], 1, 0, law=two_values(4, 1, 31, tail[2])),
        deep(1, "1+1000*step(t-4.5)", [4], 1, 0, law=two_values(4, 1, 1001, tail[0])),
        deep(1, "1+0.5*step(t-4.5)", [4], 1, 0, law=two_values(4, 1, 1.5, tail[0])),
        deep(100, "1+9*step(t-40)", [4], 1, 0, law=two_values(4, 1, 10, tail[1])),
        deep(1, "1+100*(step(t-0.3)-step(t-0.3001))", [64], 1, 0, law=two_values(64, 1, 101, thin)),
        deep(
            100, "sign(t)+9*max(t-40,0)", [1], 1, 0, law=squared(lambda t: np.sign(t) + 9 * (t - 40).clip(0), 100, 40)
        ),
        deep(0.5, "step(t-6)", [4], 1, 0, law=two_values(4, 0, 1, special.ndtr(-12))),
        deep(1e-30, "tanh", [1], 1, 0, law=squared(np.tanh, 1e-30)),
        deep(1, "1e30*tanh(t)", [1], 1, 0, law=squared(lambda t: 1e30 * np.tanh(t), 1)),
    ]
    # From its exact second moment, and the limit's.
    polynomial = Problem(sn.DeepNetwork("t^2", [64] * 6, 0.5, 0.1), Points([[0.2]]))
    return (
        dict(cases)
        | _at_many_inputs()
        | _divergences()
        | _functions()
        | _on_other_spheres()
        | _by_layer()
        | _by_features()
        | _by_models()
        | _two_layers_at_points()
        | _after_training()
        | _one_square(2)
        | _one_square(12)
        | {"w2 t^2, six layers": Known(W_2, polynomial, 3.876, 4.25)}
    )
