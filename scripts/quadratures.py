"""The laws of small networks, and their distances from a Gaussian by quadrature. No bound of spherenets enters."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import integrate, signal, special, stats

from spherenets._support.types import Array
from spherenets.distances.method import Metric
from spherenets.distances.metrics import KL, TV, W_2

Mixture = tuple[Array, Array]  # variances, and their probabilities


def scale_mixture_distance(variances: Array, masses: Array, limit: float | None = None) -> float:
    """W_2 from a mixture of centred normals to N(0, limit), by coupling quantiles. It is good to about 0.1%."""
    variances, masses = np.broadcast_arrays(variances, masses)
    deviations, masses = np.sqrt(variances[masses > 0]), masses[masses > 0]
    spread = math.sqrt(masses @ deviations**2 if limit is None else limit)
    deviations, masses = deviations[deviations > 1e-7 * spread], masses[deviations > 1e-7 * spread]
    if not masses.size:
        return spread
    x = np.geomspace(1e-3 * deviations.min(), 12 * deviations.max(), 1601)
    survival = np.array([masses @ special.ndtr(-point / deviations) for point in x]).clip(1e-300, 0.5)
    y = -special.ndtri(survival)
    at_zero = spread**2 * special.chdtr(3, y[0] ** 2)  # where the mixture has an atom
    return math.sqrt(at_zero + 2 * (x - spread * y)[1::2] ** 2 @ -np.diff(survival[::2]))


def chi_squares(freedom: Any, nodes: int = 120) -> Mixture:
    z, weights = special.roots_hermitenorm(nodes)
    z, weights = z[np.abs(z) < 8], weights[np.abs(z) < 8] / weights.sum()
    return np.nan_to_num(stats.chi2.isf(special.ndtr(-z), freedom)), weights


def relu_layer(width: int) -> Mixture:
    """With weight_var 2 and bias_var 0.1 at x = 1: C = 0.1 + (4.2 / k) chi^2_J, with J binomial."""
    active = np.arange(width + 1)[:, None]
    squares, weights = chi_squares(active)
    return 0.1 + 4.2 / width * squares, stats.binom.pmf(active, width, 0.5) * weights


def two_values(width: int, usual: float, rare: float, chance: float) -> Mixture:
    """One layer of an activation that takes two values, with weight_var 1 and no bias."""
    count = np.arange(width + 1)
    return usual**2 + (rare**2 - usual**2) * count / width, stats.binom.pmf(count, width, chance)


def avalanche(depth: int, width: int) -> Mixture:
    """The chain of the variance for step(t) + 15 step(t - 4.6), from 1.1, with weight_var 2 and bias_var 0.1.

    A neuron's square is 0, 1 or 256. The count of the last is binomial, and that of the ones is taken as normal.
    """
    grid, large = np.geomspace(0.1, 513, 800), np.arange(width + 1)
    z, weights = special.roots_hermitenorm(5)
    variances, masses = np.array([1.1]), np.ones(1)
    for _ in range(depth):
        chance, following = special.ndtr(-4.6 / np.sqrt(variances))[:, None], np.zeros(len(grid))
        share, joint = (0.5 - chance) / (1 - chance), masses[:, None] * stats.binom.pmf(large, width, chance)
        for node, weight in zip(z, weights / weights.sum(), strict=True):
            ones = (width - large) * share + node * np.sqrt((width - large) * share * (1 - share))
            place = np.interp(0.1 + 2 * (ones.clip(min=0) + 256 * large) / width, grid, np.arange(len(grid)))
            for index, part in ((np.floor(place), 1 - place % 1), (np.ceil(place), place % 1)):
                following += np.bincount(index.astype(int).ravel(), (weight * joint * part).ravel(), len(grid))
        variances, masses = grid[following > 1e-18], following[following > 1e-18]
    return variances, masses


def one_neuron(function: Callable[[Array], Array], deviation: float, breaks: Any = ()) -> Mixture:
    """Values of function(deviation Z), and their probabilities."""
    edges = np.union1d(np.linspace(-14, 14, 141), np.clip(np.divide(breaks, deviation), -14, 14))
    nodes, weights = special.roots_legendre(10)
    half = np.diff(edges)[:, None] / 2
    z = edges[:-1, None] + half * (1 + nodes)
    return function(deviation * z).ravel(), (half * weights * stats.norm.pdf(z)).ravel()


def signs_distance(width: int, power: int) -> float:
    """W_p from a normalised sum of signs to N(0, 1)."""
    edges = special.ndtri(stats.binom.cdf(np.arange(-1, width + 1), width, 0.5)).clip(-12, 12)
    total = 0.0
    for count in range(width + 1):
        z = np.linspace(edges[count], edges[count + 1], 4001)
        total += integrate.trapezoid(np.abs(z - (2 * count - width) / width**0.5) ** power * stats.norm.pdf(z), z)
    return total ** (1 / power)


def at_a_point(quantile: Callable[[Array], Array]) -> float:
    """A little below the W_2 from the normal of its variance to a symmetric law, given by its upper quantiles."""
    u = 0.5 + (np.arange(10**5) + 0.5) / (2 * 10**5)
    values = quantile(u)
    return 0.999 * math.sqrt(np.mean((values - math.sqrt(np.mean(values**2)) * special.ndtri(u)) ** 2))


def linear_sup_distance(width: int) -> float:
    """X(x) = s z . x with k s^2 ~ chi^2_k, so WF_inf is W_1 between the norms s |z| and |z|, in dimension 3."""
    (squares, weights), r = chi_squares(width), np.linspace(0, 30, 3001)
    return integrate.trapezoid(
        np.abs(stats.chi.cdf(r[:, None] / np.sqrt(squares / width), 3) @ weights - stats.chi.cdf(r, 3)), r
    )


def radial_distances(variances: Array, masses: Array, dim: int) -> dict[Metric, float]:
    """From a mixture of N(0, variance I) to the normal of the same variance. They are those between the norms' laws."""
    variances, masses = (part.ravel() for part in np.broadcast_arrays(variances, masses))
    deviations, masses = np.sqrt(variances[masses > 1e-15]), masses[masses > 1e-15]
    spread = math.sqrt(masses @ deviations**2)
    r = np.union1d(*(unit * np.linspace(1e-3, math.sqrt(dim) + 12, 1501) for unit in (spread, deviations.max())))
    own = np.array([masses @ (stats.chi.pdf(x / deviations, dim) / deviations) for x in r])
    survival = np.array([masses @ special.chdtrc(dim, (x / deviations) ** 2) for x in r]).clip(1e-300, 1)
    limit, matched = stats.chi.pdf(r, dim, scale=spread), stats.chi.isf(survival, dim, scale=spread)
    return {
        W_2: math.sqrt(integrate.trapezoid(own * (r - matched) ** 2, r)),
        TV: integrate.trapezoid(np.abs(own - limit), r) / 2,
        KL: integrate.trapezoid(
            special.xlogy(own, own) - own * stats.chi.logpdf(r, dim, scale=spread) - own + limit, r
        ),
    }


