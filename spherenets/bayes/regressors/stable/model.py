"""The posterior of the deep stable kernel's log scales and the log noise variance."""

import math
from collections.abc import Iterator

import numpy as np

from spherenets._support.types import Array
from spherenets.bayes.mcmc.hamiltonian import Step
from spherenets.bayes.mcmc.marginal import Marginal
from spherenets.bayes.regressors.stable._layers import layer, pull_back
from spherenets.bayes.regressors.stable.law import PositiveStable, log_prior
from spherenets.bayes.regressors.stable.process import StableProcess


class Model(Marginal):
    """A state is (log r, log s, log v), or log v alone at alpha = 2."""

    def __init__(self, process: StableProcess, x: Array, y: Array) -> None:
        self.process, self.scale_count = process, x.shape[1] + process.depth
        super().__init__(x, y, 1 if process.alpha == 2 else self.scale_count + 1)
        self.prior_width = min(1, 2 - process.alpha) or 1
        self._kernels = np.zeros((process.depth + 1, len(y), len(y)))
        self._slopes = np.zeros_like(self._kernels[1:])

    def scales(self, state: Array) -> Array:
        return np.exp(state[:-1]) if self.size > 1 else np.ones(self.scale_count)

    def draw_prior(self, generator: np.random.Generator) -> Array:
        scales = PositiveStable(self.process.alpha).sample_log(self.size - 1, rng=generator)
        return np.append(scales, math.log(abs(generator.standard_cauchy())))

    def cross(self, state: Array, rows: Array, columns: Array) -> tuple[Array, Array]:
        return self.process.cross(rows, columns, self.scales(state))

    def _kernel(self, state: Array) -> Array:
        scales, inputs, kernels = self.scales(state), self.x.shape[1], self._kernels
        np.matmul(self.x * (scales[:inputs] / inputs), self.x.T, out=kernels[0])
        for below, above, slopes, scale in zip(kernels, kernels[1:], self._slopes, scales[inputs:], strict=False):
            diagonal = below.diagonal().copy()
            layer(below, diagonal, diagonal, scale, self.process.delta, True, above, slopes)
        return kernels[-1]

    def _pull_back(self, state: Array, weights: Array) -> Array:
        scales, inputs, gradient = self.scales(state), self.x.shape[1], np.empty(self.scale_count)
        for index in reversed(range(self.process.depth)):
            below, above = self._kernels[index : index + 2]
            gradient[inputs + index] = pull_back(
                weights, below, above, self._slopes[index], scales[inputs + index], self.process.delta
            )
        gradient[:inputs] = scales[:inputs] / inputs * np.sum(weights @ self.x * self.x, axis=0)
        return gradient

    def _kernel_priors(self, parameters: Array) -> tuple[Array, Array]:
        return log_prior(self.process.alpha)(parameters)


def prior_proposals(model: Model, generator: np.random.Generator) -> Iterator[Step]:
    """The authors' sweep: each parameter in turn gets a fresh draw from its prior, accepted by the likelihood."""
    state = model.draw_prior(generator)
    if (height := model.log_likelihood(state)) == -math.inf:
        state, height = np.zeros(model.size), model.log_likelihood(np.zeros(model.size))
    while True:
        accepted = 0
        for index, fresh in enumerate(model.draw_prior(generator)):
            proposal = state.copy()
            proposal[index] = fresh
            if (proposed := model.log_likelihood(proposal)) > height - generator.standard_exponential():
                state, height, accepted = proposal, proposed, accepted + 1
        yield state, accepted / model.size
