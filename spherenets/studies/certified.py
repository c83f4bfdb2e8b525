"""The exponent as the width grows without bound, where a theorem gives it and its proof succeeds."""

import shlex
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache, partial
from typing import Any, NamedTuple

import sympy as sp

from spherenets.activations.activation import Activation
from spherenets.activations.formulas.catalogue import T
from spherenets.distances.method import Metric
from spherenets.distances.metrics import WF_2, WF_INF
from spherenets.networks.two_layer.network import Network
from spherenets.proofs import SharpRate, WidthRate

_MOST_DEGREES = {True: 10, False: 6}  # by whether the coefficients are short; there a proof takes about a second
_SHORT = 1000
_BUILT_IN = {"relu": "relu-rate", "tanh": "tanh-rate", "erf": "erf-slower", "gelu": "gelu-slower"}


@dataclass(frozen=True)
class Certified:
    """A proved rate: c k^(-high) <= distance <= C k^(-low) at every width, with a factor log k in C if `logarithm`.

    So as k grows without bound, the exponent lies between the fractions `low` and `high`. `statement` has the
    constants, and `source` is the command or the call that writes the certificate.
    """

    low: Fraction
    high: Fraction
    logarithm: bool
    statement: str
    source: str

    @property
    def ends(self) -> list[str]:
        """One fraction, or the two ends of a range, as decimals where those are exact."""
        if self.low == self.high:
            return [str(self.low)]
        return [str(end) if 1000 % end.denominator else f"{float(end):g}" for end in (self.low, self.high)]

    @property
    def words(self) -> str:
        size = " and ".join(self.ends)
        return f"{'between ' * (self.low < self.high)}{size}{', up to a logarithm' * self.logarithm}"

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"low": str(self.low), "high": str(self.high)}

    def __str__(self) -> str:
        return f"as k grows without bound, the exponent is {self.words} (proved)"


def certified_columns(found: Certified | None) -> dict[str, Any]:
    """For a CSV file. A spreadsheet would read 3/4 as a date."""
    values = (float(found.low), float(found.high), found.logarithm) if found else (None,) * 3
    return dict(zip(("certified_low", "certified_high", "certified_logarithm"), values, strict=True))


def _is_quick_polynomial(activation: Activation) -> bool:
    if activation.degree is None:
        return False
    numbers = sp.Poly(activation.formula, T).coeffs()
    return activation.degree <= _MOST_DEGREES[all(c.is_Rational and max(abs(c.p), c.q) <= _SHORT for c in numbers)]


class _Theorem(NamedTuple):
    metric: Metric
    claim: Callable[..., Any]  # takes the activation, the dimension and `readout`; a ValueError if it does not apply
    worth_trying: Callable[[Activation], bool]
    rate: Callable[[Any], tuple[Any, Any, bool]]  # of the claim: the exponents of its two sides, and its logarithm


_THEOREMS = (
    _Theorem(WF_2, WidthRate, lambda sigma: sigma.degree is None, lambda claim: (*claim.exponents, claim.logarithm)),
    _Theorem(WF_2, SharpRate, _is_quick_polynomial, lambda claim: (1, 1, True)),
    _Theorem(WF_INF, partial(SharpRate, metric=WF_INF.key), _is_quick_polynomial, lambda claim: (1, 1, True)),
)


def certify(metric: Metric, network: object) -> Certified | None:
    """Every theorem is for two layers, Gaussian weights and no bias."""
    if not isinstance(network, Network) or network.options:
        return None
    return _certify(metric.key, network.activation, network.activation.name, network.dim, network.readout)


@lru_cache(maxsize=256)
def _certify(metric: str, activation: Activation, name: str, dim: int, readout: str) -> Certified | None:
    """Activations of one formula are equal, so `name` keeps their statements apart."""
    for theorem in _THEOREMS:
        if theorem.metric.key == metric and theorem.worth_trying(activation):
            with suppress(ValueError):
                claim = theorem.claim(activation, dim, readout=readout)
                if claim.prove().outcome == "proved":
                    high, low, logarithm = theorem.rate(claim)
                    low, high = Fraction(str(low)), Fraction(str(high))
                    return Certified(low, high, logarithm, claim.statement, _source(claim))
    return None


def _source(claim: Any) -> str:
    """The command if it has this claim, and otherwise the call."""
    own = {key: value for key, value in claim.data().items() if key not in ("lower", "upper", "exponents")}
    activation, dim = own.pop("activation"), own.pop("dim")
    if isinstance(claim, WidthRate) and activation in _BUILT_IN:
        return f"spherenets prove {_BUILT_IN[activation]}-{own['readout']} --dim {dim} --out certificates"
    if isinstance(claim, SharpRate) and own["readout"] == "signs":
        name = "sup-rate" if "metric" in own else "sharp-rate"
        return f"spherenets prove {name} --activation {shlex.quote(activation)} --dim {dim} --out certificates"
    options = "".join(f", {key}={value!r}" for key, value in own.items())
    return f"spherenets.proofs.{type(claim).__name__}({activation!r}, {dim}{options}).prove().save('certificate.json')"
