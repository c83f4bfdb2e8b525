"""What quadrature and the bounds' hypotheses need to know about a function."""

import math
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import special
from scipy.interpolate import PPoly

from spherenets._support.quadrature import merged_edges, normal_density, normal_rule, panel_rule
from spherenets._support.types import Array, Function
from spherenets.activations.facts.evidence import RANGE, Evidence
from spherenets.activations.facts.smooth_panels import interpolant, resolve_through

_START = np.array([-RANGE, -16, -8, -4, -2, -1, 0, 1, 2, 4, 8, 16, RANGE])
_COARSE = np.linspace(-RANGE, RANGE, 1481)
LOST_SHARE = 1e-22  # of E sigma^2, that may lie beyond RANGE
_LOST_ANYWAY = 1e-200  # no result is small enough to feel it
_PEAK_SHARE = 1e-6  # no feature that is resolved has a root mean square much below this share of its peak
_SHARP_PANEL = 0.02  # a radial rule needs an edge wherever the panels are shorter
_BETWEEN_PROBES = 1e-4  # the interpolant's slope is within this share of that at the nearest probe


class Facts:
    """Panels on which the function is smooth, its kinks, its moments under N(0, 1) and its regularity."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.label, self.function = evidence, evidence.label, evidence.function
        self.homogeneity, self.assumptions = evidence.homogeneity, evidence.assumptions
        scale = float(np.max(np.abs(self._finite(_COARSE)) * normal_density(_COARSE) ** 0.5))
        self._integrate(scale)
        if not scale / 10 <= math.sqrt(self.second_moment) <= scale * 10:  # that grid hit or missed a thin feature
            self._integrate(math.sqrt(self.second_moment))
        self._check_size()

    def _integrate(self, scale: float) -> None:
        self.survey = self.evidence.survey(_START, 1.0, scale)
        self.kinks, seen = self.survey.kinks, self.survey.nodes
        scale = max(scale, _PEAK_SHARE * np.max(np.abs(self._finite(seen)) * normal_density(seen) ** 0.5))
        self.edges = resolve_through(self._finite, np.union1d(_START, self.kinks), seen, scale, 1.0)
        self.nodes, self.weights = normal_rule(RANGE, 0.5, self.edges)
        self.values = self._finite(self.nodes)
        self.mean = float(self.weights @ self.values)
        with np.errstate(over="ignore"):
            self.second_moment = float(np.sum((np.sqrt(self.weights) * self.values) ** 2))

    def _finite(self, t: Array) -> Array:
        values = self.function(t)
        if np.isfinite(values).all():
            return values
        bad = t[~np.isfinite(values)]
        place = bad[np.argmin(np.abs(bad))]
        if abs(place) > 3 and np.isinf(values[t == place]).all():
            raise ValueError(f"{self.label} is not square-integrable under the Gaussian: it overflows at t = {place:g}")
        raise ValueError(f"{self.label} is undefined at t = {place:g}, or too large there for double precision")

    def _check_size(self) -> None:
        for kink in self.kinks:
            offsets = max(1, abs(kink)) * np.array([[1e-12], [1e-9], [1e-6]]) * [-1, 1]
            near, middle, far = np.abs(self._finite(kink + offsets)).max(axis=1)
            if near - middle > max(0.9 * (middle - far), 1e-3 * far) and middle > far:
                raise ValueError(f"{self.label} is undefined at t = {kink:g}: it is unbounded there")
        lost = self.evidence.log_moment_beyond(1.0, 2)
        if not lost <= math.log(LOST_SHARE * self.second_moment + _LOST_ANYWAY):
            raise ValueError(
                f"{self.label} is not square-integrable under the Gaussian, or is not shown to be: beyond "
                f"|t| = {RANGE:g} it may be undefined, or too large for double precision"
            )
        if self.values.any() and not 1e-100 < self.second_moment < 1e100:
            raise ValueError(f"{self.label} has mean square {self.second_moment:.3g}; rescale it into 1e-100..1e100")

    def _reach(self, function: Function, power: int) -> float | None:
        """How far out |function|^power matters under the Gaussian. None if it still does at RANGE."""
        with np.errstate(divide="ignore"):
            logs = power * np.log(np.abs(function(self.nodes))) - self.nodes**2 / 2
        matters = np.abs(self.nodes[logs > logs.max() - 78]).max(initial=0.0)
        return None if max(logs[0], logs[-1]) > logs.max() - 40 else float(np.clip(matters, 12.5, RANGE))

    @cached_property
    def reach(self) -> float:
        """Beyond this the integrals of sigma^2, and of sigma^4 if it has one, are below rounding error."""
        return self._reach(self.function, 4) or self._reach(self.function, 2) or RANGE

    @cached_property
    def has_fourth_moment(self) -> bool:
        with np.errstate(divide="ignore"):
            log_moment = special.logsumexp(4 * np.log(np.abs(self.values)) + np.log(self.weights))
        within = self._reach(self.function, 4) is not None
        return within and self.evidence.log_moment_beyond(1.0, 4) <= log_moment + math.log(LOST_SHARE) / 2

    @cached_property
    def slope(self) -> PPoly:
        """sigma' on [-RANGE, RANGE], between the kinks."""
        return interpolant(self.function, self.edges).derivative()

    @cached_property
    def roughness(self) -> str | None:
        """Why sigma is not locally Lipschitz, or None if it is."""
        for kink in sorted(self.kinks, key=abs):
            steps = max(1, abs(kink)) * np.array([1e-11, 1e-7])
            values = self.function(kink + steps[:, None] * [-2, -1, 1, 2])
            rises = np.abs(np.diff(values))
            noise = 1e-14 * max(np.abs(values).max(), np.sqrt(self.second_moment))
            if rises[0].max() > 1.05e-4 * rises[1].max() + noise:
                return f"a {'jump' if rises[0, 1] > 0.9 * rises[1, 1] else 'cusp'} at t = {kink:g}"
        return self.evidence.roughness(self.kinks, math.sqrt(self.second_moment))

    @cached_property
    def lipschitz(self) -> float | None:
        """sup |sigma'| on the whole line, or None if no bound is known."""
        if self.roughness:
            return None
        edges = merged_edges(-RANGE, RANGE, 0.25, self.edges)
        inset = np.diff(edges) * 1e-9
        probes = np.concatenate([panel_rule(edges, 96)[0], edges[:-1] + inset, edges[1:] - inset])
        return self.evidence.lipschitz(float(np.abs(self.slope(probes)).max()) * (1 + _BETWEEN_PROBES), self.survey)

    @cached_property
    def sharp_places(self) -> Array:
        """The kinks, and the middle of each steep step or thin bump."""
        lengths, centres = np.diff(self.edges), (self.edges[1:] + self.edges[:-1]) / 2
        short = np.flatnonzero(lengths < _SHARP_PANEL)
        runs = np.split(short, 1 + np.flatnonzero(np.diff(centres[short]) > 2 * _SHARP_PANEL)) if short.size else []
        found = [centres[run[np.argmin(lengths[run])]] for run in runs]
        return np.union1d(self.kinks, [x for x in found if not (np.abs(self.kinks - x) < _SHARP_PANEL).any()])

    @cached_property
    def stein_solution(self) -> PPoly:
        """psi with psi' - t psi = s_0 - sigma, in the stable form that integrates away from the origin.

        psi(t) = e int_0^inf (sigma(t + e u) - s_0) exp(-|t| u - u^2/2) du, with e = sign(t).
        """
        edges = merged_edges(-RANGE, RANGE, 0.5, self.edges)

        def integral(start: Array, end: Array) -> Array:
            u, weights = panel_rule(np.stack([start, end], axis=-1), 24)
            return np.sum(weights * (self.function(u) - self.mean) * np.exp((start[..., None] ** 2 - u**2) / 2), -1)

        left = edges[:-1] < 0
        inner, outer = np.where(left, edges[1:], edges[:-1]), np.where(left, edges[:-1], edges[1:])
        across, decay = integral(inner, outer), np.exp((inner**2 - outer**2) / 2)
        at_outer = (self.function(outer) - self.mean) / np.where(np.abs(outer) == RANGE, outer, 1)
        for side in (np.flatnonzero(left), np.flatnonzero(~left)[::-1]):
            for previous, panel in pairwise(side):
                at_outer[panel] = across[previous] + decay[previous] * at_outer[previous]

        def solution(t: Array) -> Array:
            end = np.broadcast_to(outer[:, None], t.shape)
            return integral(t, end) + np.exp((t**2 - end**2) / 2) * at_outer[:, None]

        return interpolant(solution, edges)

    @cached_property
    def stein_potential(self) -> PPoly:
        """Psi with Psi' = psi and Psi(0) = 0, summed outward so that a large far end cannot swamp the middle."""
        potential = self.stein_solution.antiderivative()
        potential.c[-1] = 0
        rises = np.polyval(potential.c, np.diff(potential.x))
        middle = int(np.searchsorted(potential.x, 0.0))
        potential.c[-1, :middle] = -np.cumsum(rises[:middle][::-1])[::-1]
        potential.c[-1, middle + 1 :] = np.cumsum(rises[middle:-1])
        return potential
