"""The sign of a rational function of several variables, or of their roots, where each is at least its low end."""

import math
from collections.abc import Mapping
from contextlib import suppress
from itertools import accumulate, permutations
from typing import Any

import sympy as sp
from flint import fmpz_mpoly_ctx

from spherenets.exact.reading import NoClosedForm
from spherenets.proofs.language import trees as terms
from spherenets.proofs.language.claim import Case
from spherenets.proofs.provers import algebraic
from spherenets.proofs.provers.exact_values import exact, values_of
from spherenets.proofs.provers.one_case import Relation

_MAX_ROOT, _MAX_TERMS = 12, 5000


def holds_by_coefficients(relation: Relation, case: Case, lows: Mapping[str, int]) -> bool:
    """A polynomial in t >= 0 whose coefficients have one sign has that sign, and an even power is not negative.

    This is tried on each factor with x_i = low_i + t_i. Failing that, it is tried for each order of the variables,
    with the t_i as the steps from each to the next.
    """
    with suppress(NoClosedForm):
        ring = fmpz_mpoly_ctx.get(("t", len(lows)), "lex")
        ends, needs = _needs(relation, case, lows, ring)

        def holds(places: list[Any]) -> bool:
            signs = ((_sign(top, places), _sign(bottom, places), allowed) for top, bottom, allowed in needs)
            return all(
                len(q) == 1 and 0 not in q and {a * b for a in p for b in q} <= allowed for p, q, allowed in signs
            )

        def wedge(order: tuple[int, ...]) -> list[Any]:
            steps = list(accumulate(ring.gens(), initial=ends[order[0]]))[1:]
            return [steps[order.index(place)] for place in range(len(ends))]

        shifted = [end + t for end, t in zip(ends, ring.gens(), strict=True)]
        return holds(shifted) or all(holds(wedge(order)) for order in permutations(range(len(ends))))
    return False


def _needs(relation: Relation, case: Case, lows: Mapping[str, int], ring: Any) -> tuple[list[int], list[Any]]:
    """Low ends of the variables y = x^(1/root), and quotients in them with the signs that each may take."""
    values, powers = values_of(case), []
    for node in terms.nodes(relation.gap):
        if terms.names(node).isdisjoint(lows) or node[0] in ("symbol", "+", "*", "binomial"):
            continue
        if node[0] != "^" or terms.names(node[2]) & lows.keys() or not (power := exact(node[2], values)).is_Rational:
            raise NoClosedForm("it is not rational")
        powers.append((node[1], power))
    root = math.lcm(*(power.q for _, power in powers))
    if root > _MAX_ROOT or (root > 1 and min(lows.values()) < 1):
        raise NoClosedForm("its roots are out of reach")
    symbols = [sp.Dummy(positive=True) if root > 1 else sp.Dummy() for _ in lows]
    values |= {name: y**root for name, y in zip(lows, symbols, strict=True)}
    needs = [(base, {-1, 1} if power.q == 1 else {1}) for base, power in powers if power < 0 or power.q > 1]
    needs.append((relation.gap, {sign for sign in (-1, 0, 1) if relation.allows(sign)}))
    ends = [int(sp.integer_nthroot(low, root)[0]) if root > 1 else low for low in lows.values()]
    return ends, [
        (*(_factors(ring.from_dict(part)) for part in algebraic.quotient(exact(tree, values), symbols)), allowed)
        for tree, allowed in needs
    ]


def _factors(polynomial: Any) -> Any:
    count = polynomial.context().nvars()
    if math.comb(max(int(polynomial.total_degree()), 0) + count, count) > _MAX_TERMS:
        raise NoClosedForm("its degree is too high")
    return polynomial.factor()


def _sign(factored: Any, places: list[Any]) -> set[int]:
    """The signs that a polynomial may take."""
    content, factors = factored
    found = {(content > 0) - (content < 0)}
    for factor, power in factors:
        moved = factor.compose(*places)
        signs = {1 if c > 0 else -1 for c in moved.coeffs()}
        if len(signs) != 1 or moved(*[0] * len(places)) == 0:
            signs.add(0)
        found = {a * b**power for a in found for b in signs}
    return found
