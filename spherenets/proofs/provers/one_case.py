"""A relation at one case: by enclosures where the sides differ, and by exact arithmetic where they may not."""

from contextlib import suppress
from typing import Any, NamedTuple

import sympy as sp
from flint import arb

from spherenets.activations.formulas.balls import Ball, NoEnclosure, precision
from spherenets.exact.enclosures import Enclosure
from spherenets.exact.reading import NoClosedForm
from spherenets.proofs.language import trees as terms
from spherenets.proofs.language.claim import Case, case_text
from spherenets.proofs.language.trees import Tree
from spherenets.proofs.provers import algebraic, reasons
from spherenets.proofs.provers.enclosing import PRECISIONS, Enclosing, NotFinite
from spherenets.proofs.provers.exact_values import Values, exact, fraction_text, values_of

_TINY = arb(0, 2.0**-1000)


class Relation(NamedTuple):
    small: Tree
    sign: str  # "<=", "<" or "="
    large: Tree

    @property
    def gap(self) -> Tree:
        return ["+", self.large, ["*", ["number", "-1"], self.small]]

    def allows(self, gap: Any) -> bool:
        """Whether it holds if large - small is this fraction."""
        return bool(gap == 0 if self.sign == "=" else gap > 0 if self.sign == "<" else gap >= 0)


class Finding(NamedTuple):
    holds: bool
    at: Case
    evidence: dict[str, Any]


class Undecided(Exception):
    """`case` names the values at which the proof stopped."""

    def __init__(self, case: Case, reason: object) -> None:
        super().__init__(f"at {case_text(case)}: {reason}" if case else str(reason))


def at(relation: Relation, case: Case) -> Finding:
    try:
        return Finding(*_decide(relation, values_of(case), case))
    except (NoClosedForm, NoEnclosure) as cause:
        raise Undecided(case, cause) from None


def _decide(relation: Relation, values: Values, case: Case) -> tuple[bool, Case, dict[str, Any]]:
    """Certificates record which step decided a case, so a new step may only take cases that all the others leave."""
    for bits in PRECISIONS:
        with precision(bits):
            enclose = Enclosing(bits)
            try:
                small, large = enclose(relation.small, values), enclose(relation.large, values)
            except NotFinite as failure:
                _require_precision_to_matter(failure, enclose, case)
                continue
            if found := _apart(relation, small, large, bits // 8):
                return found[0], case, found[1]
            if small.is_exact() and small == large:  # two points, with nothing rounded
                return relation.allows(0), case, {"difference": "0"}
            if (distances := enclose.distances) and _is_overlap_theirs(relation, values, enclose, small, large):
                if relation.sign == "<=" and relation.large[0] in {key[0] for key in distances} and small <= 0:
                    return True, case, {"distance": "not negative"}
                raise NoEnclosure(reasons.brackets(distances))
            if bits == PRECISIONS[0]:  # equal sides are never apart, but may be equal exactly
                with suppress(NoClosedForm):
                    if (gap := _gap(relation, values)).is_Rational:
                        return relation.allows(gap), case, {"difference": fraction_text(gap)}
    with precision(bits):
        if found := _apart(relation, small, large, bits // 3):
            return found[0], case, found[1]
        try:
            gap = _gap(relation, values)
            if gap.is_Rational or algebraic.vanishes(gap, large - small):
                gap = gap if gap.is_Rational else sp.S.Zero
                return relation.allows(gap), case, {"difference": fraction_text(gap)}
            inexact = "their exact difference does not simplify to a fraction"
        except NoClosedForm as cause:
            inexact = str(cause).partition(". ")[0]
        raise NoEnclosure(reasons.overlap(small, large, enclose.quantities, bits, inexact))


def _gap(relation: Relation, values: Values) -> sp.Expr:
    return sp.expand(exact(relation.large, values) - exact(relation.small, values))


def _apart(relation: Relation, small: Ball, large: Ball, digits: int) -> tuple[bool, dict[str, Any]] | None:
    try:
        low, high = Enclosure.of(small, digits), Enclosure.of(large, digits)
    except NoEnclosure:  # a side such as exp(-10^6) has too many digits, but a wider ball may serve
        low, high = (Enclosure.of(_TINY if _TINY.contains(side) else side, digits) for side in (small, large))
        if low.lower <= high.upper and high.lower <= low.upper:
            raise
    if low.upper < high.lower or low.lower > high.upper:
        return relation.allows(high.lower - low.upper), {"small": _ends(low), "large": _ends(high)}
    return None


def _ends(enclosure: Enclosure) -> dict[str, str]:
    return {"lower": fraction_text(enclosure.lower), "upper": fraction_text(enclosure.upper)}


def _is_overlap_theirs(relation: Relation, values: Values, enclose: Enclosing, small: Ball, large: Ball) -> bool:
    """Whether the brackets of the distances keep the sides together by far more than rounding does."""
    try:
        rounding = enclose.pinned()(relation.gap, values).rad()
    except NotFinite:
        return False
    depth = (small.upper() - large.lower()).min(large.upper() - small.lower())
    if enclose.bits == PRECISIONS[-1]:
        return bool(small.overlaps(large) and small.rad() + large.rad() >= 1024 * rounding)
    return bool(depth >= 1024 * rounding)


def _require_precision_to_matter(failure: NotFinite, enclose: Enclosing, case: Case) -> None:
    """Raises the reason for an infinite ball, unless more bits may make it finite."""
    bits, doubtful = enclose.bits, failure.operands and failure.operands[0].contains(0)
    if doubtful and (distances := enclose.distances):
        with suppress(NotFinite):
            rounding = enclose.pinned()(terms.branches(failure.node)[0], failure.values).rad()
            if failure.operands[0].rad() > 2**40 * rounding:
                raise NoEnclosure(f"{terms.shown(failure.node)} may be undefined, as {reasons.brackets(distances)}")
    if bits == PRECISIONS[-1]:
        indices = {name: value for name, value in failure.values.items() if name not in case}
        raise NoEnclosure(f"in the term for {case_text(indices)}, " * bool(indices) + reasons.not_finite(failure, bits))
