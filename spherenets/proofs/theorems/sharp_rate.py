"""Bounds on both sides of a polynomial network's distance, which fix its exponent at 1."""

from collections.abc import Iterator
from decimal import ROUND_CEILING, ROUND_FLOOR
from functools import cached_property
from typing import Any, Self

import sympy as sp
from flint import arb

from spherenets._support.checks import choice
from spherenets.activations.activation import ActivationLike
from spherenets.activations.formulas.balls import Ball, constant, precision
from spherenets.exact.enclosures import BITS, DIGITS, Enclosure, series_balls
from spherenets.exact.fourth_moment import scaled_cosine_bound, scaled_moment_bound
from spherenets.exact.proved import TUSNADY, sign_sum_gap
from spherenets.exact.reading import formula_of
from spherenets.exact.second_order import harmonics_of, second_order_terms
from spherenets.networks.laws import exact_readout
from spherenets.networks.two_layer.network import MAX_DIM
from spherenets.proofs.language import quantities
from spherenets.proofs.language import trees as terms
from spherenets.proofs.language.claim import Claim, Outcome, Verdict
from spherenets.proofs.language.typesetting import activation_latex, distance
from spherenets.proofs.theorems.constants import given, in_latex, rounded, shown
from tensors.checks import whole_number

# Certificates hold numbers that depend on these, so a change needs a new format.
_SINGLE_WIDTHS, _LAST_WIDTH = 16, 2**64


class SharpRate(Claim):
    """lower / k <= WF_2 <= upper log(k) / k for every k >= 2, for a polynomial in the dimension `dim`.

    With `metric="wfinf"` the claim is on WF_inf. A constant that is left out is the best that the proof gives, in
    three digits. A better one may be true as well, so it is left undecided and never refuted.
    """

    kind = "sharp rate"

    def __init__(
        self, activation: ActivationLike, dim: int, lower: Any = None, upper: Any = None, *, readout: str = "signs",
        metric: str = "wf2",
    ) -> None:  # fmt: skip
        self._is_sup = choice("metric", str(metric).replace("_", ""), ("wf2", "wfinf")) == "wfinf"
        self._distance = "WF_inf" if self._is_sup else "WF_2"
        self._activation, self._readout = quantities.label(activation), exact_readout(readout)
        self._dim, self._formula = whole_number("dim", dim, 2, MAX_DIM), formula_of(self._activation)
        self._terms = second_order_terms(self._formula, self._dim, self._readout)
        if self._terms.mean_square and not self._terms.blur:
            raise ValueError(
                f"{self._activation} has no such rate: with sign readouts its mean over the sphere lies on a lattice, "
                "so the distance falls like k^(-1/2)"
            )
        if not self._terms.first:
            raise ValueError(f"{self._activation} has no such rate: the network is Gaussian, at distance 0")
        self._lower = rounded(self._least, ROUND_FLOOR) if lower is None else given(lower)
        self._upper = rounded(max(row[2] for row in self._ranges), ROUND_CEILING) if upper is None else given(upper)
        self.statement = (
            f"{shown(self._lower)} / k <= {self._distance} <= {shown(self._upper)} log(k) / k for {self._activation} "
            f"in dimension {self._dim}, with {self._readout.adjective} readouts"
        )
        self.scope = "for every whole k >= 2"

    def statement_latex(self) -> str:
        lower, upper = (in_latex(x, shown(x)) for x in (self._lower, self._upper))
        return (
            rf"${lower}/k \le {distance(self._distance)} \le {upper}\log(k)/k$ for "
            f"${activation_latex(self._activation)}$ in dimension {self._dim}, with {self._readout.adjective} readouts"
        )

    def data(self) -> dict[str, Any]:
        about = {"activation": self._activation, "dim": self._dim, "readout": self._readout.name}
        about |= {"metric": "wfinf"} if self._is_sup else {}
        return about | {"lower": str(self._lower), "upper": str(self._upper)}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        ends = terms.number(data["lower"]), terms.number(data["upper"])
        return cls(
            str(data["activation"]), data["dim"], *ends, readout=data["readout"], metric=data.get("metric", "wf2")
        )

    def prove(self) -> Verdict:
        own = (quantities.SUP_NORM, quantities.COSINE) if self._is_sup else (quantities.FOURTH_MOMENT,)
        trusted = (quantities.SECOND_ORDER, quantities.FUNK_HECKE, *own)
        trusted_too = (quantities.TALAGRAND, quantities.TUSNADY) if self._terms.mean_square else ()
        with precision(BITS):
            sizes = [str(Enclosure.of(constant(x), DIGITS).upper) for x in self._terms]
        evidence: list[dict[str, Any]] = [dict(zip(("A", "B", "s_0^2", "v_0"), sizes, strict=True))]
        evidence += [{"lower": str(self._least)}]
        evidence += [{"from": first, "to": last, "upper": str(value)} for first, last, value in self._ranges]
        first, _, needed = max(self._ranges, key=lambda row: row[2])
        reasons = [f"the lower constant is proved up to {shown(rounded(self._least, ROUND_FLOOR))} only"]
        reasons *= bool(self._lower > self._least)
        if self._upper < needed:
            reasons.append(
                f"at k = {first} the proof needs an upper constant of {shown(rounded(needed, ROUND_CEILING))}"
            )
        outcome: Outcome = "undecided" if reasons else "proved"
        return Verdict(self, outcome, trusted + trusted_too, evidence, reason=", and ".join(reasons) or None)

    @cached_property
    @precision(BITS)
    def _least(self) -> sp.Rational:
        bound = scaled_cosine_bound if self._is_sup else scaled_moment_bound
        return sp.Rational(Enclosure.of(bound(self._formula, self._dim, self._readout, 2), DIGITS).lower)

    @cached_property
    @precision(BITS)
    def _ranges(self) -> list[tuple[int, int | None, sp.Rational]]:
        """(first, last, at least k / log k times the distance on those widths), where the last range has no end."""
        found = [(first, last, self._scaled(first, last) / arb(first).log()) for first, last in _ranges_of_widths()]
        # As k grows, asinh(y) - log(y) falls.
        slope, start = constant(self._terms.second).sqrt() / 2, _LAST_WIDTH
        beyond = (self._terms.scaled_length(start) + self._terms.scaled_gap(start)) / arb(start).log()
        rows: list[tuple[int, int | None, Ball]] = [*found, (start, None, beyond.max(slope))]
        factor = arb(harmonics_of(self._formula, self._dim) if self._is_sup else 1).sqrt()
        return [(first, last, sp.Rational(Enclosure.of(factor * value, DIGITS).upper)) for first, last, value in rows]

    def _scaled(self, first: int, last: int) -> Ball:
        """At least k WF_2 from the first width to the last."""
        length = self._terms.scaled_length(last)
        options = [
            length + self._terms.scaled_gap(first),
            last * (2 * series_balls(self._formula, 0, BITS).second_moment).sqrt(),
        ]
        gap = sign_sum_gap(last) if first == last else constant(TUSNADY / last)
        options.append((length * length + constant(self._terms.mean_square) * last**2 * gap).upper().sqrt())
        return min(option.upper() for option in options if option.is_finite())


def _ranges_of_widths() -> Iterator[tuple[int, int]]:
    first = 2
    while first < _LAST_WIDTH:
        last = first if first < _SINGLE_WIDTHS else min(first + first // 4 if first < 2**16 else 2 * first, _LAST_WIDTH)
        yield first, last
        first = last + 1
