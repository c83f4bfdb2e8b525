"""Which directions move, where the chains hand over to the pools, and how much each draws. Any plan is valid."""

import math
from typing import Any, NamedTuple

import numpy as np

from spherenets._support.threads import seeded_map
from spherenets._support.types import Array
from spherenets.distances.method import Problem, StepAside
from spherenets.distances.mixture.budget import BUDGET, TOO_LARGE, affordable, least_effort
from spherenets.distances.mixture.mixtures import Mixture
from spherenets.distances.points import limit
from spherenets.distances.points.hypotheses import GAUSSIAN_HIDDEN
from spherenets.distances.points.last_layer import watch_for
from spherenets.distances.points.posterior_flow.chains import Chains, tuned_angles
from spherenets.distances.points.posterior_flow.likelihood import Hidden, hidden_layers
from spherenets.distances.points.posterior_flow.path import FIRST_TIME, LAST_TIME, Path
from spherenets.distances.points.posterior_flow.pools import drawn_pool, pool_cost, pooled_square

_RESOLVED = 1e-9  # of the largest variance
_MOST_POOLED = 48  # directions; in more, the Gaussians of a pool no longer overlap
_MOST_VALUES, _MOST_DOUBLES = 5000, 4e6  # of one point y, over all outputs; and of one pool
_POOL_STRATUM, _MOST_POOL_STRATA = 0.5, 12  # the former on the clock
_REPLICATES, _LEAST_MEMBERS = 40, 6  # the former at effort 1
_MOST_MEMORY, _HANDOVER_RATIO = 0.2, 1.5  # of a pool where it takes over; and between the times that are tried

_CHAIN_STRATA = 4
_LEAST_CHAINED = 16  # directions; in fewer, a pool does better
_NEGLIGIBLE = 1e-3  # times the variance beyond the first direction, over the width: far below the chains' own noise
_WIDTH_PER_DIRECTION = 7  # times the depth; in wider layers the entropy bound does better
_CHAIN_SHARE, _POOL_SHARE = 6, 0.3  # of the budget, and of what the chains cost
_LEAST_REPLICATES, _LEAST_WORK = 20, 42  # the latter of one chain, in gradients
_LEAST_STEPS, _MOST_STEPS = _LEAST_REPLICATES * 2 * _CHAIN_STRATA * _LEAST_WORK, 24_000  # the latter at effort 1
_MOST_PARAMETERS = 2.5e6  # a chain holds about 80 bytes for each


class Plan(NamedTuple):
    """Each replicate draws one pool, on the leading `pooled` directions, for all of its `strata`."""

    path: Path
    replicates: int
    members: int
    pooled: int
    strata: Array
    chains: Chains | None = None  # for the earlier times


