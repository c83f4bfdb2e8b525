"""The entropy bound: W_2 <= int (-d KL / dt)^(1/2) dt along the limit's Langevin diffusion, and KL <= log(1 + chi^2).

It needs pairs of draws only, and no overlap between them. A pilot chooses the start, the weights and the bins.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from spherenets._support.threads import blocks, seeded_map
from spherenets._support.types import Array
from spherenets.distances.confidence import Limits, upper_limit
from spherenets.distances.method import Draws, StepAside
from spherenets.distances.mixture import chi_square
from spherenets.distances.mixture.budget import draws_within, unseen
from spherenets.distances.mixture.mixtures import Mixture

_SHARE, _MOST_DRAWS = 4.0, 20_000  # of the budget; and at effort 1
_GROUPS, _LEAST_PILOT, _MOST_PILOT = 20, 8, 96
_BINS = 10  # they leave a fifth of the variance of the scale
_RESOLVED = 1e-9  # of the largest variance; smaller directions are drawn independently
_TIME_RATIO = 2.5  # a finer grid gains under 2%
_WORTHWHILE = 0.75  # of the Bures bound; the promise leaves out part of the noise
_HELD = 2.5e7  # doubles, of the pilot and of the groups' means


class Chain(NamedTuple):
    """W_2^2 <= length sum_i weights_i KL(times_i), by Cauchy-Schwarz and summation by parts."""

    times: Array
    weights: Array
    length: float


def chain_for(times: Array, entropies: Array) -> Chain:
    """Good for about these entropies. The largest variance is 1, so Talagrand's inequality is a last step of 2."""
    steps = np.append(np.diff(times), 2.0)
    falls = np.maximum(entropies - np.append(entropies[1:], 0), 1e-12 * entropies[0] + 1e-200)
    rising = np.minimum.accumulate(np.sqrt(steps / falls)[::-1])[::-1]
    return Chain(times, np.diff(rising, prepend=0), float(np.sum(steps / rising)))


class Pilot(NamedTuple):
    promise: float
    centres: Array  # for each bin, its own Gaussian's variances over the limit's
    start: float
    chain: Chain
    guess: Array  # of chi^2 at each time: the logarithm is replaced by its tangent there


