"""What the distance keeps as all widths grow.

The number of inputs stays finite, so a first layer that is not Gaussian leaves the limit another kernel. A bias of
fixed variance keeps its own law, in any layer.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from spherenets._support.threads import blocks, seeded_map, serial_blas
from spherenets._support.types import Array
from spherenets.distances.bracket import outward
from spherenets.distances.confidence import lower_limit, upper_limit
from spherenets.distances.method import Draws, Finding, Problem
from spherenets.distances.mixture.budget import BUDGET
from spherenets.distances.points import limit
from spherenets.distances.points.blurred import blurred_gap
from spherenets.distances.points.mixtures import SAMPLEABLE
from spherenets.networks.deep import DeepNetwork
from spherenets.networks.gaussian import eigen, square_roots
from spherenets.networks.hidden import BLOCK, activated
from spherenets.networks.interface import MAX_WIDTH
from spherenets.networks.laws import GAUSSIAN, Law
from spherenets.networks.layers import with_bias

CAVEAT = "if rare neurons add nothing"  # of a floor that is sampled
_NAME = "floor"
_MOST_ROWS = 100  # the others are left out, which can only lower a distance
_PILOT_GROUPS, _GROUPS = 8, 24
_LEAST_NEURONS, _MOST_NEURONS = 5000, 200_000  # in a group; its kernel's bias is about one over their number
_RESOLVED = 1e-6  # of the largest eigenvalue


def _widest(problem: Problem[DeepNetwork]) -> Problem[DeepNetwork]:
    widths = problem.network.widths
    if not problem.network.init:  # no variance depends on the widths
        return problem
    return Problem(
        replace(problem.network, widths=tuple(w * (MAX_WIDTH // max(widths)) for w in widths)), problem.domain
    )


def _odd_layers(problem: Problem[DeepNetwork]) -> list[int]:
    """The layers whose neurons stay other than Gaussian, given the limit of the layer below. The output is the last."""
    own, widest = limit.layers(problem), limit.layers(problem.shared(_widest))
    odd = [not a.biases.is_gaussian and a.bias_var == b.bias_var for a, b in zip(own, widest, strict=True)]
    odd[0] = not own[0].is_gaussian
    linear = problem.network.activation.degree in (0, 1)  # then only the hidden layers' variances matter
    return [index for index, found in enumerate(odd) if found and (not linear or index == len(own) - 1)]


def is_sampled(problem: Problem[DeepNetwork]) -> bool:
    """Whether the network tends to another kernel, which only draws can tell."""
    return any(index < len(problem.network.widths) for index in _odd_layers(problem))


def remark(problem: Problem[DeepNetwork], draws: Callable[[], Draws] | None = None) -> Finding | None:
    """For the metrics in which no floor is measured."""
    names = {0: "the first layer", len(problem.network.widths): "the output bias"}
    named = list(dict.fromkeys(names.get(index, "a hidden bias") for index in _odd_layers(problem)))
    if not named:
        return None
    cause = f"{' and '.join(named).capitalize()} {'are' if len(named) > 1 else 'is'} not Gaussian"
    return Finding(0.0, _NAME, f"{cause}, so the network need not tend to its NNGP, and the distance may have a floor.")


def floor(problem: Problem[DeepNetwork], make_draws: Callable[[], Draws]) -> Finding | None:
    if not (words := remark(problem)):
        return None
    widest, odd, draws = problem.shared(_widest), _odd_layers(problem), make_draws()
    other_kernel = [index for index in odd if index < len(problem.network.widths)]
    if other_kernel and not (draws.effort and all(need.holds(problem) for need in SAMPLEABLE)):
        return words
    kernel, last = limit.kernels(widest)[-1][:_MOST_ROWS, :_MOST_ROWS], limit.layers(widest)[-1]
    if not kernel.any():
        return words
    with serial_blas():
        true = _true_kernels(widest, other_kernel[-1], draws) if other_kernel else None
        value = 0.0 if true is None else _between_kernels(true, kernel, draws.risk / 2)
    if odd != other_kernel:
        value = max(value, _along_bias(last.biases, len(kernel) * last.bias_var, kernel, true, draws.risk / 2))
    relative = value * math.sqrt(problem.network.outputs) / limit.scale(widest)
    if not relative:
        return words._replace(note=f"{words.note} If so, it is too small to be shown at this effort.")
    trust = "computed" if true is None else f"statistical at {100 * (1 - draws.risk):.4g}%, {CAVEAT}"
    note = (
        f"{words.note.partition(', so')[0]}, so the network does not tend to its NNGP. The distance has a floor: as "
        f"the widths grow, the relative error tends to {outward(relative, 'lower', 2)} or more ({trust})."
    )
    return Finding(relative * limit.scale(problem), _NAME, note)


def _true_kernels(problem: Problem[DeepNetwork], last: int, draws: Draws) -> Array:
    """Independent estimates of the covariance that the network does tend to. Layers up to `last` are sampled."""
    network, first, layers = problem.network, limit.inputs(problem)[:, :_MOST_ROWS], limit.layers(problem)
    cost = (last + 1) * (len(first) * layers[0].weights.cost + first.shape[1] * (5 + sum(first.shape) / 12))
    count = int(np.clip(BUDGET * draws.effort / cost / _GROUPS, _LEAST_NEURONS, _MOST_NEURONS))

    def estimate(_: int, rng: np.random.Generator) -> Array:
        factor, shape, parts = first, network.activation._shape, blocks(count, BLOCK // max(first.shape))
        for index, (layer, above) in enumerate(pairwise(layers[: last + 2])):
            wide = layer._replace(weights=GAUSSIAN) if index else layer  # by the central limit theorem
            values = (activated(shape, wide, factor[None], 1, part.stop - part.start, rng)[0] for part in parts)
            moments = sum((part.T @ part for part in values), np.zeros(())) / count
            factor = with_bias(square_roots(moments[None])[0], above.gain, above.bias_var)
        return network._kernels_from(above.gain * moments + above.bias_var, last + 1, len(first) - 1)[-1]

    return np.array(seeded_map(estimate, range(_PILOT_GROUPS + _GROUPS), draws.rng))


def _between_kernels(true: Array, kernel: Array, risk: float) -> float:
    """W_2^2 >= tr (I - A) K' + tr (I - A^-1) K, for any positive A. A pilot fits the best."""
    values, vectors = eigen(kernel)
    kept = values > _RESOLVED * values[0]
    unit, values, true = values[0], values[kept] / values[0], vectors[:, kept].T @ true @ vectors[:, kept] / values[0]
    roots = np.sqrt(values)
    middle, turn = np.linalg.eigh(true[:_PILOT_GROUPS].mean(axis=0) * np.outer(roots, roots))
    sizes, turn = np.linalg.eigh((turn / np.sqrt(middle.clip(min=1e-18))) @ turn.T * np.outer(roots, roots))
    sizes = sizes.clip(1e-2, 1e2)
    squares = np.einsum("ij,gij->g", (turn * (1 - sizes)) @ turn.T, true[_PILOT_GROUPS:])
    square = lower_limit(squares, risk) + values @ turn**2 @ (1 - 1 / sizes) - 1e-10 * values.sum()
    return math.sqrt(unit * max(square, 0))


def _along_bias(law: Law, variance: float, kernel: Array, true: Array | None, risk: float) -> float:
    """In the direction (1, .., 1), where the bias has that variance and the rest is normal."""
    rest = max(kernel.sum() / len(kernel) - variance, 0.0)
    own = np.full(2, rest) if true is None else true.sum(axis=(1, 2)) / len(kernel) - variance
    ends = np.sqrt(np.maximum([lower_limit(own, risk / 2), upper_limit(own, risk / 2)], 0))
    return max(math.sqrt(variance) * blurred_gap(law, rest / variance)[0] - np.abs(ends - math.sqrt(rest)).max(), 0.0)
