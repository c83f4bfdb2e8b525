"""The upper bounds in exact or ball arithmetic, as methods. They run on request."""

import math
from dataclasses import replace
from typing import Any

from spherenets.distances import needs
from spherenets.distances.method import Method, Need, Problem, StepAside
from spherenets.networks.two_layer.network import Network


def _method(metric: str, name: str, *more: Need) -> Method:
    def compute(problem: Problem[Network]) -> float:
        from spherenets.exact import proved  # only on request, since it is slow to import

        try:
            value = proved.proved_value(proved.ROUTES[metric][name], problem.network)
        except proved.NOT_PROVED as reason:
            raise StepAside(str(reason)) from None
        return math.nextafter(float(value), math.inf) if value else 0.0

    common = (needs.FORMULA, *needs.STANDARD_NEURON, needs.SIGN_OR_GAUSSIAN_READOUTS)
    return Method(name, "upper", (*common, *more), compute, "proved")


def _is_bounded(problem: Problem[Any]) -> bool:
    from spherenets.exact import proved

    return proved.is_bounded(problem.network.activation.formula)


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
)
_VARIES = Need("a polynomial that is not constant", lambda p: p.network.activation.degree)
FOR_WF_INF = (
    _method("wfinf", "Stein kernel, weighted", _POLYNOMIAL),
    _method("wfinf", "concentration", _VARIES, needs.SIGN_READOUTS),
)
# It has no other form than this one, so it also runs unasked.
CONCENTRATION = replace(FOR_WF_INF[1], needs=tuple(map(needs.silent, FOR_WF_INF[1].needs)), trust="computed")
