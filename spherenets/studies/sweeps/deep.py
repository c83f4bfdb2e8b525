"""Brackets for a deep network over a range of widths."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from spherenets._support.types import Progress, Seed
from spherenets.distances.confidence import checked_effort
from spherenets.distances.empirical.sampled import checked_samples, sampled_wp
from spherenets.distances.w2 import w2
from spherenets.networks.deep import DeepNetwork
from spherenets.studies.sweeps.published import PublishedRate
from spherenets.studies.sweeps.rates import Rates, Row, Sweep, checked_widths

DEFAULT_WIDTHS = (16, 32, 64, 128, 256)
PUBLISHED = (
    PublishedRate("Basteri-Trevisan", "k^(-1/2)", -0.5),
    PublishedRate("Trevisan, for non-degenerate kernels", "k^(-1)", -1.0),
)


def deep_title(name: str, depth: int, inputs: int) -> str:
    return f"W_2 for {name}, {depth} hidden layer{'s' * (depth > 1)}, {inputs} input{'s' * (inputs > 1)}"


def deep_sweep(
    network: DeepNetwork, points: Any, widths: Iterable[int], effort: float, samples: int | None, power: float = 2
) -> Sweep:
    effort, depth, count = checked_effort(effort), len(network.widths), len(network.kernel(points))
    samples = samples if samples is None else checked_samples(samples)

    def compute(width: int, generator: np.random.Generator, progress: Progress | None) -> Row:
        resized, (for_bounds, for_samples) = replace(network, widths=(width,) * depth), generator.spawn(2)
        estimate = sampled_wp(resized, points, power, samples=samples, rng=for_samples) if samples else None
        return Row(width, w2(resized, points, effort=effort, rng=for_bounds, progress=progress), estimate)

    settings = {
        "activation": network.activation.name,
        "depth": depth,
        "points": count,
        "metric": "w2",
        "effort": effort,
    }
    settings |= {name: getattr(network, name) for name in ("weight_var", "bias_var", "outputs", "first_layer")}
    title = deep_title(network.activation.name, depth, count)
    return Sweep(
        Rates(title, settings, PUBLISHED), checked_widths(widths), compute, lambda row: row.width * depth * count / 3e5
    )


def deep_rates(
    network: DeepNetwork, points: Any, widths: Iterable[int] = DEFAULT_WIDTHS, *, effort: float = 1,
    samples: int | None = None, rng: Seed = None,
) -> Rates:  # fmt: skip
    """Bracket W_2 at `points`, with every hidden layer of `network` set to each of `widths` in turn."""
    *_, result = deep_sweep(network, points, widths, effort, samples).steps(rng)
    return result
