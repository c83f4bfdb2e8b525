"""Three ways to write sampled networks as vectors. Each result is again a function on the sphere.

All take weights of shape (s, k, n) and readouts of shape (s, k), as `evaluate` does, and give a batch of s functions.
Weights of shape (k, n) with a readout of shape (k,) give a single one. A `bias` has the readout's shape.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp

from spherenets._support.quadrature import merged_edges, normal_density, panel_rule
from spherenets._support.threads import blocks, thread_map
from spherenets._support.types import Array
from spherenets.activations.activation import Activation, ActivationLike, as_activation
from spherenets.activations.expansions.hermite import hermite_terms
from spherenets.activations.facts.evidence import RANGE
from spherenets.activations.formulas.catalogue import T
from spherenets.networks.two_layer._hermite_sums import hermite_sums
from spherenets.networks.two_layer.evaluation import checked_bias
from spherenets.networks.two_layer.harmonics.profiles import profiles_at
from spherenets.sphere.harmonics import checked_degree, count_up_to, degrees_of, harmonic_rows
from spherenets.sphere.series import HarmonicSeries, TensorSeries
from tensors import SymmetricTensor, layout, power
from tensors.checks import finite_array, whole_number

_NORMAL_REACH = 9  # deviations
_BLOCK = 1_000_000  # coordinates of single neurons that are held at once


def embed_powers(activation: ActivationLike, weights: Any, readout: Any, *, bias: Any = None) -> TensorSeries:
    """T_d = c_d k^(-1/2) sum_i a_i w_i^(x)d, for a polynomial sigma = sum_d c_d t^d. Nothing is lost.

    With a bias, c_d is the coefficient of t^d in sigma(t + b_i).
    """
    sigma, (weights, readout) = as_activation(activation), _checked(weights, readout)
    if sigma.degree is None:
        raise ValueError(f"tensor powers need a polynomial formula, and {sigma.name} is none; use embed_hermite")
    terms: dict[int, Any] = {order: float(c) for (order,), c in sp.Poly(sigma.formula, T).terms()}
    if bias is not None:
        bias = checked_bias(bias, readout)
        terms = {
            d: sum(c * math.comb(j, d) * bias ** (j - d) for j, c in terms.items() if j >= d)
            for d in range(sigma.degree + 1)
        }
    return _tensor_series(terms, weights, readout, lambda w, a, order: a @ power(w, order).packed)


def embed_hermite(
    activation: ActivationLike, weights: Any, readout: Any, degree: int, *, bias: Any = None
) -> TensorSeries:
    """T_m = s_m k^(-1/2) sum_i a_i H_m(w_i) for m <= degree, where <H_m(w), x^(x)m> = h_m(w . x) on the sphere.

    This is the network of sigma's Hermite series, as in Eldan, Mikulincer and Schramm. Its coordinates are
    uncorrelated, with variance s_m^2 in T_m, and the mean square error is the tail R(degree). With a bias, s_m is the
    coefficient of sigma(t + b_i).
    """
    sigma, (weights, readout) = as_activation(activation), _checked(weights, readout)
    series = sigma.hermite(whole_number("degree", degree, 0, layout.MAX_ORDER))

    def sums(w: Array, a: Array, order: int) -> Array:
        table = np.array(list(hermite_terms(w.T, order)), order="C")
        return hermite_sums(table, a, layout.index_tuples(w.shape[1], order))

    if bias is not None:
        return _tensor_series(_shifted_series(sigma, checked_bias(bias, readout), degree), weights, readout, sums)
    return _tensor_series({m: s for m, s in enumerate(series) if s} or {0: 0.0}, weights, readout, sums)


def _shifted_series(sigma: Activation, bias: Array, degree: int) -> dict[int, Array]:
    """s_m(b) = int sigma(t) h_m(t - b) phi(t - b) dt."""
    if (reach := np.abs(bias).max() + _NORMAL_REACH) > RANGE:
        raise ValueError(f"a bias of {np.abs(bias).max():.3g} reaches past the range where {sigma.name} is resolved")
    t, lengths = panel_rule(merged_edges(-RANGE, RANGE, 0.5, sigma.facts.edges), 16)
    kept = np.abs(t) < reach + sigma.facts.reach
    t, masses, found = t[kept], (lengths * sigma(t))[kept], np.empty((degree + 1, bias.size))
    for part in blocks(bias.size, _BLOCK // len(t)):
        shifted = t - bias.ravel()[part, None]
        density = normal_density(shifted)
        found[:, part] = [term * density @ masses for term in hermite_terms(shifted, degree)]
    return dict(enumerate(found.reshape(-1, *bias.shape)))


def embed_harmonics(
    activation: ActivationLike, weights: Any, readout: Any, degree: int | None = None, *, bias: Any = None
) -> HarmonicSeries:
    """The coefficients k^(-1/2) sum_i a_i c_l(|w_i|) Y_lm(w_i / |w_i|) for l <= degree.

    This is the best approximation of that degree in L2. A polynomial needs no `degree`, and then nothing is lost.
    """
    sigma, (weights, readout) = as_activation(activation), _checked(weights, readout)
    if degree is None and (degree := sigma.degree) is None:
        raise ValueError(f"{sigma.name} is not a polynomial, so give the degree at which to stop")
    dim = weights.shape[-1]
    last = checked_degree(dim, degree, math.prod(readout.shape[:-1]))
    if bias is not None:
        weights = np.concatenate([weights, checked_bias(bias, readout)[..., None]], axis=-1)

    def sums(w: Array, a: Array) -> Array:
        return neuron_harmonics(sigma, w[:, :dim], last, None if bias is None else w[:, dim]) @ a

    coefficients = _sum_neurons(weights, readout, count_up_to(dim, last), sums)
    return HarmonicSeries(dim, last, coefficients)


def neuron_harmonics(sigma: Activation, weights: Array, degree: int, biases: Array | None = None) -> Array:
    """c_l(|w|) Y_lm(w / |w|), with one row for each harmonic and one column for each row of `weights`."""
    dim, radii = weights.shape[1], np.linalg.norm(weights, axis=1)
    unit = weights / np.where(radii > 0, radii, 1)[:, None]
    return harmonic_rows(unit, degree) * profiles_at(sigma, dim, degree, radii, biases).T[degrees_of(dim, degree)]


def _checked(weights: Any, readout: Any) -> tuple[Array, Array]:
    weights, readout = (
        finite_array("weights", weights, "..., width, dim"),
        finite_array("readout", readout, "..., width"),
    )
    if readout.shape != weights.shape[:-1]:
        raise ValueError(
            f"weights of shape {weights.shape} need a readout of shape {weights.shape[:-1]}, not {readout.shape}"
        )
    if not readout.size or weights.shape[-1] < 2:
        raise ValueError(f"weights need one neuron or more and dimension 2 or more, not shape {weights.shape}")
    return weights, readout


def _tensor_series(
    terms: dict[int, Any], weights: Array, readout: Array, sums: Callable[[Array, Array, int], Array]
) -> TensorSeries:
    dim, _ = layout.checked_shape(weights.shape[-1], max(terms), 3 * math.prod(readout.shape[:-1]))

    def tensor(order: int) -> SymmetricTensor:
        packed = _sum_neurons(weights, terms[order] * readout, layout.size(dim, order), lambda w, a: sums(w, a, order))
        return SymmetricTensor(dim, order, packed)

    return TensorSeries(dim, {order: tensor(order) for order in sorted(terms)})


def _sum_neurons(weights: Array, readout: Array, size: int, sums: Callable[[Array, Array], Array]) -> Array:
    out, width = np.zeros((*readout.shape[:-1], size)), readout.shape[-1]

    def work(network: tuple[int, ...]) -> None:
        for neurons in blocks(width, min(4096, _BLOCK // size)):
            out[network] += sums(weights[network][neurons], readout[network][neurons] / math.sqrt(width))

    thread_map(work, np.ndindex(readout.shape[:-1]))
    return out
