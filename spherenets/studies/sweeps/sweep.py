"""Computing brackets one width after another."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spherenets._support.progress import part_of
from spherenets._support.streams import named_streams
from spherenets._support.types import Progress, Seed
from spherenets.distances.empirical.sampled import SampledDistance
from spherenets.distances.estimate.public import estimate_if_any
from spherenets.distances.method import Metric, Problem
from spherenets.distances.runner import run
from spherenets.networks.domains import Domain
from spherenets.networks.interface import MAX_WIDTH, RandomNetwork
from spherenets.studies.sweeps.rates import Rates, Row
from tensors.checks import unmasked, whole_number


@dataclass(frozen=True)
class Sweep:
    """Rates still to be computed. Each width draws from its own streams, whatever other widths are asked for."""

    empty: Rates
    metric: Metric
    network: RandomNetwork
    domain: Domain
    widths: list[int]
    sampled: Callable[..., SampledDistance] | None  # takes a network and `rng`
    proved: bool = False

    @property
    def effort(self) -> float:
        return self.empty.settings["effort"]

    def problem(self, width: int) -> Problem[Any]:
        return Problem(self.network.at_width(width), self.domain)

    def steps(self, rng: Seed, progress: Progress | None = None) -> Iterator[Rates]:
        """The result so far, after each width."""
        stream, result = named_streams(rng), self.empty
        for index, width in enumerate(self.widths):
            problem, within = self.problem(width), part_of(progress, index, len(self.widths))
            sampled = self.sampled(problem.network, rng=stream(f"samples at {width}")) if self.sampled else None
            generator = stream(f"bounds at {width}")
            bracket = run(self.metric, problem, effort=self.effort, rng=generator, progress=within, proved=self.proved)
            estimate = estimate_if_any(self.metric, problem, self.effort, stream(f"estimate at {width}"))
            row = Row(width, bracket, sampled, estimate and estimate.beside(bracket))
            result = replace(result, rows=(*result.rows, row))
            within(1, 1)
            yield result


def checked_widths(widths: Iterable[int]) -> list[int]:
    listed = np.ravel(np.array(unmasked("widths", widths), object))
    distinct = sorted({whole_number("width", width, 1, MAX_WIDTH) for width in listed})
    if not distinct:
        raise ValueError("widths is empty")
    return distinct


def in_words(options: Mapping[str, Any]) -> str:
    """The end of a title."""
    shown = {name: "/".join(map(str, np.ravel(value))) for name, value in options.items() if value is not None}
    return "".join(f", {name.replace('_var', ' variance')} {value}" for name, value in shown.items())
