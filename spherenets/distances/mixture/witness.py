"""The witness: a sum of cosines psi whose mean tells the network from its limit.

If psi has Hessian norm at most H, g^2 = E |grad psi(G)|^2 and gap = E psi(X) - E psi(G) > 0, then
W_2 >= 2 gap / (g + (g^2 + 2 H gap)^(1/2)).
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import linalg

from spherenets._support.types import Array
from spherenets.distances.confidence import Limits, lower_limits
from spherenets.distances.mixture.mixtures import Mixture

FREQUENCIES = 320  # the fit costs their cube


class Witness(NamedTuple):
    frequencies: Array
    coefficients: Array
    slope: float  # g
    bend: float  # H

    @property
    def size(self) -> float:
        """At least |psi|."""
        return float(np.abs(self.coefficients).sum())

    def distance(self, gap: float) -> float:
        return (
            2 * gap / (self.slope + math.sqrt(self.slope**2 + 2 * self.bend * gap)) if gap > 0 and self.slope else 0.0
        )


def gap_limits(fitted: Witness, gaps: Array, risk: float, mixture: Mixture, unseen: float) -> Limits:
    """psi is even, so the gap given C is at most H (tr C + tr K) / 2 in size, and its control variate is no larger."""
    if not fitted.size:
        return Limits(0.0, 0.0)
    below = fitted.bend * (mixture.traces + mixture.variances.sum())
    below = below if mixture.unbiased else np.minimum(below / 2, 2 * fitted.size)
    return lower_limits(gaps, risk, below, fitted.bend * unseen)


def random_frequencies(variances: Array, generator: np.random.Generator) -> Array:
    """Rows o with o^T K o of order 1, some spread over all coordinates and some leaning to the large ones."""
    lean = (variances / variances.max()) ** generator.uniform(0, 0.8, (FREQUENCIES, 1))
    directions = generator.standard_normal(lean.shape) * lean
    radii = generator.uniform(0.15, 2.8, (FREQUENCIES, 1))
    return radii * directions / np.linalg.norm(directions, axis=1, keepdims=True) / np.sqrt(variances)


def limit_means(frequencies: Array, variances: Array) -> Array:
    """E cos(o . G) = exp(-o^T K o / 2)."""
    return np.exp(-(frequencies**2) @ variances / 2)


def fit_witness(frequencies: Array, variances: Array, gaps: Array, noise: Array) -> Witness:
    """Choose coefficients by reweighted ridge regression, from estimated gaps whose error has covariance `noise`."""
    unit = math.sqrt(variances.max())  # the fit takes high powers of the scale
    found = _fit_at_unit_scale(frequencies * unit, variances / unit**2, gaps, noise)
    return Witness(frequencies, found.coefficients, found.slope / unit, found.bend / unit**2)


def _fit_at_unit_scale(frequencies: Array, variances: Array, gaps: Array, noise: Array) -> Witness:
    means, overlaps = limit_means(frequencies, variances), frequencies * variances @ frequencies.T
    gram = frequencies @ frequencies.T * np.outer(means, means) * np.sinh(overlaps)
    sizes = np.sum(frequencies**2, axis=1)

    def witness(b: Array) -> Witness:
        slope = math.sqrt(max(b @ gram @ b, 0) + 1e-13 * np.abs(b) @ np.abs(gram) @ np.abs(b))
        return Witness(frequencies, b, slope, float(np.linalg.eigvalsh(frequencies.T * np.abs(b) @ frequencies)[-1]))

    def promise(found: Witness) -> float:
        b = found.coefficients
        return found.distance(float(b @ gaps) - 3 * math.sqrt(max(b @ noise @ b, 0)))

    candidates = []
    for ridge in (1.0, 1e-2, 1e-4):
        found = witness(linalg.solve(gram + ridge * np.diag(sizes), gaps, assume_a="pos"))
        # The best b maximises gap - W g - W^2 H / 2 - 3 (its standard error); each term is bounded by a quadratic.
        for _ in range(7):
            b, reach = found.coefficients, found.distance(float(found.coefficients @ gaps))
            if reach == 0:
                break
            candidates.append(found)
            matrix = frequencies.T * np.abs(b) @ frequencies / found.bend
            tops = np.linalg.matrix_power(matrix, 6)
            share = np.sum(frequencies @ tops * frequencies, axis=1) / np.trace(tops) + 0.02 * sizes
            penalty = reach / 2 * share / (np.abs(b) + 1e-3 * np.abs(b).max())
            error = 3 / reach * noise / math.sqrt(max(b @ noise @ b, 0) + 1e-300)
            system = gram / found.slope + error + np.diag(penalty + 1e-11 * np.diag(gram / found.slope + error))
            found = witness(np.linalg.solve(system, gaps))
    return max([*candidates, found], key=promise)


def mixture_gaps(covariances: Array, frequencies: Array, variances: Array, unbiased: bool) -> Array:
    """For each C and each o, E[cos(o . X) | C] - E cos(o . G). If E C = K, the term linear in C - K is taken out."""
    squares = (frequencies[:, :, None] * frequencies[:, None]).reshape(len(frequencies), -1)
    excess = (covariances - np.diag(variances)).reshape(len(covariances), -1) @ squares.T / 2
    return limit_means(frequencies, variances) * (np.expm1(-excess) + excess * unbiased)
