"""The harmonic spectrum lam_l = E c_l(r)^2, computed by two rules so that its error has a measured size."""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np
from scipy import special

from spherenets._support.types import Array, Function
from spherenets.activations.facts.summary import LOST_SHARE
from spherenets.networks.two_layer.harmonics.profiles import radial_profiles, squares_above
from spherenets.networks.two_layer.harmonics.states import state_rule
from spherenets.networks.two_layer.neuron import Neuron
from spherenets.sphere.gegenbauer import log_harmonic_counts

MAX_DEGREE = 2048
_DEFAULT_DEGREE = 160  # the cost grows with its cube, and ReLU's variance above it is 1e-7
_BIASED_DEGREE = 64  # the state then has two dimensions
_BEYOND_BIAS_RANGE = 1e-15  # of E sigma^2 under Gaussian weights, which may far exceed that on a sphere
_UNRESOLVED = 1e-6  # of the variance
_HOMOGENEOUS_DEGREE = 1024  # one radius gives every profile, so more degrees are cheap
MOST_RESIDUAL_DIM = 100  # above it, polynomials of high degree live beyond the quadrature's range
_FINE_ORDERS, _COARSE_ORDERS = (16, 16), (13, 12)  # nodes to a panel, in the elevation and in the radius
_NEGLIGIBLE = 1e-20  # a degree with less of the variance than this is left out of the sums, and paid for


class Rule:
    """Profiles C_l = N_l^(1/2) c_l at the nodes of one quadrature rule, and the variances V_l = N_l lam_l."""

    def __init__(self, neuron: Neuron, dim: int, degree: int, orders: tuple[int, int]) -> None:
        self.neuron, self.facts, self.dim, self.degree, self.order = neuron, neuron.unit.facts, dim, degree, orders[0]
        self.radii, self.biases, self.weights, self.panel_orders = state_rule(neuron, dim, degree, orders[1])
        if neuron.bias_var and neuron.weights.is_gaussian:  # its nodes are many, and its degrees few
            self.order = self.order * 2 // 3
        if (power := self.facts.homogeneity) is None or not neuron.is_standard:
            self.values = self.profiles([self.facts.function])[0]
            self.variances = self.weights @ self.values**2
        else:
            typical = math.sqrt(dim)
            once = self.profiles([self.facts.function], radii=np.array([typical]))[0, 0]
            self.values = np.outer((self.radii / typical) ** power, once)
            self.variances = once**2 * special.poch(dim / 2, power) / (dim / 2) ** power
        self.mean = self.facts.mean if neuron.weights.is_gaussian else float(self.weights @ self.values[:, 0])

    @cached_property
    def mean_squares(self) -> Array:
        """Of sigma over the sphere, at each node."""
        return self.means(lambda z: self.facts.function(z) ** 2)

    @cached_property
    def squares_above(self) -> Array:
        """sum_l C_l^2 over the degrees after the last, at each node."""
        return squares_above(self.facts, self.dim, self.degree, self.radii, self.order, self.biases)

    @cached_property
    def deviation(self) -> float:
        """Of sigma, on these degrees. A constant does not count, so it cannot hide a slope that the nodes miss."""
        return math.sqrt(self.weights @ (self.values[:, 0] - self.mean) ** 2 + self.variances[1:].sum())

    @property
    def slope_tolerance(self) -> float:
        """For an identity between the profiles and their slopes, which holds if the nodes see all of the slope."""
        return 1e-6 * self.deviation + 1e-13 * abs(self.mean)

    def means(self, function: Function) -> Array:
        return self.profiles([function], degree=0)[0, :, 0]

    def profiles(
        self,
        functions: Sequence[Function],
        slopes: Sequence[Function] = (),
        radii: Array | None = None,
        degree: int | None = None,
    ) -> Array:
        radii, degree = self.radii if radii is None else radii, self.degree if degree is None else degree
        return radial_profiles(functions, slopes, self.facts, self.dim, degree, radii, self.order, self.biases)


