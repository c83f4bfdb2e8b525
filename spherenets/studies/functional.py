"""The functional limit of a deep network, seen along a curve. Every figure is a Monte Carlo estimate."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from spherenets._support.types import Array, Seed
from spherenets.networks.deep.network import DeepNetwork
from spherenets.networks.interface import require
from spherenets.studies.sweeps.sweep import checked_widths
from tensors.checks import as_generator, finite_array, whole_number


class Estimate(NamedTuple):
    value: float
    error: float  # the standard error


def _mean(samples: Array) -> Estimate:
    return Estimate(float(samples.mean()), float(samples.std(ddof=1) / math.sqrt(len(samples))))


@dataclass(frozen=True, eq=False)
class PathSummary:
    """What the sample paths at one width show. `width` is None for the limit.

    `moments` are E |f(x) - f(y)|^(2p) at the study's distances. `holder` is the slope of the log of a path's largest
    increment on the log of the lag. `dependence` is the correlation between the squares of two output neurons.
    """

    width: int | None
    supremum: Estimate
    holder: Estimate
    dependence: Estimate
    moments: Array = field(repr=False)
    paths: Array = field(repr=False)


@dataclass(frozen=True, eq=False)
class FunctionalLimit:
    """One summary for each width and a last for the limit. `bound` holds for the moments at every width.

    `notes` says what it assumes of the network.
    """

    summaries: tuple[PathSummary, ...]
    power: float
    distances: Array = field(repr=False)
    bound: Array | None = field(repr=False)
    notes: tuple[str, ...] = ()

    def figure(self) -> Any:
        from spherenets.studies.figures.functional import functional_figure

        return functional_figure(self.summaries, self.power, self.distances, self.bound)


def functional_limit(
    network: DeepNetwork, curve: Any, widths: Iterable[int] = (4, 16, 64, 256), *, size: int = 1000, power: float = 2,
    rng: Seed = None,
) -> FunctionalLimit:  # fmt: skip
    """Sample `size` paths at each width along `curve`, whose rows are 32 or more equally spaced points."""
    require("functional_limit", network, "a DeepNetwork", "increment_bound")
    points, size = finite_array("curve", curve, "points, inputs"), whole_number("size", size, 20)
    lags = 2 ** np.arange(int(math.log2(whole_number("the number of points on the curve", len(points), 32))) - 1)
    gaps = [np.linalg.norm(points[lag:] - points[:-lag], axis=1) for lag in lags]
    pair, generator = replace(network, outputs=2), as_generator(rng)

    def summary(width: int | None) -> PathSummary:
        draw = pair.sample_limit if width is None else replace(pair, widths=(width,) * len(pair.widths)).sample
        values = draw(points, size, rng=generator)
        paths = values[..., 0]
        steps = [np.abs(paths[:, lag:] - paths[:, :-lag]) for lag in lags]
        largest = np.array([step.max(axis=1) for step in steps[:3]])
        slopes = np.polyfit(np.log(lags[:3]), np.log(largest[:, (largest > 0).all(axis=0)]), 1)[0]
        squares = values[:, len(points) // 2] ** 2
        products = np.prod((squares - squares.mean(axis=0)) / squares.std(axis=0), axis=1)
        moments = np.array([np.mean(step ** (2 * power)) for step in steps])
        return PathSummary(width, _mean(np.abs(paths).max(axis=1)), _mean(slopes), _mean(products), moments, paths[:4])

    bound = None
    if network.activation.facts.lipschitz is not None and network.stack(points.shape[1]).is_plain:
        bound = np.array([network.increment_bound(gap, power, input_dim=points.shape[1]).mean() for gap in gaps])
    summaries = tuple(map(summary, [*checked_widths(widths), None]))
    distances = np.array([gap.mean() for gap in gaps])
    return FunctionalLimit(summaries, power, distances, bound, network.assumptions)
