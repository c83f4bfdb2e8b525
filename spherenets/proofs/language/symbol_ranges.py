"""The values that a symbol takes: a list of whole numbers, every one from a start on, or a real interval."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from itertools import islice, pairwise
from numbers import Real
from typing import Any

import sympy as sp

from spherenets.activations.formulas.normal_form import spelled
from spherenets.proofs.language import trees as terms
from tensors.checks import whole_number

MAX_CASES, MAX_ENDLESS = 100_000, 4
_LIMIT = 10**15
_END_DIGITS = 100
_SIGNS = ("positive", "negative", "nonnegative", "nonpositive", "nonzero", "real")
_OF_INTERVALS = {*_SIGNS, *(f"extended_{fact}" for fact in _SIGNS), "zero", "finite", "complex", "commutative"}


@dataclass(frozen=True)
class Every:
    start: int


@dataclass(frozen=True)
class Between:
    low: Fraction
    high: Fraction


Range = list[int] | Every | Between


def every(start: int) -> Any:
    """The range start, start + 1, .. without end. A claim may have four such ranges."""
    return Every(whole_number("start", start, -_LIMIT, _LIMIT))


def between(low: Any, high: Any) -> Any:
    """The real interval low <= x <= high, as a range. The ends are fractions or decimals, and 0.1 means 1/10."""
    interval = Between(_end(low), _end(high))
    if interval.low > interval.high:
        raise ValueError(f"an interval needs low <= high, but {interval.low} > {interval.high}")
    return interval


def _end(given: Any) -> Fraction:
    is_number = isinstance(given, Real | Decimal | sp.Number) and not isinstance(given, bool)
    value = sp.sympify(given, strict=True) if is_number and not isinstance(given, Decimal) else given
    if isinstance(value, Decimal) and value.is_finite():
        end = Fraction(value) if abs(value.adjusted()) <= _END_DIGITS else None
    elif isinstance(value, sp.Rational | sp.Float):
        modest = value.is_zero or sp.Rational(1, 10**_END_DIGITS) < abs(value) < 10**_END_DIGITS
        end = Fraction(spelled(value).p, spelled(value).q) if modest else None
    else:
        raise ValueError(f"an end of an interval is a finite fraction or decimal, not {given!r}")
    if end is None or max(abs(end.numerator), end.denominator) >= 10**_END_DIGITS:
        raise ValueError(f"an end of an interval may have {_END_DIGITS} digits above and below the line at most")
    return end


def checked(name: str, values: Any) -> Range:
    if isinstance(values, Every | Between):
        return values
    listed = list(islice(values, MAX_CASES + 1)) if isinstance(values, Iterable) else [values]
    if not 0 < len(listed) <= MAX_CASES:
        raise ValueError(f"the range of {name} must have between 1 and {MAX_CASES:,} values")
    return sorted({whole_number(name, value, -_LIMIT, _LIMIT) for value in listed})


def data_of(values: Range) -> Any:
    if isinstance(values, Between):
        return {"low": str(values.low), "high": str(values.high)}
    return {"from": values.start} if isinstance(values, Every) else values


def from_data(data: Any) -> Any:
    if not isinstance(data, dict):
        return data
    return every(data["from"]) if "from" in data else between(terms.number(data["low"]), terms.number(data["high"]))


def text(name: str, values: Range) -> str:
    if isinstance(values, Between):
        return f"for every real {name} in [{values.low}, {values.high}]"
    if isinstance(values, Every):
        return f"for every whole {name} >= {values.start}"
    if len(values) > 3 and len({b - a for a, b in pairwise(values)}) == 1:
        return f"for {name} = {values[0]}, {values[1]}, .., {values[-1]}"
    return f"for {name} = {', '.join(map(str, values))}"


def require_assumptions(symbol: sp.Symbol, values: Range) -> None:
    """SymPy has simplified by what a symbol is declared to be, so each of its values must be that."""
    if (facts := symbol.assumptions0) == {"commutative": True}:
        return
    declared = symbol._assumptions_orig  # noqa: SLF001
    if isinstance(values, Between):
        if others := sorted(declared.keys() - _OF_INTERVALS):
            raise _broken(symbol, others[0], f"every real {symbol.name} in [{values.low}, {values.high}]")
        tried = [values.low, *[Fraction(0)] * (values.low < 0 < values.high), values.high]
    else:
        if isinstance(values, Every):  # these hold a number of each kind below that occurs at all
            start = values.start
            values = [*range(start, start + 8), *range(max(start, -2), 10), sp.nextprime(start)]
        kinds = {(max(-1, min(value, 2)), value % 2, sp.isprime(value)): value for value in reversed(values)}
        tried = sorted(map(Fraction, kinds.values()))
    for value in tried:
        wrong = [fact for fact in sorted(facts) if getattr(sp.Rational(value), f"is_{fact}", None) is not facts[fact]]
        if wrong:
            fact = min(wrong, key=lambda fact: fact not in declared)
            raise _broken(symbol, fact, f"{symbol.name} = {value}")


def _broken(symbol: sp.Symbol, fact: str, covered: str) -> ValueError:
    return ValueError(
        f"{symbol.name} is declared with {fact}={symbol.assumptions0.get(fact)}, but the claim covers {covered}; "
        "use a symbol without that assumption"
    )
