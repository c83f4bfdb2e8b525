"""WF_2^2 <= E q / p^2 + 2 (variance left out), with the degrees to keep chosen by a pilot."""

import math
from typing import NamedTuple

import numpy as np

from spherenets.distances import needs
from spherenets.distances.bracket import Bracket
from spherenets.distances.l2.posterior_flow import plan
from spherenets.distances.l2.posterior_flow.path import BATCH, Path
from spherenets.distances.method import Draws, Method, Problem, StepAside
from spherenets.distances.mixture.unseen import unseen_on_sphere
from spherenets.networks.two_layer.harmonics.features import feature_counts, features, variance_above
from spherenets.networks.two_layer.network import Network

BUDGET = 2e9  # operations at effort 1
_HASTE = 0.5  # at 1 the path is shortest, but the chains stick where the small degrees have left and the large have not
MOST_COORDINATES = 160  # in more, the chains hardly move
_MOST_DOUBLES = 1.2e7  # of the chains of one thread: 100 MB
_TRIAL, _REFINEMENT, _ESTIMATE = 0.03, 0.1, 0.85  # shares of the budget
_UPDATES = 30_000  # of each neuron, in the smallest plan


class Tuned(NamedTuple):
    path: Path
    strata: list[plan.Stratum]
    promise: float  # of the squared bound


def candidates(network: Network, lower: float, upper: float) -> list[Path]:
    return [path_to(network, last) for last in _last_degrees(network, lower, upper)]


def path_to(network: Network, last: int) -> Path:
    return Path(features(network.neuron.hidden, network.dim, last), network.width, _HASTE)


def fits(network: Network, count: int) -> bool:
    """Whether the chains for so many harmonics fit in memory."""
    return 2 * BATCH * network.width * (count + network.dim + 1) <= _MOST_DOUBLES


def _last_degrees(network: Network, lower: float, upper: float) -> list[int]:
    """Degrees to stop at that might beat `upper`, up to where those left out are small beside `lower`."""
    neuron, dim, counts = (
        network.neuron,
        network.dim,
        feature_counts(network.neuron, network.dim, MOST_COORDINATES),
    )
    useful = [last for last in counts if 2 * variance_above(neuron, dim, last) < 0.9 * upper**2]
    if not useful:
        raise StepAside(f"it would need more than {MOST_COORDINATES} harmonics")
    enough = next((last for last in useful if 2 * variance_above(neuron, dim, last) < 0.05 * lower**2), useful[-1])
    chosen: list[int] = []
    for last in reversed(useful):
        if last <= enough and fits(network, counts[last]) and (not chosen or counts[last] < 0.75 * counts[chosen[0]]):
            chosen.insert(0, last)
    if not chosen:
        raise StepAside("at this width its chains are too large to hold or to mix")
    return chosen


def least_effort(path: Path) -> float:
    return 6 * plan.cost(path, plan.first_strata(path, 0)) / BUDGET


def _effort_needed(problem: Problem[Network], sure: Bracket) -> float:
    """About the least effort at which the flow runs, or infinity if it cannot help. It builds no table."""
    network = problem.network
    try:
        last = _last_degrees(network, sure.lower, sure.upper)[0]
    except StepAside:
        return math.inf
    count = feature_counts(network.neuron, network.dim, MOST_COORDINATES)[last]
    return _UPDATES * network.width * (14 + 4 * network.dim + 3.4 * count) / BUDGET


def tune(paths: list[Path], effort: float, generator: np.random.Generator) -> Tuned:
    """Drop degrees while that promises a better bound, and then refine the best plan. The draws are thrown away."""
    if not (affordable := [path for path in paths if least_effort(path) <= effort]):
        raise StepAside(f"this width needs an effort of {math.ceil(least_effort(paths[0]))}")
    budget, tried = BUDGET * effort, list[tuple[float, Path, list[plan.Trial]]]()
    for path in affordable[::-1][:4]:
        if tried and 2 * path.features.left_out > tried[-1][0]:
            break
        trials = plan.try_out(path, plan.first_strata(path, _TRIAL * budget), generator)
        tried.append((plan.allocate(path, trials, _ESTIMATE * budget)[1] + 2 * path.features.left_out, path, trials))
        if len(tried) > 1 and tried[-1][0] > tried[-2][0]:
            break
    _, path, trials = min(tried, key=lambda entry: entry[0])
    trials = plan.try_out(path, plan.allocate(path, trials, _REFINEMENT * budget)[0], generator)
    strata, promise = plan.allocate(path, trials, _ESTIMATE * budget)
    return Tuned(path, strata, promise + 2 * path.features.left_out)


def _upper(problem: Problem[Network], draws: Draws) -> float:
    path, strata, promise = tune(
        candidates(problem.network, draws.sure.lower, draws.sure.upper), draws.effort, draws.rng
    )
    if promise > 2 * draws.sure.upper**2:
        raise StepAside("at this effort it would exceed the deterministic bound")
    square = max(plan.estimate(path, strata, draws.rng, draws.progress).limit(draws.risk), 0)
    drawn = path.width * BATCH * sum(stratum.batches for stratum in strata)
    unseen = unseen_on_sphere(path.features.spectrum, path.features.kept, path.width, drawn)
    return math.sqrt(square + unseen + 2 * path.features.left_out) + path.features.error


POSTERIOR_FLOW = Method(
    "posterior flow",
    "upper",
    (needs.SIGN_READOUTS, *needs.STANDARD_NEURON, needs.LIGHT_TAILS),
    _upper,
    "statistical",
    least_effort=_effort_needed,
)
