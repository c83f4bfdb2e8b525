"""One neuron's harmonic coordinates, fast enough for Monte Carlo: radial profiles come from a table."""

import math
from functools import lru_cache

import numpy as np
from scipy import special

from spherenets._support.quadrature import normal_density, panel_rule
from spherenets._support.types import Array
from spherenets.networks.two_layer.harmonics._features import biquadratic, many_features
from spherenets.networks.two_layer.harmonics.profiles import chi_rule, profiles_at, radial_profiles, radial_range
from spherenets.networks.two_layer.harmonics.spectrum import Rule, spectrum_of
from spherenets.networks.two_layer.neuron import Neuron
from spherenets.sphere.harmonics import count_up_to, degrees_of, program

_INTERVALS = 640  # the table then stays in the cache, and errs by about 1e-6
_PLANE_CELLS = 96  # along the length, and twice as many along the bias; ReLU's table then errs by about 1e-4


class Features:
    """xi(w) = table_l(|w|) Y_lm(w / |w|) / lam_l^(1/2), for the degrees up to `last` that have variance.

    The table is quadratic on equal intervals and constant outside them. `error` bounds the L2 distance between the
    table's network and the true one, and `left_out` the variance of the other degrees.
    """

    def __init__(self, neuron: Neuron, dim: int, last: int) -> None:
        self.spectrum = spectrum = spectrum_of(neuron, dim)
        self.dim, self.last, self.kept = dim, last, spectrum.live[spectrum.live <= last]
        every = degrees_of(dim, last)
        self.rows = np.flatnonzero(np.isin(every, self.kept))
        self.degrees = every[self.rows]
        eigenvalues = spectrum.fine.variances[: last + 1] * np.exp(-spectrum.log_counts[: last + 1])
        self.variances = eigenvalues[self.degrees]
        low, high = spectrum.variance_range
        self.left_out = variance_above(neuron, dim, last)
        self.inputs = dim + bool(neuron.bias_var)  # the normals that make one neuron
        misfit, norms = self._tabulate(neuron, np.sqrt(eigenvalues[self.kept]))
        # Twice the misfit, what lies outside the table, its rescaling, and the error of lam
        self.error = 2 * math.sqrt(misfit @ high[self.kept]) + 1e-8 * math.sqrt(spectrum.total)
        self.error += math.sqrt((norms - 1) ** 2 @ high[self.kept])
        self.error += float(np.linalg.norm(moved := (np.sqrt(high) - np.sqrt(low))[self.kept]))
        self._errors = (2 * np.sqrt(misfit) + np.abs(norms - 1)) * np.sqrt(high[self.kept]) + moved

    def supremum_error(self, first: int = 0) -> float:
        """`error` for the mean supremum, on the degrees from `first` on."""
        roots = np.exp(self.spectrum.log_counts[self.kept] / 2) * (self.kept >= first)
        return float(roots @ self._errors + 1e-8 * math.sqrt(self.spectrum.total * (roots @ roots)))

    def _tabulate(self, neuron: Neuron, deviations: Array) -> tuple[Array, Array]:
        """Makes the table. It gives each degree's mean square misfit, and the norm by which it was divided."""
        dim, last = self.dim, self.last
        start, stop = radial_range(neuron.activation.facts, dim)
        radii = np.linspace(start, stop, 4 * _INTERVALS + 1)
        exact = profiles_at(neuron.activation, dim, last, radii.clip(min=1e-12))[:, self.kept] / deviations
        left, middle, right = exact[:-1:4], exact[2::4], exact[4::4]
        table = np.stack([left, 4 * middle - 3 * left - right, 2 * (left + right) - 4 * middle], axis=-1)
        misfit = np.maximum(*(np.abs(table @ [1, u / 4, u * u / 16] - exact[u::4]) for u in (1, 3)))
        masses = -np.diff(special.chdtrc(dim, radii[::4] ** 2))
        nodes, weights = panel_rule(np.array([0.0, 1.0]), 8)
        places = radii[:-1:4, None] + nodes * (radii[4] - start)
        density = np.exp(special.xlogy(dim - 1, places / math.sqrt(dim)) - (places**2 - dim) / 2) * weights
        norms = np.sqrt(np.einsum("iq,icq->c", density / density.sum(), (table @ np.vander(nodes, 3, True).T) ** 2))
        table /= norms[:, None]  # the control variates need E xi xi^T = I for the table itself
        self._keep(table, start, _INTERVALS / (stop - start))
        return np.maximum(np.abs(masses) @ misfit**2, self._misfit_at_nodes(table, start, stop)), norms

    def _keep(self, table: Array, start: float, per_unit: float) -> None:
        self.columns = np.searchsorted(self.kept, self.degrees)
        self.tables = (
            *program(self.dim, self.last),
            self.rows,
            self.columns,
            np.ascontiguousarray(table),
            start,
            per_unit,
        )

    def _misfit_at_nodes(self, table: Array, start: float, stop: float) -> Array:
        """By the spectrum's own rule, which follows the thin features that even steps would miss."""
        rule = self.spectrum.fine
        index, place = np.divmod((rule.radii - start) / (stop - start) * _INTERVALS, 1)
        tabled = np.einsum("icq,iq->ic", table[index.astype(int)], np.vander(place, 3, True))
        return rule.weights @ (tabled - rule.values[:, self.kept] / np.sqrt(rule.variances[self.kept])) ** 2

    def __len__(self) -> int:
        return len(self.rows)

    def __call__(self, weights: Array) -> Array:
        """One row for each coordinate, from normals with one column for each neuron."""
        return many_features(weights, self.tables)


