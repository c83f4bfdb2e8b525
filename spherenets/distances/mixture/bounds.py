"""The bounds on Gaussian mixtures. Each domain has an adaptor, which makes them bounds on its own distance."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from spherenets.distances.bracket import Side
from spherenets.distances.confidence import Limits
from spherenets.distances.method import Draws, Method, Need, Problem
from spherenets.distances.mixture import monte_carlo
from spherenets.distances.mixture.entropy import entropy_upper
from spherenets.distances.mixture.mixtures import Mixture
from spherenets.distances.mixture.norms import norms_lower


class MixtureBound(NamedTuple):
    """`square` gives limits on W_2^2. The two numbers tell an adaptor how many directions are worth keeping."""

    name: str
    side: Side
    square: Callable[[Mixture, Draws], Limits]
    sees: int | None = None  # leading directions, if it sees only a few
    per_neuron: float = float("inf")  # the most directions that it can use
    sharpens: bool = False  # whether it is tight enough to repay more effort


BURES = MixtureBound("Bures", "upper", monte_carlo.bures_upper, per_neuron=2)  # only `width` can be matched
ENTROPY = MixtureBound("entropy", "upper", entropy_upper, per_neuron=1 / 4)  # with more, it clips most draws
FLOW = MixtureBound("mixture flow", "upper", monte_carlo.flow_upper, monte_carlo.MOST_COORDINATES, sharpens=True)
WITNESS = MixtureBound("witness", "lower", monte_carlo.witness_lower, monte_carlo.WITNESS_COORDINATES)
MARGINALS = MixtureBound("marginal witnesses", "lower", monte_carlo.marginal_lower, monte_carlo.MARGINALS)
NORMS = MixtureBound("norm witnesses", "lower", norms_lower)
BOUNDS = (BURES, ENTROPY, FLOW, WITNESS, MARGINALS, NORMS)


def adapted(
    limits: Callable[[MixtureBound, Problem[Any], Draws], Limits], needs: dict[Side, tuple[Need, ...]]
) -> dict[MixtureBound, Method]:
    """Each bound as a method. `limits` finds the problem's mixture, applies the bound, and pays for what it cut."""
    return {
        bound: Method(
            bound.name, bound.side, needs[bound.side], partial(limits, bound), "statistical", sharpens=bound.sharpens
        )
        for bound in BOUNDS
    }
