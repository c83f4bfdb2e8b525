import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import spherenets as sn
from spherenets.sphere.points import uniform_points


@given(st.lists(st.integers(-3, 3), min_size=1, max_size=8), st.integers(2, 5))
def test_polynomials_are_reproduced(coefficients, dim):
    degree = len(coefficients)
    text = f"t^{degree}/100" + "".join(f" + ({c}) t^{j}/{3**j}" for j, c in enumerate(coefficients))
    weights, readout = sn.Network(text, dim, 9).sample_weights(2, rng=0)
    points = uniform_points(dim, 6, np.random.default_rng(1))
    powers = [*(c / 3**j for j, c in enumerate(coefficients)), 1 / 100]
    expected = np.einsum("sk,skm->sm", readout, np.polynomial.polynomial.polyval(weights @ points.T, powers)) / 3
    for series in (
        sn.embed_powers(text, weights, readout),
        sn.embed_hermite(text, weights, readout, degree),
        sn.embed_harmonics(text, weights, readout),
    ):
        assert series(points) == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("dim", [2, 5])
def test_a_traced_polynomial_of_high_degree_is_compiled_to_its_embedding(dim):
    """Each formula takes a second to compile, so the random ones above are evaluated by NumPy."""
    text = "t^8/100 - t^7/729 + t^6/243 + 2t^5/243 - t^4/27 + t^3/27 - 2t^2/9 + t - 3"
    weights, readout = sn.Network(text, dim, 9).sample_weights(2, rng=0)
    points = uniform_points(dim, 6, np.random.default_rng(1))
    found = sn.evaluate(sn.Activation(sn.Activation(text).__call__), weights, readout, points)
    assert sn.embed_powers(text, weights, readout)(points) == pytest.approx(found, abs=1e-10)


@pytest.mark.parametrize("text", ["relu", "tanh", "max(t - 1, 0)"])
def test_the_mean_square_error_is_the_tail(text):
    network, points = sn.Network(text, 3, 6), uniform_points(3, 20, np.random.default_rng(1))
    weights, readout = network.sample_weights(1500, rng=0)
    exact = sn.evaluate(text, weights, readout, points)
    harmonic_tail = network.activation.second_moment - network.spectrum(3) @ [1, 3, 5, 7]
    for embed, tail in ((sn.embed_hermite, network.activation.tail(3)), (sn.embed_harmonics, harmonic_tail)):
        errors = np.mean((embed(text, weights, readout, 3)(points) - exact) ** 2, axis=1)
        assert abs(errors.mean() - tail) < 4 * stats.sem(errors) < tail / 2


def test_a_tensors_harmonic_parts_are_the_harmonic_embeddings_degrees():
    weights, readout = (part[0] for part in sn.Network("t^4", 4, 5).sample_weights(rng=0))
    points = uniform_points(4, 6, np.random.default_rng(1))
    second = slice(5, 14)
    expected = sn.harmonics(points, 2)[:, second] @ sn.embed_harmonics("t^4", weights, readout).coefficients[second]
    assert sn.embed_powers("t^4", weights, readout).tensors[4].harmonic_parts()[2](points) == pytest.approx(expected)


def test_bad_input_names_its_cause():
    weights, readout = sn.Network("relu", 784, 2).sample_weights(rng=0)
    with pytest.raises(ValueError, match="need a polynomial"):
        sn.embed_powers("relu", weights, readout)
    with pytest.raises(ValueError, match="order 2 would fit"):
        sn.embed_hermite("relu", weights, readout, 6)
    with pytest.raises(ValueError, match="readout of shape"):
        sn.embed_harmonics("relu", weights, readout[:, :1], 1)
