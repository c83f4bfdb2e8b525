"""The kernels of a two-layer network, as functions of the cosine."""

import math
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
import sympy as sp
from scipy import special

from spherenets._support.types import Array, Function
from spherenets.activations.activation import Activation, named_formula
from spherenets.activations.formulas.catalogue import T
from spherenets.activations.formulas.normal_form import normal_form
from spherenets.kernels.activation import sphere_kernel
from spherenets.kernels.expectations import correlations, expectations, require_slope
from spherenets.kernels.fields.field import Field, Moments, Tile
from spherenets.kernels.fields.sources import Patches
from spherenets.networks.two_layer.harmonics._zonal import gegenbauer_sum
from spherenets.networks.two_layer.harmonics.spectrum import MAX_DEGREE, Spectrum, spectrum_of
from spherenets.networks.two_layer.neuron import Neuron

_BIASED_DEGREE = 768  # ReLU's variance above it is 1e-9
_ROUNDED_ANGLE = 1e-7  # a cosine near 1 hides an angle below it, and after a jump the kernel is linear in the angle


class Zonal(Field):
    """The output at unit rows. T = readout_rate K + (x . y + bias_rate) E sigma'(w . x + b) sigma'(w . y + b)."""

    def __init__(self, neuron: Neuron, dim: int, readout_rate: float, bias_rate: float) -> None:
        super().__init__(1, [Patches(np.asarray)])
        self.neuron, self.dim, self.readout_rate, self.bias_rate = neuron, dim, readout_rate, bias_rate
        self._kernel = zonal_kernel(neuron, dim)

    def require_tangent(self) -> None:
        require_slope(self.neuron.activation)

    def moments(self, tile: Tile, p: Array, q: Array, given: list[Moments]) -> Moments:
        lengths = tile.product(tile.left.states[self.inputs[0]], tile.right.states[self.inputs[0]], p, q)
        cosines = correlations(given[0].kernel, lengths)[0]
        kernel = self._kernel(cosines)[None]
        if not tile.tangent:
            return Moments(kernel, None)
        return Moments(kernel, self.readout_rate * kernel + (cosines + self.bias_rate) * self._slopes(cosines))

    def _slopes(self, cosines: Array) -> Array | None:
        neuron = self.neuron
        if not neuron.weights.is_gaussian:
            return zonal_kernel(replace(neuron, activation=_derivative(neuron.activation)), self.dim)(cosines)

        def spread(first: Array, second: Array) -> tuple[Array, Array]:
            return np.repeat(first, len(cosines)), np.repeat(second, len(cosines))

        deviation = np.array([neuron.deviation])
        return expectations(neuron.activation, deviation, deviation, spread, cosines + neuron.bias_var, True)[1]


@lru_cache(maxsize=64)
def _derivative(activation: Activation) -> Activation:
    """Of a function with no jump."""
    if activation.formula is None:
        raise ValueError(
            f"with weights on the sphere the tangent kernel needs a formula, and {activation.name} has none"
        )
    slope = activation.formula.diff(T).replace(sp.DiracDelta, lambda *arguments: sp.S.Zero)
    return named_formula(f"the slope of {activation.name}", normal_form(slope))


def zonal_kernel(neuron: Neuron, dim: int) -> Function:
    if spectrum := _by_degree(neuron, dim):
        variances = np.trim_zeros(spectrum.variances, "b")
        return partial(_series, variances, max(spectrum.total - math.fsum(variances), 0.0), dim)
    if neuron.weights.is_gaussian:
        standard = sphere_kernel(neuron.unit)
        return lambda cosines: standard((cosines + neuron.bias_var) / (1 + neuron.bias_var))
    power = neuron.activation.facts.homogeneity or 0.0
    return lambda cosines: sphere_kernel(neuron.activation)(cosines) * (dim / 2) ** power / special.poch(dim / 2, power)


def kernel_error(neuron: Neuron, dim: int) -> float:
    """At least the error of `zonal_kernel` over its value at 1. As |P_l| <= 1, a degree adds at most its variance."""
    error = _ROUNDED_ANGLE * bool(neuron.activation.facts.roughness)
    if (spectrum := _by_degree(neuron, dim)) and spectrum.total:
        (low, high), slopes = spectrum.variance_range, np.arange(spectrum.degree + 1) ** 2
        error += (spectrum.beyond[1] + math.fsum(high - low) + _ROUNDED_ANGLE**2 * slopes @ high) / spectrum.total
    return float(error)


def _by_degree(neuron: Neuron, dim: int) -> Spectrum | None:
    """The spectrum, where the kernel is not a multiple of that for Gaussian weights."""
    if neuron.weights.is_gaussian or (neuron.activation.facts.homogeneity is not None and not neuron.bias_var):
        return None
    return spectrum_of(neuron, dim, neuron.activation.degree or (_BIASED_DEGREE if neuron.bias_var else MAX_DEGREE))


def _series(variances: Array, rest: float, dim: int, cosines: Array) -> Array:
    """sum_l V_l P_l. The higher degrees are kept where they are known, at the cosine 1."""
    return gegenbauer_sum(variances, dim, cosines.ravel()).reshape(cosines.shape) + rest * (cosines == 1)
