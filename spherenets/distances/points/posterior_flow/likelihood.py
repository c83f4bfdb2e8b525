"""The likelihood of the hidden parameters given a point y of the path, with the output layer integrated out."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from spherenets._support.normals import normals
from spherenets._support.types import Array
from spherenets.distances.method import Problem, StepAside
from spherenets.distances.points import limit
from spherenets.distances.points.posterior_flow.path import Moment
from spherenets.networks.deep.hidden import See
from spherenets.networks.deep.stack import Stack

_REACH = 0.8  # of what a neuron typically moves in one step, on each side of a secant
_SINGLE_FROM = 1e-3  # the least variance of y at which single precision steers well
_SINGLE_DIGITS = 20  # of a neuron's size, either way, that leave room in its range


@dataclass(frozen=True)
class Hidden:
    """Gaussian hidden layers at given inputs. Their parameters are one vector of standard normals."""

    stack: Stack
    first: Array  # F_0
    whitening: Array  # from the values at the inputs to the leading coordinates of variance 1
    speeds: Array  # of a typical neuron, when the parameters move at standard normal rates: (layers, points)

    @cached_property
    def shapes(self) -> list[tuple[int, int]]:
        widths = self.stack.hidden_widths
        return list(zip(widths, (len(self.first), *(width + 1 for width in widths[:-1])), strict=True))

    @property
    def count(self) -> int:
        return sum(map(math.prod, self.shapes))

    def matrices(self, parameters: Array) -> list[Array]:
        ends = pairwise(np.cumsum([0, *map(math.prod, self.shapes)]))
        return [parameters[start:stop].reshape(shape) for (start, stop), shape in zip(ends, self.shapes, strict=True)]

    def factor(self, parameters: Array, see: See = lambda layer, values: values) -> Array:
        """F, such that an output has the covariance F^T F."""
        factor = self.first
        for index, (matrix, above) in enumerate(zip(self.matrices(parameters), self.stack.layers[1:], strict=True)):
            factor = above.factor(see(index, self.stack.activation.function(matrix @ factor)))
        return factor

    def step_cost(self, size: int) -> float:
        """Of one gradient with that many moving directions, in about nanoseconds."""
        points, widths = self.first.shape[1], self.stack.hidden_widths
        layers = self.count * (6 + points / 10) + 4 * points * sum(widths) + 50_000 * len(widths)
        return layers + size * (widths[-1] * (points + size + self.stack.outputs) / 15 + size**2 / 40) + 80_000


def hidden_layers(twin: Problem[Any], size: int) -> Hidden:
    """For that many directions. A Gaussian first layer depends on the inputs' Gram matrix alone."""
    (variances, vectors), first = limit.principal(twin), limit.inputs(twin)
    first = np.asarray(np.linalg.qr(first, mode="r")) if len(first) > len(vectors) else first
    # Each layer below adds about as much to a neuron's squared speed as its own parameters do.
    own = np.array([np.diag(kernel) for kernel in limit.kernels(twin)[:-1]])
    speeds = np.sqrt(np.where(own > 0, own, 1.0) * np.arange(1, len(own) + 1)[:, None])
    return Hidden(limit.stack(twin), first, vectors[:, :size] / np.sqrt(variances[:size]), speeds)


class State(NamedTuple):
    parameters: Array
    potential: float  # minus the log likelihood
    velocity: Array  # S^-1 y - y


@dataclass(frozen=True)
class Likelihood:
    """The columns of y are N(0, S), with S = T^T F^T F T + diag(noise) and T the matrix `view`."""

    hidden: Hidden
    view: Array
    noise: Array
    y: Array

    def state(self, parameters: Array) -> State:
        seen = self.hidden.factor(parameters) @ self.view
        root, failed = lapack.dpotrf(seen.T @ seen + np.diag(self.noise))
        if failed:
            return State(parameters, math.inf, self.y)
        solved = lapack.dpotrs(root, self.y)[0]
        potential = np.vdot(self.y, solved) / 2 + self.y.shape[1] * np.log(np.diag(root)).sum()
        return State(parameters, float(potential), solved - self.y)

    @cached_property
    def _rounded(self) -> list[Array]:
        """In single precision, unless S is too nearly singular. Beyond the rank of C, only the noise holds it up."""
        least = self.noise[min(*self.hidden.stack.hidden_widths, len(self.noise) - 1)]
        fits = np.abs(np.log10(self.hidden.speeds)).max() < _SINGLE_DIGITS
        kind = np.float32 if least > _SINGLE_FROM and fits else np.float64
        return [part.astype(kind) for part in (self.hidden.first, self.view, np.diag(self.noise), self.y)]

    def gradient(self, parameters: Array, angle: float) -> Array:
        """Of the potential, roughly. It only steers the proposals, so any function of the parameters is valid.

        The activation's slope is that of a secant over a step of that angle, which keeps the energy across kinks.
        """
        (factor, view, noise, y), hidden = self._rounded, self.hidden
        matrices, sigma = hidden.matrices(parameters.astype(y.dtype)), hidden.stack.activation.function
        factors, slopes, reaches = [], [], (_REACH * angle * hidden.speeds).astype(y.dtype)
        for matrix, above, reach in zip(matrices, hidden.stack.layers[1:], reaches, strict=True):
            factors.append(factor)
            before, scale = matrix @ factor, math.sqrt(above.gain / above.fan_in)
            factor = np.empty((len(before) + 1, before.shape[1]), y.dtype)
            factor[:-1], factor[-1] = scale * sigma(before), math.sqrt(above.bias_var)
            slopes.append((sigma(before + reach) - sigma(before - reach)) * (scale / 2 / reach))

        seen, found = factor @ view, np.zeros(len(parameters), y.dtype)
        cholesky, invert = lapack.get_lapack_funcs(("potrf", "trtri"), dtype=y.dtype)
        root, failed = cholesky((seen.T @ seen + noise).T, overwrite_a=True)
        if failed:
            return found
        inverse_root = invert(root, overwrite_c=True)[0]
        solved = inverse_root @ (inverse_root.T @ y)
        pull = (y.shape[1] * (seen[:-1] @ inverse_root) @ inverse_root.T - (seen[:-1] @ solved) @ solved.T) @ view.T
        for index, part in reversed(list(enumerate(hidden.matrices(found)))):
            pull *= slopes[index]
            np.matmul(pull, factors[index].T, out=part)
            if index:
                pull = matrices[index][:, :-1].T @ pull
        return found if np.isfinite(found).all() else np.zeros_like(found)


def planted(
    hidden: Hidden, moment: Moment, generator: np.random.Generator, see: See = lambda layer, values: values
) -> tuple[Likelihood, State]:
    """A point y of the path, and the network that made it."""
    parameters, view = normals(generator, hidden.count), hidden.whitening[:, : moment.size] * moment.decays
    factor = hidden.factor(parameters, see)
    y = view.T @ (factor.T @ generator.standard_normal((len(factor), hidden.stack.outputs)))
    y += np.sqrt(moment.noise)[:, None] * generator.standard_normal(y.shape)
    likelihood = Likelihood(hidden, view, moment.noise, y)
    if not math.isfinite((start := likelihood.state(parameters)).potential):
        raise StepAside("double precision does not resolve a network's covariance")
    return likelihood, start
