"""WF_2^2 is at least the sum of the shares of disjoint bands of degrees."""

from spherenets.distances.l2.capacity import capacity_shares
from spherenets.distances.l2.filters import FILTERS, with_filters
from spherenets.distances.l2.lattice import lattice_shares
from spherenets.distances.l2.projection import BANDS, band_gaps
from spherenets.distances.method import Method, Problem
from spherenets.distances.shares import Share
from spherenets.networks.two_layer.network import Network

SHARES = f"{BANDS} + capacity + lattice"


def shares_by_degree(problem: Problem[Network]) -> list[Share]:
    network = problem.network
    projections = [Share(*band, gaps.w2**2, BANDS) for band, gaps in band_gaps(network).items()]
    return projections + capacity_shares(network) + lattice_shares(network)


BY_DEGREE = Method(
    f"{FILTERS} + {SHARES}",
    "lower",
    (),
    lambda problem: with_filters(problem.network, problem.shared(shares_by_degree), lambda gaps: gaps.w2),
)
