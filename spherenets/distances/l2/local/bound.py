"""WF_2^2 <= length^2 + 2 (variance left out), on a path along which each degree turns Gaussian at a rate of its own.

The velocity is a sum over the neurons, of polynomials in the added noise. It needs neurons of the form b phi(u).
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import optimize

from spherenets._support.threads import thread_map
from spherenets._support.types import Array
from spherenets.distances import needs
from spherenets.distances.l2.levelling import levelled
from spherenets.distances.l2.local.costs import ORDERS, Degrees, least_costs, terms_at
from spherenets.distances.l2.local.family import Amplitude, families
from spherenets.distances.method import Finding, Method, Need, Problem
from spherenets.networks.two_layer.harmonics.power_law import Runs, all_runs, counts_of
from spherenets.networks.two_layer.harmonics.spectrum import spectrum_of
from spherenets.networks.two_layer.network import Network
from spherenets.sphere.gegenbauer import laplace_eigenvalues

# All of these only tune the bound.
_HARMONICS_PER_NEURON = 2.0  # that travel, before the last degree
_STEP, _GROWTH, _LONGEST = 0.36, 0.17, (4.0, 1.2)  # of log time, about where the speed matters most; early and late
_LAST_TIME, _ENDLESS = 5.0, 40.0  # the last cell is summed to the second, and falls like exp(-time) from there
_LOW_EDGES, _MOVING_EDGES = (1, 3, 9), np.array([0.02, 0.15, 0.7])  # of bands; the latter times the degree that moves
_TAYLOR_ORDERS = {2: (4.0, math.inf), 4: (0.0, 3e3)}  # each is tried in this range of Q_0
_MOST_DIM, _MOST_POWER = 100, 6


@dataclass(frozen=True)
class _Path:
    """Y_l = exp(-rho_l time) X_l + noise, in units of the network's deviation. The least rate is 1."""

    dim: int
    width: int
    amplitude: Amplitude
    degrees: Degrees

    def resolved(self, time: float) -> float:
        """Q_0: the harmonics for each neuron, weighted by their ratios of signal to noise."""
        exponents = -2 * self.degrees.rates * time
        return float(self.degrees.counts @ (np.exp(exponents) / -np.expm1(exponents))) / self.width

    def length(self, negligible: float) -> float:
        """Until the first time, X is coupled to its own noisy copy, at the cost `negligible`."""
        first = negligible**2 / (2 * self.degrees.counts * self.degrees.variances @ self.degrees.rates)
        return negligible + math.fsum(thread_map(self._cell, pairwise([*self._times(first), math.inf])))

    def _times(self, first: float) -> Array:
        ends = math.log(first), math.log(_LAST_TIME)
        late = self.resolved(1.0) >= 4
        middle = 0.0 if late else optimize.brentq(lambda x: self.resolved(math.exp(x)) - 4, -200, 0, xtol=1e-6)
        logs = [middle := float(np.clip(middle, *ends))]
        for sign, end, longest in zip((-1, 1), ends, _LONGEST, strict=True):
            place = middle
            while sign * (end - place) > 0:
                place += sign * min(_STEP * math.exp(_GROWTH * abs(place - middle)), longest, max(0.5, -place / 3))
                logs.append(place)
        return np.exp(np.sort(logs))

    def _cell(self, ends: tuple[float, float]) -> float:
        """From its start on, a polynomial of degree m costs less by the known factor `falls`."""
        (start, end), degrees = ends, self.degrees
        moving = degrees.first[max(0, int(np.searchsorted(degrees.rates * start, 1)) - 1)]
        which = np.searchsorted(np.sort(np.append(_LOW_EDGES, moving * _MOVING_EDGES)), degrees.first, "right")
        terms = terms_at(start, self.dim, self.width, degrees, 1.0 * (np.unique(which)[:, None] == which))
        times, resolved, found = np.geomspace(start, min(end, _ENDLESS), 65), self.resolved(start), []
        ratios = math.expm1(2 * start) / np.expm1(2 * times[:, None])
        falls = np.exp(2 * (start - times[:, None])) * ratios ** (ORDERS - 1)
        middle = 0 if end == math.inf else len(times) // 2
        for last, (least, most) in _TAYLOR_ORDERS.items():
            if least <= resolved <= most:
                costs = least_costs(terms, families(self.amplitude, last), falls[middle], not degrees.first[0])
                speeds = np.sqrt(falls @ costs)  # convex in time, so that trapezoids err upward
                found.append(np.trapezoid(speeds, times) + speeds[-1] * (end == math.inf))
        return float(min(found))


