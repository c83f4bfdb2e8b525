"""The bounds in exact or ball arithmetic, as methods. They run on request."""

import math
from dataclasses import replace
from typing import Any

from spherenets.activations.formulas.catalogue import NAMED, T
from spherenets.distances import needs
from spherenets.distances.method import Method, Need, Problem, StepAside
from spherenets.networks.two_layer.network import Network

_EXACT = (needs.FORMULA, *needs.STANDARD_NEURON, needs.SIGN_OR_GAUSSIAN_READOUTS)


def _method(metric: str, name: str, *more: Need) -> Method:
    def compute(problem: Problem[Network]) -> float:
        from spherenets.exact import proved, reading  # only on request, since it is slow to import

        try:
            value = proved.proved_value(proved.ROUTES[metric][name], problem.network)
        except reading.NOT_PROVED as reason:
            raise StepAside(str(reason)) from None
        return math.nextafter(float(value), math.inf) if value else 0.0

    return Method(name, "upper", (*_EXACT, *more), compute, "proved")


def _lower(metric: str, name: str, *more: Need) -> Method:
    def compute(problem: Problem[Network]) -> float:
        from spherenets.exact.lower import LOWER_ROUTES, lower_value

        value = lower_value(LOWER_ROUTES[metric][name], problem.network)
        return math.nextafter(float(value), 0)

    return Method(name, "lower", (*_EXACT, *more), compute, "proved")


def _has_profiles(problem: Problem[Any]) -> bool:
    from spherenets.exact.rates.profiles import family_or_none

    return family_or_none(problem.network.activation.formula, problem.network.dim) is not None


def _is_bounded(problem: Problem[Any]) -> bool:
    from spherenets.exact import proved

    return proved.is_bounded(problem.network.activation.formula)


_RELU = Need(
    "ReLU, up to dimension 100", lambda p: p.network.activation.formula == NAMED["relu"](T) and p.network.dim <= 100
)
_HOMOGENEOUS = Need("homogeneous of degree 0 or 1", lambda p: p.network.activation.facts.homogeneity in (0, 1))
_LOW_DEGREE = Need("a polynomial of low degree", lambda p: 0 < (p.network.activation.degree or 0) <= 12)
_POLYNOMIAL = Need("a polynomial", needs.POLYNOMIAL.holds, lambda p: "WF_inf has a proved bound for polynomials only")

FOR_WF_2 = (
    _method("wf2", "Stein kernel", needs.POLYNOMIAL),
    _method("wf2", "second-order Stein", _LOW_DEGREE),
    _method("wf2", "angular Stein kernel", _HOMOGENEOUS),
    _method("wf2", "angular Stein kernel, bounded", Need("a bounded activation", _is_bounded)),
    _method("wf2", "Hermite truncation", needs.NOT_POLYNOMIAL),
    _method("wf2", "independent draws"),
    _method("wf2", "second-order Stein, by moments", Need("tanh, erf or GELU, up to dimension 30", _has_profiles)),
    _method("wf2", "local velocities", _RELU),
    _lower("wf2", "fourth moment"),
    _lower("wf2", "capacity"),
    _lower("wf2", "filters", _RELU),
)
_VARIES = Need("a polynomial that is not constant", lambda p: p.network.activation.degree)
FOR_WF_INF = (
    _method("wfinf", "Stein kernel, weighted", _POLYNOMIAL),
    _method("wfinf", "concentration", _VARIES, needs.SIGN_READOUTS),
    _method("wfinf", "second-order Stein", _LOW_DEGREE),
    _lower("wfinf", "cosine"),
    _lower("wfinf", "spikes", _VARIES, needs.SIGN_READOUTS),
)
# It has no other form than this one, so it also runs unasked.
CONCENTRATION = replace(FOR_WF_INF[1], needs=tuple(map(needs.silent, FOR_WF_INF[1].needs)), trust="computed")
