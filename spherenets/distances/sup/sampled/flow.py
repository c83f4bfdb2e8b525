"""WF_inf <= int E sup |m| dtheta + both tails, where m is a chain's average, whose posterior mean is the velocity.

A chain's noise raises the supremum, and a supremum varies little. So the replicates are few and the chains long.
"""

import math
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from spherenets._support.threads import seeded_map
from spherenets._support.types import Array
from spherenets.distances.confidence import long_tailed_limit
from spherenets.distances.l2.posterior_flow import bound, plan
from spherenets.distances.l2.posterior_flow.path import BATCH, Moves, Path
from spherenets.distances.method import Draws, Problem, StepAside
from spherenets.distances.mixture.unseen import unseen_supremum
from spherenets.distances.sup.sampled.tails import ON_A_GRID, expected_size, tails_upper, typical_supremum
from spherenets.distances.sup.tails.cuts import CAN_CUT
from spherenets.networks.two_layer.harmonics.features import feature_counts
from spherenets.networks.two_layer.network import Network
from spherenets.sphere import rings

_BUDGET = 2.2e9  # operations of the final chains at effort 1
_TRIAL = 0.05  # a pilot's share of the budget
_GROWTH = 0.65  # the power of the number of harmonics by which the chains' part of the bound grows
_HASTE = 0.42  # below that for WF_2, since the chains of the high degrees then mix better
_TIMES = 4  # it runs at so many times less effort than the flow for WF_2
_LARGEST = 3  # coefficient of a variate; a larger one fits the pilot's chance
_WIDE_ANGLES = 3  # the last strata, where chains mix at once and rare neurons make the supremum vary most
_MEMORY, _FADING = 0.5, 0.95  # the share of a pilot's noise that passes for signal, and the power by which both fall


class _Stage(NamedTuple):
    """Neighbouring strata with the same moves. A replicate runs one chain here, in a stratum drawn by its share."""

    strata: list[plan.Stratum]
    shares: Array  # times the number of copies of the stage
    moves: Moves


class _Schedule(NamedTuple):
    promise: float  # without the tails
    noise: float  # the part of it that longer chains would remove
    path: Path
    stages: list[_Stage]
    batches: int


def _pilot(path: Path, effort: float, generator: np.random.Generator) -> list[plan.Trial]:
    """With one kind of move in each stratum, so that the stages are few."""
    strata = plan.first_strata(path, budget := _TRIAL * _BUDGET * effort)
    batches = 1 if plan.cost(path, strata) > 2 * budget else min(s.batches for s in strata)
    moves = [Moves(s.moves.fresh, not s.moves.fresh, s.moves.length, forgets=False) for s in strata]
    strata = [s._replace(moves=one, batches=batches) for s, one in zip(strata, moves, strict=True)]
    return plan.try_out(path, strata, generator)


def _planned(
    network: Network, path: Path, trials: list[plan.Trial], budget: float, batches: int, copies: int
) -> _Schedule:
    """By a rough model of the noise. A poor model costs tightness, not validity. The last stage has `copies`."""
    moves, last = [trial.stratum.moves for trial in trials], path.features.last
    spans, seen, noises = np.array([(t.stratum.high - t.stratum.low, max(t.signal, 0), t.noise) for t in trials]).T
    shortest = max(2 * path.width, 48)
    memories = _MEMORY * np.sqrt(shortest / np.array([one.length for one in moves]))
    signals = np.maximum(seen - memories * noises, 0) * [not trial.stuck for trial in trials]
    noises += seen - signals + 1e-300
    kinds = groupby(range(len(moves)), lambda j: (moves[j].fresh, j < len(moves) - _WIDE_ANGLES))
    groups = [list(group) for _, group in kinds]
    repeats = np.append(np.ones(len(groups) - 1, int), copies)
    costs = batches / 2 * repeats * [path.cost(moves[group[0]]) for group in groups]
    stakes = spans * noises / np.sqrt(signals + noises / 30)
    longer = (np.array([stakes[group].sum() for group in groups]) / costs) ** (2 / 3) + 1e-100
    longer = np.maximum(longer * budget / (longer @ costs), 1)
    stages, length, variance = [], 0.0, 0.0
    for group, times, count in zip(groups, longer, repeats, strict=True):
        sizes = spans[group] * np.sqrt(signals[group] + noises[group] / times**_FADING)
        chain = moves[group[0]]._replace(length=int(moves[group[0]].length * times))
        steady = spans[group] * np.sqrt(noises[group])  # a small pilot measures the noise far better than the signal
        shares = 0.3 * sizes / sizes.sum() + 0.55 * steady / steady.sum() + 0.15 / len(group)
        stages += [_Stage([trials[j].stratum for j in group], count * shares, chain)] * count
        length += sizes.sum()
        variance += math.hypot(0.3 * sizes.sum(), 1.3 * spans[group] @ np.sqrt(signals[group])) ** 2 / count
    height = typical_supremum(network.dim, last**0.5)
    promise = height * (length + 3.5 * math.sqrt(variance / (BATCH * batches)))
    promise += _errors(path, BATCH * batches * len(stages))
    return _Schedule(promise, height * (length - spans @ np.sqrt(signals)), path, stages, batches)


