"""Facts about a formula, established symbolically or in interval and ball arithmetic."""

import math
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np
import sympy as sp

from spherenets._support.types import Array
from spherenets.activations.facts.cover import SLIVER, analytic_panels, chebyshev_nodes
from spherenets.activations.facts.evidence import RANGE, Evidence, Growth, Survey
from spherenets.activations.facts.formula_ranges import enclose
from spherenets.activations.facts.half_line import Far
from spherenets.activations.facts.interval_arithmetic import Interval
from spherenets.activations.formulas.catalogue import T
from spherenets.activations.formulas.normal_form import array_function, switches
from spherenets.activations.formulas.pieces import pieces

_HALF_LINES = (RANGE, 600.0, 1e12)  # starts; exp(t) overflows soon after the second
_FAR_CELLS = 3000  # between RANGE and a start, so each is under 1% long
_OVERSHOOT = 8  # times the values beside a kink; more than that inside its sliver is a feature of its own
_SMOOTH_RISE = 1e-9  # of the function's size, across a sliver
_MOST_CANCELLED = 4  # the order of a zero that a numerator and its denominator share
_BETWEEN_NODES = 2  # allows for a slope that peaks between the survey's nodes


class Established(Evidence):
    def __init__(self, label: str, formula: sp.Expr) -> None:
        self.label, self.formula, self.function = label, formula, array_function(formula)
        self._pieces = pieces(formula)
        self._cuts = np.array([float(piece.high) for piece in self._pieces[:-1]])
        self.homogeneity = self._homogeneity()
        self._require_real()

    def _require_real(self) -> None:
        """Intervals keep to the domain of a root or a logarithm, so they would not show that it was left."""
        probes = np.outer(np.geomspace(1, 1e12, _FAR_CELLS), [-1, 1]).ravel()
        for node in self.formula.atoms(sp.log, sp.Pow):
            if node.has(T) and not (node.is_Pow and node.exp.is_Integer):
                outside = probes[(array_function(node.args[0])(probes) < 0) & np.isnan(self.function(probes))]
                if outside.size:
                    raise ValueError(f"{self.label} is undefined at t = {outside[0]:g}")
                if node.args[0].is_polynomial(T) and not self.formula.has(sp.Piecewise):
                    inner = sp.Poly(node.args[0], T)
                    if inner.domain in (sp.ZZ, sp.QQ) and (
                        ends := [x for x, n in inner.real_roots(multiple=False) if n % 2]
                    ):
                        raise ValueError(f"{self.label} is undefined on one side of t = {float(ends[0]):g}")

    def _homogeneity(self) -> float | None:
        u, powers = sp.Dummy(positive=True), set()
        for sign in (1, -1):
            branches = {branch for low, high, branch in self._pieces if (high > 0 if sign > 0 else low < 0)}
            factor, power = branches.pop().subs(T, sign * u).as_coeff_exponent(u)
            if branches or factor.has(u):
                return None
            powers |= {power} if factor != 0 else set()
        if len(powers) != 1 or (power := powers.pop()) < 0 or (power > 0 and self.formula.subs(T, 0) != 0):
            return None
        return float(power)

    def over(self, low: Array, high: Array) -> Interval:
        found = enclose(self.formula, cells := Interval(low, high)).value
        if len(self._pieces) == 1 or np.isfinite(found.size).all():
            return found
        # A branch may be unbounded only where it does not hold.
        least, most = np.full(np.shape(found.low), np.inf), np.full(np.shape(found.low), -np.inf)
        for meets, values in self._parts(cells):
            least = np.where(meets, np.minimum(least, values.low), least)
            most = np.where(meets, np.maximum(most, values.high), most)
        return found.meet(Interval(least, most))

    def _parts(self, cells: Interval) -> Iterator[tuple[Array, Interval]]:
        """For each piece and each cut, which cells meet it, and the values there."""
        for low, high, branch in self._pieces:
            own = cells.meet(Interval(float(low), float(high)))
            values = enclose(branch, own).value
            for end in (end for end in (low, high) if end.is_finite):
                reaching = own.hull(Interval(float(end), float(end)))
                if (quotient := _without_cancelling(branch, end)) is not None:
                    above, below = (enclose(part, reaching).value for part in quotient)
                    with np.errstate(all="ignore"):
                        values = values.meet(above * below.power(-1))
            yield own.low <= own.high, values
        for cut, value in zip(self._cuts, self.function(self._cuts), strict=True):
            yield (cells.low <= cut) & (cut <= cells.high), Interval(value, value)

    def growth(self, start: float, sign: float) -> Growth:
        return _growth(self.formula, 2.0 ** math.floor(math.log2(start)), sign)

    def survey(self, edges: Array, unit: float, scale: float) -> Survey:
        panels, kinks = [], [self._cuts[(self._cuts > edges[0]) & (self._cuts < edges[-1])]]
        for low, high, branch in self._pieces:
            own = np.unique(edges.clip(float(low), float(high)))
            smooth, slivers = analytic_panels(self.label, branch, self.function, own, unit, scale)
            panels.append(smooth)
            kinks.append(slivers)
        found = _merged(kinks[0], np.concatenate(kinks[1:]), unit)
        self._require_no_spike(found, unit, scale)
        return Survey(chebyshev_nodes(np.concatenate(panels)), found)

    def _require_no_spike(self, kinks: Array, unit: float, scale: float) -> None:
        around = _around(kinks, unit)
        inside = self.over(around.low, around.high).size
        # Where a switch is slow, rounding hides its sign over many slivers.
        beside = np.abs(self.function(kinks + np.outer([-1000, -1, 1, 1000], around.high - kinks))).max(axis=0)
        for kink, size, usual in zip(kinks, inside, beside, strict=True):
            if size == math.inf:
                raise ValueError(f"{self.label} is undefined at t = {kink:g}, or is not shown to be bounded near it")
            if _OVERSHOOT * (usual + scale) + 1e-300 < size:
                raise ValueError(f"{self.label} has a feature at t = {kink:g} that is too thin for double precision")

    @cached_property
    def _jumps(self) -> list[float]:
        """Cuts at which the branches and the value at the cut differ, or are not shown to agree."""
        gaps = [
            (left.high, (left.branch - other).subs(T, left.high))
            for left, right in pairwise(self._pieces)
            for other in (right.branch, self.formula)
        ]
        return [float(cut) for cut, gap in gaps if not (gap.is_zero or sp.simplify(gap).is_zero)]

    def _slopes(self, cells: Interval) -> Array:
        """The largest |slope| of the branches on each cell."""
        largest = np.zeros_like(cells.low)
        for low, high, branch in self._pieces:
            own = cells.meet(Interval(float(low), float(high)))
            meets = own.low <= own.high
            found = enclose(branch, Interval(own.low[meets], own.high[meets])).slope.size
            largest[meets] = np.maximum(largest[meets], found)
        return largest

    def roughness(self, kinks: Array, scale: float) -> str | None:
        if jumps := [cut for cut in self._jumps if abs(cut) < RANGE]:
            return f"a jump at t = {min(jumps, key=abs):g}"
        around = _around(kinks, 1.0)
        rises = self._slopes(around) * (around.high - around.low)
        steep = kinks[~(rises <= _SMOOTH_RISE * (scale + np.abs(self.function(around.high))))]
        return f"a jump or a cusp at t = {min(steep, key=abs):g}" if steep.size else None

    def lipschitz(self, steepest: float, survey: Survey) -> float | None:
        places = Interval(survey.nodes, survey.nodes), _around(survey.kinks, 1.0)
        near = max(float(self._slopes(cells).max(initial=0.0)) for cells in places)
        found = max(steepest if near <= steepest else _BETWEEN_NODES * near, self._far_slope)
        return found if math.isfinite(found) and not self._jumps else None

    @cached_property
    def _far_slope(self) -> float:
        """At least sup |f'| beyond RANGE."""

        def from_cells(start: float, sign: float) -> float:
            edges = np.sort(sign * np.geomspace(RANGE, start, _FAR_CELLS))
            branches = [piece.branch for piece in self._pieces if float(piece[sign > 0]) * sign > start]
            rest = [enclose(branch, Far.variable(start, sign)).slope.plain.size for branch in branches]
            return float(max(self._slopes(Interval(edges[:-1], edges[1:])).max(), *rest))

        return max(min(from_cells(start, sign) for start in _HALF_LINES) for sign in (1, -1))


