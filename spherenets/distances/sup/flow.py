"""WF_inf <= int E sup |m| dtheta + both tails, where m is a chain's average, whose posterior mean is the velocity."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spherenets._support.threads import seeded_map
from spherenets._support.types import Array
from spherenets.distances.confidence import upper_limit
from spherenets.distances.l2.posterior_flow import bound, plan
from spherenets.distances.l2.posterior_flow.path import BATCH, Path
from spherenets.distances.method import Draws, Problem, StepAside
from spherenets.distances.mixture.unseen import unseen_supremum
from spherenets.distances.sup.sampled_tails import ON_A_GRID, expected_size, tails_upper, typical_supremum
from spherenets.distances.sup.stein import CAN_CUT
from spherenets.networks.two_layer.harmonics.features import feature_counts
from spherenets.networks.two_layer.network import Network
from spherenets.sphere import rings

_TIMES = 4  # the budget of the flow for WF_2, which shares its effort with more methods
_BUDGET = _TIMES * bound.BUDGET
_TRIAL, _ESTIMATE, _TRIES = 0.06, 0.75, 3  # shares of the budget, and paths
_LEAST_BATCHES = 2  # of each stratum


class _Schedule(NamedTuple):
    promise: float
    path: Path
    strata: list[plan.Stratum]
    batches: int


def _planned(network: Network, path: Path, effort: float, generator: np.random.Generator) -> _Schedule:
    """A supremum varies less than a square, so the replicates are few and the chains long."""
    trials = plan.try_out(path, plan.first_strata(path, _TRIAL * _BUDGET * effort), generator)
    batches, last = max(_LEAST_BATCHES, round(_LEAST_BATCHES * effort**0.5)), path.features.last
    spans, signals, noises = np.array(
        [(t.stratum.high - t.stratum.low, max(t.signal, 0), t.noise / 2) for t in trials]
    ).T
    costs = batches * np.array([path.cost(trial.stratum.moves) for trial in trials])
    stakes = spans * noises / np.sqrt(signals + noises / 4 + 1e-300)
    longer = np.sqrt(stakes / costs) + 1e-100
    longer = np.maximum(longer * _ESTIMATE * _BUDGET * effort / (longer @ costs), 1)
    strata = [
        t.stratum._replace(moves=t.stratum.moves._replace(length=int(t.stratum.moves.length * times)))
        for t, times in zip(trials, longer, strict=True)
    ]
    length = spans @ np.sqrt(signals + noises / longer**0.8) * typical_supremum(network.dim, last**0.5)
    return _Schedule(length + expected_size(network, last), path, strata, batches)


def _paths(network: Network, upper: float) -> list[int]:
    """Last degrees, falling, each with clearly fewer harmonics than the one before."""
    counts, chosen = feature_counts(network.neuron, network.dim, bound.MOST_COORDINATES), list[int]()
    for last, count in reversed(counts.items()):
        useful = expected_size(network, last) < upper and rings.cost(network.dim, last) < 2e6
        if useful and bound.fits(network, count) and (not chosen or count < 0.75 * counts[chosen[-1]]):
            chosen.append(last)
    return chosen


def _upper(problem: Problem[Network], draws: Draws) -> float:
    network, plans = problem.network, list[_Schedule]()
    paths = [bound.path_to(network, last) for last in _paths(network, draws.sure.upper)]
    if not paths:
        raise StepAside("it would need too many harmonics, or chains too large to hold")
    for path in [path for path in paths if bound.least_effort(path) / _TIMES <= draws.effort][:_TRIES]:
        if plans and expected_size(network, path.features.last) > min(found.promise for found in plans):
            break
        plans.append(_planned(network, path, draws.effort, draws.rng))
    if not plans:
        raise StepAside(f"this width needs an effort of {math.ceil(bound.least_effort(paths[-1]) / _TIMES)}")
    _, path, strata, batches = min(plans, key=lambda found: found.promise)
    kept, grid = path.features, rings.rings(network.dim, path.features.last)

    def lengths(stratum: plan.Stratum, rng: np.random.Generator) -> Array:
        theta = stratum.high - (stratum.high - stratum.low) * rng.random(BATCH)
        chains = path.velocities(theta.clip(min=1e-12), stratum.moves, rng, tilt=0.0)
        found = np.zeros((BATCH, len(grid.degrees)))
        found[:, kept.rows] = np.einsum("vd,vdcr->rd", stratum.coefficients, chains) / 2
        return (stratum.high - stratum.low) * grid.suprema(found)

    parts = np.reshape(seeded_map(lengths, strata * batches, draws.rng, draws.progress), (batches, len(strata), BATCH))
    drawn = network.width * BATCH * batches * len(strata)
    errors = unseen_supremum(kept.spectrum, kept.kept, network.width, drawn) + math.sqrt(len(kept)) * kept.error
    coupled = upper_limit(parts.sum(axis=1).ravel(), draws.risk / 2) + errors
    return coupled + tails_upper(problem, kept.last, draws.risk / 2, draws)


FLOW = replace(bound.POSTERIOR_FLOW, needs=(ON_A_GRID, *bound.POSTERIOR_FLOW.needs, *CAN_CUT), compute=_upper)
