"""The bracket on W_2 for a deep network at given inputs: every bound is combined here."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from spherenets._support.threads import serial_blas
from spherenets._support.types import Array, Progress, Seed
from spherenets.distances.bracket import Bound, Bracket, NotApplicable, Side, attempt, combine
from spherenets.distances.confidence import checked_effort, checked_level
from spherenets.distances.mixture import monte_carlo
from spherenets.distances.mixture.mixtures import deep_mixture
from spherenets.distances.points.basteri_trevisan import basteri_trevisan_upper, independent_upper
from spherenets.networks.deep import DeepNetwork


def w2(
    network: DeepNetwork, points: Any, *, effort: float = 1, level: float = 0.99, rng: Seed = None,
    progress: Progress | None = None,
) -> Bracket:  # fmt: skip
    """Bracket W_2 = inf (E |X - G|^2)^(1/2), where the squares are summed over the rows of `points` and the outputs.

    `effort` scales the Monte Carlo work: 0 is none, and 1 is seconds. The statistical bounds hold together with
    probability about `level`; each takes a quarter of the risk.
    """
    if not isinstance(network, DeepNetwork):
        raise ValueError(f"w2 takes a DeepNetwork, not {type(network).__name__}; wf2 takes a Network")
    effort, level, generator = checked_effort(effort), checked_level(level), np.random.default_rng(rng)
    kernels = network._kernels(points)
    _require_resolved(network, network._inputs(points), kernels)
    methods: list[Callable[[], list[Bound]]] = [
        lambda: [Bound("lower", 0.0, "no witness")],
        partial(independent_upper, network, kernels),
        partial(basteri_trevisan_upper, network, kernels),
    ]
    with serial_blas():
        if effort and kernels[-1].any():
            methods += _random_methods(network, points, kernels[-1], effort, level, generator, progress)
        bounds, notes = attempt(methods)
    return combine("W_2", bounds, notes)


def _require_resolved(network: DeepNetwork, first: Array, kernels: list[Array]) -> None:
    """Refuse what double precision would round to a distance of zero."""
    for layer, kernel in enumerate(kernels):
        if kernel.max() < 1e-100 and (kernel if layer else first).any():
            raise ValueError(f"the kernel underflows at layer {layer + 1}: raise weight_var or the points' scale")
    if network.activation._shape.roughness:
        directions = (first / np.maximum(np.linalg.norm(first, axis=0), 1e-300)).T
        angles = np.minimum(cdist(directions, directions), cdist(directions, -directions))
        if len(close := np.argwhere((angles > 1e-14) & (angles < 1e-6))):
            raise ValueError(
                f"points {close[0, 0]} and {close[0, 1]} are too nearly parallel for an activation with "
                f"{network.activation._shape.roughness}: make them equal, or move them apart"
            )


def _random_methods(
    network: DeepNetwork, points: Any, kernel: Array, effort: float, level: float, generator: np.random.Generator,
    progress: Progress | None,
) -> list[Callable[[], list[Bound]]]:  # fmt: skip
    mixture, risk = deep_mixture(network, points, kernel), (1 - level) / 4
    for_tails, for_bures, for_flow, for_witness, for_marginals = generator.spawn(5)
    options = [(mixture, size, 0.0) for size in monte_carlo.flow_sizes(mixture.variances)]

    rounding = 2e-14 * network.outputs * len(kernel) * np.trace(kernel)  # directions this small are treated as zero

    def bound(side: Side, method: str, square: Callable[[], float]) -> Callable[[], list[Bound]]:
        allowance = rounding if side == "upper" else -rounding
        return lambda: [Bound(side, math.sqrt(max(square() + allowance, 0)), method, "statistical", level)]

    def heavy() -> list[Bound]:
        raise NotApplicable("Monte Carlo steps aside: rare networks carry the variance, so a sample would miss it.")

    if mixture.cost < monte_carlo.BUDGET / 8 * max(effort, 1) and _too_heavy(
        network, monte_carlo.pilot_traces(mixture, for_tails), np.trace(kernel)
    ):
        return [heavy]
    return [
        bound("upper", "Bures", lambda: monte_carlo.bures_upper(mixture, effort, risk, for_bures)),
        bound("upper", "mixture flow", lambda: monte_carlo.flow_upper(options, effort, risk, for_flow, progress)[0]),
        bound("lower", "witness", lambda: monte_carlo.witness_lower(mixture, effort, risk, for_witness)),
        bound("lower", "marginal witnesses", lambda: monte_carlo.marginal_lower(mixture, effort, risk, for_marginals)),
    ]


def _too_heavy(network: DeepNetwork, traces: Array, limit: float) -> bool:
    """Whether a pilot's tr C is led by one draw, or falls far short of a mean that is known to be tr K."""
    known = len(network.widths) == 1 or network.activation._shape.homogeneity == 1
    short = (
        known and traces.mean() + 5 * traces.std() / math.sqrt(len(traces)) < limit * (1 - 1e-6) and traces.std() > 0
    )
    return bool(short or not traces.any() or traces.max() > max(0.2, 8 / len(traces)) * traces.sum())
