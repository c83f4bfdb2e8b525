"""The posterior of the Gaussian limit, and the cost of coupling a network's to it at the training inputs."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from spherenets._support.threads import blocks, serial_blas
from spherenets._support.types import Array
from spherenets.bayes.predictive import Predictive
from spherenets.networks._cholesky import forward_substitution
from spherenets.networks.deep import DeepNetwork

_ROUNDING = 1e-14  # of the traces, for each input


@dataclass(frozen=True, eq=False)
class Limit:
    """At the training inputs the posterior is N(`mean`, `factor`^T `factor`), and the prior has trace `trace`."""

    at_queries: Predictive
    mean: Array
    factor: Array
    trace: float
    log_evidence: float
    noise_var: float

    def costs(self, features: Array, y: Array) -> tuple[Array, Array]:
        """|m_C - m_K|^2 + Bures(S_C, S_K)^2 for each C = F^T F, and the same for the independent coupling.

        With v the noise variance and L L^T = F F^T + v, the posterior has S_C = A^T A for A = v^(1/2) L^-1 F, and
        m_C = S_C y / v.
        """
        if features.shape[1] > len(y):
            features = np.asarray(np.linalg.qr(features, mode="r"))
        gram = features @ features.mT + self.noise_var * np.eye(features.shape[1])
        try:
            solved = forward_substitution(np.linalg.cholesky(gram), features)
        except np.linalg.LinAlgError:
            raise ValueError(f"noise_var = {self.noise_var:g} is too small beside the kernel to factorise") from None
        means = (solved.mT @ (solved @ y[:, None]))[..., 0]
        traces = self.noise_var * np.sum(solved**2, axis=(1, 2)) + np.sum(self.factor**2)
        apart = np.sum((means - self.mean) ** 2, axis=1) + traces
        shared = math.sqrt(self.noise_var) * np.linalg.svdvals(solved @ self.factor.T).sum(axis=1)
        return apart - 2 * shared + _ROUNDING * len(y) * traces, apart


def limit_posterior(network: DeepNetwork, x: Array, y: Array, queries: Array, noise_var: float) -> Limit:
    rows, means, variances = len(y), [], []
    with serial_blas():
        for part in blocks(len(queries), 500) or [slice(0)]:
            kernel = network.kernel(x if queries is x else np.vstack([x, queries[part]]))
            first = 0 if queries is x else rows
            try:
                factor = linalg.cholesky(kernel[:rows, :rows] + noise_var * np.eye(rows), lower=True)
            except linalg.LinAlgError:
                raise ValueError(f"noise_var = {noise_var:g} is too small beside the kernel to factorise") from None
            solved, white = (linalg.solve_triangular(factor, side, lower=True) for side in (kernel[:rows, first:], y))
            means.append(white @ solved)
            variances.append(np.maximum(np.diag(kernel)[first:] - np.sum(solved**2, axis=0), 0))
        values, vectors = np.linalg.eigh(kernel[:rows, :rows])
        shares = np.maximum(values, 0) / (np.maximum(values, 0) + noise_var)
        return Limit(
            at_queries=Predictive(np.concatenate(means)[None], np.concatenate(variances)[None], np.ones(1)),
            mean=vectors @ (shares * (y @ vectors)),
            factor=np.sqrt(noise_var * shares)[:, None] * vectors.T,
            trace=float(np.trace(kernel[:rows, :rows])),
            log_evidence=float(-white @ white / 2 - np.log(np.diag(factor)).sum() - rows / 2 * math.log(2 * math.pi)),
            noise_var=noise_var,
        )
