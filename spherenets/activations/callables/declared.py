"""Facts about a callable with no formula. All follow from what its user declares; values can only refute that."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from spherenets._support.checks import real_number
from spherenets._support.types import Array, Function
from spherenets.activations.facts.evidence import RANGE, Evidence, Growth, Survey
from spherenets.activations.facts.half_line import Order
from spherenets.activations.facts.interval_arithmetic import Interval
from spherenets.activations.facts.smooth_panels import locate_kinks
from tensors.checks import finite_array

_DENSE = (np.arange(-12_000, 12_000) + 0.381966) / 1500  # off the round numbers, where kinks like to lie
_PROBES = np.sort(np.concatenate([_DENSE, [0.0], np.outer(np.geomspace(8.1, 1e8, 2000), [-1, 1]).ravel()]))
_MOST_POWER = 64
_FINEST = 1e-4
_NODES_IN_A_FEATURE = 4
_MOST_NODES = 4_000_000
_BLOCKS = 8192  # of [-RANGE, RANGE], on each of which the least and the largest value are kept
_SLACK = 1 + 1e-3  # for a constant that was rounded, and for the error of a difference quotient


@dataclass(frozen=True)
class Declaration:
    lipschitz: float | None = None
    homogeneity: float | None = None
    kinks: tuple[float, ...] | None = None
    resolution: float | None = None
    growth: tuple[float, float] | None = None

    @classmethod
    def checked(cls, lipschitz: Any, homogeneity: Any, kinks: Any, resolution: Any, growth: Any) -> "Declaration":
        if growth is not None:
            if not isinstance(growth, tuple | list | np.ndarray) or np.shape(growth) != (2,):
                raise ValueError(f"growth is a pair (A, p) with |sigma(t)| <= A (1 + |t|)^p, not {growth!r}")
            growth = real_number("growth's A", growth[0], 0), real_number("growth's p", growth[1], 0, _MOST_POWER)
        return cls(
            None if lipschitz is None else real_number("lipschitz", lipschitz, 0),
            None if homogeneity is None else real_number("homogeneity", homogeneity, 0, _MOST_POWER),
            None if kinks is None else tuple(finite_array("kinks", np.ravel(kinks), "places").tolist()),
            None if resolution is None else real_number("resolution", resolution, _FINEST),
            growth,
        )

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    @property
    def is_enough(self) -> bool:
        """To exclude both a thin feature and a far one."""
        bounded = self.lipschitz is not None or self.growth is not None
        return self.homogeneity is not None or (self.resolution is not None and bounded)

    def envelopes(self, function: Function) -> list[tuple[float, float]]:
        """Each (A, p) with |f(t)| <= A (1 + |t|)^p that follows."""
        sizes, found = np.abs(function(np.array([0.0, -1.0, 1.0]))), [self.growth] if self.growth else []
        if self.lipschitz is not None:
            found.append((max(float(sizes[0]), self.lipschitz), 1.0))
        if self.homogeneity is not None:
            found.append((float(sizes.max()), self.homogeneity))
        return found

    def stretched(self, factor: float) -> "Declaration":
        """That of f(factor t), for a factor of 1 or more."""
        return Declaration(
            self.lipschitz and self.lipschitz * factor,
            self.homogeneity,
            self.kinks and tuple(place / factor for place in self.kinks),
            self.resolution and self.resolution / factor,
            self.growth and (self.growth[0] * factor ** self.growth[1], self.growth[1]),
        )

    def squared(self, function: Function, total: float) -> "Declaration":
        """That of f^2 / total."""
        size, power = min(self.envelopes(function), key=lambda envelope: envelope[1])
        homogeneity, resolution = self.homogeneity and 2 * self.homogeneity, self.resolution and self.resolution / 2
        return Declaration(None, homogeneity, self.kinks, resolution, (size**2 / total, 2 * power))

    def require_unrefuted(self, label: str, function: Function, t: Array = _PROBES) -> None:
        """By the values at the increasing places t."""
        if not self.given:
            return
        values = function(t)
        t, values = t[np.isfinite(values)], values[np.isfinite(values)]
        with np.errstate(all="ignore"):
            if self.homogeneity is not None:
                left, right = function(np.array([-1.0, 1.0]))
                model = np.where(t < 0, left, right) * np.abs(t) ** self.homogeneity
                ruled = (t != 0) | (self.homogeneity > 0)
                if not np.allclose(values[ruled], model[ruled], rtol=1e-9, atol=1e-300):
                    raise ValueError(
                        f"the values of {label} show that it is not homogeneous of degree {self.homogeneity:g}"
                    )
            if self.lipschitz is not None:
                slopes = (np.abs(np.diff(values)) - 1e-12 * np.maximum(np.abs(values[1:]), 1)) / np.diff(t)
                if (seen := slopes.max(initial=0.0)) > self.lipschitz * _SLACK:
                    raise ValueError(f"{label} reaches a slope of {seen:.4g}, above lipschitz = {self.lipschitz:g}")
            if self.growth is not None:
                above = t[np.abs(values) > self.growth[0] * (1 + np.abs(t)) ** self.growth[1] * _SLACK]
                if above.size:
                    raise ValueError(f"{label} exceeds growth = {self.growth} at t = {min(above, key=abs):g}")


class Declared(Evidence):
    def __init__(self, label: str, function: Function, declaration: Declaration) -> None:
        self.label, self.function, self.declaration = label, function, declaration
        self.homogeneity, self._envelopes = declaration.homogeneity, declaration.envelopes(function)
        self._kinks = np.unique(declaration.kinks or ()) if self.homogeneity is None else np.zeros(1)
        facts = ", ".join(f"{name} = {value}" for name, value in declaration.given.items())
        self.assumptions = (f"This rests on what was declared of {label}: {facts}.",)

    def _nodes(self, low: float, high: float, unit: float = 1.0) -> Array:
        """Places between the two, of which several lie on every feature."""
        found = [_DENSE, unit * _DENSE, np.linspace(self._kinks[:-1], self._kinks[1:], 9)[1:-1].ravel()]
        if self.homogeneity is None and (resolution := self.declaration.resolution):
            if (count := (high - low) / resolution * _NODES_IN_A_FEATURE) > _MOST_NODES:
                raise ValueError(
                    f"the argument of {self.label} reaches {high:.3g}, and {_MOST_NODES:,} values do not cover that at "
                    f"resolution = {resolution:g}: scale the inputs down, or give a formula"
                )
            found.append(low + (np.arange(math.ceil(count)) + 0.381966) * resolution / _NODES_IN_A_FEATURE)
        nodes = np.unique(np.concatenate(found))
        return nodes[(nodes > low) & (nodes < high)]

    @cached_property
    def _blocks(self) -> Interval:
        """The range on each block. Between two nodes a resolved function strays by less than its nearby steps."""
        edges = np.linspace(-RANGE, RANGE, _BLOCKS + 1)
        nodes = np.union1d(self._nodes(-RANGE, RANGE), [*edges, *self._kinks[np.abs(self._kinks) < RANGE]])
        values, starts = self.function(nodes), np.searchsorted(nodes, edges[:-1])
        steps = np.pad(np.abs(np.diff(values)), 1)
        strays = np.maximum.reduce([steps[:-2], steps[1:-1], steps[2:]])
        low, high = np.minimum(values[:-1], values[1:]) - strays, np.maximum(values[:-1], values[1:]) + strays
        return Interval(np.minimum.reduceat(low, starts), np.maximum.reduceat(high, starts))

    def over(self, low: Array, high: Array) -> Interval:
        ends = np.array(np.broadcast_arrays(low, high), dtype=float)
        if self.homogeneity is not None:  # it is monotone on each side of 0
            values = self.function(np.concatenate([ends, np.clip(0.0, *ends)[None]]))
            return Interval.rounded(values.min(axis=0), values.max(axis=0))
        furthest = np.abs(ends).max(axis=0)
        with np.errstate(over="ignore"):
            sizes = _SLACK * np.min([size * (1 + furthest) ** power for size, power in self._envelopes], axis=0)
        first, last = np.clip((ends + RANGE) / (2 * RANGE) * _BLOCKS, 0, _BLOCKS - 1).astype(int)
        runs = np.stack([first, last + 1], axis=-1).ravel()
        least, most = (
            np.where(furthest <= RANGE, extreme.reduceat(np.append(side, 0), runs)[::2].reshape(sizes.shape), np.nan)
            for extreme, side in ((np.minimum, self._blocks.low), (np.maximum, self._blocks.high))
        )
        return Interval(least, most).meet(Interval(-sizes, sizes))

    def growth(self, start: float, sign: float) -> Growth:
        size, power = min(self._envelopes, key=lambda envelope: envelope[::-1])
        return Growth(_SLACK * size * (1 + 1 / start) ** power, Order(power=power))

    def survey(self, edges: Array, unit: float, scale: float) -> Survey:
        nodes, kinks = self._nodes(edges[0], edges[-1], unit), self._kinks
        self.declaration.require_unrefuted(self.label, self.function, nodes)
        if self.homogeneity is None:
            found = unit * locate_kinks(lambda u: self.function(unit * u), edges / unit, nodes / unit, scale)
            kinks = np.union1d(kinks, [place for place in found if not np.isclose(kinks, place, rtol=1e-9).any()])
        return Survey(nodes, kinks[(kinks > edges[0]) & (kinks < edges[-1])])

    def roughness(self, kinks: Array, scale: float) -> str | None:
        """Values cannot exclude a small jump."""
        known = self.declaration.lipschitz is not None or (self.homogeneity or 0) >= 1
        return None if known else "no declared Lipschitz constant"

    def lipschitz(self, steepest: float, survey: Survey) -> float | None:
        if self.homogeneity == 1:
            return steepest
        if (declared := self.declaration.lipschitz) is not None and steepest > declared * _SLACK:
            raise ValueError(f"{self.label} reaches a slope of {steepest:.4g}, above lipschitz = {declared:g}")
        return declared and max(declared, steepest)
