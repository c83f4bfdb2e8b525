"""Brackets for a deep network over a range of widths."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from spherenets._support.checks import whole_number
from spherenets._support.types import Seed
from spherenets.distances.confidence import checked_effort
from spherenets.distances.empirical.sampled import checked_samples, sampled_wp
from spherenets.distances.method import Metric
from spherenets.distances.metrics import DEEP_WF_2, W_2, metric_named
from spherenets.networks.deep.network import DeepNetwork
from spherenets.networks.domains import Domain, Points, UnitSphere
from spherenets.networks.interface import require_kind
from spherenets.networks.two_layer.network import MAX_DIM
from spherenets.studies.sweeps.published import published_rates
from spherenets.studies.sweeps.rates import Rates
from spherenets.studies.sweeps.sweep import Sweep, checked_widths, in_words

DEFAULT_WIDTHS = (16, 32, 64, 128, 256)


def deep_title(metric: Metric, name: str, depth: int, size: int) -> str:
    """`size` is the number of inputs, or the sphere's `dim`."""
    where = f"{size} input{'s' * (size > 1)}" if metric.domain is Points else f"the unit sphere of R^{size}"
    return f"{metric.name} for {name}, {depth} hidden layer{'s' * (depth > 1)}, {where}"


def deep_sweep(
    network: DeepNetwork, points: Any, dim: int | None, widths: Iterable[int], metric: str | None, effort: float,
    samples: int | None, power: float = 2,
) -> Sweep:  # fmt: skip
    require_kind("deep_rates", network, DeepNetwork)
    if (points is None) == (dim is None):
        raise ValueError("give either points, or dim for the whole unit sphere")
    domain: Domain
    if dim is None:
        domain, usual, (place, size) = Points(points), W_2, ("points", len(network._inputs(points).T))
    else:
        place, size = "dim", whole_number("dim", dim, 2, MAX_DIM)
        domain, usual = UnitSphere(size), DEEP_WF_2
    chosen, widths = metric_named(metric or usual.key, type(domain)), checked_widths(widths)
    if samples is not None and chosen is not W_2:
        raise ValueError(f"a sampled estimate goes with the metric {W_2.key}, not with {chosen.key}")
    name, depth, widest = network.activation.name, len(network.widths), network.at_width(widths[-1])
    settings = {"activation": name, "depth": depth, place: size, "metric": chosen.key, "effort": checked_effort(effort)}
    settings |= {key: getattr(network, key) for key in ("weight_var", "bias_var", "outputs", "first_layer")}
    settings |= network.options
    settings["proportions"] = proportions = [width / min(network.widths) for width in network.widths]
    title = deep_title(chosen, name, depth, size) + in_words(network.options)
    if len(set(widest.widths)) > 1:
        title += f", widths {' : '.join(f'{share:.3g}k' if share > 1 else 'k' for share in proportions)}"
    sampled = (
        None if samples is None else partial(sampled_wp, points=points, power=power, samples=checked_samples(samples))
    )
    empty = Rates(title, settings, published_rates(chosen, network, widths))
    return Sweep(empty, chosen, network, domain, widths, sampled)


def deep_rates(
    network: DeepNetwork, points: Any = None, widths: Iterable[int] = DEFAULT_WIDTHS, *, dim: int | None = None,
    metric: str | None = None, effort: float = 1, samples: int | None = None, rng: Seed = None,
) -> Rates:  # fmt: skip
    """Bracket "w2" (the default), "tv" or "kl" at `points`, or WF_2 on the unit sphere of R^dim.

    The narrowest hidden layer of `network` takes each of `widths` in turn, and the others keep their proportion to it.
    """
    *_, result = deep_sweep(network, points, dim, widths, metric, effort, samples).steps(rng)
    return result
