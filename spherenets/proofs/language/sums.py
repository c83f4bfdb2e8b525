"""Finite sums: the values of an index, how many terms a claim has, and a sum written without its sign."""

import math
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple

import sympy as sp
from flint import fmpq, fmpq_poly

from spherenets.exact.reading import NoClosedForm
from spherenets.proofs.language import symbol_ranges as ranges
from spherenets.proofs.language import trees as terms
from spherenets.proofs.language.symbol_ranges import Every, Range
from spherenets.proofs.language.trees import Tree

MAX_TERMS = 1_000_000  # over all the cases of a claim
MAX_WRITTEN = 500  # in one case, beside a range without end or an interval
_TERM_SIZE = 25  # a term of more nodes counts as several
_MAX_DEGREE = 64
_LIMIT_BITS = 4096


def indices(node: Tree, values: Mapping[str, Any]) -> range:
    """first, .., last. The sum is empty if last = first - 1."""
    first, last = (_whole(limit, values) for limit in node[2:4])
    if last < first - 1:
        raise NoClosedForm(
            f"the sum over {node[1]} runs backwards, from {first} to {last}, which SymPy reads as a negated sum and "
            "others as 0"
        )
    return range(first, last + 1)


def _whole(limit: Tree, values: Mapping[str, Any]) -> int:
    if (value := _polynomial(limit, values)).degree() > 0 or value[0].q != 1:
        raise NoClosedForm(f"a limit of a sum is {value}, which is not a whole number")
    return int(value[0].p)


def _polynomial(limit: Tree, values: Mapping[str, Any]) -> Any:
    """A limit, as a polynomial in the symbol that has no value."""
    name, *parts = limit
    if name == "number":
        return fmpq_poly([fmpq(terms.number(parts[0]).p, terms.number(parts[0]).q)])
    if name == "symbol":
        return fmpq_poly([int(values[parts[0]])] if parts[0] in values else [0, 1])
    found, *others = (_polynomial(part, values) for part in parts)
    for other in others:
        if name != "^":
            found = found + other if name == "+" else found * other
        elif other.degree() > 0 or other[0].q != 1 or (other[0] < 0 and found.degree() != 0):
            raise NoClosedForm(f"the limit {terms.shown(limit)} of a sum is undefined, or is not a polynomial")
        else:
            _require_small(found, power := abs(int(other[0].p)))
            found = (found if other[0] >= 0 else fmpq_poly([1 / found[0]])) ** power
        _require_small(found, 1)
    return found


def _require_small(found: Any, power: int) -> None:
    bits = max(found.numer().height_bits(), found.denom().bit_length())
    if bits * power > _LIMIT_BITS or found.degree() * power > _MAX_DEGREE:
        raise NoClosedForm("a limit of a sum is too large")


def require_own_indices(tree: Tree, taken: set[str]) -> None:
    """An index is named like no symbol of the claim and no index around it, so that nothing can be captured."""
    if tree[0] == "sum":
        if tree[1] in taken:
            raise ValueError(f"{tree[1]} is the index of a sum and has another meaning outside it; rename the index")
        taken = taken | {tree[1]}
    for part in terms.branches(tree):
        require_own_indices(part, taken)


class _Nesting(NamedTuple):
    node: Tree
    weight: int
    needs: list[set[str]]  # the symbols in each limit
    inner: list[Any]  # the same for the sums in its term
    steers: bool  # whether their limits use its index


class Survey:
    """Counts the terms of a claim's sums before any is computed, and notes where each index goes."""

    def __init__(self, tree: Tree, scope: Mapping[str, Range]) -> None:
        require_own_indices(tree, set(scope))
        self._spans: dict[str, set[tuple[int | None, int | None]]] = defaultdict(set)
        finite = {name: values for name, values in scope.items() if isinstance(values, list)}
        self._visit(tree, finite)
        if starts := {name: [values.start] for name, values in scope.items() if isinstance(values, Every)}:
            self._visit(tree, finite | starts)  # the first case of a range without end is summed term by term

    def _visit(self, tree: Tree, finite: dict[str, list[int]]) -> None:
        self._terms = 0
        for node in _outermost(tree):
            used = sorted(finite.keys() & _in_limits(node))
            repeats = math.prod(len(values) for name, values in finite.items() if name not in used)
            plan = self._plan(node)
            for case in product(*(finite[name] for name in used)):
                self._count(plan, dict(zip(used, case, strict=True)), repeats)

    def _plan(self, node: Tree) -> _Nesting:
        weight = math.ceil(sum(1 for _ in terms.nodes(node)) / _TERM_SIZE)
        inner = [self._plan(part) for part in _outermost(node[4])]
        return _Nesting(node, weight, [terms.names(end) for end in node[2:4]], inner, node[1] in _in_limits(node[4]))

    def _count(self, plan: _Nesting, values: dict[str, int], repeats: int) -> None:
        node, weight, needs, inner, steers = plan
        try:
            first, last = (_whole(node[2 + j], values) if needs[j] <= values.keys() else None for j in (0, 1))
        except NoClosedForm:
            first, last = 1, 0  # the proof stops at this case, and says why
        self._spans[node[1]].add((first, last))
        count = 1 if first is None or last is None else max(last - first + 1, 0)
        self._terms += max(count, 1) * repeats * weight
        if self._terms > MAX_TERMS:
            raise ValueError(f"the sums of a claim may have {MAX_TERMS:,} terms at most, over all its cases")
        for part in inner if count else []:
            if steers and first is not None and last is not None:
                for index in range(first, last + 1):
                    self._count(part, values | {node[1]: index}, repeats)
            else:
                self._count(part, values, repeats * count)

    def require_assumptions(self, index: sp.Symbol) -> None:
        if index.assumptions0 == {"commutative": True}:
            return
        spans = self._spans[index.name]
        taken = {
            value for first, last in spans if first is not None and last is not None for value in range(first, last + 1)
        }
        ranges.require_assumptions(index, sorted(taken))
        for start in sorted({-9 if first is None else first for first, last in spans if None in (first, last)}):
            ranges.require_assumptions(index, Every(start))