def with_pools_alone(mixture: Mixture, effort: float) -> Plan:
    size = min(mixture.resolved(_RESOLVED), _MOST_POOLED, _MOST_VALUES // mixture.outputs)
    replicates = round(_REPLICATES * min(max(math.sqrt(effort), 0.7), 8))
    if not size or (members := _members(mixture, _path(mixture, size), BUDGET * effort / replicates)) < _LEAST_MEMBERS:
        raise StepAside(TOO_LARGE)
    return Plan(path := _path(mixture, size), replicates, members, size, _pool_strata(path, FIRST_TIME))


def with_chains(twin: Problem[Any], mixture: Mixture, effort: float, generator: np.random.Generator) -> Plan:
    """A pilot finds the handover and tunes the chains, and its draws are thrown away."""
    hidden = hidden_layers(twin, size := _chained_size(twin))
    path, cost = _path(mixture, size), _step_cost(hidden, size)
    steps = min(affordable(cost, _CHAIN_SHARE, _LEAST_STEPS, effort), max(_MOST_STEPS * effort, _LEAST_STEPS))
    more = (steps / _LEAST_STEPS) ** (1 / 3)  # longer chains cut the noise faster than more of them
    replicates, work = round(_LEAST_REPLICATES * more), round(_LEAST_WORK * more**2)
    members = max(_members(mixture, path, _POOL_SHARE * steps * cost / replicates), _LEAST_MEMBERS)

    def piloted(_: int, rng: np.random.Generator) -> Plan:
        handover, pooled = _handover(mixture, path, members, rng)
        late = Plan(path, replicates, members, pooled, _pool_strata(path, handover))
        if handover == FIRST_TIME:
            return late
        strata = path.strata(FIRST_TIME, handover, _CHAIN_STRATA)
        clocks = np.append(strata.mean(axis=1), 0.98 * strata[-1, 1])
        angles = tuned_angles(hidden, path, clocks, rng)
        return late._replace(chains=Chains(hidden, path, strata, clocks, angles, work, watch_for(twin)))

    return seeded_map(piloted, [0], generator)[0]


def effort_for_chains(problem: Problem[Any]) -> float:
    """The least at which they run. It is infinite where they cannot, or would not help."""
    if not (limit.has_layers(problem) and GAUSSIAN_HIDDEN.holds(problem)):
        return math.inf
    stack, size = limit.stack(twin := limit.twin(problem)), _chained_size(twin)
    if size < max(_LEAST_CHAINED, min(stack.hidden_widths) / stack.depth / _WIDTH_PER_DIRECTION):
        return math.inf
    hidden, watch = hidden_layers(twin, size), watch_for(twin)
    if hidden.count > _MOST_PARAMETERS or _MOST_POOLED * stack.outputs > _MOST_VALUES:
        return math.inf
    if watch.steep or watch.steady:  # a jump gives no gradient, and so few networks would be charged too much
        return math.inf
    return max(least_effort(_step_cost(hidden, size), _LEAST_STEPS, enough=0), round(_LEAST_STEPS / _MOST_STEPS, 1))


def _path(mixture: Mixture, size: int) -> Path:
    return Path(mixture.variances[:size] / mixture.variances[0], singular=mixture.width < 2 * size)


def _pool_strata(path: Path, start: float) -> Array:
    count = math.ceil((path.clock(LAST_TIME) - path.clock(start)) / _POOL_STRATUM)
    return path.strata(start, LAST_TIME, min(count, _MOST_POOL_STRATA))


def _members(mixture: Mixture, path: Path, allowed: float) -> int:
    """As many as that cost buys, and an even number."""
    sizes = [path.at(stratum.mean()).size for stratum in _pool_strata(path, FIRST_TIME)]
    size = min(len(path.variances), _MOST_POOLED)
    cost = mixture.cost + 1500 + sum(pool_cost(moving) for moving in sizes if moving <= size)
    return int(min(allowed / cost, _MOST_DOUBLES / (size**2 + 128))) // 2 * 2


def _handover(mixture: Mixture, path: Path, members: int, generator: np.random.Generator) -> tuple[float, int]:
    """The earliest time from which a pool averages over many members, and how many directions still move then."""
    whitened = drawn_pool(mixture, min(len(path.variances), _MOST_POOLED), members, generator)[0]
    time, size = LAST_TIME, 1
    while time > path.variances[-1] / 20:
        moment = path.at(path.clock(time / _HANDOVER_RATIO))
        if moment.size > _MOST_POOLED or pooled_square(whitened, moment, mixture.outputs, generator)[1] > _MOST_MEMORY:
            return time, size
        time, size = time / _HANDOVER_RATIO, moment.size
    return FIRST_TIME, size


def _chained_size(twin: Problem[Any]) -> int:
    variances, width = limit.principal(twin)[0], min(limit.stack(twin).hidden_widths)
    matters = np.cumsum(variances[::-1])[::-1] > _NEGLIGIBLE * variances[1:].sum() / width
    return int(np.count_nonzero(matters & (variances > _RESOLVED * variances[0])))


def _step_cost(hidden: Hidden, size: int) -> float:
    """Over the strata, in the last of which fewer directions move."""
    return (hidden.step_cost(size) + hidden.step_cost(size // 4)) / 2
