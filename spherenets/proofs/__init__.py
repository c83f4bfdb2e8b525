"""Claims that a program decides, and certificates that someone else can check.

Write an inequality or a `sympy.Eq` in the quantities below and in symbols of your own, and give their ranges:

    verdict = proofs.Inequality(proofs.tail("relu", d) <= 1 / (10 * d), {d: range(1, 101)}).prove()

`language` has what a claim can say, `provers` decide an `Inequality`, and `theorems` are the other claims.
"""

from spherenets.proofs.certificates import check
from spherenets.proofs.inequality import Inequality
from spherenets.proofs.language.claim import Claim, Verdict
from spherenets.proofs.language.quantities import (
    eigenvalue,
    hermite,
    largest_eigenvalue,
    least_eigenvalue,
    stein_constant,
    tail,
    wf2,
    wf_inf,
)
from spherenets.proofs.language.symbol_ranges import between, every
from spherenets.proofs.theorems.builtin import builtin_claims
from spherenets.proofs.theorems.polynomial_rate import PolynomialRate
from spherenets.proofs.theorems.relu_decay import ReluDecay
from spherenets.proofs.theorems.sharp_rate import SharpRate
from spherenets.proofs.theorems.width_rate import WidthRate

__all__ = [
    "Claim",
    "Inequality",
    "PolynomialRate",
    "ReluDecay",
    "SharpRate",
    "Verdict",
    "WidthRate",
    "between",
    "builtin_claims",
    "check",
    "eigenvalue",
    "every",
    "hermite",
    "largest_eigenvalue",
    "least_eigenvalue",
    "stein_constant",
    "tail",
    "wf2",
    "wf_inf",
]
