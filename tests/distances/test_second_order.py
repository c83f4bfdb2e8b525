import numpy as np
import pytest
from scipy import integrate

import spherenets as sn
from spherenets.distances.l2.second_order import SECOND_ORDER, path_of
from spherenets.sphere.gegenbauer import gauss_rule, log_harmonic_counts, orthonormal, product_weights


@pytest.mark.parametrize("dim", [2, 3, 4, 30])
def test_the_weights_expand_a_product_of_zonal_harmonics(dim):
    degrees, cosines = np.array([1, 2, 5]), gauss_rule(dim, 7)[0]
    zonal = orthonormal(dim, 10, cosines) * np.exp(-log_harmonic_counts(dim, 10) / 2)[:, None]
    j, weights = product_weights(dim, degrees)
    products = zonal[degrees, None] * zonal[degrees]
    np.testing.assert_allclose(np.einsum("lmi,lmit->lmt", weights, zonal[j]), products, atol=1e-12)


@pytest.mark.parametrize("width", [1, 100, 10**8])
def test_the_length_lies_just_above_its_integral(width):
    """For t on the circle, Y = 2^(1/2) (cos, sin) and the centred kernel is a reflection, of Frobenius norm 2^(1/2)."""

    def speed(log_time):
        signal, noise = np.exp(-2 * np.exp(log_time)), -np.expm1(-2 * np.exp(log_time))
        a, b = 2 * signal**2 / (width * noise), 2 * signal**3 / (width * noise) ** 2
        return np.exp(log_time) * np.sqrt(a * b / (a + b) / 2)  # Y has the total variance 2

    exact = integrate.quad(speed, -60, 4, limit=500)[0]
    assert exact < path_of(sn.Network("t", 2, 1, weights="sphere")._neuron, 2, 1).length(width) < 1.03 * exact


@pytest.mark.parametrize("width", [16, 256, 4096])
def test_a_bias_on_the_sphere_keeps_the_bracket_within_twice_the_standard_one(width):
    standard, other = (
        sn.wf2(sn.Network("relu", 3, width)),
        sn.wf2(sn.Network("relu", 3, width, weights="sphere", bias_var=0.5)),
    )
    assert other.upper_bound.method == SECOND_ORDER.name
    assert other.upper / other.lower < 2 * standard.upper / standard.lower
