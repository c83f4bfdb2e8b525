"""Why ball arithmetic leaves a case undecided, in words."""

from collections.abc import Mapping
from typing import Any

from spherenets.activations.formulas.balls import Ball
from spherenets.exact.enclosures import Enclosure
from spherenets.proofs.language import trees as terms
from spherenets.proofs.language.quantities import QUANTITIES
from spherenets.proofs.provers.enclosing import NotFinite

_NARROW = 2.0**-200
_QUOTED = 3


def brackets(balls: Mapping[tuple[Any, ...], Ball]) -> str:
    """`balls` are those of the distances that stand in the way."""
    plural = len(balls) > 1
    return (
        f"the proved bracket{'s are' if plural else ' is'} too wide to decide this, and more precision would not "
        f"help: {_quoted(balls)}"
    )


def not_finite(failure: NotFinite, bits: int) -> str:
    name, part = failure.node[0], terms.shown(failure.node)
    if name in ("^", "log", "!"):
        first, last = failure.operands[0], failure.operands[-1]
        if first < 0 and not (name == "^" and last.contains_integer()):
            kind = {"^": "a fractional power", "log": "the logarithm", "!": "the factorial"}[name]
            return f"{part} is undefined: it is {kind} of a negative number"
        if first.is_zero() and (name == "log" or last < 0):
            return f"{part} is undefined: it {'is the logarithm of' if name == 'log' else 'divides by'} 0"
        if not first > 0:
            doubt = "exponent cannot be shown to be whole" if first < 0 else "argument cannot be told from 0"
            return f"{part} may be undefined: at {bits} bits its {doubt}"
    if name in ("gamma", "loggamma") and not failure.operands[0] > 0:
        return (
            f"{part} may be undefined: its argument is not shown to be positive{' or fractional' * (name == 'gamma')}"
        )
    if name in QUANTITIES:
        return f"{part} has no finite enclosure at {bits} bits"
    return f"{part} is too large to enclose at {bits} bits"


def overlap(small: Ball, large: Ball, quantities: Mapping[tuple[Any, ...], Ball], bits: int, inexact: str) -> str:
    """`inexact` says why exact arithmetic did not settle it."""
    if _is_narrow(small) and _is_narrow(large):
        within = Enclosure.of(abs(large - small), 1)
        return (
            f"the sides agree at all {bits} bits, to within {_ends(within)[1]}, and may be equal, which only exact "
            f"arithmetic can prove; {inexact}"
        )
    if wide := {key: ball for key, ball in quantities.items() if not _is_narrow(ball)}:
        return f"a quantity is enclosed too widely to decide this, even at {bits} bits: {_quoted(wide)}"
    sides = " and ".join("[{}, {}]".format(*_ends(Enclosure.of(side, 6))) for side in (small, large))
    return f"rounding at {bits} bits leaves the sides in {sides}, which overlap; {inexact}"


def _is_narrow(ball: Ball) -> bool:
    return bool(ball.rad() <= abs(ball.mid()).max(1) * _NARROW)


def _quoted(balls: Mapping[tuple[Any, ...], Ball]) -> str:
    quotes = []
    for (name, *arguments), ball in list(balls.items())[:_QUOTED]:
        found = Enclosure.of(ball, max(6, min(ball.rel_accuracy_bits() // 3 + 3, 60)))
        if QUANTITIES[name].bracketed and found.lower < 0:  # a ball's radius is rounded up
            found = Enclosure(0 * found.lower, found.upper)
        quotes.append("{}({}) lies in [{}, {}]".format(name, ", ".join(map(str, arguments)), *_ends(found)))
    return ", and ".join(quotes + [f"{len(balls) - _QUOTED} more"] * (len(balls) > _QUOTED))


def _ends(enclosure: Enclosure) -> list[str]:
    return repr(enclosure).strip("[]").split(", ") if enclosure.lower or enclosure.upper else ["0", "0"]