def _upper(problem: Problem[Network]) -> Finding:
    network = problem.network
    runs, rest = all_runs(spectrum_of(network.neuron, network.dim))
    kept = np.append(True, runs.log_totals[:-1] < math.log(_HARMONICS_PER_NEURON * network.width))
    rest += runs.lengths[~kept] @ runs.high[~kept]
    square = length(problem, runs.at(kept), 1.0, rest) ** 2
    has_ended = runs.log_totals[-1] < math.log(network.width) and rest > 2 * square
    return levelled(math.sqrt(square + 2 * rest), LOCAL.name, has_ended)


def length(problem: Problem[Network], runs: Runs, weights: Array | float, rest: float) -> float:
    """Of the path on those degrees, in the norm with those weights. Beside `rest`, a small square need not be tight."""
    neuron, dim, width = problem.network.neuron, problem.network.dim, problem.network.width
    spectrum, amplitude = spectrum_of(neuron, dim), Amplitude(neuron.readout.is_sign, dim, _power(problem) or 0)
    counts, fewest, most = counts_of(runs, dim), *(laplace_eigenvalues(dim, ends) for ends in (runs.first, runs.last))
    is_steep = amplitude.signs and not spectrum.complete  # then the rates follow the decay of the spectrum
    growth = min(0.3 * (2 * amplitude.power + 1) / (dim - 1), 0.9) if is_steep else 0.35
    variances, rates = weights * runs.high * np.exp(-runs.log_fewest), (np.cumsum(counts) / counts[0]) ** growth
    path = _Path(dim, width, amplitude, Degrees(runs.first, counts, variances / spectrum.total, fewest, most, rates))
    return math.sqrt(spectrum.total) * path.length(0.01 * max(math.sqrt(rest / spectrum.total), 1 / width))


def _power(problem: Problem[Network]) -> float | None:
    """Of the length r in the amplitude."""
    neuron = problem.network.neuron
    return neuron.activation.facts.homogeneity if neuron.weights.is_gaussian else 0


def _has_density(problem: Problem[Network]) -> bool:
    """With signs, the density of the amplitude must vanish no faster than b^2."""
    power, dim = _power(problem), problem.network.dim
    if power is None or power > _MOST_POWER or dim > _MOST_DIM:
        return False
    return max(1, dim / 3) <= power or not problem.network.neuron.readout.is_sign


_AMPLITUDE = Need(
    f"n <= {_MOST_DIM}; weights on the sphere with Gaussian readouts, or homogeneity p <= {_MOST_POWER}, and "
    "with signs p >= max(1, n / 3)",
    _has_density,
)
LOCAL = Method(
    "local velocities",
    "upper",
    (*map(needs.silent, (needs.NO_BIAS, needs.SIGN_OR_GAUSSIAN_READOUTS)), _AMPLITUDE),
    _upper,
)


def _always_wins(problem: Problem[Network]) -> bool:
    network, applies = problem.network, all(need.holds(problem) for need in LOCAL.needs)
    kinked = network.activation.facts.homogeneity in (0, 1) and network.activation.degree is None
    return applies and kinked and network.dim <= 12 and network.width >= 16


NOT_REPLACED = Need("local velocities do not always win", lambda problem: not _always_wins(problem))
