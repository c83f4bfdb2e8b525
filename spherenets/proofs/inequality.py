"""An inequality over ranges of whole numbers."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from copy import copy
from itertools import islice, product
from typing import Any, NamedTuple, Self

import sympy as sp

from spherenets._support.checks import whole_number
from spherenets.activations.balls import NoEnclosure, precision, sign_of
from spherenets.exact.enclosures import Enclosure
from spherenets.exact.reading import DIM, NoClosedForm
from spherenets.proofs import terms
from spherenets.proofs.claim import Claim, Verdict, case_text
from spherenets.proofs.positivity import nonnegative
from spherenets.proofs.quantities import QUANTITIES

MAX_CASES = 100_000
_PRECISIONS = (128, 320, 800)
_LIMIT = 10**15


class _Every(NamedTuple):
    start: int


def every(start: int) -> Any:
    """The range start, start + 1, .. without end. The inequality must then be one between rational functions."""
    return _Every(whole_number("start", start, -_LIMIT, _LIMIT))


class _Finding(NamedTuple):
    holds: bool
    at: dict[str, int]
    evidence: dict[str, Any]


class Inequality(Claim):
    """`relation`, for each combination of the values in `ranges`, which maps each symbol to whole numbers.

    One range may be `every(start)`. Cases go in ascending order, so a counterexample is the first.
    """

    kind = "inequality"

    def __init__(self, relation: Any, ranges: Mapping[Any, Iterable[int] | int] | None = None) -> None:
        if not isinstance(relation, sp.Le | sp.Lt | sp.Ge | sp.Gt):
            raise ValueError(
                f"a claim is an inequality (<=, <, >= or >) about the quantities of proofs, not {relation!r}"
            )
        if not isinstance(ranges, Mapping | None):
            raise ValueError(f"the ranges are a mapping from each symbol to its values, not {ranges!r}")
        self._read(terms.tree_of(relation.lts), relation.rel_op in "<>", terms.tree_of(relation.gts), ranges or {})
        symbols = terms.variables(relation)
        if len(symbols) > len(self._ranges):
            raise ValueError(f"two different symbols share a name among {sorted(symbol.name for symbol in symbols)}")
        for symbol in symbols | {key for key in ranges or {} if isinstance(key, sp.Symbol)}:
            require_assumptions(symbol, self._ranges[str(symbol) if str(symbol) in self._ranges else symbol.name])

    def _read(self, small: terms.Tree, strict: bool, large: terms.Tree, ranges: Mapping[Any, Any]) -> None:
        self._small, self._strict, self._large = terms.checked(small), strict, terms.checked(large)
        self._ranges = {str(symbol): _checked(str(symbol), values) for symbol, values in ranges.items()}
        if len(self._ranges) < len(ranges):
            raise ValueError(f"two ranges are for one name among {sorted(map(str, ranges))}")
        if (used := {node[1] for node in self._nodes if node[0] == "symbol"}) != set(self._ranges):
            raise ValueError(
                f"the inequality has the symbols {sorted(used)}, but the ranges are for {sorted(self._ranges)}"
            )
        endless = [name for name, values in self._ranges.items() if isinstance(values, _Every)]
        if len(endless) > 1 or math.prod(map(len, self._ranges.values())) > MAX_CASES:
            raise ValueError(f"a claim may have one range without end, and {MAX_CASES:,} other cases at most")
        self._endless = endless[0] if endless else None
        try:
            self._stated = [terms.expression(side) for side in (small, large)]
            self.statement = (" < " if strict else " <= ").join(map(terms.text, self._stated))
        except (TypeError, ArithmeticError) as error:
            raise ValueError(f"SymPy cannot evaluate a side of the inequality: {error}") from None
        self.scope = " and ".join(_range_text(*item) for item in self._ranges.items()) or "one case"

    @property
    def _nodes(self) -> list[terms.Tree]:
        return [*terms.nodes(self._small), *terms.nodes(self._large)]

    def _data(self) -> dict[str, Any]:
        ranges = [[name, {"from": v.start} if isinstance(v, _Every) else v] for name, v in self._ranges.items()]
        return {"small": self._small, "strict": self._strict, "large": self._large, "ranges": ranges}

    @classmethod
    def _from_data(cls, data: dict[str, Any]) -> Self:
        claim = cls.__new__(cls)
        ranges = {name: every(v["from"]) if isinstance(v, dict) else v for name, v in data["ranges"]}
        claim._read(data["small"], data["strict"] is True, data["large"], ranges)
        return claim

    def prove(self) -> Verdict:
        verdict = self._decide()
        if verdict.outcome == "undecided" or self._holds_as_stated(verdict):
            return verdict
        reason = "SymPy rewrites the inequality as this statement, which does not get the same verdict"
        return Verdict(self, "undecided", verdict.trusted, reason=reason)

    def _holds_as_stated(self, verdict: Verdict) -> bool:
        """The statement is SymPy's reading of the trees. Where that differs from them, it is decided as well."""
        stated = copy(self)
        try:
            stated._small, stated._large = map(terms.tree_of, self._stated)
        except ValueError:
            return False
        if (stated._small, stated._large) == (self._small, self._large):
            return True
        second = stated._decide()
        return (second.outcome, second.counterexample) == (verdict.outcome, verdict.counterexample)

    def _decide(self) -> Verdict:
        used = [(QUANTITIES[node[0]], node[1:]) for node in self._nodes if node[0] in QUANTITIES]
        trusted = tuple(
            dict.fromkeys(t for quantity, parts in used for t in quantity.trusted(*parts[: quantity.labels]))
        )
        finite = {name: values for name, values in self._ranges.items() if name != self._endless}
        evidence, reason = [], None
        for values in product(*finite.values()):
            case = dict(zip(finite, values, strict=True))
            try:
                finding = self._for_every(case) if self._endless else self._at(case)
            except (NoClosedForm, NoEnclosure) as cause:
                reason = f"at {case_text(case)}: {cause}"
                break  # a later counterexample might not be the first
            evidence.append({"at": finding.at} | finding.evidence)
            if not finding.holds:
                return Verdict(self, "refuted", trusted, evidence, counterexample=finding.at)
        return Verdict(self, "undecided" if reason else "proved", trusted, evidence, reason=reason)

    def _at(self, case: dict[str, int]) -> _Finding:
        values = {name: sp.Integer(value) for name, value in case.items()}
        for bits in _PRECISIONS:
            with precision(bits):
                sides = [terms.ball(side, values, bits) for side in (self._small, self._large)]
                if defined := sides[0].is_finite() and sides[1].is_finite():
                    small, large = (Enclosure.of(side, bits // 8) for side in sides)
                    if small.upper < large.lower or small.lower > large.upper:
                        return _Finding(small.upper < large.lower, case, {"small": ends(small), "large": ends(large)})
            if defined and bits == _PRECISIONS[0]:
                with suppress(NoClosedForm):  # equal sides are never apart, but may be equal exactly
                    gap = sp.expand(terms.expression(self._large, values) - terms.expression(self._small, values))
                    if gap.is_Rational:
                        return _Finding(bool(gap > 0 if self._strict else gap >= 0), case, {"difference": str(gap)})
        if not defined:
            raise NoEnclosure("a side is undefined, or too large to enclose")
        raise NoEnclosure(f"the enclosures of the two sides still overlap at {bits} bits")

    def _for_every(self, case: dict[str, int]) -> _Finding:
        name = str(self._endless)
        start = self._ranges[name][0]
        first = self._at(case | {name: start})  # this also checks the quantities' arguments at their least
        if not first.holds:
            return first
        values = {key: sp.Integer(value) for key, value in case.items()} | {name: DIM}
        require_defined(self._nodes, values, start)
        small, large = (terms.expression(side, values) for side in (self._small, self._large))
        pairs = product(
            small.args if small.func == sp.Max else [small], large.args if large.func == sp.Min else [large]
        )
        signs = [nonnegative(high - low, start, self._strict) for low, high in pairs]
        failures = [sign.failure for sign in signs if sign.failure is not None]
        at = case | {name: min(failures)} if failures else case
        return _Finding(not failures, at, {"differences": [sign.evidence for sign in signs]})


def require_defined(nodes: list[terms.Tree], values: Mapping[str, sp.Expr], start: int) -> None:
    """Cancelling a common factor must not hide a case where a side is undefined."""
    for node in nodes:
        power = terms.expression(node[2], values) if node[0] == "^" else sp.S.One
        if node[0] in ("log", "!") or not power.is_Integer:
            if (inner := terms.expression(node[1], values)).is_number and sign_of(inner) > 0:
                continue
            if (failure := nonnegative(inner, start, strict=True).failure) is not None:
                raise NoClosedForm(f"the argument of a logarithm, a power or a factorial is not positive at {failure}")
        elif power.is_negative:
            failure = nonnegative(terms.expression(node[1], values) ** 2, start, strict=True).failure
            if failure is not None:
                raise NoClosedForm(f"a denominator vanishes at {failure}")


def require_assumptions(symbol: sp.Symbol, values: Any) -> None:
    """SymPy has simplified by what a symbol is declared to be, so each of its values must be that."""
    if (facts := symbol.assumptions0) == {"commutative": True}:
        return
    if isinstance(values, _Every):  # these hold a number of each kind below that occurs at all
        start = values.start
        values = [*range(start, start + 8), *range(max(start, -2), 10), sp.nextprime(start)]
    kinds = {(max(-1, min(value, 2)), value % 2, sp.isprime(value)): value for value in reversed(values)}
    for value in sorted(kinds.values()):
        wrong = [fact for fact in sorted(facts) if getattr(sp.Integer(value), f"is_{fact}", None) is not facts[fact]]
        if wrong:
            fact = min(wrong, key=lambda fact: fact not in symbol._assumptions_orig)
            raise ValueError(
                f"{symbol.name} is declared with {fact}={facts[fact]}, but the claim covers {symbol.name} = {value}; "
                "use a symbol without that assumption"
            )


def ends(enclosure: Enclosure) -> dict[str, str]:
    return {"lower": str(enclosure.lower), "upper": str(enclosure.upper)}


def _checked(name: str, values: Any) -> Any:
    if isinstance(values, _Every):
        return values
    listed = list(islice(values, MAX_CASES + 1)) if isinstance(values, Iterable) else [values]
    if not 0 < len(listed) <= MAX_CASES:
        raise ValueError(f"the range of {name} must have between 1 and {MAX_CASES:,} values")
    return sorted({whole_number(name, value, -_LIMIT, _LIMIT) for value in listed})


def _range_text(name: str, values: Any) -> str:
    if isinstance(values, _Every):
        return f"for every whole {name} >= {values.start}"
    if len(values) > 3 and values == list(range(values[0], values[-1] + 1, values[1] - values[0])):
        return f"for {name} = {values[0]}, {values[1]}, .., {values[-1]}"
    return f"for {name} = {', '.join(map(str, values))}"
