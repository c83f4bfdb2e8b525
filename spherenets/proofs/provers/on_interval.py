"""A relation at every real number of a closed interval: exactly if it is algebraic, and otherwise by bisection."""

from collections import deque
from contextlib import suppress
from fractions import Fraction
from itertools import pairwise

import sympy as sp
from flint import arb

from spherenets.activations.formulas.balls import Ball, NoEnclosure, constant, precision
from spherenets.exact.enclosures import rounded
from spherenets.exact.reading import DIM, NoClosedForm
from spherenets.proofs.language import trees as terms
from spherenets.proofs.language.claim import Case
from spherenets.proofs.language.sums import Unrolling
from spherenets.proofs.language.symbol_ranges import Between
from spherenets.proofs.language.trees import Tree
from spherenets.proofs.provers import algebraic, reasons, taylor
from spherenets.proofs.provers.breaks import breaks
from spherenets.proofs.provers.enclosing import PRECISIONS, Enclosing, NotFinite
from spherenets.proofs.provers.exact_values import exact, values_of
from spherenets.proofs.provers.one_case import Finding, Relation, Undecided, at
from spherenets.proofs.provers.roots import Roots, Span, simple_point

MAX_PIECES = 2000
_MAX_WORK = 200_000  # pieces times nodes
_SEARCHED = 32  # pieces cut in search of a counterexample, when no proof is in reach
_FINEST = Fraction(1, 2**100)  # of the interval


def on_interval(
    relation: Relation, case: Case, name: str, interval: Between, bases: dict[str, bool] | None = None
) -> Finding:
    """`bases` remembers which bases of roots are proved not to be negative, for the proofs within a proof."""
    try:
        unroll = Unrolling(name, case)
        relation = Relation(unroll(relation.small), relation.sign, unroll(relation.large))
        proof = _Proof(relation, case, name, interval)
        for point in (interval.low, interval.high):
            if finding := proof.failure_at(point):
                return finding
        if interval.low == interval.high:
            return proof.concluded({"pieces": 0})
        try:
            polynomials, denominators = breaks(relation, name, values_of(case))
            roots = Roots(polynomials, interval.low, interval.high)
        except NoClosedForm:
            return proof.by_bisection({} if bases is None else bases)
        return proof.by_roots(roots, denominators)
    except (NoClosedForm, NoEnclosure) as cause:
        raise Undecided(case, cause) from None


