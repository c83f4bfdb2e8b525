"""The network in coordinates where its limit is standard normal. Neither divergence changes under that map."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from spherenets._support.types import Array
from spherenets.distances.bracket import Side
from spherenets.distances.method import Draws, Finding, Method, Need, Problem
from spherenets.distances.mixture.mixtures import Mixture
from spherenets.distances.mixture.unseen import DeepWatch
from spherenets.distances.points import limit
from spherenets.distances.points.laws import GAUSSIAN_OUTPUT
from spherenets.distances.points.mixtures import SAMPLEABLE, mixture_at
from spherenets.networks.deep import DeepNetwork
from spherenets.networks.domains import Points
from spherenets.networks.gaussian import eigen

_NEGLIGIBLE = 1e-4  # directions per neuron; below it the divergences are too small to be worth minutes
_KERNEL_ERROR = 1e-13  # of a correlation
# Of the largest eigenvalue. A lower bound may drop directions, so it keeps only those that rounding hardly touches.
_RESOLVED: dict[Side, float] = {"lower": 1e-7, "upper": 1e-10}


def distinct(problem: Problem[DeepNetwork]) -> Problem[DeepNetwork]:
    """Without repeated rows, and without those at which the output is always 0."""
    return problem.shared(_distinct) if isinstance(problem.network, DeepNetwork) else problem


def _distinct(problem: Problem[DeepNetwork]) -> Problem[DeepNetwork]:
    rows = np.asarray(cast(Points, problem.domain).rows, dtype=float)
    kept = np.unique(rows[np.diag(limit.kernels(problem)[-1]) > 0] + 0.0, axis=0)
    return Problem(problem.network, Points(kept)) if 0 < len(kept) < len(rows) else problem


def _whitening(problem: Problem[DeepNetwork]) -> tuple[Array, Array]:
    kernel = limit.kernels(distinct(problem))[-1]
    deviations = np.sqrt(np.diag(kernel).clip(min=1e-300))
    values, vectors = eigen(kernel / deviations / deviations[:, None])
    return values, vectors / deviations[:, None]


def rank(problem: Problem[DeepNetwork], side: Side = "upper") -> int:
    """How many directions of the limit are resolved. Its true rank is no smaller."""
    values = problem.shared(_whitening)[0]
    return int(np.count_nonzero(values > _RESOLVED[side] * values[0]))


def _size(problem: Problem[DeepNetwork]) -> int:
    return len(problem.shared(_whitening)[0])


FULL_RANK = Need(
    "a kernel of full rank, once repeated rows are dropped",
    lambda p: rank(p) == _size(p),
    lambda p: f"double precision resolves only {rank(p)} of the kernel's {_size(p)} directions",
)


@dataclass(frozen=True)
class Whitened:
    """`rounding` is at least the Frobenius distance from the true limit's covariance to I, over all outputs."""

    mixture: Mixture
    watch: DeepWatch | None
    stretch: float  # the whitening's squared norm
    rounding: float

    @property
    def size(self) -> int:
        return len(self.mixture.variances)

    def covariances(self, count: int, generator: np.random.Generator) -> Iterator[Array]:
        return self.mixture.covariances(self.size, count, generator)

    def chance(self, count: int) -> float:
        """At least P(B)."""
        return self.watch.chance(count) if self.watch else 0.0

    def unseen_entropy(self, count: int) -> float:
        """At least E[tr C / 2; B], over all outputs."""
        return self.mixture.outputs * self.stretch * self.mixture.unseen(count) / 2


def whitened(problem: Problem[DeepNetwork], side: Side, generator: np.random.Generator) -> Whitened:
    own, size = distinct(problem), rank(problem, side)
    values, vectors = (part[..., :size] for part in problem.shared(_whitening))
    whitening = vectors / np.sqrt(values)
    mixture, watch = mixture_at(own, (np.ones(size), whitening), generator)
    rounding = _KERNEL_ERROR * values[0] * math.sqrt(own.network.outputs * np.sum(values**-2.0))
    patient = size > _NEGLIGIBLE * mixture.width
    return Whitened(replace(mixture, patient=patient), watch, float(np.sum(whitening**2)), rounding)


def sampling_method(
    name: str, side: Side, needs: tuple[Need, ...], limit_on: Callable[[Whitened, Draws], float], power: int,
    note: Callable[[Problem[Any]], str] = lambda problem: "",
) -> Method:  # fmt: skip
    """`power` is 1 for total variation and 2 for relative entropy, whose root moves with the kernel's rounding."""

    def compute(problem: Problem[DeepNetwork], draws: Draws) -> Finding:
        laws = whitened(problem, side, draws.rng)
        root = max(limit_on(laws, draws), 0.0) ** (1 / power)
        error = laws.rounding * (1 + root) * (1 if side == "upper" else -1)
        return Finding(max(root + error, 0.0) ** power, name, note(problem))

    return Method(name, side, (GAUSSIAN_OUTPUT, *SAMPLEABLE, *needs), compute, "statistical")
