"""Published rates. Their constants are unknown, so they are compared as slopes and never as levels."""

from dataclasses import dataclass, replace

import numpy as np
import sympy as sp

from spherenets.activations.activation import Activation
from spherenets.activations.catalogue import NAMED, T

_EMS = "Eldan-Mikulincer-Schramm"


@dataclass(frozen=True)
class PublishedRate:
    """An upper bound's order in the width k, and its slope on log-log axes (None where a constant decides it)."""

    source: str
    order: str
    slope: float | None


def published_rates(
    activation: Activation, dim: int, readout: str, metric: str, widths: list[int]
) -> tuple[PublishedRate, ...]:
    """The rates in print for two-layer networks. All assume sign readouts."""
    caveat = "" if readout == "signs" else ", for sign readouts"
    return tuple(replace(rate, source=rate.source + caveat) for rate in _for_signs(activation, dim, metric, widths))


def _for_signs(activation: Activation, dim: int, metric: str, widths: list[int]) -> list[PublishedRate]:
    if activation.degree is not None:
        if metric == "wf2":
            return [PublishedRate("Klukowski", "k^(-1/2)", -1 / 2)]
        monomial = [PublishedRate(f"{_EMS}, Theorem 5", "k^(-1/2)", -1 / 2)]
        general = [PublishedRate(f"{_EMS}, Theorem 2", "k^(-1/6)", -1 / 6)]
        return monomial + general if sp.Poly(activation.formula, T).is_monomial else general
    if metric != "wf2":
        return []
    if activation.formula == NAMED["relu"](T):
        logs = np.log([width for width in widths if width >= 16])  # the rate falls only from there on
        local = float(np.polyfit(logs, np.log(np.log(logs) / logs), 1)[0]) if len(logs) > 1 else None
        klukowski = [PublishedRate("Klukowski", f"k^(-3/{4 * dim - 2})", -3 / (4 * dim - 2))] if dim >= 3 else []
        return [*klukowski, PublishedRate(f"{_EMS}, Theorem 3", "log log k / log k", local)]
    if activation.formula == NAMED["tanh"](T):
        return [PublishedRate(f"{_EMS}, Theorem 4", "exp(-(log k / log log k)^(1/2) / C)", None)]
    return [PublishedRate(f"{_EMS}, Theorem 14", "k^(-1/12) + a Hermite tail", -1 / 12)]