def entropy_upper(mixture: Mixture, draws: Draws) -> Limits:
    """An asymptotic limit on W_2^2. Its draws come in pairs, whose terms have too wide a range for betting."""
    size, unit, outputs = mixture.resolved(_RESOLVED), mixture.variances[0], mixture.outputs
    variances = mixture.variances[:size] / unit
    live = np.sum(np.outer(_times(variances), 1 / variances) < 10, axis=1)
    cost = mixture.cost + chi_square.pair_cost(live) + 8000 + size**2 * (250 + size / 1.5)
    count = min(
        draws_within(mixture, cost, _SHARE, 2 * _GROUPS, draws.effort), max(int(_MOST_DRAWS * draws.effort), 400)
    )
    tried = int(np.clip(min(count // 6, _HELD / size**2), _LEAST_PILOT, _MOST_PILOT))
    pilot = seeded_map(
        lambda part, rng: mixture.leading(size, part.stop - part.start, rng)[0] / unit, blocks(tried, 4), draws.rng
    )
    plan = _best_plan(np.concatenate(pilot), variances, outputs, count)
    del pilot

    bins, roots, ceilings = len(plan.centres), np.sqrt(plan.centres * variances), plan.centres.max(axis=1)
    tangents = plan.chain.weights / (1 + plan.guess)
    pairs, sets = chi_square.Pairs(_decays(plan.chain.times, variances), tangents, outputs), count // (_GROUPS * bins)
    costs, rests = np.zeros(_GROUPS), np.zeros(_GROUPS)

    def group(index: int, rng: np.random.Generator) -> chi_square.Group:
        total, rest, last = np.zeros(()), 0.0, np.empty((0, size, size))
        for part in blocks(sets, 100_000 // (bins * size**2)):
            found, left_out = mixture.leading(size, (part.stop - part.start) * bins, rng)
            found = _binned(found / unit, variances, bins)
            own = np.tile(roots, (len(found) // bins, 1))
            b, moved = _started(found, own, _decays(np.array([plan.start]), variances)[0])
            costs[index] += moved.sum() / (sets * bins)
            rests[index] += left_out * (part.stop - part.start) / sets
            total = total + pairs.coordinates(b).reshape(-1, bins, size * (size + 1) // 2).sum(axis=0)
            both, last = np.concatenate([last, b]), b[-bins:]
            rest += float(np.sum(pairs.rests(both[:-bins], both[bins:]).reshape(-1, bins) * ceilings))
        return chi_square.Group((total * np.sqrt(ceilings / bins)[:, None] / sets).ravel(), rest / (bins * (sets - 1)))

    groups = seeded_map(group, range(_GROUPS), draws.rng, draws.progress)
    offset = ceilings.mean() * plan.chain.weights @ (np.log1p(plan.guess) - plan.guess / (1 + plan.guess))
    flowed = math.sqrt(plan.chain.length * (offset + chi_square.limit(groups, 0.8 * draws.risk)))
    before = math.sqrt(outputs * max(upper_limit(costs, 0.1 * draws.risk), 0))
    apart = max(upper_limit(rests, 0.1 * draws.risk), 0) + unseen(mixture, count)
    square = unit * (before + flowed + _between_bins(plan.centres, variances, outputs)) ** 2 + outputs * apart
    return Limits(square, math.inf)


def _times(variances: Array) -> Array:
    return np.append(0, variances[-1] / 8 * _TIME_RATIO ** np.arange(math.log(16 / variances[-1], _TIME_RATIO) + 1))


def _decays(times: Array, variances: Array) -> Array:
    """diag R^2 at each time."""
    return np.exp(-np.minimum(2 * np.outer(times, 1 / variances), 200))


def _scales(covariances: Array, variances: Array) -> Array:
    return np.mean(np.diagonal(covariances, axis1=1, axis2=2) / variances, axis=1)


def _binned(covariances: Array, variances: Array, bins: int) -> Array:
    """Each run of `bins` draws, in the order of scale. Every rank then has probability exactly 1 / bins."""
    order = np.argsort(_scales(covariances, variances).reshape(-1, bins), axis=1, kind="stable")
    return covariances[(order + np.arange(0, len(covariances), bins)[:, None]).ravel()]


def _whitened(covariances: Array, roots: Array) -> Array:
    return covariances / (roots[:, :, None] * roots[:, None]) - np.eye(roots.shape[1])


def _started(covariances: Array, roots: Array, decay: Array) -> tuple[Array, Array]:
    """B at the start, and the squared Bures distance from each C to that image."""
    b, costs = _whitened(covariances, roots) * np.sqrt(np.outer(decay, decay)), np.zeros(len(covariances))
    outside = ~chi_square.within_clip(b)
    b[outside] = chi_square.clipped(b[outside])
    if (moved := outside | (decay[-1] < 1)).any():
        factors = roots[moved, :, None] * np.linalg.cholesky(b[moved] + np.eye(len(decay)))
        traces = np.trace(covariances[moved], axis1=1, axis2=2) + np.sum(factors**2, axis=(1, 2))
        squares = np.linalg.eigvalsh(factors.mT @ covariances[moved] @ factors)
        overlap = np.sqrt(np.maximum(squares - 1e-15 * len(decay) ** 0.5 * squares[:, -1:], 0)).sum(axis=1)
        costs[moved] = traces * (1 + 1e-14) - 2 * overlap
    return b, costs


def _between_bins(centres: Array, variances: Array, outputs: int) -> float:
    """The same bound, in closed form, from the even mixture of the bins' Gaussians to the limit."""
    if len(centres) == 1:
        return 0.0
    chain = _times(variances)
    excesses = (centres - 1) * _decays(chain, variances)[:, None]
    logs = -outputs / 2 * np.log1p(-excesses[:, None] * excesses[:, :, None]).sum(axis=-1)
    entropies = (special.logsumexp(logs, axis=(1, 2)) - 2 * math.log(len(centres))).clip(min=0) + 1e-15
    best = chain_for(chain, entropies)
    return math.sqrt(best.length * best.weights @ entropies)


def _centres(pilot: Array, variances: Array) -> Array:
    """Each direction follows the scale by its own slope, at the mean order statistics of a normal."""
    scales, ratios = _scales(pilot, variances), np.diagonal(pilot, axis1=1, axis2=2) / variances
    slopes = (scales - scales.mean()) @ (ratios - ratios.mean(axis=0)) / (len(pilot) * scales.std() + 1e-300)
    centres = np.exp(np.outer(special.ndtri((np.arange(_BINS) + 0.625) / (_BINS + 0.25)), slopes.clip(-1, 1)))
    return (centres / centres.mean(axis=0)).clip(max=1 + chi_square.CLIP)


def _best_plan(pilot: Array, variances: Array, outputs: int, count: int) -> Pilot:
    size, options = len(variances), [np.ones((1, len(variances)))]
    if count >= 2 * _GROUPS * _BINS and len(pilot) >= 2 * _BINS and _GROUPS * _BINS * size**2 / 2 < _HELD:
        options.append(_centres(pilot, variances))
    plans, sums = [], 2 * np.add.outer(variances, variances)
    for centres in options:
        used = _binned(pilot[: len(pilot) // len(centres) * len(centres)], variances, len(centres))
        roots = np.tile(np.sqrt(centres * variances), (len(used) // len(centres), 1))
        a, between, worse = _whitened(used, roots), _between_bins(centres, variances, outputs), 0
        few = a[:: max(1, len(a) * size**2 // 400_000)]  # the cost of the start varies little when size is large
        grid, mine = _times(variances), []
        every = np.sort(np.concatenate([grid, grid[1:] * _TIME_RATIO**0.5]))
        spread, along = chi_square.spreads(a, _decays(every, variances), outputs)
        for start in every[(spread <= chi_square.MOST_SPREAD) & (along <= chi_square.MOST_SCALE_SPREAD)]:
            decay = _decays(np.array([start]), variances)[0]
            moved = few - chi_square.clipped(few * np.sqrt(np.outer(decay, decay)))
            before = math.sqrt(outputs * np.mean(np.sum(moved**2 * np.outer(variances, variances) / sums, axis=(1, 2))))
            times = np.append(start, grid[grid > 1.5 * start])
            found = np.interp(times, every, spread)
            # The exponent's mean square, and the noise of its mean over all pairs
            guess = found**2 + 5 * found * len(centres) ** 0.5 / count
            chain = chain_for(times - start, guess)
            promise = before + math.sqrt(chain.length * chain.weights @ guess) + between
            mine.append(Pilot(promise, centres, start, chain, guess))
            if (worse := (worse + 1) * (promise > min(plan.promise for plan in mine))) == 2:
                break
        plans += mine
    bures = outputs * np.mean([np.sum((c - np.diag(variances)) ** 2 / sums) for c in pilot])
    if not plans or (best := min(plans, key=lambda plan: plan.promise)).promise > _WORTHWHILE * math.sqrt(bures):
        raise StepAside("with so many directions beside the width, it would not beat the Bures bound")
    return best
