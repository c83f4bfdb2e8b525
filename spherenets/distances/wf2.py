"""The bracket on WF_2: every bound is combined here."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from spherenets._support.threads import serial_blas
from spherenets._support.types import Progress, Seed
from spherenets.distances.bracket import Bound, Bracket, NotApplicable, Trust, attempt, combine
from spherenets.distances.confidence import checked_effort, checked_level
from spherenets.distances.l2.angular import angular_upper
from spherenets.distances.l2.asymptote import asymptote_constant
from spherenets.distances.l2.capacity import capacity_shares
from spherenets.distances.l2.gaussian_readout import mixture_methods, require_light_tails
from spherenets.distances.l2.lattice import lattice_lower, lattice_shares
from spherenets.distances.l2.posterior_flow.bound import flow_upper
from spherenets.distances.l2.projection import Share, band_gaps, best_disjoint, one_point
from spherenets.distances.l2.sign_witness import sign_witness
from spherenets.distances.l2.stein import stein_upper
from spherenets.distances.l2.truncation import hermite_upper, independent_upper
from spherenets.networks.network import Network


def wf2(
    network: Network,
    *,
    effort: float | None = None,
    level: float = 0.99,
    rng: Seed = None,
    progress: Progress | None = None,
) -> Bracket:
    """Bracket WF_2 = inf (E int |X - G|^2 dx)^(1/2), over couplings of the network X and its Gaussian limit G.

    The sphere carries the uniform probability measure. `effort` scales the Monte Carlo work: 0 is none, and 1 is
    seconds. The default is 0 for signs and 1 for Gaussian readouts. The statistical bounds hold together with
    probability about `level`, and `rng` matters only for them.
    """
    require_two_layers(network)
    effort, level, generator = default_effort(network.readout, effort), checked_level(level), np.random.default_rng(rng)
    if is_gaussian(network):
        return zero_bracket("WF_2", network)
    bounds = [Bound("lower", one_point(network).w2, "one-point projection"), *_by_degree(network)]
    bounds += lattice_lower(network) + independent_upper(network)
    notes = []
    try:
        bounds += stein_upper(network)
    except NotApplicable as reason:
        notes.append(str(reason))
        bounds += angular_upper(network) + hermite_upper(network)
    if effort:
        try:
            with serial_blas():
                more, reasons = attempt(
                    _random_methods(network, combine("WF_2", bounds), effort, level, generator, progress)
                )
            bounds, notes = bounds + more, notes + reasons
        except NotApplicable as reason:
            notes.append(str(reason))
    constant = asymptote_constant(network.activation, network.dim, network.readout)
    return combine("WF_2", bounds, notes, None if constant is None else constant / network.width)


def _random_methods(
    network: Network, sure: Bracket, effort: float, level: float, generator: np.random.Generator,
    progress: Progress | None,
) -> list[Callable[[], list[Bound]]]:  # fmt: skip
    require_light_tails(network)
    if network.readout == "gaussian":
        return mixture_methods(network, effort, level, generator, progress)
    risk, (for_flow, for_witness) = (1 - level) / 2, generator.spawn(2)
    return [
        partial(flow_upper, network, sure.lower, sure.upper, effort, level, risk, for_flow, progress),
        partial(sign_witness, network, effort, level, risk, for_witness),
    ]


def default_effort(readout: str, effort: float | None) -> float:
    return float(readout == "gaussian") if effort is None else checked_effort(effort)


def require_two_layers(network: object) -> None:
    if not isinstance(network, Network):
        raise ValueError(f"this distance takes a Network, not {type(network).__name__}")


def is_gaussian(network: Network) -> bool:
    """Whether the network equals its limit in law: sigma = c t with signs, or a constant with a Gaussian readout."""
    activation = network.activation
    if activation.degree is None or activation.degree > 1:
        if activation.second_moment == 0 and activation.formula is not None:
            raise ValueError(f"{activation.name} is zero wherever double precision sees the Gaussian; write 0 if it is")
        return activation.second_moment == 0
    return activation.hermite(1)[0 if network.readout == "signs" else 1] == 0


def zero_bracket(metric: str, network: Network) -> Bracket:
    method = "the network is Gaussian"
    trust: Trust = "computed" if network.activation.formula is None else "proved"
    return Bracket(metric, (Bound("lower", 0.0, method, trust), Bound("upper", 0.0, method, trust)), 0.0)


def _by_degree(network: Network) -> list[Bound]:
    """Bounds on disjoint sets of degrees add, so each degree goes to the method that makes the most of it."""
    projections = [Share(*band, gaps.w2**2, "band projections") for band, gaps in band_gaps(network).items()]
    chosen = best_disjoint(projections + capacity_shares(network) + lattice_shares(network))
    total = sum(share.square for share in chosen)
    methods = [
        method
        for method in ("band projections", "capacity", "lattice")
        if sum(share.square for share in chosen if share.method == method) > 1e-3 * total
    ]
    return [Bound("lower", math.sqrt(total), " + ".join(methods))] if chosen else []
