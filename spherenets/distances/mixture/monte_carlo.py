"""How the Monte Carlo bounds on a Gaussian mixture share their work."""

import math
from collections.abc import Callable

import numpy as np

from spherenets._support.threads import blocks, seeded_map
from spherenets._support.types import Array
from spherenets.distances.confidence import MOST_SAMPLES, Limits, lower_limits, pooled, upper_limit
from spherenets.distances.method import Draws, StepAside
from spherenets.distances.mixture import witness
from spherenets.distances.mixture.budget import BUDGET, RARE, TOO_LARGE, draws_within, least_draws, unseen
from spherenets.distances.mixture.bures import LEAST_DRAWS, bures_cost, bures_square
from spherenets.distances.mixture.flow import flow_cost, flow_square
from spherenets.distances.mixture.marginal_witness import fit_potential
from spherenets.distances.mixture.mixtures import Mixture

MOST_COORDINATES = 48  # that the flow moves; in more, sampled components no longer overlap
WITNESS_COORDINATES, MARGINALS = 24, 16  # the leading directions that the two witnesses see
_REPLICATES = 48  # enough for a confidence limit; more would leave each too few components
_BURES_DRAWS = 4000  # at effort 1; its error is then about 1%
_USELESS = 1e6  # times the limit's variance
_LEAST_WITNESS_DRAWS = 400  # two to a group
_LEAST_VARIANCE = 1e-5  # beside the largest; below it the maps between covariances are inaccurate
_MOST_DOUBLES, _MOST_VALUES = 4e6, 5000  # of one replicate's covariances, and of one point of the flow


def bures_draws(mixture: Mixture, effort: float) -> int:
    """How many the effort allows."""
    return int(min(_BURES_DRAWS, BUDGET / 4 / bures_cost(mixture)) * effort)


def pilot_traces(mixture: Mixture, generator: np.random.Generator) -> Array:
    """Draws of tr C, which show how heavy the mixture's tail is."""
    count = int(np.clip(BUDGET / 16 / mixture.cost, 16, 1000))
    return seeded_map(
        lambda size, rng: mixture.map(lambda f: np.sum(f**2, axis=(1, 2)), size, rng), [count], generator
    )[0]


def draws_needed(mixture: Mixture, generator: np.random.Generator) -> int:
    """A mean is near normal only once the draws far outnumber the squared skew."""
    traces = pilot_traces(mixture, generator)
    if traces.std() <= 1e-12 * traces.mean():
        return 0
    return int(40 * np.mean(((traces - traces.mean()) / traces.std()) ** 3) ** 2)


def bures_upper(mixture: Mixture, draws: Draws) -> Limits:
    cost = bures_cost(mixture)
    least = least_draws(cost, LEAST_DRAWS)
    if least == LEAST_DRAWS:
        least = max(least, draws_needed(mixture, draws.rng))
    count = max(bures_draws(mixture, draws.effort), draws_within(mixture, cost, 0, least, draws.effort))
    squares = bures_square(mixture, count, draws.risk, draws.rng, draws.progress)
    if not min(squares) < _USELESS * mixture.outputs * mixture.variances.sum():
        raise StepAside(RARE)
    return squares


def flow_upper(mixture: Mixture, draws: Draws) -> Limits:
    return Limits(best_flow([(mixture, size, 0.0) for size in flow_sizes(mixture.variances)], draws)[0], math.inf)


def _replicate(mixture: Mixture, size: int, count: int, rng: np.random.Generator) -> float:
    covariances, rest = mixture.leading(size, count, rng)
    return flow_square(covariances, mixture.variances[:size], mixture.outputs, rng) + mixture.outputs * rest


def best_flow(
    options: list[tuple[Mixture, int, float]], draws: Draws,
    square: Callable[[Mixture, int, int, np.random.Generator], float] = _replicate,
) -> tuple[float, int]:  # fmt: skip
    """A limit on W_2^2 by the flow, and the option a pilot chose. Each is (mixture, coordinates moved, fixed cost)."""
    effort, generator = draws.effort, draws.rng
    replicates = round(_REPLICATES * min(max(math.sqrt(effort), 0.6), 8))
    allowed = BUDGET * effort / replicates

    def components(mixture: Mixture, size: int) -> int:
        return int(min(allowed / flow_cost(mixture, size), _MOST_DOUBLES / size**2))

    def replicate(option: tuple[Mixture, int, float], rng: np.random.Generator) -> float:
        mixture, size, fixed = option
        return square(mixture, size, components(mixture, size), rng) + fixed

    usable = [
        index
        for index, (mixture, size, _) in enumerate(options)
        if components(mixture, size) >= 4 and mixture.outputs * size < _MOST_VALUES
    ]
    if not usable:
        raise StepAside(TOO_LARGE)
    pilots = seeded_map(
        replicate, [options[index] for index in usable for _ in range(2 * (len(usable) > 1))], generator
    )
    best = usable[int(np.argmin(np.reshape(pilots, (-1, 2)).sum(axis=1))) if pilots else 0]
    if replicates * components(*options[best][:2]) < draws_needed(options[best][0], generator):
        raise StepAside("at this effort its draws would miss the tail")
    squares, mixture = seeded_map(replicate, [options[best]] * replicates, generator, draws.progress), options[best][0]
    rare = mixture.outputs * unseen(mixture, replicates * components(*options[best][:2]))
    return upper_limit(np.array(squares), draws.risk) + rare, best


