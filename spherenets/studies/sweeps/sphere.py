"""Brackets for a two-layer network over a range of widths."""

from collections.abc import Iterable
from functools import partial

from spherenets._support.types import Seed
from spherenets.activations.activation import ActivationLike
from spherenets.distances.confidence import checked_effort
from spherenets.distances.empirical.sampled import sampled_wf2, sampled_wf_inf
from spherenets.distances.method import Metric
from spherenets.distances.metrics import WF_2, WF_INF, metric_named
from spherenets.distances.public import on_sphere
from spherenets.networks.domains import Sphere
from spherenets.networks.laws import Law
from spherenets.networks.two_layer.network import Network
from spherenets.studies.certified import certify
from spherenets.studies.sweeps.published import published_rates
from spherenets.studies.sweeps.rates import Rates
from spherenets.studies.sweeps.sweep import Sweep, checked_widths, in_words

DEFAULT_WIDTHS = tuple(2**power for power in (4, 8, 12, 16, 22, 28, 34, 40))  # a long span narrows the exponent
SAMPLED_WIDTHS = tuple(2**power for power in range(4, 13))  # every neuron is drawn
_SAMPLED = {WF_2.key: sampled_wf2, WF_INF.key: sampled_wf_inf}


def rates_sweep(
    network: Network, widths: Iterable[int] | None, metric: str, effort: float | None, proved: bool, samples: int | None
) -> Sweep:
    if widths is None:
        widths = DEFAULT_WIDTHS if samples is None else SAMPLED_WIDTHS
    widths, chosen, problem = checked_widths(widths), metric_named(metric, Sphere), on_sphere(network)
    name, law = network.activation.name, network.neuron.readout
    effort = chosen.default_effort(law) if effort is None else checked_effort(effort)
    settings = {"activation": name, "dim": network.dim, "readout": law.name, "metric": chosen.key, "effort": effort}
    title = sphere_title(name, network.dim, law, chosen) + in_words(network.options)
    published, certified = published_rates(chosen, problem, widths), certify(chosen, network)
    empty = Rates(title, settings | network.options, published, (), certified, parsed=network.activation.formula)
    sampled = None if samples is None else partial(_SAMPLED[chosen.key], samples=samples)
    return Sweep(empty, chosen, network, problem.domain, widths, sampled, proved)


def sphere_title(name: str, dim: int, readout: Law, metric: Metric) -> str:
    return f"{metric.name} for {name}, dimension {dim}, {readout.adjective} readouts"


def rates(
    activation: ActivationLike,
    dim: int,
    widths: Iterable[int] | None = None,
    *,
    readout: str = "signs",
    weights: str = "gaussian",
    bias_var: float = 0.0,
    metric: str = "wf2",
    effort: float | None = None,
    proved: bool = False,
    samples: int | None = None,
    rng: Seed = None,
) -> Rates:
    """Bracket "wf2" or "wfinf" at each width.

    By default there are eight widths from 16 to 2^40. `effort` is as in `wf2`, and `proved` asks for both bounds in
    exact or ball arithmetic. `samples` adds the sampled estimate from that many draws a side, and the default widths
    are then 16, 32, .., 4096.
    """
    network = Network(activation, dim, 1, readout, weights=weights, bias_var=bias_var)
    *_, result = rates_sweep(network, widths, metric, effort, proved, samples).steps(rng)
    return result
