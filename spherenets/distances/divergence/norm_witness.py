"""Lower bounds from a step function g of the whitened squared norm.

TV >= E g(X) - E g(G) for 0 <= g <= 1, and KL >= E g(X) - log E exp g(G). The squared norm is s chi^2, where s is the
mean square of F along a uniform direction. So only s is sampled.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from spherenets._support.threads import blocks, seeded_map
from spherenets._support.types import Array
from spherenets.distances.confidence import MOST_SAMPLES, Limits, lower_limits, pooled
from spherenets.distances.divergence.whitened import Whitened, sampling_method
from spherenets.distances.method import Draws
from spherenets.distances.mixture.budget import draws_within, least_draws

_EDGES = np.linspace(-4.5, 4.5, 31)  # as quantiles of a normal
_SHARE, _LEAST_DRAWS, _MOST_DRAWS = 1.0, 64, 100_000  # of the budget; and at effort 1
_ORDINARY = 2  # of tr C / size
_GROUPS, _MOST_PILOT, _MOST_OUTPUTS = 200, 20_000, 64


class Steps(NamedTuple):
    """g between consecutive edges, and what is taken from its mean."""

    heights: Array
    offset: float


def _indicator(network: Array, limit: Array) -> Steps:
    heights = 1.0 * (network > limit)
    return Steps(heights, heights @ limit)


def _log_ratio(network: Array, limit: Array) -> Steps:
    heights = np.log(np.maximum(network / limit, 1e-3))
    return Steps(heights, math.log1p(np.expm1(heights) @ limit))


def _lower(fit: Callable[[Array, Array], Steps], laws: Whitened, draws: Draws) -> Limits:
    mixture, size = laws.mixture, laws.size
    outputs = min(mixture.outputs, _MOST_OUTPUTS)
    freedom, directions = size * outputs, 1 if size == 1 else int(np.clip(mixture.cost / 1e4, 2, 256))
    edges = special.chdtri(freedom, special.ndtr(-_EDGES))
    cost = mixture.cost + directions * (4000 + size * outputs * (8 + size / 8))
    count = draws_within(mixture, cost, _SHARE, least_draws(cost, _LEAST_DRAWS), draws.effort)
    count = min(count, max(int(_MOST_DRAWS * draws.effort), 400))

    def scales(factors: Array, rng: np.random.Generator) -> Array:
        """s for each direction, and then its mean over all directions."""
        z = rng.standard_normal((len(factors), size, directions * outputs))
        images, lengths = (np.sum(x**2, axis=1).reshape(len(z), directions, -1).sum(axis=2) for x in (factors @ z, z))
        return np.column_stack([images / lengths, np.sum(factors**2, axis=(1, 2)) / size])

    def draw(number: int, rng: np.random.Generator) -> Array:
        return mixture.map(lambda factors: scales(factors, rng), number, rng)

    def masses(s: Array) -> Array:
        return np.diff(special.chdtr(freedom, edges / np.maximum(s, 1e-200)[..., None]), prepend=0, append=1)

    limit, slope = masses(np.ones(())), (masses(np.array(1 + 1e-5)) - masses(np.array(1 - 1e-5))) / 2e-5
    # The term linear in s has a known mean, but swamps the rest once s leaves the bulk of chi^2.
    linear, unbiased = 0.0, False

    def bins(found: Array) -> Array:
        """Given C, s has the mean in the last column. Where that is large it is left alone, so the term is bounded."""
        s, mean = found[:, :-1], found[:, -1]
        excess = s.mean(axis=1) - 1 if unbiased else (s.mean(axis=1) - mean) * (mean < _ORDINARY)
        return masses(s).mean(axis=1) - linear * np.outer(excess, slope)

    tried = int(np.clip(count // 3, 8, _MOST_PILOT))
    pilot = np.concatenate(
        seeded_map(lambda part, rng: draw(part.stop - part.start, rng), blocks(tried, math.ceil(tried / 8)), draws.rng)
    )
    linear = float(np.std(pilot[:, :-1]) * math.sqrt(freedom / 2) < 0.5)
    unbiased = bool(linear and mixture.unbiased and laws.hidden < 1)  # or rare neurons could carry E C = I
    estimate = bins(pilot)
    if not unbiased and linear:  # a shift of the mean scale that the pilot cannot tell from 0 is left out
        shift = pilot[:, -1] - 1
        estimate -= slope * shift.mean() * min(1, 9 * shift.var() / len(shift) / (shift.mean() ** 2 + 1e-300))
    steps, groups = fit(estimate.mean(axis=0), limit), min(_GROUPS, count)

    def group(_: int, rng: np.random.Generator) -> Array:
        return pooled(bins(draw(count // groups, rng)) @ steps.heights, MOST_SAMPLES // groups)

    gaps = np.concatenate(seeded_map(group, range(groups), draws.rng, draws.progress)) - steps.offset
    lean, floor = linear * abs(slope @ steps.heights), float(steps.heights.min()) - steps.offset
    rare = np.ptp(steps.heights) * laws.chance(count)
    if unbiased:  # |s - 1| <= tr C + 1
        found = lower_limits(
            gaps, draws.risk, lean * (mixture.traces + 1) - min(floor, 0), rare + lean * laws.unseen(count)
        )
    else:
        found = lower_limits(gaps, draws.risk, floor - lean * _ORDINARY * size * (size > 1), rare)
    return found.map(lambda gap: gap - 1e-13)


FOR_TV = sampling_method("norm witness", "lower", (), lambda laws, draws: _lower(_indicator, laws, draws), 1)
FOR_KL = sampling_method("norm witness", "lower", (), lambda laws, draws: _lower(_log_ratio, laws, draws), 2)
