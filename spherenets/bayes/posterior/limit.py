"""The posterior of the Gaussian limit, and the cost of coupling a network's to it at the training inputs."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg

from spherenets._support.threads import blocks, serial_blas
from spherenets._support.types import Array
from spherenets.bayes.posterior.predictive import Predictive
from spherenets.networks.deep.network import DeepNetwork

_ROUNDING = 1e-14  # of the traces, for each input


class Comparison(NamedTuple):
    """Of each covariance C: its log likelihood, and the mean squared distance from its posterior to the limit's.

    The likelihood is L = E exp(-|y - f|^2 / 2v) for f ~ N(0, C), so it is at most 1. `coupled` is the cost of the best
    coupling, d = |m_C - m_K|^2 + Bures(S_C, S_K)^2, and `apart` that of independent draws.
    """

    logs: Array
    coupled: Array
    apart: Array


@dataclass(frozen=True, eq=False)
class Limit:
    """At the training inputs the posterior is N(`mean`, `root`^2), and the prior has trace `trace`."""

    at_queries: Predictive
    mean: Array
    root: Array
    trace: float
    log_likelihood: float  # scaled as in `Comparison`
    noise_var: float

    def compare(self, features: Array, y: Array) -> Comparison:
        """For each C = F^T F.

        With v the noise variance and R^T R = F F^T + v, the posterior has S_C = v G^T G for G = R^-T F, and
        m_C = G^T G y. G^T is the top of Q in the QR factorisation of F^T above v^(1/2) I. So its norm is at most 1
        even for a rare network whose F is so large that v is lost in rounding.
        """
        if features.shape[1] > len(y):
            features = np.asarray(np.linalg.qr(features, mode="r"))
        (count, rank, _), deviation = features.shape, math.sqrt(self.noise_var)
        ridge = np.broadcast_to(deviation * np.eye(rank), (count, rank, rank))
        basis, triangle = np.linalg.qr(np.concatenate([features.mT, ridge], axis=1))
        solved = basis[:, : len(y)].mT
        means = (solved.mT @ (solved @ y[:, None]))[..., 0]
        volumes = np.log(np.maximum(np.abs(np.diagonal(triangle, axis1=1, axis2=2)) / deviation, 1)).sum(axis=1)
        traces = self.noise_var * np.sum(solved**2, axis=(1, 2)) + np.sum(self.root**2)
        apart = np.sum((means - self.mean) ** 2, axis=1) + traces
        shared = deviation * np.linalg.svdvals(solved @ self.root).sum(axis=1)
        coupled = apart - 2 * shared + _ROUNDING * len(y) * traces
        return Comparison(-volumes - (y - means) @ y / (2 * self.noise_var), coupled, apart)

    def shift(self, y: Array, error: float) -> float:
        """At least W_2 to the posterior of any kernel within `error` tr K of K, in the Frobenius norm."""
        change = error * self.trace
        in_mean = change * float(np.linalg.norm(y - self.mean)) / self.noise_var
        return math.sqrt(in_mean**2 + math.sqrt(len(y)) * change)


def limit_posterior(network: DeepNetwork, x: Array, y: Array, queries: Array, noise_var: float) -> Limit:
    rows, means, variances = len(y), [], []
    with serial_blas():
        for part in blocks(len(queries), 500) or [slice(0)]:
            kernel = network.kernel(x if queries is x else np.vstack([x, queries[part]]), progress=False)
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
            root=(vectors * np.sqrt(noise_var * shares)) @ vectors.T,
            trace=float(np.trace(kernel[:rows, :rows])),
            log_likelihood=float(-white @ white / 2 - np.log(np.diag(factor) / math.sqrt(noise_var)).sum()),
            noise_var=noise_var,
        )
