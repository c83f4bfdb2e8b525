"""A relation at every whole number from some point on, where it need not be algebraic."""

from contextlib import suppress

from flint import arb

from spherenets.activations.formulas.balls import NoEnclosure, precision
from spherenets.proofs.language import trees as terms
from spherenets.proofs.language.claim import Case
from spherenets.proofs.language.quantities import QUANTITIES
from spherenets.proofs.provers.enclosing import Enclosing
from spherenets.proofs.provers.exact_values import values_of
from spherenets.proofs.provers.infinity.regions import Budget, Spent
from spherenets.proofs.provers.infinity.signs import bits_at, holds_on
from spherenets.proofs.provers.one_case import Finding, Relation, Undecided, at
from spherenets.proofs.provers.real_forms import distinct, real_forms

_RUN = 32  # whole numbers that are tried singly where no piece of that length is settled
_COSTLY = {"binomial", *QUANTITIES}
_WORK_OF_A_TIE = 1000  # it takes exact arithmetic, and many in a row suggest an identity that no expansion shows
_FARTHEST, _FARTHEST_SINGLE = 2**1000, 2**128


def by_walking(relation: Relation, case: Case, name: str, start: int, budget: Budget) -> Finding:
    """Goes up from `start`, in pieces or singly, until an expansion settles all the rest.

    Nothing is skipped, so a counterexample is the first.
    """
    by_parity = real_forms(relation, case, {name: start})
    forms, values = distinct(by_parity), values_of(case)
    size = sum(100 if node[0] in _COSTLY else 1 for form in forms for node in terms.nodes(form.gap))

    def singly(point: int) -> Finding:
        budget.spend(size + point.bit_length() + 20)
        if (form := by_parity[point % 2,]) != relation:
            with suppress(Undecided):
                return at(form, case | {name: point})
        try:
            return at(relation, case | {name: point})
        except ValueError as cause:  # a degree or a dimension past the library's limit
            raise Undecided(case | {name: point}, cause) from None

    def is_settled(form: Relation, low: int, high: int) -> bool:
        budget.spend(size)
        with precision(bits := bits_at(low)), suppress(NoEnclosure):
            gap = Enclosing(bits)(form.gap, values | {name: arb(low).union(arb(high))})
            if form.allows(gap):
                return True
            if gap < 0:
                return False
        return low > 1 and holds_on(form, case, {name: low}, high, budget)

    point, width, singles, next_try = start, _RUN, _RUN, 2
    with suppress(Spent):
        while point < _FARTHEST:
            if point >= next_try:
                if all(holds_on(form, case, {name: point}, None, budget) for form in forms):
                    return Finding(True, case, {"expansion_from": str(point)})
                next_try = point << max(2, point.bit_length() // 4)
            if singles:
                if not (finding := singly(point)).holds:
                    return finding
                point, singles = point + 1, singles - 1
                budget.spend(_WORK_OF_A_TIE * ("difference" in finding.evidence))
            elif all(is_settled(form, point, point + width - 1) for form in forms):
                point, width = point + width, 2 * width
            elif width > _RUN:
                width = max(width // 4, _RUN)
            elif point < _FARTHEST_SINGLE:
                singles = _RUN
            else:
                break
    reached = f"{point:,}" if point < 10**18 else f"10^{len(str(point)) - 1}"
    raise Undecided(
        case, f"it holds for {name} < {reached}, but within the budget no expansion at infinity settles the rest"
    )
