"""The sharp power of the dimension in WF_inf, for a monomial with sign readouts."""

import math
from typing import Any, Self

from flint import arb

from spherenets.activations.formulas.balls import constant, precision
from spherenets.exact.concentration import monomial_constant
from spherenets.exact.enclosures import BITS, DIGITS, Enclosure
from spherenets.exact.proved import TUSNADY
from spherenets.exact.reading import DIM
from spherenets.proofs.language import quantities
from spherenets.proofs.language.claim import Claim, Outcome, Verdict
from spherenets.proofs.language.typesetting import distance, formula
from tensors.checks import whole_number

_MOST_DEGREE = 32
_BOUNDARIES = [2**power for power in range(200)]  # certificates depend on these, so a change needs a new format


class SharpDimension(Claim):
    """WF_inf^2 <= upper n^d / k for t^d at every n and k, and WF_inf^2 >= n^d / (4 k) wherever k <= n^(d-1) / reach."""

    kind = "sharp dimension"

    def __init__(self, degree: int, upper: int | None = None, reach: int | None = None) -> None:
        self._degree = d = whole_number("degree", degree, 2, _MOST_DEGREE)
        with precision(BITS):
            size, self._boundary = min((monomial_constant(d, one).upper(), one) for one in _BOUNDARIES)
            mean = math.prod(range(1, d, 2)) * (1 - d % 2)
            square = (size + mean * (constant(TUSNADY) / 2**d).sqrt()) ** 2
            # E sup |G| <= (E sigma'^2 n)^(1/2) + (2 log(2) E sigma^2)^(1/2), and n >= 2.
            limit = (
                d * arb(math.prod(range(1, 2 * d - 2, 2))).sqrt()
                + (math.prod(range(1, 2 * d, 2)) * arb(2).log()).sqrt()
            )
            self._needed = [Enclosure.of(x, DIGITS).upper for x in (square, 4 * limit**2)]
        self._upper, self._reach = (
            _rounded_up(needed) if given is None else whole_number(name, given, 1)
            for name, given, needed in zip(("upper", "reach"), (upper, reach), self._needed, strict=True)
        )
        power = "n" if d == 2 else f"n^{d - 1}"
        self.statement = (
            f"WF_inf^2 <= {self._upper} n^{d} / k for t^{d} with sign readouts, and WF_inf^2 >= n^{d} / (4 k) "
            f"wherever k <= {power} / {self._reach}"
        )
        self.scope = "for every whole n >= 2 and k >= 1"

    def statement_latex(self) -> str:
        d, square = self._degree, distance("WF_inf") + "^2"
        return (
            rf"${square} \le {self._upper}\,n^{{{d}}}/k$ for $t^{{{d}}}$ with sign readouts, and "
            rf"${square} \ge n^{{{d}}}/(4k)$ wherever $k \le {formula(DIM ** (d - 1))}/{self._reach}$"
        )

    def data(self) -> dict[str, Any]:
        return {"degree": self._degree, "upper": str(self._upper), "reach": str(self._reach)}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        return cls(data["degree"], int(str(data["upper"])), int(str(data["reach"])))

    def prove(self) -> Verdict:
        trusted = (*quantities.CONCENTRATION, *(quantities.TUSNADY,) * (1 - self._degree % 2))
        evidence = [{"boundary": str(self._boundary), "upper": str(self._needed[0]), "reach": str(self._needed[1])}]
        enough = self._upper >= self._needed[0] and self._reach >= self._needed[1]
        outcome: Outcome = "proved" if enough else "undecided"
        reason = None if enough else "the proof needs the constants {} and {}".format(*map(_rounded_up, self._needed))
        return Verdict(self, outcome, trusted, evidence, reason=reason)


def _rounded_up(value: Any) -> int:
    """To three digits."""
    unit = 10 ** max(len(str(math.ceil(value))) - 3, 0)
    return math.ceil(value / unit) * unit
