"""What every table and figure says of how far its brackets can be trusted."""

from collections.abc import Iterable

from spherenets.distances.bracket import Bound, Bracket

DOUBT = "may be wrong"
WHY_DOUBT = f"{DOUBT}: computed by methods that have since been corrected"
DOUBT_NOTE = f"The bounds {DOUBT}: they were computed by methods that have since been corrected."


def may_be_wrong(bracket: Bracket) -> bool:
    return DOUBT_NOTE in bracket.notes


def sides(brackets: Iterable[Bracket]) -> list[Bound]:
    return [bound for bracket in brackets for bound in (bracket.lower_bound, bracket.upper_bound)]


def all_finite_sample(bounds: Iterable[Bound]) -> bool:
    """One asymptotic level makes asymptotic whatever rests on it."""
    return all(bound.finite_sample for bound in bounds if bound.trust == "statistical")


def at_level(level: float, finite_sample: bool, scope: str = "") -> str:
    return f"at {100 * level:.4g}%{scope}" + ", asymptotic" * (not finite_sample)


def at_least_level(bounds: Iterable[Bound], scope: str = "") -> str:
    """What can be said of each of them, or nothing if none has a level."""
    levels = {bound: bound.level for bound in bounds if bound.level}
    return at_level(min(levels.values()), all_finite_sample(levels), scope) if levels else ""