class Spectrum:
    """What the bounds need of an activation in one dimension, at every width."""

    def __init__(self, neuron: Neuron, dim: int, degree: int) -> None:
        self.neuron, self.dim, self.degree, activation = neuron, dim, degree, neuron.activation
        self.complete = activation.degree is not None and activation.degree <= degree
        self.log_counts = log_harmonic_counts(dim, degree)
        self.fine = Rule(neuron, dim, degree, _FINE_ORDERS)
        self.total, self.total_error = neuron.unit.second_moment, 0.0
        if not neuron.is_standard:
            fine, coarse = (float(rule.weights @ rule.mean_squares) for rule in self.rules)
            if not neuron.weights.is_gaussian:
                left_out = _BEYOND_BIAS_RANGE * self.total if neuron.bias_var else 0.0
                self.total, self.total_error = fine, 2 * abs(fine - coarse) + left_out
            if abs(fine - self.total) + self.total_error > _UNRESOLVED * self.total:
                raise ValueError(f"quadrature does not resolve {activation.name} under these weights and biases")

    @cached_property
    def coarse(self) -> Rule:
        return Rule(self.neuron, self.dim, self.degree, _COARSE_ORDERS)

    @property
    def rules(self) -> tuple[Rule, Rule]:
        return self.fine, self.coarse

    @cached_property
    def live(self) -> Array:
        """The degrees that have variance."""
        return np.flatnonzero(self.fine.variances > _NEGLIGIBLE * self.total)

    @cached_property
    def variances(self) -> Array:
        """V_0..V_L, with rounding noise set to zero."""
        return np.where(self.fine.variances > 1e-28 * self.total, self.fine.variances, 0)

    @property
    def eigenvalues(self) -> Array:
        return self.variances * np.exp(-self.log_counts)

    @cached_property
    def variance_range(self) -> tuple[Array, Array]:
        return bracketed(self.fine.variances, self.coarse.variances)

    @cached_property
    def centred_range(self) -> tuple[float, float]:
        """Limits on v_0, the variance of c_0."""
        fine, coarse = (float(rule.weights @ (rule.values[:, 0] - rule.mean) ** 2) for rule in self.rules)
        error = 2 * abs(fine - coarse) + 1e-13 * fine
        return fine - error, fine + error

    @cached_property
    def beyond(self) -> tuple[float, float]:
        """Least and greatest variance above the last degree."""
        if self.complete:
            return 0.0, 0.0
        low, high = self.variance_range
        slack = 1e-13 * self.total + self.total_error
        return max(0.0, self.total - math.fsum(high) - slack), max(0.0, self.total - math.fsum(low)) + slack

    @cached_property
    def small_beyond(self) -> float:
        """The greatest again, by another pass, which keeps its digits where `beyond` is mostly the error of a sum."""
        is_small = 0 < self.beyond[1] < 1e-11 * self.total or self.beyond[0] < self.beyond[1] / 2
        if not is_small or self.dim > MOST_RESIDUAL_DIM:
            return self.beyond[1]
        fine, coarse = (rule.weights @ rule.squares_above for rule in self.rules)
        outside = (_BEYOND_BIAS_RANGE if self.neuron.bias_var else LOST_SHARE) * self.neuron.unit.second_moment
        return min(self.beyond[1], float(bracketed(fine, coarse)[1]) + outside)


def bracketed(fine: Array, coarse: Array) -> tuple[Array, Array]:
    """Limits on a non-negative quantity: its value by the fine rule, give or take twice the rules' difference."""
    error = 2 * np.abs(fine - coarse) + 1e-14 * np.abs(fine)
    return np.maximum(fine - error, 0), fine + error


def spectrum_of(neuron: Neuron, dim: int, degree: int | None = None) -> Spectrum:
    """The spectrum to `degree`, by default far enough for the upper bounds. It is cached."""
    usual = _BIASED_DEGREE if neuron.bias_var and neuron.weights.is_gaussian else _DEFAULT_DEGREE
    default = usual if neuron.activation.degree is None else neuron.activation.degree
    return _cached(neuron.hidden, dim, default if degree is None else degree)


def long_spectrum(neuron: Neuron, dim: int) -> Spectrum:
    """Many more degrees where one radius gives them all."""
    cheap = neuron.activation.degree is None and neuron.has_one_profile
    return spectrum_of(neuron, dim, _HOMOGENEOUS_DEGREE if cheap else None)


def mean_square(neuron: Neuron, dim: int) -> float:
    """E sigma(w . x + b)^2."""
    return neuron.unit.second_moment if neuron.weights.is_gaussian else spectrum_of(neuron, dim).total


def slope_square(neuron: Neuron, dim: int) -> float:
    """At least sum_l V_l kappa_l, the kernel's slope at 1: E sigma'^2 r^2 (1 - t^2) / (n - 1)."""
    facts = neuron.unit.facts
    if neuron.weights.is_gaussian:
        return float(facts.weights @ facts.slope(facts.nodes) ** 2) / neuron.deviation**2 * (1 + 1e-9)
    spectrum, found = spectrum_of(neuron, dim), []
    for rule in spectrum.rules:  # 1 - t^2 = (1 - P_2) (n - 1) / n
        mean, _, second = rule.weights @ rule.profiles([lambda z: facts.slope(z) ** 2], degree=2)[0]
        found.append((mean - second / math.sqrt((dim + 2) * (dim - 1) / 2)) / neuron.deviation**2)
    return float(bracketed(*found)[1]) * (1 + 1e-9)


_cached = lru_cache(maxsize=32)(Spectrum)
