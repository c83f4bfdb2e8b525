"""The kernel of a two-layer network, as a function of the cosine."""

import math
from functools import partial

import numpy as np
from scipy import special

from spherenets._support.types import Array, Function
from spherenets.kernels.activation import sphere_kernel
from spherenets.networks.two_layer.harmonics._zonal import gegenbauer_sum
from spherenets.networks.two_layer.harmonics.spectrum import MAX_DEGREE, Spectrum, spectrum_of
from spherenets.networks.two_layer.neuron import Neuron

_BIASED_DEGREE = 768  # ReLU's variance above it is 1e-9
_ROUNDED_ANGLE = 1e-7  # a cosine near 1 hides an angle below it, and after a jump the kernel is linear in the angle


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
