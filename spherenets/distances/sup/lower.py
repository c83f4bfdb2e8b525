"""E sup |h| >= E |h|_2, so the projections, capacity and the lattice bound WF_inf too, with W_1 in place of W_2."""

from dataclasses import replace

from spherenets.distances.l2 import lattice, projection
from spherenets.distances.l2.capacity import first_moment_shares
from spherenets.distances.method import Finding, Method, Problem
from spherenets.distances.shares import Share, best_sum
from spherenets.networks.two_layer.network import Network


def _by_degree(problem: Problem[Network]) -> Finding:
    bands = projection.band_gaps(problem.network).items()
    shares = [Share(*band, gaps.w1**2, projection.BANDS) for band, gaps in bands]
    return best_sum(shares + first_moment_shares(problem.network) + lattice.lattice_shares(problem.network, power=1))


ONE_POINT = replace(projection.ONE_POINT, compute=lambda problem: projection.one_point(problem.network).w1)
BY_DEGREE = Method(f"{projection.BANDS} + capacity + lattice", "lower", (), _by_degree)
LATTICE = replace(lattice.LATTICE, compute=lambda problem: lattice.lattice_lower(problem, power=1))
