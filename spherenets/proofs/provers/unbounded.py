"""A relation over one or more ranges without end: which rule is tried, and how several ranges come down to one."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import permutations

from spherenets.exact.reading import NoClosedForm
from spherenets.proofs.language.claim import Case
from spherenets.proofs.provers.endless import for_every
from spherenets.proofs.provers.infinity.regions import Budget, Spent
from spherenets.proofs.provers.infinity.signs import holds_on
from spherenets.proofs.provers.one_case import Finding, Relation, Undecided, at
from spherenets.proofs.provers.polynomial_signs import holds_by_coefficients
from spherenets.proofs.provers.real_forms import distinct, real_forms
from spherenets.proofs.provers.reductions import is_monotone
from spherenets.proofs.provers.walk import by_walking

Starts = Mapping[str, int]
_CORNERS = (2, 4, 8, 16, 32, 64)
_SEARCHED = 128  # values of the first symbol tried for a counterexample, when no proof is in reach
_WORK_OF_A_CLAIM = 200


def for_all(relation: Relation, case: Case, starts: Starts) -> Finding:
    """A counterexample is the first in the order of a dictionary, with the symbols as `starts` lists them."""
    try:
        finding = _decide(relation, case, starts, Budget())
    except Spent:
        raise Undecided(case, "the budget for ranges without end is spent") from None
    return finding._replace(at=case if finding.holds else {name: finding.at[name] for name in (*case, *starts)})


def _decide(relation: Relation, case: Case, starts: Starts, budget: Budget, induction: bool = True) -> Finding:
    budget.spend(_WORK_OF_A_CLAIM)
    if len(starts) == 1:
        with suppress(Undecided):
            return for_every(relation, case, *next(iter(starts.items())))
    first = at(relation, {**case, **starts})  # this also checks the quantities' arguments at their least
    if not (first.holds and starts):
        return first

    def lemma(claim: Relation) -> Finding:
        return _decide(claim, case, starts, Budget(budget), induction=False)

    for name in starts if induction else ():
        with suppress(ValueError, Spent):  # a step may take a quantity out of its range
            if is_monotone(relation, case, name, lemma):
                others = {other: start for other, start in starts.items() if other != name}
                base = _decide(relation, case | {name: starts[name]}, others, budget)
                return Finding(True, case, {"induction_on": name}) if base.holds else base
    try:
        if len(starts) == 1:
            return by_walking(relation, case, *next(iter(starts.items())), budget)
        return _by_slices(relation, case, starts, budget)
    except ValueError as cause:  # also a slice past the limit on a degree
        raise Undecided(case, cause) from None


def _by_slices(relation: Relation, case: Case, starts: Starts, budget: Budget) -> Finding:
    """What lies outside a corner is finitely many slices, in each of which one symbol is fixed."""
    leader = next(iter(starts))
    try:
        lows = _corner(relation, case, starts, budget)
    except NoClosedForm as cause:
        others = {name: start for name, start in starts.items() if name != leader}
        with suppress(Undecided, Spent, ValueError):
            for value in range(starts[leader], starts[leader] + _SEARCHED):
                if not (finding := _decide(relation, case | {leader: value}, others, budget)).holds:
                    return finding
        raise cause from None
    failures, left = [], dict(starts)
    for name in starts:
        others = {other: start for other, start in left.items() if other != name}
        for value in range(starts[name], lows[name]):
            if not (finding := _decide(relation, case | {name: value}, others, budget)).holds:
                if name == leader:
                    return finding
                failures.append(finding)
        left[name] = lows[name]
    if failures:
        return min(failures, key=lambda finding: [finding.at[name] for name in starts])
    return Finding(True, case, {"corner": lows})


def _corner(relation: Relation, case: Case, starts: Starts, budget: Budget) -> dict[str, int]:
    """Low ends from which on the relation holds for all the symbols at once."""
    forms = distinct(real_forms(relation, case, starts))

    def holds(form: Relation, lows: Starts) -> bool:
        wedges = ({name: lows[name] for name in order} for order in permutations(lows))
        return holds_by_coefficients(form, case, lows) or (
            min(lows.values()) > 1 and all(holds_on(form, case, wedge, None, budget) for wedge in wedges)
        )

    corners = [dict(starts), *({name: max(start, low) for name, start in starts.items()} for low in _CORNERS)]
    for lows in {str(corner): corner for corner in corners}.values():
        if all(holds(form, lows) for form in forms):
            return lows
    raise NoClosedForm(f"no rule settles it where {' and '.join(starts)} are large together")
