"""The spectrum, the Stein constant and the asymptote of a polynomial, in exact rational functions."""

import math
from collections import Counter
from functools import cached_property, lru_cache
from itertools import combinations_with_replacement, product
from typing import Any

import sympy as sp

from spherenets.activations.activation import ActivationLike, he_coefficients
from spherenets.activations.formulas.balls import NoEnclosure, sign_of
from spherenets.activations.formulas.catalogue import T
from spherenets.exact.reading import DIM, NoClosedForm, dimension, formula_of
from spherenets.networks.laws import Readout, exact_readout

# The highest degrees, by the number of symbols in the answer: none, one (such as n), two, more
STEIN_DEGREES = (32, 10, 4, 3)
ASYMPTOTE_DEGREES = (8, 4, 2, 2)

Terms = dict[int, Any]  # a polynomial in one variable, by power


class Algebra:
    """Radial profiles of one polynomial, over the rationals with n and any coefficients as symbols."""

    def __init__(self, formula: sp.Expr, dim: sp.Expr) -> None:
        self.formula = sp.expand(formula)
        coefficients = sp.Poly(self.formula, T).all_coeffs()
        self.degree = len(coefficients) - 1
        self.field = sp.sfield([dim, *coefficients], domain=sp.QQ)[0].to_domain()
        if not self.field.symbols:
            self.field = sp.QQ
        self.symbols = len(getattr(self.field, "symbols", ()))
        self.n = self.field.from_sympy(dim)
        self._moments = [self.field.one]

    def expression(self, element: Any) -> sp.Expr:
        return sp.factor(self.field.to_sympy(element))

    def moment(self, half_power: int) -> Any:
        """E r^(2q) = n (n + 2) .. (n + 2q - 2)."""
        while len(self._moments) <= half_power:
            self._moments.append(self._moments[-1] * (self.n + 2 * len(self._moments) - 2))
        return self._moments[half_power]

    def count(self, ell: int) -> Any:
        """N_l = (n + 2l - 2) (n - 1) n .. (n + l - 3) / l!."""
        rising = math.prod(self.n - 1 + i for i in range(ell - 1))
        return (self.n + 2 * ell - 2) * rising / math.factorial(ell) if ell else self.field.one

    def profile(self, polynomial: sp.Expr, ell: int) -> Terms:
        """c_l(r), from E t^j P_l(t) = j! / (2^i i! E r^(j + l)) with j = l + 2i."""
        return {
            j: self.field.from_sympy(c)
            * (math.perm(j, j - (j - ell) // 2))
            / 2 ** ((j - ell) // 2)
            / self.moment((j + ell) // 2)
            for (j,), c in sp.Poly(polynomial, T).terms()
            if c != 0 and j >= ell and (j - ell) % 2 == 0
        }

    @cached_property
    def profiles(self) -> dict[int, Terms]:
        """c_l for each degree that occurs."""
        return {ell: terms for ell in range(self.degree + 1) if (terms := self.profile(self.formula, ell))}

    def mean(self, *factors: Terms) -> Any:
        """E_r of a product that is even in r."""
        return sum((c * self.moment(power // 2) for power, c in multiply(*factors).items()), self.field.zero)

    def eigenvalue(self, ell: int) -> Any:
        return self.mean(self.profiles.get(ell, {}), self.profiles.get(ell, {}))

    @cached_property
    def hermite_mean(self) -> Any:
        return self.field.from_sympy(he_coefficients(self.formula)[0])

    @cached_property
    def potentials(self) -> dict[int, Terms]:
        """e_l, the profiles of Psi = sum_m s_m h_m / m."""
        series = enumerate(he_coefficients(self.formula))
        potential = sp.expand(sp.Add(*(c * sp.hermite_prob_poly(m, T) / m for m, c in series if m)))
        return {ell: self.profile(potential, ell) for ell in self.profiles}

    def zonal(self, degree: int) -> list[Terms]:
        """P_0..P_degree, and P_1 in any case."""
        found: list[Terms] = [{0: self.field.one}, {1: self.field.one}]
        for j in range(1, degree):
            raised = {power + 1: (2 * j + self.n - 2) * a for power, a in found[j].items()}
            powers = range((j + 1) % 2, j + 2, 2)
            found.append({p: (raised.get(p, 0) - j * found[j - 1].get(p, 0)) / (j + self.n - 2) for p in powers})
        return found

    def cosine_mean(self, *factors: Terms) -> Any:
        """E_t of a product that is even in t."""
        terms = multiply(*factors).items()
        return sum(a * math.prod(range(1, power, 2)) / self.moment(power // 2) for power, a in terms)

    @lru_cache(maxsize=2)  # noqa: B019  (the instances are cached themselves)
    def stein_terms(self, readout: Readout) -> tuple[dict[int, Any], dict[tuple[int, int], Any]]:
        """v_l for the degrees that have variance, and B_lm."""
        signs = readout.is_sign
        v = {ell: self.eigenvalue(ell) - (self.hermite_mean**2 if signs and not ell else 0) for ell in self.profiles}
        v, c, e = {ell: value for ell, value in v.items() if value}, self.profiles, self.potentials

        def symmetric_square(u: dict[int, Terms], w: dict[int, Terms], ell: int, m: int) -> Any:
            total = add(multiply(u[ell], w[m]), multiply(w[ell], u[m]))
            return self.mean(total, total) / 4

        slopes, turns = ([{ell: change(f[ell]) for ell in v} for f in (c, e)] for change in (derivative, over_radius))
        spread = {}
        for ell, m in combinations_with_replacement(v, 2):
            if signs:
                square = symmetric_square(slopes[0], slopes[1], ell, m)
                if ell:
                    angular = ell * (ell + self.n - 2) * m * (m + self.n - 2) / (self.n - 1)
                    square += angular * symmetric_square(turns[0], turns[1], ell, m)
            else:
                square = self.mean(c[ell], c[ell], c[m], c[m])
            spread[ell, m] = spread[m, ell] = self.count(ell) * (
                self.count(m) * square - (v[m] ** 2 if ell == m else 0)
            )
        return v, spread

    def stein(self, readout: Readout) -> Any:
        """A = sum_lm 2 B_lm / (v_l + v_m)."""
        v, spread = self.stein_terms(readout)
        pairs = combinations_with_replacement(v, 2)
        return sum(
            (spread[a, b] / v[a] if a == b else 4 * spread[a, b] / (v[a] + v[b]) for a, b in pairs), self.field.zero
        )

    def asymptote_square(self, kurtosis: int) -> Any:
        c = self.profiles
        rates, counts = {ell: 1 / self.eigenvalue(ell) for ell in c}, {ell: self.count(ell) for ell in c}
        zonal = self.zonal(self.degree)
        total = sum((3 * counts[ell] / rates[ell] / 2 for ell in c), self.field.zero)
        for a, b in product(c, repeat=2):
            mixed = self.mean(c[a], c[a], c[b], c[b]) * rates[a] * rates[b]
            total += (3 - 6 * kurtosis * mixed) * counts[a] * counts[b] / (2 * (rates[a] + rates[b]))
        for four in combinations_with_replacement(c, 4):
            if sum(four) % 2 == 0:
                angular = self.cosine_mean(*(zonal[ell] for ell in four))
                orderings = 24 // math.prod(map(math.factorial, Counter(four).values()))
                weight = orderings * kurtosis**2 * math.prod(counts[ell] * rates[ell] for ell in four)
                total += weight * angular * self.mean(*(c[ell] for ell in four)) ** 2 / sum(rates[ell] for ell in four)
        return total / 24


def multiply(first: Terms, *others: Terms) -> Terms:
    for other in others:
        result: Terms = {}
        for (i, a), (j, b) in product(first.items(), other.items()):
            result[i + j] = result.get(i + j, 0) + a * b
        first = result
    return first


def add(first: Terms, second: Terms) -> Terms:
    return {power: first.get(power, 0) + second.get(power, 0) for power in first | second}


def derivative(terms: Terms) -> Terms:
    return {power - 1: power * a for power, a in terms.items() if power}


def over_radius(terms: Terms) -> Terms:
    return {power - 1: a for power, a in terms.items()}


algebra = lru_cache(maxsize=64)(Algebra)


def checked_algebra(formula: sp.Expr, dim: sp.Expr, what: str, limits: tuple[int, ...] = STEIN_DEGREES) -> Algebra:
    if not formula.is_polynomial(T):
        raise NoClosedForm(f"{what} has a closed form for polynomials only; wf2 and proved_upper cover {formula}")
    found = algebra(formula, dim)
    for c in sp.Poly(found.formula, T).coeffs():
        try:  # the field divides by any coefficient that does not look like 0
            if c.is_Add and c.is_number:
                sign_of(c)
        except NoEnclosure:
            raise NoClosedForm(f"{what} needs to know whether the coefficient {c} is 0; write it more simply") from None
    if found.degree > (limit := limits[min(found.symbols, 3)]):
        advice = "; a number for dim allows more" if dim == DIM else ""
        raise ValueError(
            f"{what} is limited to degree {limit} with {found.symbols} symbols, not {found.degree}{advice}"
        )
    return found


def stein_constant(activation: ActivationLike, dim: int | None = None, readout: str = "signs") -> sp.Expr:
    """A in WF_2^2 <= A / k + s_0^2 b_k, for a polynomial. Without `dim` it is a rational function of n.

    The last term is there for sign readouts only, and k b_k <= 83/16.
    """
    found = checked_algebra(formula_of(activation), dimension(dim), "the Stein constant")
    return found.expression(found.stein(exact_readout(readout)))


def asymptote_constant(activation: ActivationLike, dim: int | None = None, readout: str = "signs") -> sp.Expr:
    """c in the asymptote WF_2 ~ c / k, for a polynomial. It is no bound."""
    found = checked_algebra(formula_of(activation), dimension(dim), "the asymptote", ASYMPTOTE_DEGREES)
    law = exact_readout(readout)
    if law.is_sign and list(found.profiles.get(0, {})) == [0]:
        raise NoClosedForm("there is no asymptote c / k: the mean over the sphere is a sum of signs, on a lattice")
    square = found.expression(found.asymptote_square(law.fourth_moment))
    # To simplify a root, SymPy looks for square factors, which takes minutes in a number of thousands of digits.
    return sp.sqrt(square, evaluate=all(max(x.p, x.q).bit_length() < 500 for x in square.atoms(sp.Rational)))
