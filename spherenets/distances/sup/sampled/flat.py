"""WF_inf >= |s_2| E lam_(c+d) / 2^(1/2) - a remainder, where lam_j is the j-th eigenvalue of a GOE.

The network is constant off its weights, on a subspace of codimension c. That meets the top c + d eigenvectors of the
limit's quadratic part in d dimensions, and the mean over the sphere there keeps little of the higher Hermite degrees.
"""

import math

import numpy as np
from scipy import linalg

from spherenets._support.normals import normals
from spherenets._support.threads import seeded_map
from spherenets._support.types import Array
from spherenets.distances import needs
from spherenets.distances.confidence import Limits, lower_limit
from spherenets.distances.l2.spectra.sampling import FEWEST
from spherenets.distances.method import Draws, Method, Need, Problem
from spherenets.networks.two_layer.harmonics.spectrum import slope_square
from spherenets.networks.two_layer.network import Network

_DRAWS = 100  # an inner eigenvalue hardly varies
_SURPLUS = 2.4  # times k^(1/2): more neurons than k / 2 plus this have one sign with a chance of 1e-5


def _codimension(network: Network) -> tuple[int, float]:
    """c, and the chance that it is too small.

    If the even part of sigma - sigma(0) has one sign, only the neurons of one sign need vanish.
    """
    width, most = network.width, int(network.width / 2 + _SURPLUS * math.sqrt(network.width))
    if network.activation.facts.homogeneity and most < width:
        return most, math.exp(-2 * (most + 1 - width / 2) ** 2 / width)
    return width, 0.0


def remainder(dim: int, d: Array, quartic: float, beyond: float) -> Array:
    """At least E sup, over subspaces of dimension d, of the mean there; for s_4^2, and sum_(m>4) m s_m^2."""
    return np.sqrt(dim * (12 * quartic + 15 * beyond / (d + 4)) / (d + 2))


def _plan(network: Network) -> tuple[float, int, float]:
    """About the bound, by the semicircle law; c + d; and what is to be taken from the eigenvalue's term."""
    dim, series, (codimension, chance) = network.dim, network.activation.hermite(4), _codimension(network)
    beyond = max(slope_square(network.neuron, dim) - series**2 @ np.arange(5), 0)
    d = np.unique(np.round(np.geomspace(1, max(dim // 2 - codimension, 1), 60)))
    if codimension >= dim // 2:
        return 0.0, 0, 0.0
    remainders = remainder(dim, d, series[4] ** 2 * (1 + 1e-6), beyond)
    remainders += 1e-9 * math.sqrt(dim * network.activation.second_moment)
    remainders += math.sqrt(chance) * (abs(series[2]) * math.sqrt(2 * dim) + 3 * network.activation.second_moment**0.5)
    x = np.linspace(0, 1, 1001)
    places = np.interp((codimension + d) / dim, ((np.arccos(x) - x * np.sqrt(1 - x * x)) / np.pi)[::-1], x[::-1])
    expected = abs(series[2]) * math.sqrt(2 * dim) * places - remainders
    best = int(np.argmax(expected))
    return float(expected[best]), codimension + int(d[best]), float(remainders[best])


def _lower(problem: Problem[Network], draws: Draws) -> Limits:
    dim, (_, place, taken) = problem.network.dim, _plan(problem.network)

    def eigenvalue(_: int, rng: np.random.Generator) -> float:
        diagonal, beside = normals(rng, dim), np.sqrt(rng.chisquare(np.arange(dim - 1, 0, -1)) / 2)
        return linalg.eigvalsh_tridiagonal(diagonal, beside, select="i", select_range=(dim - place, dim - place))[0]

    count = int(np.clip(_DRAWS * draws.effort * min(1, 3e4 / dim), FEWEST, 10 * _DRAWS))
    found = np.array(seeded_map(eigenvalue, range(count), draws.rng, draws.progress))
    # An eigenvalue is a 1-Lipschitz function of the GOE's standard normals, so it is sub-Gaussian with variance 1.
    least = Limits(lower_limit(found, draws.risk), found.mean() - math.sqrt(-2 * math.log(draws.risk) / count))
    return least.map(lambda value: max(abs(problem.network.activation.hermite(2)[2]) * value - taken, 0.0))


_ROOM = Need("an even part, and k well below n / 2, or below n if homogeneous", lambda p: _plan(p.network)[0] > 0)
_NEEDS = (*map(needs.silent, needs.STANDARD_NEURON), needs.SMOOTH, _ROOM)
FLAT = Method(
    "flat directions", "lower", _NEEDS, _lower, "statistical",
    least_effort=lambda problem, sure: 0 if _plan(problem.network)[0] > 1.2 * sure.lower else math.inf,
)  # fmt: skip