class StateFeatures(Features):
    """For weights on a sphere, or a bias. The table is biquadratic in the length and the bias."""

    def _tabulate(self, neuron: Neuron, deviations: Array) -> tuple[Array, Array]:
        dim, facts, gaussian = self.dim, neuron.unit.facts, neuron.weights.is_gaussian
        self.ranges = np.array([radial_range(facts, dim), (-facts.reach, facts.reach)])
        cells = (_PLANE_CELLS, 2 * _PLANE_CELLS) if gaussian else (1, _INTERVALS if neuron.bias_var else 1)
        axes = [np.linspace(low, high, 2 * count + 1) for (low, high), count in zip(self.ranges, cells, strict=True)]
        r, z = (part.ravel() for part in np.meshgrid(*axes, indexing="ij"))
        unit, spread = neuron.deviation, math.sqrt(neuron.bias_var) / neuron.deviation
        lengths = (r.clip(min=1e-12) if gaussian else np.full(len(r), math.sqrt(dim))) / unit
        exact = radial_profiles([facts.function], [], facts, dim, self.last, lengths, 16, spread * z)[0][:, self.kept]
        sizes = deviations * np.exp(self.spectrum.log_counts[self.kept] / 2)
        self.table = np.ascontiguousarray((exact / sizes).reshape(*map(len, axes), -1))

        (r, of_r), (z, of_z) = chi_rule(dim, axes[0][::2], np.empty(0), 5), panel_rule(axes[1][::2], 5)
        masses = np.outer(of_r, of_z * normal_density(z)).ravel()
        norms = np.sqrt(self._profiles(np.repeat(r, len(z)), np.tile(z, len(r))) ** 2 @ masses / masses.sum())
        self.table /= norms
        self._keep(np.tile([1.0, 0, 0], (1, len(self.kept), 1)), 0.0, 0.0)  # so that it gives the harmonics alone

        def misfit(rule: Rule) -> Array:
            z = np.zeros(len(rule.radii)) if rule.biases is None else rule.biases / spread
            return (self._profiles(rule.radii * unit, z) - (rule.values[:, self.kept] / sizes).T) ** 2 @ rule.weights

        return np.maximum(*map(misfit, self.spectrum.rules)), norms

    def _profiles(self, radii: Array, z: Array) -> Array:
        return biquadratic(self.table, self.ranges, radii, z)

    def __call__(self, weights: Array) -> Array:
        directions = weights[: self.dim]
        profiles = self._profiles(np.sqrt(np.einsum("ij,ij->j", directions, directions)), weights[-1])
        return many_features(directions, self.tables) * profiles[self.columns]


@lru_cache(maxsize=64)
def features(neuron: Neuron, dim: int, last: int) -> Features:
    return (Features if neuron.is_standard else StateFeatures)(neuron, dim, last)


def variance_above(neuron: Neuron, dim: int, last: int) -> float:
    """An upper limit on the variance of the degrees that `Features` leaves out."""
    spectrum = spectrum_of(neuron, dim)
    return spectrum.beyond[1] + math.fsum(np.delete(spectrum.variance_range[1], spectrum.live[spectrum.live <= last]))


def feature_counts(neuron: Neuron, dim: int, most: int) -> dict[int, int]:
    """For each last degree whose harmonics number `most` or fewer, that number."""
    spectrum, counts, total = spectrum_of(neuron, dim), {}, 0
    for ell in map(int, spectrum.live):
        total += count_up_to(dim, ell) - count_up_to(dim, ell - 1)
        if total > most or count_up_to(dim, ell) > 4 * most:
            break
        counts[ell] = total
    return counts
