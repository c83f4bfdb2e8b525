"""Hidden layers as particles: whitened so that the prior is N(0, I), with the last layer integrated out.

If the layer below has features F = Q R at the training inputs, the next has values E R with E standard normal. That
takes width x rank normals, however many weights there are. At any other input it is E Q^T f plus independent noise.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from spherenets._support.types import Array
from spherenets.bayes.posterior._inverse import ridge_inverses
from spherenets.networks._cholesky import forward_substitution
from spherenets.networks.deep.hidden import LARGEST
from spherenets.networks.deep.stack import Stack
from spherenets.networks.layers import with_bias


@dataclass(frozen=True)
class Model:
    network: Stack
    train: Array  # first-layer features, a column for each input
    targets: Array
    queries: Array
    noise_var: float
    reduced: bool = True  # if not, a state holds every weight between hidden layers

    @cached_property
    def shapes(self) -> list[tuple[int, int]]:
        rows, widths = len(self.targets), self.network.hidden_widths
        below = [min(width + 1, rows) if self.reduced else width + 1 for width in widths[:-1]]
        return list(zip(widths, [min(len(self.train), rows), *below], strict=True))

    @property
    def state_size(self) -> int:
        return sum(map(math.prod, self.shapes))

    @cached_property
    def _first(self) -> Array:
        """What the first layer's noise multiplies. It is the same for every state."""
        few = len(self.train) <= len(self.targets)
        return self.train[None] if few else _positive(np.asarray(np.linalg.qr(self.train[None], mode="r")))

    def _layers(self, states: Array) -> list[Array]:
        ends = pairwise(accumulate(map(math.prod, self.shapes), initial=0))
        return [states[:, a:b].reshape(-1, *shape) for (a, b), shape in zip(ends, self.shapes, strict=True)]

    def _next(self, values: Array) -> Array:
        layer = self.network.layers[-1]  # all have the same variances
        activated = self.network.activation.facts.function(values)
        if not np.abs(activated).max(initial=0) < LARGEST:
            raise ValueError("a network drawn from the prior overflows: lower weight_var, the depth or the inputs")
        return with_bias(activated, layer.gain / values.shape[1], layer.bias_var)

    def forward(self, states: Array, generator: np.random.Generator | None = None) -> tuple[Array, Array]:
        """The last hidden layer's features at the training inputs and, with a generator, at each query singly."""
        train, queries = self.train[None] if generator else self._first, self.queries[None]
        for noise in self._layers(states):
            if train.shape[1] == noise.shape[2]:  # no more features than inputs, so the noise is the weights
                train, queries = noise @ train, noise @ queries if generator else queries
            elif generator is None:
                train = noise @ _positive(np.asarray(np.linalg.qr(train, mode="r")))
            else:
                basis, triangle = np.linalg.qr(train)
                inside = basis.mT @ queries
                outside = np.linalg.norm(queries - basis @ inside, axis=1, keepdims=True)
                fresh = outside * generator.standard_normal((*noise.shape[:2], queries.shape[2]))
                train, queries = noise @ _positive(triangle), noise @ (inside * _signs(triangle)) + fresh
            train, queries = self._next(train), self._next(queries) if generator else queries
        return train, queries

    def solve(self, train: Array, queries: Array) -> tuple[Array, Array, Array]:
        """Means, variances and log likelihoods, by a system in the rows or in the features, whichever are fewer."""
        rank, rows = train.shape[1:]
        y, few_features = self.targets[:, None], rank < rows
        gram = train @ train.mT if few_features else train.mT @ train
        try:
            factor = np.linalg.cholesky(gram + self.noise_var * np.eye(min(rank, rows)))
        except np.linalg.LinAlgError:
            raise ValueError(f"noise_var = {self.noise_var:g} is too small beside the kernel to factorise") from None
        sides = (
            (train @ y, queries) if few_features else (np.broadcast_to(y, (len(train), rows, 1)), train.mT @ queries)
        )
        solved = forward_substitution(factor, np.concatenate(sides, axis=2))
        squares = np.sum(solved**2, axis=1)
        log_volume = 2 * np.log(np.diagonal(factor, axis1=1, axis2=2)).sum(axis=1) + rows * math.log(2 * math.pi)
        if few_features:
            misfit, variances = (np.sum(y * y) - squares[:, 0]) / self.noise_var, self.noise_var * squares[:, 1:]
            log_volume += (rows - rank) * math.log(self.noise_var)
        else:
            misfit, variances = squares[:, 0], np.maximum(np.sum(queries**2, axis=1) - squares[:, 1:], 0)
        return np.sum(solved[..., :1] * solved[..., 1:], axis=1), variances, -(misfit + log_volume) / 2

    def log_likelihood(self, states: Array) -> Array:
        train = self.forward(states)[0]
        return self.solve(train, train[..., :0])[2]

    def slope(self, states: Array, blur: Array) -> Array:
        """The gradient of the log likelihood, by backpropagation. The model must not be `reduced`.

        In the last features F it is (F a) a^T - F V^-1, with V = F^T F + noise_var and a = V^-1 y. The activation's
        slope is a difference quotient over `blur` prior deviations each way, with one `blur` for each state.
        It only steers proposals, so the hidden layers are in single precision.
        """
        layer, function, single = self.network.layers[-1], self.network.activation.facts.function, np.float32
        layers, features, rises = self._layers(states.astype(single)), [self._first.astype(single)], []
        blur = np.maximum(blur, 1e-4).astype(single)[:, None, None]
        for weights in layers:
            below, scale = features[-1], math.sqrt(layer.gain / weights.shape[1])
            before, reach = weights @ below, blur * np.sqrt(np.einsum("sij,sij->sj", below, below))[:, None] + 1e-30
            rises.append((function(before + reach) - function(before - reach)) * (scale / 2 / reach))
            features.append(np.full((len(states), before.shape[1] + 1, before.shape[2]), layer.bias_var**0.5, single))
            np.multiply(function(before), scale, out=features[-1][:, :-1])
        last, y = features.pop().astype(float), self.targets[:, None]
        if last.shape[1] < len(y):
            solved = ridge_inverses(last @ last.mT, self.noise_var) @ last
        else:
            solved = last @ ridge_inverses(last.mT @ last, self.noise_var)
        readout = solved @ y
        misfit = (y - last.mT @ readout).mT / self.noise_var
        pull, parts = readout[:, :-1].astype(single) * misfit.astype(single) - solved[:, :-1].astype(single), []
        for weights in reversed(layers):
            pull *= rises.pop()
            parts.append((pull @ features.pop().mT).reshape(len(states), -1))
            if features:
                pull = weights[..., :-1].mT @ pull
        return np.concatenate(parts[::-1], axis=1)


def _signs(triangle: Array) -> Array:
    return np.copysign(1.0, np.diagonal(triangle, axis1=1, axis2=2))[..., None]


def _positive(triangle: Array) -> Array:
    """With a positive diagonal, R is continuous in the features, so small moves stay small."""
    return triangle * _signs(triangle)
