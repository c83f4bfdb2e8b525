"""The compiled emulator of a log posterior, and a Metropolis walk on it."""

import math
from typing import NamedTuple

import numpy as np

from spherenets._support.types import Array
from tensors.jit import compiled

FALL = 5.0  # of the posterior's ceiling, for each standard deviation beyond the radius


class Emulator(NamedTuple):
    """The tabulated log priors plus sum_i (a_i + b_i . (z - c_i) / q_i) / sqrt(q_i), with q_i = 1 + |z - c_i|^2.

    z = metric @ state, `centres` has the c_i as columns, and `weights` has a and then b. It is -inf outside the box.
    Far from its data an interpolant has false peaks. So the likelihood and the posterior are each folded down at a
    ceiling, and the posterior's ceiling falls once |whitening @ (state, 1)| passes the radius.
    """

    metric: Array
    centres: Array
    weights: Array
    box: Array
    priors: Array
    whitening: Array
    radius: float
    likelihood_ceiling: float
    posterior_ceiling: float


@compiled
def emulated(q: Emulator, state: Array, work: Array) -> float:
    prior, cells, size = 0.0, q.priors.shape[1] - 1, len(state)
    squares, dots = work[0], work[1]
    for m in range(size):
        place = cells * (state[m] - q.box[0, m]) / (q.box[1, m] - q.box[0, m])
        if not 0 <= place < cells:
            return -math.inf
        cell = int(place)
        prior += q.priors[m, cell] + (place - cell) * (q.priors[m, cell + 1] - q.priors[m, cell])
    squares[:], dots[:], likelihood, distance = 1.0, 0.0, 0.0, 0.0
    for m in range(size):
        z, white, row, slopes = 0.0, q.whitening[m, size], q.centres[m], q.weights[m + 1]
        for j in range(size):
            z += q.metric[m, j] * state[j]
            white += q.whitening[m, j] * state[j]
        distance += white * white
        for i in range(len(squares)):
            squares[i] += (z - row[i]) ** 2
            dots[i] += (z - row[i]) * slopes[i]
    heights = q.weights[0]
    for i in range(len(squares)):
        root = 1 / math.sqrt(squares[i])
        likelihood += root * (heights[i] + dots[i] * root * root)
    total = prior + likelihood - 3 * max(likelihood - q.likelihood_ceiling, 0.0)
    return total - 3 * max(total - q.posterior_ceiling + FALL * max(math.sqrt(distance) - q.radius, 0.0), 0.0)


@compiled
def metropolis(q: Emulator, state: Array, guides: Array, pairs: Array, lengths: Array, thresholds: Array) -> float:
    """Move `state` in place, proposing lengths[k] times the difference of two guides. Returns the emulator's rise."""
    work, proposal = np.empty((2, q.centres.shape[1])), np.empty(len(state))
    first = height = emulated(q, state, work)
    if first == -math.inf:  # no walk enters here, so none may leave
        return 0.0
    for k in range(len(lengths)):
        for m in range(len(state)):
            proposal[m] = state[m] + lengths[k] * (guides[pairs[k, 0], m] - guides[pairs[k, 1], m])
        proposed = emulated(q, proposal, work)
        if proposed > height - thresholds[k]:
            state[:], height = proposal, proposed
    return height - first
