"""What the distance keeps as all widths grow.

The number of inputs stays finite, so a first layer that is not Gaussian leaves the limit another kernel. A bias of
fixed variance keeps its own law, in any layer.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from spherenets._support.threads import serial_blas
from spherenets._support.types import Array
from spherenets.distances.bracket import outward
from spherenets.distances.method import Draws, Finding, Problem
from spherenets.distances.points import limit
from spherenets.distances.points.blurred import blurred_gap
from spherenets.distances.points.hypotheses import SAMPLEABLE
from spherenets.distances.points.last_layer import has_steep_layer
from spherenets.distances.points.true_kernels import TrueKernels, true_kernels
from spherenets.networks.gaussian import eigen
from spherenets.networks.interface import MAX_WIDTH
from spherenets.networks.laws import Law

_NAME = "floor"
_MOST_ROWS = 100  # the others are left out, which can only lower a distance
_RESOLVED = 1e-6  # of the largest eigenvalue


def _widest(problem: Problem[Any]) -> Problem[Any]:
    """The problem itself, if no variance depends on the widths."""
    widths = problem.network.hidden_widths
    wide = Problem(problem.network.at_width(min(widths) * (MAX_WIDTH // max(widths))), problem.domain)
    variances = [[(layer.gain, layer.bias_var) for layer in limit.stack(own).layers] for own in (problem, wide)]
    return problem if variances[0] == variances[1] else wide


def _odd_layers(problem: Problem[Any]) -> list[int]:
    """The layers whose neurons stay other than Gaussian, given the limit of the layer below. The output is the last."""
    if not limit.has_layers(problem) or limit.stack(problem).is_gaussian:
        return []
    own, widest = limit.stack(problem).layers, limit.stack(problem.shared(_widest)).layers
    odd = [not a.biases.is_gaussian and a.bias_var == b.bias_var for a, b in zip(own, widest, strict=True)]
    odd[0] = not own[0].is_gaussian
    linear = problem.network.activation.degree in (0, 1)  # then only the hidden layers' variances matter
    return [index for index, found in enumerate(odd) if found and (not linear or index == len(own) - 1)]


def is_sampled(problem: Problem[Any]) -> bool:
    """Whether the network tends to another kernel, which only draws can tell."""
    return any(index < limit.stack(problem).depth for index in _odd_layers(problem))


def remark(problem: Problem[Any], draws: Callable[[], Draws] | None = None) -> Finding | None:
    """For the metrics in which no floor is measured."""
    if not (odd := _odd_layers(problem)):
        return None
    names = {0: "the first layer", limit.stack(problem).depth: "the output bias"}
    named = list(dict.fromkeys(names.get(index, "a hidden bias") for index in odd))
    cause = f"{' and '.join(named).capitalize()} {'are' if len(named) > 1 else 'is'} not Gaussian"
    return Finding(0.0, _NAME, f"{cause}, so the network need not tend to its NNGP, and the distance may have a floor.")


def floor(problem: Problem[Any], make_draws: Callable[[], Draws]) -> Finding | None:
    if not (words := remark(problem)):
        return None
    widest, odd, draws = problem.shared(_widest), _odd_layers(problem), make_draws()
    other_kernel = [index for index in odd if index < limit.stack(problem).depth]
    if other_kernel and not (draws.effort and all(need.holds(problem) for need in SAMPLEABLE)):
        return words
    # Steep layers above a sampled one can magnify the few neurons that it misses without limit.
    if other_kernel and other_kernel[0] < limit.stack(problem).depth - 1 and has_steep_layer(widest):
        return words
    kernel, last = limit.kernels(widest)[-1][:_MOST_ROWS, :_MOST_ROWS], limit.stack(widest).layers[-1]
    if not kernel.any():
        return words
    with serial_blas():
        true = true_kernels(widest, len(kernel), other_kernel[-1], draws) if other_kernel else None
        value = 0.0 if true is None else _between_kernels(true, kernel, draws.risk / 2)
    if odd != other_kernel:
        value = max(value, _along_bias(last.biases, len(kernel) * last.bias_var, kernel, true, draws.risk / 2))
    relative = value * math.sqrt(problem.network.outputs) / limit.scale(widest)
    if not relative:
        return words._replace(note=f"{words.note} If so, it is too small to be shown at this effort.")
    trust = "computed" if true is None else f"statistical at {100 * (1 - draws.risk):.4g}%, asymptotic"
    note = (
        f"{words.note.partition(', so')[0]}, so the network does not tend to its NNGP. The distance has a floor: as "
        f"the widths grow, the relative error tends to {outward(relative, 'lower', 2)} or more ({trust})."
    )
    return Finding(relative * limit.scale(problem), _NAME, note)


def _between_kernels(true: TrueKernels, kernel: Array, risk: float) -> float:
    """W_2^2 >= tr (I - A) K' + tr (I - A^-1) K, for any positive A. A pilot fits the best."""
    values, vectors = eigen(kernel)
    kept = values > _RESOLVED * values[0]
    unit, values, vectors = values[0], values[kept] / values[0], vectors[:, kept]
    roots = np.sqrt(values)
    middle, turn = np.linalg.eigh(vectors.T @ true.pilot @ vectors / unit * np.outer(roots, roots))
    sizes, turn = np.linalg.eigh((turn / np.sqrt(middle.clip(min=1e-18))) @ turn.T * np.outer(roots, roots))
    sizes, axes = sizes.clip(1e-2, 1e2), vectors @ turn
    square = true.lower((axes * (1 - sizes)) @ axes.T, risk) / unit + values @ turn**2 @ (1 - 1 / sizes)
    return math.sqrt(unit * max(square - 1e-10 * values.sum(), 0))


def _along_bias(law: Law, variance: float, kernel: Array, true: TrueKernels | None, risk: float) -> float:
    """In the direction (1, .., 1), where the bias has that variance and the rest is normal."""
    rest, along = max(kernel.sum() / len(kernel) - variance, 0.0), np.full(kernel.shape, 1 / len(kernel))
    own = [sign * true.lower(sign * along, risk / 2) - variance for sign in (1, -1)] if true else [rest]
    error = np.abs(np.sqrt(np.maximum(own, 0)) - math.sqrt(rest)).max()
    return max(math.sqrt(variance) * blurred_gap(law, rest / variance)[0] - error, 0.0)
