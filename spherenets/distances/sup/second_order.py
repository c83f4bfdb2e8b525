"""WF_inf <= D^(1/2) length + m + both tails, on the second-order path of D harmonics: sup |h| <= D^(1/2) |h|_2."""

import math

import numpy as np

from spherenets.distances.l2.second_order.blocks import layout_of
from spherenets.distances.l2.second_order.bound import SECOND_ORDER, cuts_of
from spherenets.distances.method import Method, Problem
from spherenets.distances.sup.stein import CAN_CUT, cost_of_mean, rests
from spherenets.networks.two_layer.harmonics.spectrum import spectrum_of
from spherenets.networks.two_layer.network import Network


def _upper(problem: Problem[Network]) -> float:
    network, best = problem.network, math.inf
    spectrum = spectrum_of(network.neuron, network.dim)
    travelling, paths = layout_of(network.neuron, spectrum).runs.first, cuts_of(network.neuron, spectrum)
    path = next(paths, None)
    for cut, rest in problem.shared(rests):
        if not len(cut.kept) or not np.isin(cut.kept, travelling).all():
            continue
        while path and path.last < cut.kept[-1]:
            path = next(paths, None)
        if path is None:
            break
        coupled = math.sqrt(spectrum.total * np.exp(spectrum.log_counts[cut.kept]).sum()) * path.length(network.width)
        if coupled > best:
            break
        best = min(best, coupled + rest)
    return best + cost_of_mean(network)


SUP_SECOND_ORDER = Method(SECOND_ORDER.name, "upper", CAN_CUT, _upper)
