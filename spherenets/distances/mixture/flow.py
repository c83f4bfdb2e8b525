"""The mixture flow: move the limit to every Gaussian of a sampled mixture at once, and pay for the mean velocity.

With T_j the optimal map from K to C_j and X_t = Z + t (T_j - I) Z, Benamou and Brenier give
W_2^2 <= int_0^1 E |E[(T_j - I) Z | X_t]|^2 dt. W_2^2 is convex, so the mean over sampled mixtures bounds the truth.
"""

import numpy as np

from spherenets._support.threads import blocks
from spherenets._support.types import Array
from spherenets.distances.mixture.mixtures import Mixture

_TIMES = 4  # strata of t


def draws_for(size: int) -> int:
    """Draws of (j, Z) at each time. In more dimensions the squared velocity varies less."""
    return 384 if size <= 3 else 192 if size <= 12 else 64


def flow_cost(mixture: Mixture, size: int) -> float:
    """Of one component."""
    return mixture.cost + 1500 + 100 * size**2 + _TIMES * (300 + size**3 / 5 + draws_for(size) * (3 + size**2 / 8))


def flow_square(
    covariances: Array, variances: Array, outputs: int, generator: np.random.Generator, means: Array | None = None
) -> float:
    """An unbiased estimate of the flow's cost from N(0, diag(variances)) to the even mixture of N(means, covariances).

    `means` has shape (components, coordinates, outputs). Component j then moves by t mu_j as well.
    """
    size, roots = len(variances), np.sqrt(variances)
    scale = np.outer(roots, roots)
    squares, bases = np.linalg.eigh(covariances * scale / variances[0] ** 2)
    maps = (bases * np.sqrt(np.maximum(squares, 0))[:, None]) @ bases.mT * (variances[0] / scale)
    stretches, axes = np.linalg.eigh(maps)
    stretches = np.maximum(stretches, 0)
    # An extreme component shows its cost only if a point is drawn from it. So half are chosen by their own cost.
    own = np.einsum("jab,jb,a->j", axes**2, (stretches - 1) ** 2, outputs * variances) + 1e-100 * variances[0]
    own += 0 if means is None else np.sum(means**2, axis=(1, 2))
    costs, odds = [], (1 + own / own.mean()) / 2
    for time in (np.arange(_TIMES) + generator.random(_TIMES)) / _TIMES:
        growth = 1 + time * (stretches - 1)
        inverses = (axes / growth[:, None]) @ axes.mT
        velocities = ((axes * ((stretches - 1) / growth)[:, None]) @ axes.mT).reshape(len(axes), -1)
        whitening = inverses / roots[:, None]
        precisions = (whitening.mT @ whitening).reshape(len(axes), -1)
        log_volumes = outputs * np.log(growth).sum(axis=1)
        chosen = generator.choice(len(axes), draws_for(size), p=odds / odds.sum())
        start = roots[:, None] * generator.standard_normal((len(chosen), size, outputs))
        points = axes[chosen] @ (growth[chosen, :, None] * (axes[chosen].mT @ start))
        if means is not None:
            points += time * means[chosen]
            pulls = (time * precisions.reshape(-1, size, size) @ means).reshape(len(axes), -1)
            log_volumes += time / 2 * np.sum(pulls * means.reshape(len(axes), -1), axis=1)
            drifts = (means - time * velocities.reshape(-1, size, size) @ means).reshape(len(axes), -1)
        scatter = -(points @ points.mT).reshape(len(chosen), -1) / 2
        for part in blocks(len(chosen), max(32, 200_000 // len(axes))):
            weights = scatter[part] @ precisions.T
            weights -= log_volumes
            if means is not None:
                weights += points[part].reshape(len(weights), -1) @ pulls.T
            weights -= weights.max(axis=1, keepdims=True)
            np.exp(np.maximum(weights, -300, out=weights), out=weights)  # denormal numbers are slow
            totals = weights.sum(axis=1, keepdims=True)
            speeds = (weights @ velocities / totals).reshape(-1, size, size) @ points[part]
            if means is not None:
                speeds += (weights @ drifts / totals).reshape(speeds.shape)
            costs.append(np.sum(speeds**2, axis=(1, 2)) / odds[chosen[part]])
    return float(np.concatenate(costs).mean())
