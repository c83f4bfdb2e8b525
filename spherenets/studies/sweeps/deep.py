"""Brackets over a range of widths, at given points or for a deep network on the sphere."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from spherenets._support.types import Seed
from spherenets.distances.confidence import checked_effort
from spherenets.distances.empirical.sampled import checked_samples, sampled_wp
from spherenets.distances.method import Metric, Problem
from spherenets.distances.metrics import W_2, WF_2, metric_named
from spherenets.distances.public import at_points, on_sphere
from spherenets.networks.domains import Domain
from spherenets.networks.interface import RandomNetwork, is_trained, require
from spherenets.studies.sweeps.published import published_rates
from spherenets.studies.sweeps.rates import Rates
from spherenets.studies.sweeps.sweep import Sweep, checked_widths, in_words
from spherenets.studies.sweeps.trained import least_work

DEFAULT_WIDTHS = (16, 32, 64, 128, 256)


def deep_title(metric: Metric, identity: Mapping[str, Any], domain: Domain) -> str:
    if "model" in identity:
        return f"{metric.name} for {identity['model']}, {domain}"
    depth = identity["depth"]
    return f"{metric.name} for {identity['activation']}, {depth} hidden layer{'s' * (depth > 1)}, {domain}"


def deep_sweep(
    network: RandomNetwork, points: Any, dim: int | None, widths: Iterable[int], metric: str | None, effort: float,
    samples: int | None, power: float = 2,
) -> Sweep:  # fmt: skip
    require("deep_rates", network, "a network", "at_width")
    if (points is None) == (dim is None):
        raise ValueError("give either points, or dim for the whole unit sphere")
    problem, usual = (at_points(network, points), W_2) if dim is None else (on_sphere(network, dim), WF_2)
    chosen, widths, own = metric_named(metric or usual.key, usual.domain), checked_widths(widths), network.hidden_widths
    require(chosen.name, network, *chosen.takes)
    if samples is not None and chosen is not W_2:
        raise ValueError(f"a sampled estimate goes with the metric {W_2.key}, not with {chosen.key}")
    widest, proportions = network.at_width(widths[-1]), [width / min(own) for width in own]
    if is_trained(network):
        least_work(Problem(widest, problem.domain))
    settings = {**network.identity, **problem.domain.setting, "metric": chosen.key}
    settings |= {"effort": checked_effort(effort), **network.settings, "proportions": proportions}
    title = deep_title(chosen, network.identity, problem.domain) + in_words(network.options)
    if len(set(widest.hidden_widths)) > 1:
        title += f", widths {' : '.join(f'{share:.3g}k' if share > 1 else 'k' for share in proportions)}"
    sampled = (
        None if samples is None else partial(sampled_wp, points=points, power=power, samples=checked_samples(samples))
    )
    empty = Rates(title, settings, published_rates(chosen, problem, widths))
    return Sweep(empty, chosen, network, problem.domain, widths, sampled)


def deep_rates(
    network: RandomNetwork, points: Any = None, widths: Iterable[int] = DEFAULT_WIDTHS, *, dim: int | None = None,
    metric: str | None = None, effort: float = 1, samples: int | None = None, rng: Seed = None,
) -> Rates:  # fmt: skip
    """Bracket "w2" (the default), "tv" or "kl" at `points`, or WF_2 on the unit sphere of R^dim.

    The narrowest hidden layer of `network` takes each of `widths` in turn, and the others keep their proportion to it.
    A `TorchNetwork` is built at each of them. A `Trained` network takes "w2", or "gap" for its linearisation gap.
    """
    *_, result = deep_sweep(network, points, dim, widths, metric, effort, samples).steps(rng)
    return result
