"""A sum of signs lives on a lattice, which keeps it about k^(-1/2) from any Gaussian."""

import math
from functools import lru_cache

import numpy as np
from scipy import special

from spherenets._support.quadrature import normal_density, panel_rule
from spherenets._support.types import Array
from spherenets.distances import needs
from spherenets.distances.method import Method, Need, Problem
from spherenets.distances.shares import Share
from spherenets.networks.two_layer.harmonics.spectrum import mean_square, spectrum_of
from spherenets.networks.two_layer.network import Network

TUSNADY = 83 / 16  # k b_k is at most this for every k
_CLOSED_FORM_WIDTH = 2**14  # above it the closed form cancels
_SUMMED_WIDTH = 10**10  # above it the atoms are too many to sum


@lru_cache(maxsize=1024)
def sign_sum_gap(width: int) -> float:
    """At least b_k = W_2^2(k^(-1/2) (a_1 + .. + a_k), N(0, 1)) = 2 - (4 / sqrt k) sum_j phi(Phi^-1(F(j)))."""
    root = math.sqrt(width)
    if width <= _CLOSED_FORM_WIDTH:
        j = np.arange(width)
        nearer = np.minimum(j, width - 1 - j)  # the terms are symmetric, and the lower tail is the accurate one
        quantiles = special.ndtri(special.betainc(width - nearer, nearer + 1, 0.5))
        return 2 - 4 * math.fsum(normal_density(quantiles)) / root + 1e-12
    if width > _SUMMED_WIDTH:
        return TUSNADY / width
    # Integrate the squared gap over each atom's interval of quantiles.
    counts = np.arange(width // 2, width // 2 - int(5 * root), -1)
    masses = np.exp(np.append(0.0, np.cumsum(np.log1p((2 * counts - width - 1) / (width - counts + 1))[:-1])))
    masses[0] /= 2 - width % 2
    edges = special.ndtri(np.cumsum(masses[::-1]) / (2 * masses.sum()))
    nodes, weights = (part.reshape(-1, 4) for part in panel_rule(edges, 4))
    atoms = (2 * counts[-2::-1, None] - width) / root
    return 2 * float(np.sum(weights * normal_density(nodes) * (nodes - atoms) ** 2)) * (1 + 1e-5) + 1e-18


def blurred_sign_sum_gap(mean_square: float, variance: float, width: int) -> float:
    """At least W_2(s S + N(0, v), N(0, s^2 + v)), for the normalised sum of signs S. It falls as v grows.

    By Talagrand's inequality its square is at most 2 (s^2 + v) chi^2, and chi^2 = E |M(c z) - 1|^2 for a complex normal
    z, where c^2 = s^2 / (s^2 + v) and M(z) = cosh(z / k^(1/2))^k exp(-z^2 / 2). The series of log M serves for
    |z|^2 <= reach k.
    """
    share, blur = mean_square / (mean_square + variance), variance / (mean_square + variance)
    reach = np.geomspace(1 / 64, 1, 13)
    growth = (-np.log(np.cos(np.sqrt(reach))) - reach / 2) / reach**2 * (1 + 1e-9)
    near = 24 * (growth * share**2 / width) ** 2 / (1 - 2 * growth * reach * share) ** 5
    far = 4 * np.exp(-reach * width * blur / share) / blur
    return math.sqrt(2 * (mean_square + variance) * np.min(near + far))


def _sizes(problem: Problem[Network]) -> Array:
    return np.unique(np.abs(problem.network.neuron.unit.facts.values))


def lattice_lower(problem: Problem[Network], power: int = 2) -> float:
    """With sign readouts, an activation whose values are 0 and +-c keeps the network's value on a lattice."""
    network, sizes = problem.network, _sizes(problem)
    spacing = sizes[-1] * (2 if len(sizes) == 1 else 1) / math.sqrt(network.width)
    return _lattice_gap(spacing, mean_square(network.neuron, network.dim), power)


def lattice_shares(network: Network, power: int = 2) -> list[Share]:
    """The mean over the sphere is s_0 times the sum of signs, up to a term of variance v_0, which is 0 for sigmoid."""
    spectrum = spectrum_of(network.neuron, network.dim)
    mean, rule = spectrum.fine.mean, spectrum.fine
    if not network.neuron.readout.is_sign or abs(mean) < 1e-10 * math.sqrt(spectrum.total):
        return []
    blur = 2 * math.sqrt(rule.weights @ (rule.values[:, 0] - mean) ** 2) * (1 + 1e-6) + 1e-13 * abs(mean)
    gap = _lattice_gap(2 * abs(mean) / math.sqrt(network.width), mean**2, power) - blur
    return [Share(0, 0, gap**2, "lattice")] if gap > 0 else []


def _lattice_gap(spacing: float, variance: float, power: int) -> float:
    """E dist(G, lattice)^2 >= d^2 (1/12 - sum_j exp(-2 pi^2 j^2 v / d^2) / (pi j)^2), for spacing d and any offset.

    Its root bounds W_2. No point is further than d/2 from the lattice, so it bounds W_1 when divided by that.
    """
    j = np.arange(1, 2001)
    damping = np.exp(-2 * (np.pi * j / spacing) ** 2 * variance)
    share = 1 / 12 - np.sum(damping / (np.pi * j) ** 2) - damping[-1] / (np.pi**2 * j[-1])
    share = max(float(share) - 1e-9, 0)
    return float(spacing * (math.sqrt(share) if power == 2 else 2 * share))


_ON_A_LATTICE = Need("values 0 and ±c only", lambda problem: np.count_nonzero(_sizes(problem)) == 1)
LATTICE = Method("lattice", "lower", (needs.SIGN_READOUTS, _ON_A_LATTICE), lattice_lower)
