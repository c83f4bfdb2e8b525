"""Gaussian vectors whose covariance may be singular."""

import numpy as np
from scipy.linalg import lapack

from spherenets._support.threads import serial_blas
from spherenets._support.types import Array
from spherenets.networks._cholesky import pivoted_factors

_BLOCKED_FROM = 300  # rows; from here on LAPACK's blocked factorisation is faster than the compiled loop


def eigen(covariance: Array) -> tuple[Array, Array]:
    """Eigenvalues, largest first, and eigenvectors. Those at the level of rounding become 0; nothing is added."""
    with serial_blas():
        values, vectors = np.linalg.eigh(covariance)
    top = values.max(initial=0.0)
    if values.min(initial=0.0) < -1e-8 * top:
        raise ValueError(f"the kernel is not positive semi-definite: its eigenvalues run from {values[0]:g} to {top:g}")
    return np.where(values > 1e-16 * (16 + np.sqrt(len(values))) * top, values, 0)[::-1], vectors[:, ::-1]


def square_roots(matrices: Array) -> Array:
    """F with F^T F = C for each matrix of a stack, by pivoted Cholesky."""
    size = matrices.shape[1]
    if size < _BLOCKED_FROM or not np.isfinite(matrices).all():
        return pivoted_factors(matrices)
    factors, most = np.zeros_like(matrices), 1
    for factor, matrix in zip(factors, matrices, strict=True):
        scales = np.sqrt(np.diag(matrix).clip(min=1e-300))
        upper, pivots, rank, _ = lapack.dpstrf(matrix / scales / scales[:, None], tol=2e-16 * (size + 8))
        factor[:rank], most = np.triu(upper[:rank])[:, np.argsort(pivots)] * scales, max(most, rank)
    return factors[:, :most]


def sample_gaussian(covariance: Array, size: int, rng: np.random.Generator) -> Array:
    """`size` rows of N(0, covariance)."""
    values, vectors = eigen(covariance)
    factor = vectors[:, values > 0] * np.sqrt(values[values > 0])
    with serial_blas():
        return rng.standard_normal((size, factor.shape[1])) @ factor.T
