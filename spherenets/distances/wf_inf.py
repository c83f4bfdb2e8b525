"""The bracket on WF_inf: every bound is combined here."""

import math

import numpy as np

from spherenets._support.types import Seed
from spherenets.distances.bracket import Bound, Bracket, NotApplicable, combine
from spherenets.distances.l2.lattice import lattice_lower, lattice_shares
from spherenets.distances.l2.projection import Share, band_gaps, best_disjoint, one_point
from spherenets.distances.sup.stein import independent_sup_upper, stein_sup_upper
from spherenets.distances.wf2 import is_gaussian, require_two_layers, zero_bracket
from spherenets.networks.network import Network


def wf_inf(network: Network, *, rng: Seed = None) -> Bracket:
    """Bracket WF_inf = inf E sup |X - G|, over couplings of the network X and its Gaussian limit G.

    It is a first moment, so it need not exceed WF_2. Every bound is deterministic, and `rng` is not drawn from.
    """
    require_two_layers(network)
    np.random.default_rng(rng)
    if is_gaussian(network):
        return zero_bracket("WF_inf", network)
    shares = [Share(*band, gaps.w1**2, "band projections") for band, gaps in band_gaps(network).items()]
    by_degree = math.sqrt(sum(share.square for share in best_disjoint(shares + lattice_shares(network, power=1))))
    bounds = [
        Bound("lower", one_point(network).w1, "one-point projection"),
        Bound("lower", by_degree, "band projections"),
    ]
    bounds += lattice_lower(network, power=1) + independent_sup_upper(network)
    notes = []
    try:
        bounds += stein_sup_upper(network)
    except NotApplicable as reason:
        notes.append(f"{reason} The upper bound that remains does not fall with the width.")
    return combine("WF_inf", bounds, notes)