def _errors(path: Path, starts: int) -> float:
    kept = path.features
    return unseen_supremum(kept.spectrum, kept.kept, path.width, path.width * starts) + kept.supremum_error()


def _paths(network: Network, upper: float) -> list[int]:
    """Last degrees, falling, each with clearly fewer harmonics than the one before."""
    counts, chosen = feature_counts(network.neuron, network.dim, bound.MOST_COORDINATES), list[int]()
    for last, count in reversed(counts.items()):
        useful = expected_size(network, last) < 1.4 * upper and rings.cost(network.dim, last) < 2e6
        if useful and bound.fits(network, count) and (not chosen or count < 0.75 * counts[chosen[-1]]):
            chosen.append(last)
    return chosen


def _tuned(network: Network, path: Path, draws: Draws) -> _Schedule:
    trials = _pilot(path, draws.effort, draws.rng)
    grid = rings.cost(network.dim, path.features.last)
    each = sum(path.cost(trial.stratum.moves) for trial in trials) / 4 + 3 * BATCH * grid
    budget = _BUDGET * draws.effort * (1.5 if path.features.spectrum.complete else 1)  # with no tails to sample
    most = max(int(math.log2(budget / each)), 1)
    counts = [(2**power, 2**more) for power in range(most) for more in range(min(most - power, 4))]
    options = (_planned(network, path, trials, budget, *count) for count in counts)
    return min(options, key=lambda found: found.promise)


def _schedule(network: Network, draws: Draws) -> _Schedule:
    """A pilot on the second largest path tells which path is best, and that has its own if it is clearly better."""
    paths = [replace(bound.path_to(network, last), haste=_HASTE) for last in _paths(network, draws.sure.upper)]
    if not paths:
        raise StepAside("it would need too many harmonics, or chains too large to hold")
    if not (usable := [path for path in paths if bound.least_effort(path) / _TIMES <= draws.effort]):
        raise StepAside(f"this width needs an effort of {math.ceil(bound.least_effort(paths[-1]) / _TIMES)}")
    first = _tuned(network, usable[:2][-1], draws)

    def promise(path: Path) -> float:
        growth = (len(path.features) / len(first.path.features)) ** _GROWTH
        return first.promise + first.noise * (growth - 1) + expected_size(network, path.features.last)

    best = min(usable, key=promise)
    return first if promise(best) > 0.95 * promise(first.path) else _tuned(network, best, draws)


def _upper(problem: Problem[Network], draws: Draws) -> float:
    _, _, path, stages, batches = _schedule(problem.network, draws)
    kept, price = path.features, min(path.cost(stage.moves) for stage in stages) / BATCH / 20
    grid = rings.finest(kept.dim, kept.last, price)

    def lengths(stage: _Stage, rng: np.random.Generator) -> Array:
        chosen = rng.choice(len(stage.strata), BATCH, p=stage.shares / stage.shares.sum())
        lows, highs = np.array([(stratum.low, stratum.high) for stratum in stage.strata])[chosen].T
        theta = highs - (highs - lows) * rng.random(BATCH)
        chains = path.velocities(theta.clip(min=1e-12), stage.moves, rng, tilt=0.0, chains=1)
        coefficients = np.array([stratum.coefficients for stratum in stage.strata])[chosen].clip(-_LARGEST, _LARGEST)
        coefficients[:, 1:] *= stage.moves.fresh  # at small angles the variates gain little, and have long tails
        found = np.zeros((BATCH, len(grid.degrees)))
        found[:, kept.rows] = np.einsum("rvd,vdr->rd", coefficients, chains[:, :, 0])
        return (highs - lows) / stage.shares[chosen] * grid.suprema(found)

    parts = np.reshape(seeded_map(lengths, stages * batches, draws.rng, draws.progress), (batches, len(stages), BATCH))
    coupled = long_tailed_limit(parts.sum(axis=1).ravel(), draws.risk / 2) + _errors(path, parts.size)
    return coupled + tails_upper(problem, kept.last, draws.risk / 2, draws)


FLOW = replace(bound.POSTERIOR_FLOW, needs=(ON_A_GRID, *bound.POSTERIOR_FLOW.needs, *CAN_CUT), compute=_upper)
