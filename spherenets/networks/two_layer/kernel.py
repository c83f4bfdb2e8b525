"""The kernel of a two-layer network, as a function of the cosine."""

import math
from functools import partial

import numpy as np
from scipy import special

from spherenets._support.types import Array, Function
from spherenets.kernels.activation import sphere_kernel
from spherenets.networks.two_layer.harmonics._zonal import gegenbauer_sum
from spherenets.networks.two_layer.harmonics.spectrum import MAX_DEGREE, spectrum_of
from spherenets.networks.two_layer.neuron import Neuron

_BIASED_DEGREE = 768  # ReLU's variance above it is 1e-9


def zonal_kernel(neuron: Neuron, dim: int) -> Function:
    power = neuron.activation.facts.homogeneity
    if neuron.weights.is_gaussian:
        standard = sphere_kernel(neuron.unit)
        return lambda cosines: standard((cosines + neuron.bias_var) / (1 + neuron.bias_var))
    if power is not None and not neuron.bias_var:
        return lambda cosines: (
            sphere_kernel(neuron.activation)(cosines) * (dim / 2) ** power / special.poch(dim / 2, power)
        )
    degree = neuron.activation.degree or (_BIASED_DEGREE if neuron.bias_var else MAX_DEGREE)
    spectrum = spectrum_of(neuron, dim, degree)
    variances = np.trim_zeros(spectrum.variances, "b")
    return partial(_series, variances, max(spectrum.total - math.fsum(variances), 0.0), dim)


def _series(variances: Array, rest: float, dim: int, cosines: Array) -> Array:
    """sum_l V_l P_l. The higher degrees are kept where they are known, at the cosine 1."""
    return gegenbauer_sum(variances, dim, cosines.ravel()).reshape(cosines.shape) + rest * (cosines == 1)
