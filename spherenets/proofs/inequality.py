"""An inequality or an equality, over ranges of its symbols."""

import math
from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any, Self

import sympy as sp

from spherenets.proofs.language import symbol_ranges as scopes
from spherenets.proofs.language import trees as terms
from spherenets.proofs.language.claim import Case, Claim, Verdict, case_data
from spherenets.proofs.language.quantities import LAST_EDITION, QUANTITIES, brackets_of, has_rates
from spherenets.proofs.language.sums import Survey
from spherenets.proofs.language.symbol_ranges import MAX_CASES, MAX_ENDLESS, Between, Every
from spherenets.proofs.language.typesetting import formula
from spherenets.proofs.provers.on_interval import on_interval
from spherenets.proofs.provers.one_case import Finding, Relation, Undecided, at
from spherenets.proofs.provers.reductions import holds_by_branches
from spherenets.proofs.provers.unbounded import for_all
from spherenets.proofs.provers.widths import by_rates, is_over_widths


class Inequality(Claim):
    """`relation`, for each combination of the values in `ranges`, which maps each symbol to whole numbers.

    The relation is <=, <, >=, > or `sympy.Eq`. Up to four ranges may be `every(start)`, or one may be
    `between(low, high)`. Whole numbers go in ascending order, so a counterexample is the first.
    """

    kind = "inequality"

    def __init__(self, relation: Any, ranges: Mapping[Any, Iterable[int] | int] | None = None) -> None:
        trees = relation if isinstance(relation, Relation) else _trees(relation)  # a certificate holds trees
        if not isinstance(ranges, Mapping | None):
            raise ValueError(f"the ranges are a mapping from each symbol to its values, not {ranges!r}")
        survey = self._read(trees, ranges or {})
        symbols = set() if relation is trees else terms.variables(relation)
        if len(symbols) > len({symbol.name for symbol in symbols}):
            raise ValueError(f"two different symbols share a name among {sorted(symbol.name for symbol in symbols)}")
        for symbol in symbols | {key for key in ranges or {} if isinstance(key, sp.Symbol)}:
            if (name := str(symbol) if str(symbol) in self._ranges else symbol.name) in self._ranges:
                scopes.require_assumptions(symbol, self._ranges[name])
            else:
                survey.require_assumptions(symbol)

    def _read(self, relation: Relation, ranges: Mapping[Any, Any]) -> Survey:
        self._relation = Relation(terms.checked(relation.small), relation.sign, terms.checked(relation.large))
        self._ranges = {str(symbol): scopes.checked(str(symbol), values) for symbol, values in ranges.items()}
        if len(self._ranges) < len(ranges):
            raise ValueError(f"two ranges are for one name among {sorted(map(str, ranges))}")
        if (used := terms.names(relation.gap)) != set(self._ranges):
            raise ValueError(
                f"the inequality has the symbols {sorted(used)}, but the ranges are for {sorted(self._ranges)}"
            )
        self._finite = {name: values for name, values in self._ranges.items() if isinstance(values, list)}
        self._starts = {name: values.start for name, values in self._ranges.items() if isinstance(values, Every)}
        others = len(self._ranges) - len(self._finite)
        most = MAX_ENDLESS if others == len(self._starts) else 1
        if others > most or math.prod(map(len, self._finite.values())) > MAX_CASES:
            raise ValueError(
                f"a claim may have {MAX_ENDLESS} ranges without end or else one interval, and {MAX_CASES:,} other "
                "cases at most"
            )
        for name, values in self._ranges.items():
            if isinstance(values, Between):
                _require_real_places(relation.gap, name)
        survey = Survey(relation.gap, self._ranges)
        try:
            self._stated = [terms.expression(side) for side in (relation.small, relation.large)]
            self.statement = f" {relation.sign} ".join(map(terms.text, self._stated))
        except (TypeError, ArithmeticError) as error:
            raise ValueError(f"SymPy cannot evaluate a side of the inequality: {error}") from None
        self.scope = " and ".join(scopes.text(*item) for item in self._ranges.items()) or "one case"
        return survey

    @property
    def has_distance(self) -> bool:
        return any(node[0] in QUANTITIES and QUANTITIES[node[0]].bracketed for node in terms.nodes(self._relation.gap))

    def statement_latex(self) -> str:
        sign = self._relation.sign.replace("<=", r"\le")
        return f"${formula(self._stated[0])} {sign} {formula(self._stated[1])}$"

    def data(self) -> dict[str, Any]:
        small, sign, large = self._relation
        ranges = [[name, scopes.data_of(values)] for name, values in self._ranges.items()]
        data = {"small": small, "strict": sign == "<", "large": large, "ranges": ranges}
        return data | {"equal": True} if sign == "=" else data

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        sign = "=" if data.get("equal") is True else "<" if data["strict"] is True else "<="
        ranges = {name: scopes.from_data(values) for name, values in data["ranges"]}
        return cls(Relation(data["small"], sign, data["large"]), ranges)

    def prove(self) -> Verdict:
        return self._verdict(Undecided)

    def reopen(self) -> Verdict:
        """The proof may now get as far as a case with a bad argument, which the certificate never reached."""
        return self._verdict(ValueError)

    def _verdict(self, tolerated: type[Exception]) -> Verdict:
        """The first edition of the brackets that decides it, so that a stored certificate keeps its numbers."""
        for edition in range(1, LAST_EDITION + 1 if self.has_distance else 2):
            with brackets_of(edition):
                verdict = self._as_stated(self._decide(self._relation, tolerated))
            if verdict.outcome != "undecided":
                break
        return verdict

    def _as_stated(self, verdict: Verdict) -> Verdict:
        if verdict.outcome == "undecided" or self._holds_as_stated(verdict):
            return verdict
        reason = "SymPy rewrites the inequality as this statement, which does not get the same verdict"
        return Verdict(self, "undecided", verdict.trusted, verdict.held, reason=reason)

    def _holds_as_stated(self, verdict: Verdict) -> bool:
        """The statement is SymPy's reading of the trees. Where that differs from them, it is decided as well."""
        try:
            small, large = (terms.checked(terms.tree_of(side)) for side in self._stated)
        except ValueError:
            return False
        if all(terms.ordered(a) == terms.ordered(b) for a, b in zip((small, large), self._relation[::2], strict=True)):
            return True
        second = self._decide(stated := Relation(small, self._relation.sign, large))
        if (point := verdict.counterexample) is None or all(isinstance(value, int) for value in point.values()):
            return (second.outcome, second.counterexample) == (verdict.outcome, point)
        try:  # on an interval the two may fail at different points
            return len(second.held) >= len(verdict.held) and not at(stated, point).holds
        except Undecided:
            return False

    def _decide(self, relation: Relation, tolerated: type[Exception] = Undecided) -> Verdict:
        trusted = trusted_in(["+", relation.small, relation.large])
        evidence: list[dict[str, Any]] = []
        for values in product(*self._finite.values()):
            try:
                finding = self._finding(relation, dict(zip(self._finite, values, strict=True)))
            except (Undecided, tolerated) as cause:  # a later counterexample might not be the first
                return Verdict(self, "undecided", trusted, evidence, reason=str(cause))
            evidence.append({"at": case_data(finding.at)} | finding.evidence)
            if not finding.holds:
                return Verdict(self, "refuted", trusted, evidence, counterexample=finding.at)
        return Verdict(self, "proved", trusted, evidence)

    def _finding(self, relation: Relation, case: Case) -> Finding:
        try:
            for name, values in self._ranges.items():
                if isinstance(values, Between):
                    return on_interval(relation, case, name, values)
            if has_rates() and is_over_widths(relation, self._starts):
                return by_rates(relation, case, self._starts)
            return for_all(relation, case, self._starts) if self._starts else at(relation, case)
        except Undecided:
            if holds_by_branches(relation, lambda part: self._finding(part, case)):
                return Finding(True, case, {"by": "the arguments of Min or Max"})
            raise


