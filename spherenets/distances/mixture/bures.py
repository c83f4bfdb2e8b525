"""W_2^2 <= E Bures(C, K)^2, by coupling each Gaussian of the mixture to the limit."""

import numpy as np

from spherenets._support.threads import blocks, seeded_map
from spherenets._support.types import Array, Progress
from spherenets.distances.confidence import Limits, upper_limits
from spherenets.distances.mixture.mixtures import Mixture

LEAST_DRAWS = 48  # for a confidence limit


def bures_cost(mixture: Mixture) -> float:
    size = len(mixture.variances)
    return mixture.cost + 2000 + size * min(size, mixture.width) * (60 + min(size, mixture.width) / 4)


def bures_square(
    mixture: Mixture, count: int, risk: float, generator: np.random.Generator, progress: Progress | None = None
) -> Limits:
    """Upper confidence limits on the mean of tr C + tr K - 2 |F K^(1/2)|_nuclear, over all outputs."""
    total, roots = mixture.variances.sum(), np.sqrt(mixture.variances)

    def squares(factors: Array) -> Array:
        trace = np.sum(factors**2, axis=(1, 2))
        return (trace + total) * (1 + 1e-14 * len(roots)) - 2 * np.linalg.svdvals(factors * roots).sum(axis=1)

    drawn = seeded_map(
        lambda part, rng: mixture.map(squares, part.stop - part.start, rng),
        blocks(count, count // 16),
        generator,
        progress,
    )
    found = upper_limits(np.concatenate(drawn), risk, mixture.traces + total, mixture.unseen(count))
    return found.map(lambda square: mixture.outputs * max(square, 0.0))
