"""Both divergences are convex, so their mean over even mixtures of sampled Gaussians bounds the truth.

Each mixture has a known density q. The integral of |q - p| / 2, or of q log(q / p) - q + p, is sampled half from q and
half from a wide Gaussian, which reaches the tails that carry it. The first half favours the components that are far
from the limit, as a few of those may carry it all.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from spherenets._support.threads import blocks, seeded_map
from spherenets._support.types import Array
from spherenets.distances.confidence import Limits, upper_limit
from spherenets.distances.divergence.support import FLOORED
from spherenets.distances.divergence.whitened import FULL_RANK, Whitened, rank, sampling_method
from spherenets.distances.method import Draws, Need, StepAside
from spherenets.distances.mixture.budget import BUDGET, TOO_LARGE

_NAME = "sampled mixtures"
_MOST_VALUES = 24  # in more dimensions, sampled components no longer overlap
_REPLICATES, _POINTS = 32, 256  # the latter from each half
_SHARE, _LEAST_COMPONENTS, _MOST_COMPONENTS = 2.0, 16, 20_000
_SINGULAR = 1e-13  # of a component's largest eigenvalue


def _variation(log_q: Array, log_p: Array) -> Array:
    return np.abs(np.exp(log_q) - np.exp(log_p)) / 2


def _entropy(log_q: Array, log_p: Array) -> Array:
    return np.exp(log_q) * (log_q - log_p) - np.exp(log_q) + np.exp(log_p)


def _replicate(
    integrand: Callable[[Array, Array], Array], covariances: Array, outputs: int, rng: np.random.Generator
) -> tuple[float, float]:
    """The integral over the components that have a density, and the share of the others."""
    values, vectors = np.linalg.eigh(covariances)
    regular = values[:, 0] > _SINGULAR * values[:, -1] + 1e-100
    if not regular.any():
        return 0.5, 1.0
    values, vectors, size = values[regular], vectors[regular], values.shape[1]
    gaps = np.sum(np.abs(values - 1 - np.log(values)), axis=1) + 1e-300
    favoured = (1 / len(values) + gaps / gaps.sum()) / 2
    wide, chosen = 1 + 3 / math.sqrt(size * outputs), rng.choice(len(values), size=_POINTS, p=favoured)
    z = rng.standard_normal((2, _POINTS, size, outputs))
    points = np.concatenate([math.sqrt(wide) * z[0], vectors[chosen] * np.sqrt(values[chosen])[:, None] @ z[1]])
    scatter, squares = (points @ points.mT).reshape(len(points), -1), np.sum(points**2, axis=(1, 2))
    precisions = ((vectors / values[:, None]) @ vectors.mT).reshape(len(values), -1)
    volumes = outputs * np.log(values).sum(axis=1)
    parts = blocks(len(points), 200_000 // len(values))
    shares = np.column_stack([np.full(len(values), 1 / len(covariances)), favoured])

    def log_densities(part: slice) -> Array:
        each = (scatter[part] @ precisions.T + volumes) / -2
        largest = each.max(axis=1, keepdims=True)
        return largest + np.log(np.exp(each - largest) @ shares)

    log_q, log_favoured = np.concatenate([log_densities(part) for part in parts]).T
    log_wide = -(squares / wide + size * outputs * math.log(wide)) / 2
    proposal = np.logaddexp(log_favoured, log_wide) - math.log(2)
    found = integrand(log_q - proposal, -squares / 2 - proposal)
    return float(found.mean()), float(np.mean(~regular))


def _sample(integrand: Callable[[Array, Array], Array], laws: Whitened, draws: Draws) -> tuple[Array, Array, int]:
    replicates = round(_REPLICATES * min(max(math.sqrt(draws.effort), 0.75), 8))
    cost = laws.mixture.cost + 2000 + 150 * laws.size**2 + 2 * _POINTS * (15 + laws.size**2 / 8)
    components = int(min(_SHARE * BUDGET * draws.effort / replicates / cost, _MOST_COMPONENTS))
    if components < _LEAST_COMPONENTS:
        raise StepAside(TOO_LARGE)

    def replicate(_: int, rng: np.random.Generator) -> tuple[float, float]:
        return _replicate(integrand, np.concatenate(list(laws.covariances(components, rng))), laws.mixture.outputs, rng)

    integrals, singular = np.transpose(seeded_map(replicate, range(replicates), draws.rng, draws.progress))
    return integrals, singular, replicates * components


def _tv(laws: Whitened, draws: Draws) -> Limits:
    integrals, singular, count = _sample(_variation, laws, draws)
    return Limits(upper_limit(integrals + singular / 2, draws.risk) + laws.chance(count), math.inf)


def _kl(laws: Whitened, draws: Draws) -> Limits:
    integrals, singular, count = _sample(_entropy, laws, draws)
    if singular.any():
        raise StepAside("some draws are singular in double precision")
    return Limits(upper_limit(integrals, draws.risk) + laws.unseen_entropy(count), math.inf)


_FEW = Need(f"at most {_MOST_VALUES} values", lambda p: rank(p) * p.network.outputs <= _MOST_VALUES)
FOR_TV = replace(sampling_method(_NAME, "upper", (_FEW, FULL_RANK), _tv, 1), sharpens=True)
FOR_KL = replace(sampling_method(_NAME, "upper", (_FEW, FULL_RANK, FLOORED), _kl, 2), sharpens=True)