class _Proof:
    """A point that cannot be decided rules out a proof, but another may still be a counterexample."""

    def __init__(self, relation: Relation, case: Case, name: str, interval: Between) -> None:
        self._relation, self._case, self._name, self._interval = relation, case, name, interval
        self._values = values_of(case)
        self._obstacle: Undecided | None = None
        self._enclose = Enclosing(PRECISIONS[0])
        self._budget = min(MAX_PIECES, _MAX_WORK // sum(1 for _ in terms.nodes(relation.gap)))
        self._pieces = 0
        self._ties: set[Fraction] = set()  # points where the sides are equal
        self._closed: sp.Expr | None = None  # the gap, if it has a closed form

    def failure_at(self, point: Fraction) -> Finding | None:
        try:
            finding = at(self._relation, self._case | {self._name: point})
        except Undecided as obstacle:
            self._obstacle = self._obstacle or obstacle
            return None
        if finding.evidence.get("difference") == "0":
            self._ties.add(point)
        return None if finding.holds else finding

    def concluded(self, evidence: dict[str, object]) -> Finding:
        if self._obstacle:
            raise self._obstacle
        return Finding(True, self._case, evidence)

    def by_roots(self, roots: Roots, denominators: list[Tree]) -> Finding:
        """One point between each two breaks speaks for all. At an irrational break, continuity gives <= and =."""
        inner = [simple_point(*piece) for piece in pairwise(roots.rational)]
        points = {*roots.rational, *inner, *(end for span in roots.irrational for end in span)}
        for point in sorted(points - {self._interval.low, self._interval.high}, key=lambda x: (x.denominator, x)):
            if finding := self.failure_at(point):
                return finding
        nonzero = [(tree, f"the denominator {terms.shown(tree)} cannot be told from 0") for tree in denominators]
        if self._relation.sign == "<":
            nonzero.append((self._relation.gap, "the sides may be equal; a counterexample must be a fraction"))
        for span in roots.irrational if nonzero and not self._obstacle else []:
            span = roots.narrowed(span, (span[1] - span[0]) / 2**256)
            for tree, doubt in nonzero:
                with precision(PRECISIONS[1]), suppress(NotFinite):
                    if abs(Enclosing(PRECISIONS[1])(tree, self._values | {self._name: _ball(span)})) > 0:
                        continue
                where = f"an irrational point near {self._name} = {_decimal(span[0])}"
                raise Undecided(self._case, f"it holds at every fraction tried, but at {where} {doubt}")
        return self.concluded({"points": [str(point) for point in sorted(points)]})

    def by_bisection(self, bases: dict[str, bool]) -> Finding:
        """Breadth first, so that a counterexample is found before the budget goes to one hard spot."""
        with suppress(NoClosedForm):
            self._closed = exact(self._relation.gap, self._values | {self._name: DIM})
        identity = self._closed is not None and algebraic.is_identity(self._closed)
        hopeless = self._relation.sign == "=" and not identity
        gap = self._relation.gap if hopeless or self._obstacle else self._with_roots(self._relation.gap, bases)
        pending, searched = deque([(self._interval.low, self._interval.high)]), 0
        while pending:
            span = pending.popleft()
            self._pieces += 1
            if not hopeless and (self._over(gap, span) is not None if identity else self._is_settled(gap, span)):
                continue
            if finding := self.failure_at(middle := simple_point(*span)):
                return finding
            searched += bool(hopeless or self._obstacle)
            finest = span[1] - span[0] < _FINEST * (self._interval.high - self._interval.low)
            if max(searched, len(self._ties) * (not identity)) >= _SEARCHED or self._pieces >= self._budget or finest:
                worst = next((piece for piece in (span, *pending) if self._over(gap, piece) is None), span)
                raise self._obstacle or Undecided(self._case, self._why_stuck(gap, worst, finest))
            pending += [(span[0], middle), (middle, span[1])]
        return self.concluded({"difference": "0"} if identity else {"pieces": self._pieces})

    def _over(self, tree: Tree, span: Span) -> Ball | None:
        with precision(self._enclose.bits), suppress(NotFinite):
            return self._enclose(tree, self._values | {self._name: _ball(span)})
        return None

    def _is_settled(self, gap: Tree, span: Span) -> bool:
        """Whether gap > 0 on the span, or gap is at least its value at an end, which is decided singly."""
        if (whole := self._over(gap, span)) is None:
            return False
        if whole > 0:
            return True
        with precision(self._enclose.bits), suppress(NoEnclosure):
            points = (_ball(span), *(_ball((x, x)) for x in (*span, (span[0] + span[1]) / 2)))
            over, left, right, middle = (
                taylor.coefficients(gap, self._name, point, self._values, self._enclose) for point in points
            )
            left, right = self._flattened(left, span[0]), self._flattened(right, span[1])
            step = points[0] - points[3]
            for order in range(
                1, min(map(len, (over, left, right, middle)))
            ):  # Taylor's formula, with Lagrange's remainder of this order
                for end, direction in ((left, 1), (right, -1)):
                    if all(c * direction**j >= 0 for j, c in enumerate([*end[1:order], over[order]], 1)):
                        return True
                total = over[order]
                for c in reversed(middle[:order]):
                    total = total * step + c
                if total > 0:
                    return True
        return False

    def _flattened(self, coefficients: list[Ball], point: Fraction) -> list[Ball]:
        """Where the sides touch, the first coefficients may be 0 exactly."""
        if point not in self._ties or self._closed is None:
            return coefficients
        for j, c in enumerate(coefficients[1:], 1):
            if not (c.is_zero() or (c.contains(0) and taylor.is_flat(self._closed, point, j))):
                break
            coefficients[j] = arb(0)
        return coefficients

    def _with_roots(self, tree: Tree, bases: dict[str, bool]) -> Tree:
        """A ball around a base that touches 0 also holds negative numbers. So mark the bases proved not to be."""
        marked = terms.mapped(lambda part: self._with_roots(part, bases), tree)
        if tree[0] not in ("^", "!") or self._name not in terms.names(tree[1]):
            return marked
        with suppress(Undecided, NoClosedForm):
            if tree[0] == "^" and (self._name in terms.names(tree[2]) or exact(tree[2], self._values).is_Integer):
                return marked
            if (key := str(tree[1])) not in bases:
                bases[key], claim = False, Relation(terms.ZERO, "<=", tree[1])
                bases[key] = on_interval(claim, self._case, self._name, self._interval, bases).holds
            if bases[key] and tree[0] == "^":
                return ["root", *marked[1:]]
            if bases[key]:
                following = ["+", marked[1], ["number", "1"]]
                return ["*", ["!", following], ["^", following, ["number", "-1"]]]
        return marked

    def _why_stuck(self, gap: Tree, span: Span, finest: bool) -> str:
        if len(self._ties) >= _SEARCHED and self._over(gap, span) is not None:
            return f"the sides are equal at {len(self._ties)} points, but their difference does not simplify to 0"
        near = f"near {self._name} = {_decimal(simple_point(*span))}"
        if self._over(gap, span) is None:
            return f"a side may be undefined {near}: it has no finite enclosure there"
        if distances := self._enclose.distances:
            self._enclose = self._enclose.pinned()
            if self._is_settled(gap, span):
                return f"{near}, {reasons.brackets(distances)}"
        if finest:
            return f"the sides touch or nearly touch {near}, where bisection cannot part them"
        return f"the budget of {self._budget:,} pieces is spent, with the sides not yet parted {near}"


def _ball(span: Span) -> Ball:
    low, high = (constant(sp.Rational(end.numerator, end.denominator)) for end in span)
    return low if span[0] == span[1] else low.union(high)


def _decimal(value: Fraction) -> str:
    return f"{float(rounded(value, 12, up=False)):.8g}"
