"""One side of a rate."""

from typing import NamedTuple

import sympy as sp
from flint import arb

from spherenets.activations.formulas.balls import Ball, constant


class Power(NamedTuple):
    """size k^(-exponent) for every k >= 1, or with `logarithm`, size log(k) k^(-exponent) for every k >= 2."""

    size: Ball
    exponent: sp.Rational
    logarithm: bool = False

    def at(self, width: int) -> Ball:
        return self.size * (arb(width).log() if self.logarithm else 1) / arb(width) ** constant(self.exponent)


class Side(NamedTuple):
    """A `Power` whose size is rounded to the safe side."""

    constant: sp.Rational
    exponent: sp.Rational
    logarithm: bool
