"""Two-sided bounds on ReLU's Hermite series, at every degree."""

from typing import Any, Self

import sympy as sp

from spherenets._support.checks import choice
from spherenets.activations.formulas.normal_form import spelled
from spherenets.exact.reading import DIM
from spherenets.proofs.inequality import Inequality
from spherenets.proofs.language import quantities
from spherenets.proofs.language import trees as terms
from spherenets.proofs.language.claim import Claim, Verdict
from spherenets.proofs.language.typesetting import formula
from spherenets.proofs.provers.positivity import nonnegative

_SPLIT = 240  # M, which is even
_RATIO = "s_(m+2)^2 / s_m^2 = (m - 1)^2 / ((m + 1)(m + 2)) for ReLU at even m >= 2, and s_m = 0 at odd m >= 3"


class ReluDecay(Claim):
    """lower d^(-3/2) <= R(d) <= upper d^(-3/2) for every d >= 1, or for "coefficients", s_m^2 likewise with m^(-5/2).

    With a_m = s_m^2, a_m m^(5/2) falls and a_m (m - 2)^(5/2) rises over even m, since their squared ratios are
    rational functions on one side of 1. So from m = M on, both are trapped by their values at M, and comparing
    the sum over even m > d with an integral gives a third of each for the tail. Degrees up to M are checked singly.
    """

    kind = "relu decay"

    def __init__(self, lower: Any, upper: Any, of: str = "tails") -> None:
        given = [sp.sympify(x, strict=True) for x in (lower, upper)]
        if not all(isinstance(x, sp.Rational | sp.Float) for x in given):
            raise ValueError(f"the constants must be fractions or decimals, not {lower!r} and {upper!r}")
        self._lower, self._upper = map(spelled, given)
        self._of = choice("series", of, ("tails", "coefficients"))
        power, name = ("d^(-3/2)", "R(relu, d)") if self._of == "tails" else ("m^(-5/2)", "s(relu, m)^2")
        self.statement = f"({self._lower}) {power} <= {name} <= ({self._upper}) {power}"
        self.scope = "for every whole d >= 1" if self._of == "tails" else "for every even m >= 2"

    def statement_latex(self) -> str:
        tails = self._of == "tails"
        power, name = ("d^{-3/2}", r"R(\text{relu}, d)") if tails else ("m^{-5/2}", r"s(\text{relu}, m)^2")
        return rf"${formula(self._lower)}\,{power} \le {name} \le {formula(self._upper)}\,{power}$"

    def data(self) -> dict[str, Any]:
        return {"lower": str(self._lower), "upper": str(self._upper), "of": self._of}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        return cls(terms.number(data["lower"]), terms.number(data["upper"]), data["of"])

    def prove(self) -> Verdict:
        x, half = sp.Symbol("d" if self._of == "tails" else "m"), sp.S.Half
        if self._of == "tails":
            scaled, degrees, share = (
                quantities.tail("relu", x) * x ** (3 * half),
                range(1, _SPLIT + 1),
                sp.Rational(1, 3),
            )
        else:
            scaled, degrees, share = quantities.hermite("relu", x) ** 2 * x ** (5 * half), range(2, _SPLIT + 1, 2), 1
        early = [Inequality(side, {x: degrees}).prove() for side in (self._lower <= scaled, scaled <= self._upper)]
        if refuted := [verdict for verdict in early if verdict.outcome == "refuted"]:
            first = min(refuted, key=lambda verdict: len(verdict.evidence))
            return Verdict(self, "refuted", (), first.evidence[-1:], counterexample=first.counterexample)
        at_split = share * quantities.hermite("relu", _SPLIT) ** 2
        late = [
            Inequality(sp.Le(self._lower, at_split * (_SPLIT - 2) ** (5 * half), evaluate=False)).prove(),
            Inequality(sp.Le(at_split * _SPLIT ** (5 * half), self._upper, evaluate=False)).prove(),
        ]
        m = DIM
        ratio = (m - 1) ** 2 / ((m + 1) * (m + 2))
        steps = [
            nonnegative(gap, _SPLIT) for gap in (1 - ratio**2 * ((m + 2) / m) ** 5, ratio**2 * (m / (m - 2)) ** 5 - 1)
        ]
        evidence = [{"step": part.claim.statement, "cases": part.evidence} for part in early + late]
        evidence += [step.evidence for step in steps]
        if all(early + late) and all(step.failure is None for step in steps):
            return Verdict(self, "proved", (_RATIO,), evidence)
        tight = f"it holds up to degree {_SPLIT}, but the constants are too tight for the bound used beyond it"
        reason = next((part.reason for part in early if part.reason), tight)
        return Verdict(self, "undecided", (_RATIO,), evidence, reason=reason)