def by_quantiles(places: Array, masses: Array, quantile: Callable[[Array], Array], power: int = 2) -> float:
    """W_p from a law on many increasing atoms."""
    levels = (np.arange(200_000) + 0.5) / 200_000
    own = places[np.searchsorted(np.cumsum(masses) / masses.sum(), levels)]
    return float(np.mean(np.abs(own - quantile(levels)) ** power) ** (1 / power))


LAWS = {
    "uniform": stats.uniform(-(3**0.5), 2 * 3**0.5),
    "truncated": stats.truncnorm(-2, 2, scale=1 / stats.truncnorm(-2, 2).std()),
    "laplace": stats.laplace(scale=0.5**0.5),
    "student(9)": stats.t(9, scale=(7 / 9) ** 0.5),
    "signs": stats.rv_discrete(values=([-1, 1], [0.5, 0.5])),
}


def sum_distance(*laws: Any) -> float:
    """W_2 from a sum of independent terms to the normal of its variance, by convolution on a fine grid."""
    edges, masses = (np.arange(-15_000, 15_002) - 0.5) / 500, np.ones(1)
    for law in laws:
        masses = signal.fftconvolve(masses, np.diff(law.cdf(edges))).clip(min=0)
    places, spread = (np.arange(len(masses)) - len(masses) // 2) / 500, math.sqrt(sum(law.var() for law in laws))
    return by_quantiles(places, masses, stats.norm(scale=spread).ppf)
