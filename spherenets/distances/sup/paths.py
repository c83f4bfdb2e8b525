"""WF_inf <= (sum_l N_l / o_l)^(1/2) length + both tails, for a path that is measured with the weights o_l."""

import math

import numpy as np

from spherenets._support.types import Array
from spherenets.distances.l2.levelling import levelled
from spherenets.distances.l2.local import bound as local
from spherenets.distances.l2.second_order.blocks import layout_of
from spherenets.distances.l2.second_order.bound import SECOND_ORDER, cuts_of
from spherenets.distances.method import Finding, Method, Problem, StepAside
from spherenets.distances.sup.tails.cuts import CAN_CUT, SMOOTH, cost_of_mean, cut_keeping, reaches_every_degree
from spherenets.networks.two_layer.harmonics.power_law import Runs, all_runs, counts_of
from spherenets.networks.two_layer.harmonics.spectrum import Spectrum, spectrum_of
from spherenets.networks.two_layer.network import Network

_TILTS = (0.0, 0.1)  # o_l = lam_l^(-tilt); any weights are valid
_MOST_LOG_HARMONICS = math.log(1e18)  # more cannot pay at any width that is accepted


def _second_order(problem: Problem[Network]) -> Finding:
    network, options = problem.network, []
    spectrum = spectrum_of(network.neuron, network.dim)
    for tilt in _TILTS:
        layout, least = layout_of(network.neuron, spectrum, tilt), math.inf
        for path in cuts_of(network.neuron, spectrum, tilt):
            if path.last > spectrum.degree and not reaches_every_degree(spectrum):
                break
            runs = layout.runs.at(kept := layout.runs.last <= path.last)
            count = np.sum(counts_of(runs, network.dim) / layout.weights[kept])
            coupled = math.sqrt(spectrum.total * count) * path.length(network.width)
            typical = float(_typical_rest(network.dim, path.last, spectrum.total * path.left_out))
            options.append((coupled + typical / 4, coupled, runs, bool(kept.all() or path.last >= spectrum.degree - 1)))
            if coupled > (least := min(least, coupled + 2 * typical)):
                break
    best, has_ended = math.inf, False
    for promise, coupled, runs, is_last in sorted(options, key=lambda option: option[0]):
        if promise < best and coupled + (rest := _rest(network, spectrum, runs, network.readout_law.is_sign)) < best:
            best, has_ended = coupled + rest, is_last and rest > 2 * coupled and runs.last.max() <= spectrum.degree
    runs = layout_of(network.neuron, spectrum, 0.0).runs
    best += cost_of_mean(network, runs.low[0] * spectrum.total if 0 in runs.first else 0)
    uncoupled = cut_keeping(spectrum, (), network.readout_law.is_sign, 0).rest(network) + cost_of_mean(network, 0)
    return levelled(min(best, uncoupled), SECOND_ORDER.name, has_ended and not spectrum.complete)


def _local(problem: Problem[Network]) -> Finding:
    """A model of the length chooses the last degree, and is corrected once by what was found."""
    network = problem.network
    runs = all_runs(spectrum := spectrum_of(network.neuron, network.dim))[0]
    usable = (runs.log_totals < _MOST_LOG_HARMONICS) & ((runs.last <= spectrum.degree) | reaches_every_degree(spectrum))
    if not usable.any():
        raise StepAside("every degree that has variance has too many harmonics")
    left_out, runs = np.append(np.cumsum((runs.lengths * runs.high)[:0:-1])[::-1], 0)[usable], runs.at(usable)
    counts, tilt = counts_of(runs, network.dim), 0.25 if network.dim == 2 and reaches_every_degree(spectrum) else 0.1
    sizes, load = np.sqrt(runs.high) * np.exp(-runs.log_fewest / 2), np.cumsum(counts) / network.width
    weights = (sizes.max() / sizes) ** (2 * tilt)
    squares = np.cumsum(weights * runs.lengths * runs.high * (load * np.log1p(1 / load)) ** 2)
    model, factor, found = np.sqrt(np.cumsum(counts / weights) * squares), 0.7, {}
    for _ in range(2):
        if (end := 1 + int(np.argmin(factor * model + _typical_rest(network.dim, runs.last, left_out)))) not in found:
            length = local.length(problem, runs.at(slice(end)), weights[:end], 0)
            coupled = math.sqrt(np.sum(counts[:end] / weights[:end])) * length
            found[end] = coupled, _rest(network, spectrum, runs.at(slice(end)), False)
            factor = coupled / model[end - 1]
    end, (coupled, rest) = min(found.items(), key=lambda item: sum(item[1]))
    has_ended = end == len(counts) and rest > 2 * coupled and not spectrum.complete
    return levelled(coupled + rest, local.LOCAL.name, has_ended)


def _rest(network: Network, spectrum: Spectrum, runs: Runs, mean_apart: bool) -> float:
    kept, last = tuple(runs.first[runs.first <= spectrum.degree].astype(int).tolist()), runs.last.max()
    return cut_keeping(spectrum, kept, mean_apart, last if last > spectrum.degree else 0).rest(network)


def _typical_rest(dim: int, last: Array | float, left_out: Array | float) -> Array:
    """About what both tails cost. It only guides the choice of a cut."""
    return 4 * np.sqrt(left_out * 2 * (dim - 1) * np.log(2 + 2 * last))


SUP_SECOND_ORDER = Method(SECOND_ORDER.name, "upper", (SMOOTH, *CAN_CUT[1:], local.NOT_REPLACED), _second_order)
SUP_LOCAL = Method(local.LOCAL.name, "upper", (*CAN_CUT, *local.LOCAL.needs), _local)
