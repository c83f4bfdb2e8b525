"""E sup |h| >= E |h|_2, so the projections, capacity and the lattice bound WF_inf too, with W_1 in place of W_2."""

from dataclasses import replace

from spherenets.distances.l2 import by_degree, lattice, projection
from spherenets.distances.l2.capacity import first_moment_shares
from spherenets.distances.l2.filters import with_filters
from spherenets.distances.method import Finding, Problem
from spherenets.distances.shares import Share
from spherenets.networks.two_layer.network import Network


def _by_degree(problem: Problem[Network]) -> Finding:
    bands = projection.band_gaps(problem.network).items()
    shares = [Share(*band, gaps.w1**2, projection.BANDS) for band, gaps in bands]
    shares += first_moment_shares(problem.network) + lattice.lattice_shares(problem.network, power=1)
    return with_filters(problem.network, shares, lambda gaps: gaps.w1)


ONE_POINT = replace(projection.ONE_POINT, compute=lambda problem: projection.one_point(problem.network).w1)
BY_DEGREE = replace(by_degree.BY_DEGREE, compute=_by_degree)
LATTICE = replace(lattice.LATTICE, compute=lambda problem: lattice.lattice_lower(problem, power=1))
