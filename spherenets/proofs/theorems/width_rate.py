"""The rate of ReLU, tanh, erf and GELU, from both sides and at every width."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from typing import Any, Self

import sympy as sp

from spherenets.activations.activation import ActivationLike
from spherenets.exact.rates import relu
from spherenets.exact.rates.known import known_rates
from spherenets.exact.rates.profiles import family_of
from spherenets.exact.reading import formula_of
from spherenets.networks.laws import exact_readout
from spherenets.networks.two_layer.network import MAX_DIM
from spherenets.proofs.language import quantities
from spherenets.proofs.language import trees as terms
from spherenets.proofs.language.claim import Claim, Verdict
from spherenets.proofs.language.typesetting import activation_latex, distance
from spherenets.proofs.theorems.constants import given, in_latex, rounded, shown
from tensors.checks import whole_number


class WidthRate(Claim):
    """lower k^(-a) <= WF_2 <= upper k^(-b) at every width, for ReLU, tanh, erf or GELU in the dimension `dim`.

    `exponents` is (a, b), or one number for both. Except for ReLU from dimension 3 on, the upper side has the factor
    log k, and k >= 2. What is left out is the best that the theorem gives. Better constants may be true as well, so a
    claim beyond the theorem is left undecided and never refuted.
    """

    kind = "width rate"

    def __init__(
        self, activation: ActivationLike, dim: int, lower: Any = None, upper: Any = None, *, exponents: Any = None,
        readout: str = "signs",
    ) -> None:  # fmt: skip
        self._activation, self._readout = quantities.label(activation), exact_readout(readout)
        self._dim, self._formula = whole_number("dim", dim, 2, MAX_DIM), formula_of(self._activation)
        self._lowers, self._upper = known_rates(self._formula, self._dim, self._readout)
        pair = (self._lowers[-1].exponent, self._upper.exponent) if exponents is None else exponents
        pair = pair if isinstance(pair, tuple | list) else (pair, pair)
        if len(pair) != 2:
            raise ValueError(f"exponents is one number, or those of the lower and of the upper side, not {exponents!r}")
        self.exponents, self.logarithm = (given(pair[0]), given(pair[1])), self._upper.logarithm
        self._constants = (
            rounded(self._least or self._lowers[-1].constant, ROUND_FLOOR) if lower is None else given(lower),
            rounded(self._upper.constant, ROUND_CEILING) if upper is None else given(upper),
        )
        (c, big_c), (a, b) = map(_short, self._constants), self.exponents
        self.statement = (
            f"{c} k^({-a}) <= WF_2 <= {big_c}{' log(k)' * self.logarithm} k^({-b}) for {self._activation} in dimension "
            f"{self._dim}, with {self._readout.adjective} readouts"
        )
        self.scope = f"for every whole k >= {1 + self.logarithm}"

    def statement_latex(self) -> str:
        (c, big_c), (a, b) = (in_latex(x, _short(x)) for x in self._constants), self.exponents
        logarithm = r"\log(k)\," * self.logarithm
        return (
            rf"${c}\,k^{{{-a}}} \le {distance('WF_2')} \le {big_c}\,{logarithm}k^{{{-b}}}$ for "
            f"${activation_latex(self._activation)}$ in dimension {self._dim}, with {self._readout.adjective} readouts"
        )

    @property
    def _least(self) -> sp.Rational | None:
        """The best lower constant at the claim's exponent."""
        return max((side.constant for side in self._lowers if side.exponent <= self.exponents[0]), default=None)

    def data(self) -> dict[str, Any]:
        about = {"activation": self._activation, "dim": self._dim, "readout": self._readout.name}
        lower, upper = map(str, self._constants)
        return about | {"lower": lower, "upper": upper, "exponents": list(map(str, self.exponents))}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        ends, exponents = (
            (terms.number(data[side]) for side in ("lower", "upper")),
            map(terms.number, data["exponents"]),
        )
        return cls(str(data["activation"]), data["dim"], *ends, exponents=list(exponents), readout=data["readout"])

    def prove(self) -> Verdict:
        (lower, upper), reasons = self._constants, []
        if self._least is None:
            reasons.append(f"the lower side is proved from the exponent {self._lowers[-1].exponent} on")
        elif lower > self._least:
            reasons.append(f"the lower constant is proved up to {_short(rounded(self._least, ROUND_FLOOR))} only")
        if self.exponents[1] > self._upper.exponent:
            reasons.append(f"the upper side is proved up to the exponent {self._upper.exponent} only")
        elif upper < self._upper.constant:
            reasons.append(
                f"the proof needs an upper constant of {_short(rounded(self._upper.constant, ROUND_CEILING))}"
            )
        evidence = [{"lower": str(side.constant), "exponent": str(side.exponent)} for side in self._lowers]
        evidence += [{"upper": str(self._upper.constant), "exponent": str(self._upper.exponent)}]
        reason = ", and ".join(reasons) or None
        return Verdict(self, "undecided" if reasons else "proved", self._trusted(), evidence, reason=reason)

    def _trusted(self) -> tuple[str, ...]:
        common = quantities.FUNK_HECKE, quantities.FOURTH_MOMENT
        if self._formula == relu.RELU:
            return quantities.RELU_RATE, *common
        has_mean = self._readout.is_sign and 0 in family_of(self._formula, self._dim).degrees(0)
        own = quantities.SMOOTH_RATES, quantities.SECOND_ORDER, quantities.QUADRATURE
        return *own, *common, *[quantities.TALAGRAND] * has_mean


def _short(value: sp.Rational) -> str:
    """With an exponent where the number is large, and no zeros at the end."""
    text = shown(value)
    return text if value < 10**6 or "/" in text else f"{Decimal(text).normalize():e}"
