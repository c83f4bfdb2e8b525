"""The public functions, one for each metric."""

from typing import Any

from spherenets._support.checks import whole_number
from spherenets._support.types import Progress, Seed
from spherenets.distances.bracket import Bracket
from spherenets.distances.method import Metric, Problem
from spherenets.distances.metrics import DEEP_WF_2, FOR_FEATURES, KL, TV, W_2, WF_2, WF_INF
from spherenets.distances.runner import run
from spherenets.networks.deep.network import DeepNetwork
from spherenets.networks.domains import Points, Sphere, UnitSphere
from spherenets.networks.features.network import FeatureNetwork
from spherenets.networks.two_layer.network import MAX_DIM, Network


def wf2(
    network: Network | DeepNetwork, *, dim: int | None = None, effort: float | None = None, level: float = 0.99,
    rng: Seed = None, progress: Progress | None = None,
) -> Bracket:  # fmt: skip
    """Bracket WF_2 = inf (E int |X - G|^2 dx)^(1/2), over couplings of the network X and its Gaussian limit G.

    The sphere carries the uniform probability measure. `effort` scales the Monte Carlo work: 0 is none, and 1 is
    seconds. The default is 0 for signs and 1 for Gaussian readouts. The statistical bounds hold together with
    probability `level`, and `rng` matters only for them. A `DeepNetwork` needs `dim`, the number of its
    inputs; its readouts are Gaussian, and squares are summed over its outputs.
    """
    if isinstance(network, DeepNetwork):
        if dim is None:
            raise ValueError("WF_2 takes a Network, or a DeepNetwork with dim, the number of its inputs")
        problem = Problem(network, UnitSphere(whole_number("dim", dim, 2, MAX_DIM)))
        return run(DEEP_WF_2, problem, effort=effort, level=level, rng=rng, progress=progress)
    if dim is not None and isinstance(network, Network) and dim != network.dim:
        raise ValueError(f"dim is {dim}, but the network has dimension {network.dim}")
    return run(WF_2, Problem(network, Sphere()), effort=effort, level=level, rng=rng, progress=progress)


def wf_inf(
    network: Network, *, effort: float = 0, level: float = 0.99, rng: Seed = None, progress: Progress | None = None
) -> Bracket:
    """Bracket WF_inf = inf E sup |X - G|, over couplings of the network X and its Gaussian limit G.

    It is a first moment, so it need not exceed WF_2. At the default `effort` every bound is deterministic, and `rng` is
    not drawn from. Otherwise the arguments are those of `wf2`.
    """
    return run(WF_INF, Problem(network, Sphere()), effort=effort, level=level, rng=rng, progress=progress)


def w2(
    network: DeepNetwork | FeatureNetwork, points: Any, *, effort: float = 1, level: float = 0.99, rng: Seed = None,
    progress: Progress | None = None,
) -> Bracket:  # fmt: skip
    """Bracket W_2 = inf (E |X - G|^2)^(1/2), where the squares are summed over the rows of `points` and the outputs.

    `effort` scales the Monte Carlo work: 0 is none, and 1 is seconds. The statistical bounds share the risk, and hold
    together with probability `level`, which is asymptotic for a bound whose `finite_sample` is False.
    """
    return _at_points(W_2, network, points, effort=effort, level=level, rng=rng, progress=progress)


def tv(
    network: DeepNetwork | FeatureNetwork, points: Any, *, effort: float = 1, level: float = 0.99, rng: Seed = None,
    progress: Progress | None = None,
) -> Bracket:  # fmt: skip
    """Bracket the total variation sup_A |P(X in A) - P(G in A)|, for the outputs at the rows of `points`.

    It is 1 where the network's law is singular, and a note then says so. The other arguments are those of `w2`.
    """
    return _at_points(TV, network, points, effort=effort, level=level, rng=rng, progress=progress)


def kl(
    network: DeepNetwork | FeatureNetwork, points: Any, *, effort: float = 1, level: float = 0.99, rng: Seed = None,
    progress: Progress | None = None,
) -> Bracket:  # fmt: skip
    """Bracket the relative entropy E log(q / p)(X), where the network has density q and its limit p.

    It is infinite for ReLU at two distinct inputs or more, since a whole layer may be off; a note then says so. There
    is an upper bound only at one input, with an output bias. The other arguments are those of `w2`.
    """
    return _at_points(KL, network, points, effort=effort, level=level, rng=rng, progress=progress)


def _at_points(metric: Metric, network: Any, points: Any, **options: Any) -> Bracket:
    chosen = FOR_FEATURES[metric] if isinstance(network, FeatureNetwork) else metric
    return run(chosen, Problem(network, Points(points)), **options)
