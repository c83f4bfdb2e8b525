"""The public functions, one for each metric."""

from collections.abc import Iterable
from typing import Any, overload

from spherenets._support.progress import Shown, part_of, reporting
from spherenets._support.types import Progress, Seed
from spherenets.distances.bracket import Bracket
from spherenets.distances.confidence import checked_effort, checked_level
from spherenets.distances.method import Metric, Problem
from spherenets.distances.metrics import GAP, KL, TV, W_2, WF_2, WF_INF
from spherenets.distances.runner import run
from spherenets.distances.trained.course import FOR_THE_GAP, FOR_W_2, course_of, sharing_a_course
from spherenets.distances.trained.gap import LinearisationGap, summary
from spherenets.networks.domains import Points, Sphere
from spherenets.networks.interface import RandomNetwork, count_of, is_trained, require
from spherenets.networks.trained.network import Trained
from spherenets.networks.two_layer.network import MAX_DIM, Network
from tensors.checks import as_generator, whole_number


def wf2(
    network: RandomNetwork, *, dim: int | None = None, effort: float | None = None, level: float = 0.99,
    rng: Seed = None, progress: Progress | None = None,
) -> Bracket:  # fmt: skip
    """Bracket WF_2 = inf (E int |X - G|^2 dx)^(1/2), over couplings of the network X and its Gaussian limit G.

    The sphere carries the uniform probability measure. `effort` scales the Monte Carlo work: 0 is none, and 1 is
    seconds. The default is 0 for signs and 1 for Gaussian readouts. The statistical bounds hold together with
    probability `level`, and `rng` matters only for them. A `DeepNetwork` needs `dim`, the number of its
    inputs; its readouts are Gaussian, and squares are summed over its outputs.
    """
    return run(WF_2, on_sphere(network, dim), effort=effort, level=level, rng=rng, progress=progress)


def wf_inf(
    network: Network, *, effort: float = 0, level: float = 0.99, rng: Seed = None, progress: Progress | None = None
) -> Bracket:
    """Bracket WF_inf = inf E sup |X - G|, over couplings of the network X and its Gaussian limit G.

    It is a first moment, so it need not exceed WF_2. At the default `effort` every bound is deterministic, and `rng` is
    not drawn from. Otherwise the arguments are those of `wf2`.
    """
    return run(WF_INF, on_sphere(network, metric=WF_INF), effort=effort, level=level, rng=rng, progress=progress)


@overload
def w2(
    network: RandomNetwork, points: Any, *, effort: float = ..., level: float = ..., rng: Seed = ...,
    progress: Shown = ..., steps: None = ...,
) -> Bracket: ...  # fmt: skip
@overload
def w2(
    network: RandomNetwork, points: Any, *, effort: float = ..., level: float = ..., rng: Seed = ...,
    progress: Shown = ..., steps: Iterable[float],
) -> list[Bracket]: ...  # fmt: skip
def w2(
    network: RandomNetwork, points: Any, *, effort: float = 1, level: float = 0.99, rng: Seed = None,
    progress: Shown = None, steps: Iterable[float] | None = None,
) -> Bracket | list[Bracket]:  # fmt: skip
    """Bracket W_2 = inf (E |X - G|^2)^(1/2), where the squares are summed over the rows of `points` and the outputs.

    It takes a `DeepNetwork`, a `FeatureNetwork`, or a `Network` with points on its sphere. `effort` scales the Monte
    Carlo work: 0 is none, and 1 is seconds. The statistical bounds share the risk, and hold together with probability
    `level`, which is asymptotic for a bound whose `finite_sample` is False.

    A `Trained` network is compared with its trained limit, and an effort of 1 is then most of a minute. With a list of
    `steps` it gives a bracket for each, at that level each, from one course of training.
    """
    if steps is None and not is_trained(network):
        with reporting("W_2", progress or False) as update:
            return run(W_2, at_points(network, points), effort=effort, level=level, rng=rng, progress=update)
    problems, generator = _after_steps("w2 with steps", network, points, steps), as_generator(rng)
    effort, level, brackets = checked_effort(effort), checked_level(level), []
    with reporting("training", progress) as update:
        if effort and any(problem.network.steps for problem in problems):
            course_of(problems[0]).train(FOR_W_2, effort, generator, part_of(update, 0, 2))
        for index, problem in enumerate(problems):
            within = part_of(part_of(update, 1, 2), index, len(problems))
            brackets.append(run(W_2, problem, effort=effort, level=level, rng=generator, progress=within))
    return brackets[0] if steps is None else brackets


