"""Where the network's law has no density with respect to its limit's. Then KL is infinite, and TV may be 1."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
import sympy as sp

from spherenets.activations.formulas.balls import sign_of
from spherenets.activations.formulas.catalogue import T
from spherenets.activations.formulas.pieces import pieces
from spherenets.distances import needs
from spherenets.distances.divergence.whitened import rank
from spherenets.distances.method import Finding, Method, Need, Problem
from spherenets.distances.points import limit

_NAME = "singular law"


def _branches(problem: Problem[Any]) -> list[sp.Expr]:
    formula = problem.network.activation.formula
    return [] if formula is None else [piece.branch for piece in pieces(formula)]


def _flat_values(problem: Problem[Any]) -> list[sp.Expr]:
    """The values that the activation keeps on a whole interval."""
    return [branch for branch in problem.shared(_branches) if not branch.has(T)]


def _is_stepped(problem: Problem[Any]) -> bool:
    return 0 < len(_flat_values(problem)) == len(problem.shared(_branches))


def _has_bias(problem: Problem[Any]) -> bool:
    return limit.output_layer(problem).bias_var > 0


def _is_regular(problem: Problem[Any]) -> bool:
    """Whether all layers are Gaussian, and all or none have a bias."""
    layers = limit.stack(problem).layers
    return all(layer.is_gaussian and bool(layer.bias_var) == _has_bias(problem) for layer in layers)


def _last_layer(problem: Problem[Any]) -> int:
    return limit.output_layer(problem).fan_in + _has_bias(problem)


def _parameters(problem: Problem[Any]) -> int:
    """At least the dimension of the set on which one output lies. A homogeneous neuron's scale is redundant."""
    network = limit.stack(problem)
    if _is_stepped(problem):
        return _last_layer(problem)
    bias, redundant = any(layer.bias_var for layer in network.layers), network.activation.facts.homogeneity is not None
    first = network.hidden_widths[0] * (int(limit.inputs(problem).any(axis=1).sum()) - redundant)
    inner = sum(width * (below + bias - redundant) for below, width in pairwise(network.hidden_widths))
    return max(first, 0) + inner + _last_layer(problem)


def _singular(value: float) -> Method:
    def compute(problem: Problem[Any]) -> Finding:
        note = (
            f"The network's law is singular: its values lie on a set of dimension {_parameters(problem)} at most, and "
            f"the limit's fill {rank(problem)} or more. So total variation is 1, and relative entropy is infinite."
        )
        return Finding(value, _NAME, note)

    beyond_last = Need("more directions than the last layer spans", lambda p: rank(p) > _last_layer(p))
    few_parameters = Need(
        "fewer parameters than directions",
        lambda p: _parameters(p) < rank(p),
        lambda p: (
            "the values lie in a subspace given the hidden layers, but those may move it enough to fill the space"
        ),
    )
    return Method(_NAME, "lower", (beyond_last, needs.FORMULA, few_parameters), compute)


def _collapses(problem: Problem[Any]) -> bool:
    """Whether the last hidden layer has a positive chance to span less than the limit does."""
    flat = _flat_values(problem)
    if not _is_regular(problem):
        return False
    if rank(problem) > 1 and ((flat and _has_bias(problem)) or _is_stepped(problem)):
        return True
    moves = np.diag(limit.kernels(problem)[-2]) > 0
    return not _has_bias(problem) and bool(moves.any()) and any(sign_of(value) == 0 for value in flat)


def _infinite(problem: Problem[Any]) -> Finding:
    note = (
        f"Relative entropy is infinite at every width: {problem.network.activation.name} is flat on an interval, so "
        "there is a chance, however small, that the last hidden layer spans less than the limit does. Total variation "
        "feels only that chance."
    )
    return Finding(math.inf, "singular part", note)


FLOORED = Need(
    "one distinct input and an output bias, which keeps log det C from falling without end",
    lambda p: rank(p) == 1 and _has_bias(p),
    lambda p: "rare networks with a nearly singular covariance may carry the relative entropy",
)
SINGULAR_TV, SINGULAR_KL = _singular(1.0), _singular(math.inf)
SINGULAR_PART = Method(
    "singular part",
    "lower",
    (Need("a last layer that may collapse", _collapses),),
    _infinite,
    instead_of=(SINGULAR_KL.name,),
)
AT_MOST_ONE = Method("definition", "upper", (), lambda problem: 1.0)
