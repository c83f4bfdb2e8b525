"""The public functions, one for each metric."""

from typing import Any

from spherenets._support.types import Progress, Seed
from spherenets.distances.bracket import Bracket
from spherenets.distances.method import Problem
from spherenets.distances.metrics import W_2, WF_2, WF_INF
from spherenets.distances.runner import run
from spherenets.networks.deep import DeepNetwork
from spherenets.networks.domains import Points, Sphere
from spherenets.networks.network import Network


def wf2(
    network: Network, *, effort: float | None = None, level: float = 0.99, rng: Seed = None,
    progress: Progress | None = None,
) -> Bracket:  # fmt: skip
    """Bracket WF_2 = inf (E int |X - G|^2 dx)^(1/2), over couplings of the network X and its Gaussian limit G.

    The sphere carries the uniform probability measure. `effort` scales the Monte Carlo work: 0 is none, and 1 is
    seconds. The default is 0 for signs and 1 for Gaussian readouts. The statistical bounds hold together with
    probability about `level`, and `rng` matters only for them.
    """
    return run(WF_2, Problem(network, Sphere()), effort=effort, level=level, rng=rng, progress=progress)


def wf_inf(network: Network, *, rng: Seed = None) -> Bracket:
    """Bracket WF_inf = inf E sup |X - G|, over couplings of the network X and its Gaussian limit G.

    It is a first moment, so it need not exceed WF_2. Every bound is deterministic, and `rng` is not drawn from.
    """
    return run(WF_INF, Problem(network, Sphere()), rng=rng)


def w2(
    network: DeepNetwork, points: Any, *, effort: float = 1, level: float = 0.99, rng: Seed = None,
    progress: Progress | None = None,
) -> Bracket:  # fmt: skip
    """Bracket W_2 = inf (E |X - G|^2)^(1/2), where the squares are summed over the rows of `points` and the outputs.

    `effort` scales the Monte Carlo work: 0 is none, and 1 is seconds. The statistical bounds share the risk, and hold
    together with probability about `level`.
    """
    return run(W_2, Problem(network, Points(points)), effort=effort, level=level, rng=rng, progress=progress)