@overload
def linearisation_gap(
    trained: Trained, points: Any, *, effort: float = ..., level: float = ..., rng: Seed = ..., progress: Shown = ...,
    steps: None = ...,
) -> LinearisationGap: ...  # fmt: skip
@overload
def linearisation_gap(
    trained: Trained, points: Any, *, effort: float = ..., level: float = ..., rng: Seed = ..., progress: Shown = ...,
    steps: Iterable[float],
) -> list[LinearisationGap]: ...  # fmt: skip
def linearisation_gap(
    trained: Trained, points: Any, *, effort: float = 1, level: float = 0.99, rng: Seed = None, progress: Shown = None,
    steps: Iterable[float] | None = None,
) -> LinearisationGap | list[LinearisationGap]:  # fmt: skip
    """Estimate (E |f_trained - P f_start|^2)^(1/2), where P f_start is the tangent kernel's prediction from f's start.

    Squares are summed over the rows of `points` and the outputs. `effort` scales the number of trained copies: 1 is
    about ten seconds, and there are 64 at least. With a list of `steps` it gives a result for each, at that level each,
    from one course of training.
    """
    effort, level, generator = checked_effort(effort), checked_level(level), as_generator(rng)
    problems = _after_steps("linearisation_gap", trained, points, steps)
    with reporting("training", progress) as update:
        course_of(problems[0]).train(FOR_THE_GAP, effort, generator, update)
    gaps = [summary(problem, level) for problem in problems]
    return gaps[0] if steps is None else gaps


def _after_steps(caller: str, trained: Any, points: Any, steps: Iterable[float] | None) -> list[Problem[Trained]]:
    require(caller, trained, *GAP.takes)
    return sharing_a_course(trained, points, [trained.steps] if steps is None else steps)


def tv(
    network: RandomNetwork, points: Any, *, effort: float = 1, level: float = 0.99, rng: Seed = None,
    progress: Progress | None = None,
) -> Bracket:  # fmt: skip
    """Bracket the total variation sup_A |P(X in A) - P(G in A)|, for the outputs at the rows of `points`.

    It is 1 where the network's law is singular, and a note then says so. The other arguments are those of `w2`.
    """
    return run(TV, at_points(network, points, TV), effort=effort, level=level, rng=rng, progress=progress)


def kl(
    network: RandomNetwork, points: Any, *, effort: float = 1, level: float = 0.99, rng: Seed = None,
    progress: Progress | None = None,
) -> Bracket:  # fmt: skip
    """Bracket the relative entropy E log(q / p)(X), where the network has density q and its limit p.

    For a deep ReLU network it is infinite at two distinct inputs or more, since a whole layer may be off; a note then
    says so. There is an upper bound only at one input, with an output bias. The other arguments are those of `w2`.
    """
    return run(KL, at_points(network, points, KL), effort=effort, level=level, rng=rng, progress=progress)


def on_sphere(network: Any, dim: int | None = None, metric: Metric = WF_2) -> Problem[Any]:
    require(metric.name, network, *metric.takes)
    if (own := getattr(network, "dim", dim)) is None:
        raise ValueError("WF_2 takes a Network, or a DeepNetwork with dim, the number of its inputs")
    if dim not in (None, own):
        raise ValueError(f"dim is {dim}, but the network has dimension {own}")
    return Problem(network, Sphere(whole_number("dim", own, 2, MAX_DIM)))


def at_points(network: Any, points: Any, metric: Metric = W_2) -> Problem[Any]:
    require(metric.name, network, *metric.takes)
    count_of(rows := network.checked(points))
    return Problem(network, Points(rows))
