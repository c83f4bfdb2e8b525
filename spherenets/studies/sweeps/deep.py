"""Brackets for a deep network over a range of widths."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from spherenets._support.types import Seed
from spherenets.distances.confidence import checked_effort
from spherenets.distances.empirical.sampled import checked_samples, sampled_wp
from spherenets.distances.metrics import W_2
from spherenets.networks.deep import DeepNetwork
from spherenets.networks.domains import Points
from spherenets.networks.interface import require_kind
from spherenets.studies.sweeps.published import published_rates
from spherenets.studies.sweeps.rates import Rates
from spherenets.studies.sweeps.sweep import Sweep, checked_widths

DEFAULT_WIDTHS = (16, 32, 64, 128, 256)


def deep_title(name: str, depth: int, inputs: int) -> str:
    return f"W_2 for {name}, {depth} hidden layer{'s' * (depth > 1)}, {inputs} input{'s' * (inputs > 1)}"


def deep_sweep(
    network: DeepNetwork, points: Any, widths: Iterable[int], effort: float, samples: int | None, power: float = 2
) -> Sweep:
    require_kind("deep_rates", network, DeepNetwork)
    effort, depth, count = checked_effort(effort), len(network.widths), len(network.kernel(points))
    settings = {
        "activation": network.activation.name,
        "depth": depth,
        "points": count,
        "metric": W_2.key,
        "effort": effort,
    }
    settings |= {name: getattr(network, name) for name in ("weight_var", "bias_var", "outputs", "first_layer")}
    widths = checked_widths(widths)
    empty = Rates(deep_title(network.activation.name, depth, count), settings, published_rates(W_2, network, widths))
    sampled = (
        None if samples is None else partial(sampled_wp, points=points, power=power, samples=checked_samples(samples))
    )
    return Sweep(empty, W_2, network, Points(points), widths, sampled)


def deep_rates(
    network: DeepNetwork, points: Any, widths: Iterable[int] = DEFAULT_WIDTHS, *, effort: float = 1,
    samples: int | None = None, rng: Seed = None,
) -> Rates:  # fmt: skip
    """Bracket W_2 at `points`, with every hidden layer of `network` set to each of `widths` in turn."""
    *_, result = deep_sweep(network, points, widths, effort, samples).steps(rng)
    return result
