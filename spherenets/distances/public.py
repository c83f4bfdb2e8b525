"""The public functions, one for each metric."""

from typing import Any

from spherenets._support.types import Progress, Seed
from spherenets.distances.bracket import Bracket
from spherenets.distances.method import Metric, Problem
from spherenets.distances.metrics import KL, TV, W_2, WF_2, WF_INF
from spherenets.distances.runner import run
from spherenets.networks.domains import Points, Sphere
from spherenets.networks.interface import RandomNetwork, count_of, require
from spherenets.networks.two_layer.network import MAX_DIM, Network
from tensors.checks import whole_number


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


def w2(
    network: RandomNetwork, points: Any, *, effort: float = 1, level: float = 0.99, rng: Seed = None,
    progress: Progress | None = None,
) -> Bracket:  # fmt: skip
    """Bracket W_2 = inf (E |X - G|^2)^(1/2), where the squares are summed over the rows of `points` and the outputs.

    It takes a `DeepNetwork`, a `FeatureNetwork`, or a `Network` with points on its sphere. `effort` scales the Monte
    Carlo work: 0 is none, and 1 is seconds. The statistical bounds share the risk, and hold together with probability
    `level`, which is asymptotic for a bound whose `finite_sample` is False.
    """
    return run(W_2, at_points(network, points), effort=effort, level=level, rng=rng, progress=progress)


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
