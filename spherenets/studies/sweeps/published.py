"""Published rates. Their constants are unknown, so they are compared as slopes and never as levels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy as sp

from spherenets.activations.activation import Activation
from spherenets.activations.formulas.catalogue import NAMED, T
from spherenets.distances.method import Metric, Problem
from spherenets.distances.metrics import TV, W_2, WF_2, WF_INF
from spherenets.distances.needs import NEURON
from spherenets.distances.points import limit
from spherenets.distances.points.hypotheses import LAYERS
from spherenets.networks.two_layer.network import Network

_EMS = "Eldan-Mikulincer-Schramm"
_KLUKOWSKI = "Klukowski"


@dataclass(frozen=True)
class PublishedRate:
    """An upper bound's order in the width k, and its slope on log-log axes (None where a constant decides it)."""

    source: str
    order: str
    slope: float | None
    caveat: str = ""  # how its networks differ from these

    @property
    def credit(self) -> str:
        return ", ".join(filter(None, (self.source, self.caveat)))


def published_rates(metric: Metric, problem: Problem[Any], widths: list[int]) -> tuple[PublishedRate, ...]:
    network = problem.network
    if metric in _FOR_A_NEURON:
        return tuple(_for_signs(_FOR_A_NEURON[metric](network, widths), network)) if NEURON.holds(problem) else ()
    if not LAYERS.holds(problem):
        return ()
    caveat = "" if limit.stack(problem).is_gaussian else "for Gaussian layers"
    return tuple(replace(rate, caveat=caveat) for rate in _FOR_LAYERS.get(metric, ()))


def _for_signs(rates: list[PublishedRate], network: Network) -> list[PublishedRate]:
    """Every rate in print for two-layer networks assumes sign readouts, no bias, and one law of weights."""
    neuron, signs = network.neuron, "" if network.readout_law.is_sign else ", for sign readouts"

    def caveat(rate: PublishedRate) -> str:
        on_sphere = rate.source == _KLUKOWSKI
        weights = "for weights on a sphere" if on_sphere else "for Gaussian weights"
        return ", ".join(
            [weights] * (on_sphere == neuron.weights.is_gaussian) + ["with no bias"] * (neuron.bias_var > 0)
        )

    return [replace(rate, source=rate.source + signs, caveat=caveat(rate)) for rate in rates]


def _in_sup_norm(activation: Activation) -> list[PublishedRate]:
    if activation.degree is None:
        return []
    monomial = [PublishedRate(f"{_EMS}, Theorem 5", "k^(-1/2)", -1 / 2)]
    general = [PublishedRate(f"{_EMS}, Theorem 2", "k^(-1/6)", -1 / 6)]
    return monomial + general if sp.Poly(activation.formula, T).is_monomial else general


def _in_l2(activation: Activation, dim: int, widths: list[int]) -> list[PublishedRate]:
    if activation.degree is not None:
        return [PublishedRate(_KLUKOWSKI, "k^(-1/2)", -1 / 2)]
    if activation.formula == NAMED["relu"](T):
        logs = np.log([width for width in widths if width >= 16])  # the rate falls only from there on
        local = float(np.polyfit(logs, np.log(np.log(logs) / logs), 1)[0]) if len(logs) > 1 else None
        klukowski = [PublishedRate(_KLUKOWSKI, f"k^(-3/{4 * dim - 2})", -3 / (4 * dim - 2))] if dim >= 3 else []
        return [*klukowski, PublishedRate(f"{_EMS}, Theorem 3", "log log k / log k", local)]
    if activation.formula == NAMED["tanh"](T):
        return [PublishedRate(f"{_EMS}, Theorem 4", "exp(-(log k / log log k)^(1/2) / C)", None)]
    return [PublishedRate(f"{_EMS}, Theorem 14", "k^(-1/12) + a Hermite tail", -1 / 12)]


_FOR_A_NEURON: dict[Metric, Callable[[Network, list[int]], list[PublishedRate]]] = {
    WF_2: lambda network, widths: _in_l2(network.activation, network.dim, widths),
    WF_INF: lambda network, widths: _in_sup_norm(network.activation),
}
_FOR_LAYERS = {
    W_2: (
        PublishedRate("Basteri-Trevisan", "k^(-1/2)", -1 / 2),
        PublishedRate("Trevisan, for non-degenerate kernels", "k^(-1)", -1.0),
    ),
    TV: (PublishedRate("Celli-Peccati, for non-degenerate kernels", "k^(-1)", -1.0),),
}
