"""Upper bounds that need no overlap: TV <= chi / 2 and KL <= log(1 + chi^2), with wild draws paid for by convexity."""

import math
from typing import NamedTuple

import numpy as np

from spherenets._support.threads import blocks, seeded_map
from spherenets._support.types import Array
from spherenets.distances.confidence import MOST_SAMPLES, Limits, pooled, upper_limit, upper_limits
from spherenets.distances.divergence.support import FLOORED
from spherenets.distances.divergence.whitened import FULL_RANK, Whitened, sampling_method
from spherenets.distances.method import Draws, StepAside
from spherenets.distances.mixture import chi_square
from spherenets.distances.mixture.budget import draws_within, least_draws

_SHARE, _MOST_DRAWS, _GROUPS = 3.0, 100_000, 20  # of the budget; and at effort 1


class Split(NamedTuple):
    """Limits for the mixture with each wild draw replaced by the limit, and on what those draws add."""

    chi_square: float
    wild_share: float
    wild_entropy: float
    drawn: int


def _entropies(covariances: Array, outputs: int) -> Array:
    """KL(N(0, C) | N(0, I)) for each C."""
    values = np.linalg.eigvalsh(covariances)
    with np.errstate(divide="ignore"):
        return outputs / 2 * np.sum(values - 1 - np.log(values * (values > 1e-13 * values[:, -1:])), axis=1)


def _count(laws: Whitened, share: float, least: int, draws: Draws) -> int:
    cost = laws.mixture.cost + 3000 + laws.size**2 * (60 + laws.size / 2)
    count = draws_within(laws.mixture, cost, share, max(least, least_draws(cost, 64)), draws.effort)
    return min(count, max(int(_MOST_DRAWS * draws.effort), 400))


def _split(laws: Whitened, draws: Draws) -> Split:
    size, outputs, count = laws.size, laws.mixture.outputs, _count(laws, _SHARE, 2 * _GROUPS, draws)
    whole, each = np.ones((1, size)), count // _GROUPS
    pilot = np.concatenate(list(laws.covariances(int(np.clip(count // 10, 6, 200)), draws.rng))) - np.eye(size)
    inside = chi_square.within_clip(pilot)
    spread, along = chi_square.spreads(pilot * inside[:, None, None], whole, outputs)
    if inside.mean() < 0.5 or spread[0] > chi_square.MOST_SPREAD or along[0] > chi_square.MOST_SCALE_SPREAD:
        raise StepAside("the width is too small beside the number of values")
    del pilot
    pairs, shares, entropies = chi_square.Pairs(whole, np.ones(1), outputs), np.zeros(_GROUPS), np.zeros(_GROUPS)

    def group(index: int, rng: np.random.Generator) -> chi_square.Group:
        total, rest, last = np.zeros(()), 0.0, np.empty((0, size, size))
        for found in laws.covariances(each, rng):
            b = found - np.eye(size)
            wild = ~chi_square.within_clip(b)
            b[wild] = 0
            shares[index] += wild.sum() / each
            entropies[index] += _entropies(found[wild], outputs).sum() / each
            both, last, total = np.concatenate([last, b]), b[-1:], total + pairs.coordinates(b).sum(axis=0)
            rest += float(pairs.rests(both[:-1], both[1:]).sum())
        return chi_square.Group(total / each, rest / (each - 1))

    groups = seeded_map(group, range(_GROUPS), draws.rng, draws.progress)
    share, entropy = (
        upper_limit(found, draws.risk / 8) if np.isfinite(found).all() else math.inf for found in (shares, entropies)
    )
    return Split(chi_square.limit(groups, 0.75 * draws.risk), min(share, 1.0), entropy, count)


def _tv(laws: Whitened, draws: Draws) -> Limits:
    found = _split(laws, draws)
    return Limits(math.sqrt(found.chi_square) / 2 + found.wild_share + laws.chance(found.drawn), math.inf)


def _kl(laws: Whitened, draws: Draws) -> Limits:
    found = _split(laws, draws)
    tame = math.log1p(found.chi_square / max(1 - found.wild_share, 1e-9) ** 2)
    return Limits(tame + found.wild_entropy + laws.unseen_entropy(found.drawn), math.inf)


def _mean_entropy(laws: Whitened, draws: Draws) -> Limits:
    """KL <= E KL(N(0, C) | N(0, K))."""
    count = _count(laws, _SHARE / 12, 0, draws)

    def entropies(part: slice, rng: np.random.Generator) -> Array:
        found = laws.covariances(part.stop - part.start, rng)
        return np.concatenate([_entropies(covariances, laws.mixture.outputs) for covariances in found])

    found = np.concatenate(seeded_map(entropies, blocks(count, count // 16), draws.rng, draws.progress))
    if not np.isfinite(found).all():
        raise StepAside("some draws are singular in double precision")
    above = laws.entropy_within(laws.mixture.traces)
    return upper_limits(pooled(found, MOST_SAMPLES), draws.risk, above, laws.unseen_entropy(count))


FOR_TV = sampling_method("chi-square", "upper", (FULL_RANK,), _tv, 1)
FOR_KL = sampling_method("chi-square", "upper", (FULL_RANK, FLOORED), _kl, 2)
CONVEXITY = sampling_method("convexity", "upper", (FULL_RANK, FLOORED), _mean_entropy, 2)