def trusted_in(tree: terms.Tree) -> tuple[str, ...]:
    used = [(QUANTITIES[node[0]], node[1:]) for node in terms.nodes(tree) if node[0] in QUANTITIES]
    return tuple(dict.fromkeys(t for quantity, parts in used for t in quantity.trusted(*parts[: quantity.labels])))


def _trees(relation: Any) -> Relation:
    if isinstance(relation, sp.Eq):
        return Relation(terms.tree_of(relation.lhs), "=", terms.tree_of(relation.rhs))
    if isinstance(relation, sp.Le | sp.Lt | sp.Ge | sp.Gt):
        sign = "<" if relation.rel_op in "<>" else "<="
        return Relation(terms.tree_of(relation.lts), sign, terms.tree_of(relation.gts))
    if isinstance(relation, bool):
        raise ValueError(
            f"the claim is Python's {relation}, as a == b compares two formulas at once; write sympy.Eq(a, b), or "
            "sympy.Le(a, b, evaluate=False) for an inequality between plain numbers"
        )
    if relation is sp.true or relation is sp.false:
        raise ValueError(
            f"SymPy has already evaluated the claim to {relation}, which is no proof; keep its sides with "
            "sympy.Le(a, b, evaluate=False) or sympy.Eq(a, b, evaluate=False)"
        )
    raise ValueError(
        f"a claim is an inequality (<=, <, >= or >) or a sympy.Eq about the quantities of proofs, not {relation!r}"
    )


def _require_real_places(tree: terms.Tree, name: str) -> None:
    for node in terms.nodes(tree):
        if node[0] in QUANTITIES:
            whole, place = terms.branches(node), f"a degree, a dimension or a width, as in {terms.shown(node)}"
        elif node[0] == "sum":
            whole, place = node[2:4], "a limit of a sum"
        elif node[0] == "binomial":
            whole, place = node[2:], "the lower argument of a binomial coefficient"
        else:
            continue
        if any(name in terms.names(part) for part in whole):
            raise ValueError(f"{name} is a real parameter, so it cannot be in {place}; that must be a whole number")