@lru_cache(maxsize=256)
def _without_cancelling(branch: sp.Expr, end: sp.Expr) -> tuple[sp.Expr, sp.Expr] | None:
    """N^(j) and D^(j), if the branch is N / D and their first j derivatives all vanish at `end`.

    By Cauchy's mean value theorem, N / D at t is their quotient at some point between `end` and t.
    """
    parts, found = branch.as_numer_denom(), None
    for _ in range(_MOST_CANCELLED):
        if not all(part.subs(T, end) == 0 and _is_smooth(part) for part in parts):
            break
        found = parts = parts[0].diff(T), parts[1].diff(T)
    return found


def _is_smooth(formula: sp.Expr) -> bool:
    """On the whole line."""
    return all(switch.is_positive for switch in switches(formula)) and not formula.has(sp.Max, sp.Min, sp.Piecewise)


@lru_cache(maxsize=1024)
def _growth(formula: sp.Expr, start: float, sign: float) -> Growth:
    found = enclose(formula, Far.variable(start, sign)).value
    return Growth(float(found.factor.size), found.order)


def _around(kinks: Array, unit: float) -> Interval:
    """Intervals that hold every sliver of each kink."""
    radius = 16 * SLIVER * np.maximum(np.abs(kinks), unit)
    return Interval(kinks - radius, kinks + radius)


def _merged(cuts: Array, slivers: Array, unit: float) -> Array:
    """One place for each kink, the exact one where it is known."""
    kinks, slivers = list(np.unique(cuts)), np.sort(slivers)
    apart = np.diff(slivers) > 8 * SLIVER * np.maximum(np.abs(slivers[1:]), unit)
    for run in np.split(slivers, 1 + np.flatnonzero(apart)) if slivers.size else []:
        place = 0.0 if np.abs(run).min() < 8 * SLIVER * unit else float(np.median(run))
        if np.abs(cuts - place).min(initial=np.inf) > 8 * SLIVER * max(abs(place), unit):
            kinks.append(place)
        if np.ptp(run) > 16 * SLIVER * max(abs(place), unit):
            kinks += list(run[::4])
    return np.unique(kinks)
