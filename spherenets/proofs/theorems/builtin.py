"""The built-in claims. The lemmas are those of Eldan, Mikulincer and Schramm (COLT 2021)."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import sympy as sp

from spherenets.activations.activation import ActivationLike
from spherenets.exact.reading import DIM
from spherenets.networks.laws import EXACT_READOUTS, SIGNS
from spherenets.proofs.inequality import Inequality
from spherenets.proofs.language.claim import Claim, Outcome
from spherenets.proofs.language.quantities import hermite, largest_eigenvalue, least_eigenvalue, tail
from spherenets.proofs.language.symbol_ranges import every
from spherenets.proofs.theorems.dimension import SharpDimension
from spherenets.proofs.theorems.polynomial_rate import PolynomialRate, stein_rate
from spherenets.proofs.theorems.relu_decay import ReluDecay
from spherenets.proofs.theorems.sharp_rate import SharpRate
from spherenets.proofs.theorems.width_rate import WidthRate

_STANDING = "This concerns the lemma alone, and refutes none of the paper's theorems."
_SMOOTH_DIMS = (2, 3, 5)


class Builtin(NamedTuple):
    about: str
    build: Callable[[], Claim]
    expected: Outcome = "proved"


def builtin_claims(polynomial: ActivationLike = "t^3 - 3t", dim: int | None = None) -> dict[str, Builtin]:
    """Each claim by name, as (about, build, expected verdict).

    `polynomial` is the subject of "polynomial-rate", "sharp-rate" and "sup-rate". `dim` is for every claim about one
    dimension. Without it polynomials are in dimension 3, and ReLU, tanh, erf and GELU in several.
    """
    n, d, m = sp.symbols("n d m")
    power, rates, dim = sp.Rational(3, 2), _width_rates(dim), 3 if dim is None else dim
    in_sup_norm = partial(SharpRate, dim=dim, metric="wfinf")
    monomials = {
        f"monomial-{degree}": Builtin(
            f"For t^{degree}, the power n^{2 * degree - 1} is below the published n^{2.5 * degree - 1.5:g}.",
            partial(_monomial, degree),
        )
        for degree in range(2, 7)
    }
    monomials |= {
        f"sharp-dimension-{degree}": Builtin(
            f"For t^{degree}, the power n^{degree} holds and cannot be lowered.", partial(SharpDimension, degree)
        )
        for degree in range(2, 7)
    }
    return (
        monomials
        | rates
        | {
            "polynomial-rate": Builtin(
                "An explicit k^(-1/2) rate for any polynomial.", lambda: PolynomialRate(polynomial)
            ),
            "sharp-rate": Builtin(
                "1 / k up to a logarithm, for a polynomial of your choice.", lambda: SharpRate(polynomial, dim)
            ),
            "sharp-rate-2": Builtin("1 / k up to a logarithm, for t^2.", lambda: SharpRate("t^2", dim)),
            "sharp-rate-3": Builtin("1 / k up to a logarithm, for t^3.", lambda: SharpRate("t^3", dim)),
            "sup-rate": Builtin(
                "1 / k up to a logarithm in the sup norm, for a polynomial.", partial(in_sup_norm, polynomial)
            ),
            "sup-rate-2": Builtin("1 / k up to a logarithm in the sup norm, for t^2.", partial(in_sup_norm, "t^2")),
            "sup-rate-3": Builtin("1 / k up to a logarithm in the sup norm, for t^3.", partial(in_sup_norm, "t^3")),
            "lemma-13": Builtin(
                "Lemma 13: the covariance of a Gaussian tensor power is not degenerate.",
                lambda: Inequality(least_eigenvalue(n, d) >= 1 / sp.factorial(d), {d: range(1, 21), n: every(2)}),
            ),
            "lemma-16": Builtin(
                f"Lemma 16 as printed; Var(w_1^2) is 2. {_STANDING}",
                lambda: Inequality(largest_eigenvalue(n, 2) <= 1, {n: every(2)}),
                "refuted",
            ),
            "lemma-16-corrected": Builtin(
                "Lemma 16 with the constant 2.", lambda: Inequality(largest_eigenvalue(n, 2) <= 2, {n: every(2)})
            ),
            "lemma-17-coefficients": Builtin(
                f"The first inequality of Lemma 17 as printed. {_STANDING}",
                lambda: Inequality(abs(hermite("relu", m)) <= m**-power, {m: range(1, 101)}),
                "refuted",
            ),
            "lemma-17-tails": Builtin(
                f"The second inequality of Lemma 17 as printed. {_STANDING}",
                lambda: Inequality(tail("relu", d) <= d**-2, {d: range(1, 601)}),
                "refuted",
            ),
            "lemma-17-coefficients-corrected": Builtin(
                "ReLU's coefficients are of order m^(-5/4).", lambda: ReluDecay(0.12, 0.451, "coefficients")
            ),
            "lemma-17-tails-corrected": Builtin(
                "ReLU's squared tail is of order d^(-3/2).", lambda: ReluDecay(0.031, 0.091)
            ),
            "lemma-18": Builtin(
                "Lemma 18 with the constant 1/2.",
                lambda: Inequality(abs(hermite("tanh", m)) <= sp.exp(-sp.sqrt(m) / 2), {m: range(1, 251)}),
            ),
        }
    )


def _width_rates(only: int | None) -> dict[str, Builtin]:
    """One claim for each dimension and readout."""
    families = {
        "relu-rate": ("ReLU's exponent is 3 / (2n - 2); at n = 2, 1 up to a logarithm.", "relu", range(2, 11), None),
        "tanh-rate": ("1 / k up to a logarithm, for tanh.", "tanh", _SMOOTH_DIMS, None),
        "erf-rate": ("For erf the exponent is between 0.8 and 1.", "erf", _SMOOTH_DIMS, (1, 0.8)),
        "gelu-rate": ("For GELU the exponent is between 0.82 and 1.", "gelu", _SMOOTH_DIMS, (1, 0.82)),
        "erf-slower": ("For erf it is at most 0.92, so no power of log k gives 1 / k.", "erf", _SMOOTH_DIMS, None),
        "gelu-slower": ("For GELU it is at most 0.95, so no power of log k gives 1 / k.", "gelu", _SMOOTH_DIMS, None),
    }
    return {
        f"{name}-{readout}-{dim}": Builtin(about, partial(WidthRate, sigma, dim, exponents=exponents, readout=readout))
        for name, (about, sigma, dims, exponents) in families.items()
        for readout in EXACT_READOUTS
        for dim in (dims if only is None else [only])
    }


def _monomial(degree: int) -> Claim:
    """C_d is the largest ratio in low dimension, rounded up. The proof then covers every dimension."""
    power = DIM ** (2 * degree - 1)
    ratio = stein_rate(f"t^{degree}", "wfinf", SIGNS) / power
    return PolynomialRate(
        f"t^{degree}", sp.ceiling(max(ratio.subs(DIM, n) for n in range(2, 12))) * power, metric="wfinf"
    )
