"""The network in coordinates where its limit is standard normal. Neither divergence changes under that map."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from spherenets._support.threads import seeded_map, serial_blas
from spherenets._support.types import Array
from spherenets.distances.bracket import Side
from spherenets.distances.confidence import Limits
from spherenets.distances.method import Draws, Method, Need, Problem, StepAside
from spherenets.distances.mixture.budget import draws_within
from spherenets.distances.mixture.mixtures import Mixture
from spherenets.distances.mixture.unseen import MISSED, Watch
from spherenets.distances.points import limit
from spherenets.distances.points.hypotheses import GAUSSIAN_OUTPUT, KERNEL, SAMPLEABLE
from spherenets.distances.points.last_layer import mixture_at

_NEGLIGIBLE = 1e-4  # directions per neuron; below it the divergences are too small to be worth minutes
_GROUPS, _LARGEST_ERROR = 50, 0.5
_KERNEL_ERROR = 1e-13  # of a correlation
_ABOVE_ERROR = 1000  # times the error of a kernel, for an eigenvalue to be resolved
# Of the largest eigenvalue. A lower bound may drop directions, so it keeps only those that rounding hardly touches.
_RESOLVED: dict[Side, float] = {"lower": 1e-7, "upper": 1e-10}


def _whitening(problem: Problem[Any]) -> tuple[Array, Array]:
    """The eigenvalues of the distinct rows' correlations, and the map to their eigenvectors' coordinates."""
    kernel, repeats = limit.covariance(problem), limit.gaussian(problem).repeats
    kept = np.delete(np.arange(len(kernel)), [point for point, _ in repeats])
    deviations = np.sqrt(np.diag(kernel)[kept].clip(min=1e-300))
    with serial_blas():
        values, vectors = np.linalg.eigh(kernel[np.ix_(kept, kept)] / deviations / deviations[:, None])
    whitening = np.zeros((len(kernel), len(kept)))
    whitening[kept] = vectors[:, ::-1] / deviations[:, None]
    return values[::-1], whitening


def rank(problem: Problem[Any], side: Side = "upper") -> int:
    """How many directions of the limit are resolved. Its true rank is no smaller."""
    values = problem.shared(_whitening)[0]
    return int(np.count_nonzero(values > max(_RESOLVED[side] * values[0], _ABOVE_ERROR * _spectral_error(problem))))


def _spectral_error(problem: Problem[Any]) -> float:
    """Of the correlations."""
    values = problem.shared(_whitening)[0]
    return max(_KERNEL_ERROR * values[0], limit.gaussian(problem).error * len(values))


def _size(problem: Problem[Any]) -> int:
    return len(problem.shared(_whitening)[0])


FULL_RANK = Need(
    "a kernel of full rank, once repeated rows are dropped",
    lambda p: rank(p) == _size(p),
    lambda p: f"the kernel's precision resolves only {rank(p)} of its {_size(p)} directions",
)


@dataclass(frozen=True)
class Whitened:
    """`rounding` is at least the Frobenius distance from the true limit's covariance to I, over all outputs."""

    mixture: Mixture
    watch: Watch
    stretch: float  # the whitening's squared norm
    rounding: float
    least: float  # of C, at one input

    @property
    def size(self) -> int:
        return len(self.mixture.variances)

    @property
    def hidden(self) -> float:
        """How much a neuron of ordinary size may change the whitened covariance, up to 1, unseen by the watch.

        Whitening magnifies the differences between close inputs, so a jump or a kink between them can be huge.
        """
        return min(self.stretch * self.watch.one_neuron(), 1.0) if self.size > 1 else 0.0

    def covariances(self, count: int, generator: np.random.Generator) -> Iterator[Array]:
        return self.mixture.covariances(self.size, count, generator)

    def chance(self, count: int) -> float:
        """P(B), and that share of the chance of any event that so many draws may miss."""
        return min(max(self.watch.chance(count), self.hidden * MISSED / count), 1.0)

    def unseen(self, count: int) -> float:
        """At least E[tr C + tr K; B]."""
        return self.stretch * self.watch.on(self.chance(count))

    def entropy_within(self, traces: Any, chance: float = 1) -> Any:
        """At least E[KL(N(0, C) | N(0, 1)); B] at one input, given E[C; B] and P(B). It serves for norms too."""
        return self.mixture.outputs / 2 * (traces - chance * math.log(min(self.least, 1.0)))

    def unseen_entropy(self, count: int) -> float:
        return self.entropy_within(self.unseen(count), self.chance(count))


def whitened(problem: Problem[Any], side: Side, generator: np.random.Generator) -> Whitened:
    size = rank(problem, side)
    values, vectors = (part[..., :size] for part in problem.shared(_whitening))
    whitening = vectors / np.sqrt(values)
    stretch = float(np.linalg.norm(whitening, 2)) ** 2
    mixture, watch = mixture_at(problem, (np.ones(size), whitening), generator, stretch)
    rounding = _spectral_error(problem) * math.sqrt(problem.network.outputs * np.sum(values**-2.0))
    bias_var = limit.output_layer(problem).bias_var
    patient = size > _NEGLIGIBLE * mixture.width
    return Whitened(replace(mixture, patient=patient), watch, stretch, rounding, stretch * bias_var)


def _pilot_error(laws: Whitened, draws: Draws) -> float:
    """An asymptotic limit on the Frobenius distance from E C to I, over all outputs.

    A normal vector's squared norm, over its mean, has no heavier a tail than one squared normal (Szekely and Bakirov).
    """
    count = draws_within(laws.mixture, laws.mixture.cost, 1, _GROUPS, draws.effort) // _GROUPS

    def group(_: int, rng: np.random.Generator) -> Array:
        return sum((found.sum(axis=0) for found in laws.covariances(count, rng)), np.zeros(())) / count

    means = np.array(seeded_map(group, range(_GROUPS), draws.rng))
    margin = -special.stdtrit(_GROUPS - 1, min(draws.risk, 0.2) / 2) * math.sqrt(
        means.var(axis=0, ddof=1).sum() / _GROUPS
    )
    error = float(np.linalg.norm(means.mean(axis=0) - np.eye(laws.size))) + margin + laws.unseen(count * _GROUPS)
    if not (error := error * math.sqrt(laws.mixture.outputs)) < _LARGEST_ERROR:
        raise StepAside("the draws do not pin down the model's covariance")
    return error


def sampling_method(
    name: str, side: Side, needs: tuple[Need, ...], limits_on: Callable[[Whitened, Draws], Limits], power: int
) -> Method:
    """`power` is 1 for total variation and 2 for relative entropy, whose root moves with the kernel's rounding."""

    def compute(problem: Problem[Any], draws: Draws) -> Limits:
        laws = whitened(problem, side, draws.rng)
        error = laws.rounding * (1 if side == "upper" else -1)
        if limit.gaussian(problem).is_pilot:
            draws = replace(draws, risk=draws.risk / 2)
            error += _pilot_error(laws, draws)
        roots = limits_on(laws, draws).map(lambda value: max(value, 0.0) ** (1 / power))
        return roots.map(lambda root: max(root * (1 + error) + error, 0.0) ** power)

    return Method(
        name, side, (*[KERNEL] * (side == "lower"), GAUSSIAN_OUTPUT, *SAMPLEABLE, *needs), compute, "statistical"
    )
