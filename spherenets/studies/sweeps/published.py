"""Published rates. Their constants are unknown, so they are compared as slopes and never as levels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy as sp

from spherenets.activations.activation import Activation
from spherenets.activations.catalogue import NAMED, T
from spherenets.distances.method import Metric
from spherenets.distances.metrics import DEEP_WF_2, KL, TV, W_2, WF_2, WF_INF
from spherenets.networks.interface import RandomNetwork
from spherenets.networks.network import Network

_EMS = "Eldan-Mikulincer-Schramm"
_OTHER_WEIGHTS = "for weights on a sphere"


@dataclass(frozen=True)
class PublishedRate:
    """An upper bound's order in the width k, and its slope on log-log axes (None where a constant decides it)."""

    source: str
    order: str
    slope: float | None
    caveat: str = ""  # how its networks differ from these

    @property
    def _credit(self) -> str:
        return ", ".join(filter(None, (self.source, self.caveat)))


def published_rates(metric: Metric, network: RandomNetwork, widths: list[int]) -> tuple[PublishedRate, ...]:
    return tuple(_BY_METRIC[metric](network, widths))


def _for_signs(rates: list[PublishedRate], network: Network) -> list[PublishedRate]:
    """Every rate in print for two-layer networks assumes sign readouts."""
    caveat = "" if network._neuron.readout.is_sign else ", for sign readouts"
    return [replace(rate, source=rate.source + caveat) for rate in rates]


def _in_sup_norm(activation: Activation) -> list[PublishedRate]:
    if activation.degree is None:
        return []
    monomial = [PublishedRate(f"{_EMS}, Theorem 5", "k^(-1/2)", -1 / 2)]
    general = [PublishedRate(f"{_EMS}, Theorem 2", "k^(-1/6)", -1 / 6)]
    return monomial + general if sp.Poly(activation.formula, T).is_monomial else general


def _in_l2(activation: Activation, dim: int, widths: list[int]) -> list[PublishedRate]:
    if activation.degree is not None:
        return [PublishedRate("Klukowski", "k^(-1/2)", -1 / 2, _OTHER_WEIGHTS)]
    if activation.formula == NAMED["relu"](T):
        logs = np.log([width for width in widths if width >= 16])  # the rate falls only from there on
        local = float(np.polyfit(logs, np.log(np.log(logs) / logs), 1)[0]) if len(logs) > 1 else None
        klukowski = (
            [PublishedRate("Klukowski", f"k^(-3/{4 * dim - 2})", -3 / (4 * dim - 2), _OTHER_WEIGHTS)]
            if dim >= 3
            else []
        )
        return [*klukowski, PublishedRate(f"{_EMS}, Theorem 3", "log log k / log k", local)]
    if activation.formula == NAMED["tanh"](T):
        return [PublishedRate(f"{_EMS}, Theorem 4", "exp(-(log k / log log k)^(1/2) / C)", None)]
    return [PublishedRate(f"{_EMS}, Theorem 14", "k^(-1/12) + a Hermite tail", -1 / 12)]


_BY_METRIC: dict[Metric, Callable[[Any, list[int]], list[PublishedRate]]] = {
    WF_2: lambda network, widths: _for_signs(_in_l2(network.activation, network.dim, widths), network),
    WF_INF: lambda network, widths: _for_signs(_in_sup_norm(network.activation), network),
    W_2: lambda network, widths: [
        PublishedRate("Basteri-Trevisan", "k^(-1/2)", -1 / 2),
        PublishedRate("Trevisan, for non-degenerate kernels", "k^(-1)", -1.0),
    ],
    TV: lambda network, widths: [PublishedRate("Celli-Peccati, for non-degenerate kernels", "k^(-1)", -1.0)],
    KL: lambda network, widths: [],
    DEEP_WF_2: lambda network, widths: [],
}
