"""Lower bounds in exact or ball arithmetic."""

from contextlib import suppress
from fractions import Fraction

import sympy as sp
from flint import arb, fmpz

from spherenets._support.checks import choice
from spherenets.activations.formulas.balls import Ball, precision
from spherenets.activations.formulas.catalogue import T
from spherenets.exact.concentration import spike
from spherenets.exact.enclosures import BITS, DIGITS, Enclosure, degree_variance
from spherenets.exact.fourth_moment import scaled_cosine_bound, scaled_moment_bound
from spherenets.exact.proved import ProvedBound, Route, require_exact_laws
from spherenets.exact.rates import relu
from spherenets.exact.reading import NOT_PROVED, formula_of
from spherenets.networks.two_layer.network import Network
from tensors.moments import harmonic_count

# Certificates hold numbers that depend on these, so a change needs a new format.
_SERIES_DEGREE, _CAPACITY_DEGREE, _NET_RADII = 100, 40, 24


def proved_lower(network: Network, metric: str = "wf2") -> ProvedBound:
    """A lower bound with no rounding error, as (value, method), where the value is a Fraction."""
    require_exact_laws("proved_lower", network)
    routes = LOWER_ROUTES[choice("metric", str(metric).replace("_", ""), LOWER_ROUTES)]
    return max(ProvedBound(lower_value(route, network), name) for name, route in routes.items())


@precision(BITS)
def lower_value(route: Route, network: Network) -> Fraction:
    """A route that does not cover the network gives 0."""
    return max(Enclosure.of(route(formula_of(network.activation), network), DIGITS).lower, Fraction(0))


def _fourth_moment(formula: sp.Expr, network: Network) -> Ball:
    return scaled_moment_bound(formula, network.dim, network.neuron.readout, network.width) / network.width


def _cosine(formula: sp.Expr, network: Network) -> Ball:
    return scaled_cosine_bound(formula, network.dim, network.neuron.readout, network.width) / network.width


def _filters(formula: sp.Expr, network: Network) -> Ball:
    return relu.filtered(network.dim, network.neuron.readout, network.width) if formula == relu.RELU else arb(0)


def _spikes(formula: sp.Expr, network: Network) -> Ball:
    covered = network.neuron.readout.is_sign and formula.is_polynomial(T)
    return spike(formula, network.dim, network.width) if covered else arb(0)


def _capacity(formula: sp.Expr, network: Network) -> Ball:
    """The root of sum_l 2 V_l (1 - (k (M^2 + 1) / N_l)^(1/2)), over the degrees where that is positive."""
    dim, width, total, log_two = network.dim, network.width, arb(0), arb(2).log()
    for ell in range(1, _CAPACITY_DEGREE + 1):
        linear, radii = (arb(ell * (ell + dim - 2) * dim) / (dim - 1)).sqrt(), (arb(2) ** -i for i in range(_NET_RADII))
        nets = [radius * linear + (2 * log_two + 2 * dim * (1 + 2 / radius).log()).sqrt() for radius in radii]
        size = min(option.upper() for option in [linear + (2 * log_two).sqrt(), *nets])
        if (share := 1 - (width * (size**2 + 1) / fmpz(harmonic_count(dim, ell))).sqrt()) > 0:
            with suppress(*NOT_PROVED):
                variance = degree_variance(formula, dim, ell, _SERIES_DEGREE, BITS)
                total += 2 * variance.lower() * share if variance > 0 else 0
    return total.sqrt()


LOWER_ROUTES: dict[str, dict[str, Route]] = {
    "wf2": {"fourth moment": _fourth_moment, "capacity": _capacity, relu.FILTERS: _filters},
    "wfinf": {"spikes": _spikes, "cosine": _cosine},
}
LOWER_EDITIONS = {"fourth moment": 2, "capacity": 2, "spikes": 2, "cosine": 3, relu.FILTERS: 3}