def _outermost(tree: Tree) -> list[Tree]:
    return [tree] if tree[0] == "sum" else [node for part in terms.branches(tree) for node in _outermost(part)]


def _in_limits(tree: Tree) -> set[str]:
    return {name for node in terms.nodes(tree) if node[0] == "sum" for end in node[2:4] for name in terms.names(end)}


class Unrolling:
    """Writes out the sums of a tree, in which every symbol but `name` has a value.

    A limit may depend on `name` if the term is a polynomial in the index. The result then equals the sum wherever
    each of `lengths` is not negative.
    """

    def __init__(self, name: str, values: Mapping[str, Any]) -> None:
        self._name, self._values, self._terms = name, values, 0
        self.lengths: list[Tree] = []

    def __call__(self, tree: Tree) -> Tree:
        if tree[0] != "sum":
            return terms.mapped(self, tree)
        _, index, first, last, term = tree
        if self._name not in terms.names(first) | terms.names(last):
            return ["+", terms.ZERO, *(self._term(term, index, m) for m in indices(tree, self._values))]
        low, high = _polynomial(first, self._values), _polynomial(last, self._values) + 1
        if low.denom() != 1 or high.denom() != 1:
            raise NoClosedForm("a limit that grows without end must be a polynomial with whole coefficients")
        degree = _degree(term, index, self._values)
        if (degree + 1) * max(low.degree(), high.degree()) > _MAX_DEGREE:
            raise NoClosedForm(f"a sum that grows without end may have degree {_MAX_DEGREE} at most")
        self.lengths.append(self._tree(high - low))
        # Newton's formula: the sum of f(m) over 0 <= m < t is that of C(t, j + 1) times the j-th difference of f at 0.
        counts = [_choose(high, j + 1) - _choose(low, j + 1) for j in range(degree + 1)]
        weights = [
            sum((-1) ** (j - m) * math.comb(j, m) * counts[j] for j in range(m, degree + 1)) for m in range(degree + 1)
        ]
        return ["+", terms.ZERO, *(["*", self._tree(w), self._term(term, index, m)] for m, w in enumerate(weights))]

    def _term(self, term: Tree, index: str, value: int) -> Tree:
        self._terms += 1
        if self._terms > MAX_WRITTEN:
            raise NoClosedForm(f"beside a range without end or an interval, sums may have {MAX_WRITTEN} terms at most")
        return self(terms.substituted(term, index, ["number", str(value)]))

    def _tree(self, polynomial: Any) -> Tree:
        powers = (["^", ["symbol", self._name], ["number", str(j)]] for j in range(len(polynomial)))
        return ["+", terms.ZERO, *(["*", ["number", str(polynomial[j])], x] for j, x in enumerate(powers))]


def _choose(top: Any, count: int) -> Any:
    return math.prod(((top - j) / (j + 1) for j in range(count)), start=fmpq_poly([1]))


def _degree(term: Tree, index: str, values: Mapping[str, Any]) -> int:
    """A bound on the degree in the index, read from the tree so that no pole can have cancelled."""
    name, *parts = term
    if index not in terms.names(term):
        return 0
    if name == "symbol":
        return 1
    if name in ("+", "*"):
        degrees = [_degree(part, index, values) for part in parts]
        return max(degrees) if name == "+" else sum(degrees)
    if name == "sum" and index not in _in_limits(term):
        return _degree(parts[3], index, values)
    if name in ("^", "binomial") and all(node[0] in terms.IN_LIMITS for node in terms.nodes(parts[1])):
        with suppress(NoClosedForm):
            if terms.names(parts[1]) <= values.keys() and (power := _whole(parts[1], values)) >= 0:
                return max(power, 1) * _degree(parts[0], index, values)
    raise NoClosedForm(f"a sum that grows without end needs a term that is a polynomial in {index}")
