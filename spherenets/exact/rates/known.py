"""The rates that are proved for an activation at every width."""

import sympy as sp

from spherenets.activations.formulas.balls import precision
from spherenets.exact.enclosures import BITS, DIGITS, Enclosure
from spherenets.exact.rates import relu, smooth
from spherenets.exact.rates.power import Side
from spherenets.exact.rates.profiles import MOST_DIM, family_or_none
from spherenets.exact.reading import NoClosedForm
from spherenets.networks.laws import Readout


@precision(BITS)
def known_rates(formula: sp.Expr, dim: int, readout: Readout) -> tuple[list[Side], Side]:
    """The lower bounds on WF_2, of which the last falls most slowly, and the upper one."""
    if formula == relu.RELU:
        lowers, upper = [relu.lower_rate(dim, readout)], relu.upper_rate(dim, readout)
    elif family_or_none(formula, dim):
        lowers, upper = smooth.lower_rates(formula, dim, readout), smooth.upper_rate(formula, dim, readout)
    else:
        raise NoClosedForm(
            f"WF_2 has a proved rate for relu, and up to dimension {MOST_DIM} for tanh, erf and gelu. For a "
            "polynomial, use SharpRate or PolynomialRate"
        )
    below = [Side(sp.Rational(Enclosure.of(size, DIGITS).lower), *rest) for size, *rest in lowers]
    return below, Side(sp.Rational(Enclosure.of(upper.size, DIGITS).upper), upper.exponent, upper.logarithm)