def flow_sizes(variances: Array) -> list[int]:
    """How many leading directions to try. The maps between covariances are accurate only well above rounding."""
    most = min(int(np.count_nonzero(variances > _LEAST_VARIANCE * variances[0])), MOST_COORDINATES)
    return sorted({size for size in (most, most * 2 // 3, most // 3, most // 6) if size and (size == most or most > 4)})


def _witness_draws(mixture: Mixture, extra: float, effort: float) -> int:
    count = int(BUDGET / 3 * effort / (mixture.cost + extra))
    if count < _LEAST_WITNESS_DRAWS:
        raise StepAside(TOO_LARGE)
    return count


def _in_groups(
    mixture: Mixture, size: int, count: int, summary: Callable[[Array], Array], generator: np.random.Generator,
    most: int = MOST_SAMPLES,
) -> Array:  # fmt: skip
    """Means of `summary` over equal runs of covariances. There are about `most`, or one for each of many groups."""
    groups = min(max(200, count // 400), count // 2, 20_000)

    def means(part: slice, rng: np.random.Generator) -> Array:
        drawn = (summary(mixture.leading(size, count // groups, rng)[0]) for _ in range(part.start, part.stop))
        return np.concatenate([pooled(values, max(most // groups, 1)) for values in drawn])

    return np.concatenate(seeded_map(means, blocks(groups, 10), generator))


def witness_lower(mixture: Mixture, draws: Draws) -> Limits:
    """Limits on W_2^2 by the cosine witness, fitted on one set of covariances and measured on a fresh one."""
    effort, generator = draws.effort, draws.rng
    size = min(max(flow_sizes(mixture.variances)), WITNESS_COORDINATES)
    variances = mixture.variances[:size]
    count = _witness_draws(mixture, witness.FREQUENCIES * (8 + size**2 / 12), effort)
    frequencies = witness.random_frequencies(variances, generator)

    def gaps(covariances: Array) -> Array:
        return witness.mixture_gaps(covariances, frequencies, variances, mixture.unbiased)

    pilot = _in_groups(mixture, size, count // 2, gaps, generator, 1)
    fitted = witness.fit_witness(frequencies, variances, pilot.mean(axis=0), np.cov(pilot.T) / len(pilot))
    fresh = _in_groups(mixture, size, count, lambda covariances: gaps(covariances) @ fitted.coefficients, generator)
    found = witness.gap_limits(fitted, fresh, draws.risk, mixture, mixture.unseen(count))
    return found.map(lambda gap: mixture.outputs * fitted.distance(gap - 1e-14 * fitted.size) ** 2)


def marginal_lower(mixture: Mixture, draws: Draws) -> Limits:
    """Limits on W_2^2 by one witness for each principal direction, likewise fitted and then measured."""
    effort, generator = draws.effort, draws.rng
    size = min(int(np.count_nonzero(mixture.variances)), MARGINALS)
    variances, count = mixture.variances[:size], _witness_draws(mixture, 600 * size, effort)

    def ratios(covariances: Array) -> Array:
        return np.diagonal(covariances, axis1=1, axis2=2) / variances

    each = min(count // 32, 8000)
    pilot = np.concatenate(seeded_map(lambda _, rng: ratios(mixture.leading(size, each, rng)[0]), range(16), generator))
    potentials = {i: fit_potential(pilot[:, i]) for i in range(size)}
    useful = {
        i: p for i, p in potentials.items() if np.mean(v := p.means(pilot[:, i])) > 1.5 * np.std(v) / math.sqrt(len(v))
    }

    def squares(covariances: Array) -> Array:
        found = ratios(covariances)
        return sum((variances[i] * (p.means(found[:, i]) - 1e-13) for i, p in useful.items()), np.zeros(len(found)))

    if not useful:
        return Limits(0.0, 0.0)
    fresh, floor = (
        _in_groups(mixture, size, count, squares, generator),
        sum(variances[i] * (p.floor - 1e-13) for i, p in useful.items()),
    )
    rare = max(potential.steepest for potential in useful.values()) * mixture.unseen(count)
    return lower_limits(fresh, draws.risk, floor, rare).map(lambda square: mixture.outputs * max(square, 0.0))
