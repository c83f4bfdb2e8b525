"""What the brackets at the first and the last width say of the distance's own rate."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from spherenets.distances.bracket import Bound, Bracket
from spherenets.studies.notation import width_text
from spherenets.studies.trust import DOUBT, all_finite_sample, at_level, may_be_wrong, sides


@dataclass(frozen=True)
class Exponent:
    """low <= a <= high, where the distance falls like k^(-a) on average. A limit that is None is open."""

    low: float | None = None
    high: float | None = None
    level: float | None = None  # None if no statistical bound enters
    why_open: str = ""
    finite_sample: bool | None = None  # of the level
    may_be_wrong: bool = False

    def rounded(self, digits: int) -> tuple[float | None, float | None]:
        """Outward."""
        unit = 10**digits
        return (
            None if self.low is None else math.floor(unit * self.low) / unit,
            None if self.high is None else math.ceil(unit * self.high) / unit,
        )

    @property
    def limits(self) -> str:
        low, high = self.rounded(2)
        if low is None:
            return "" if high is None else f"at most {high:.2f}"
        return f"at least {low:.2f}" if high is None else f"{low:.2f} .. {high:.2f}"

    @property
    def trust(self) -> str:
        level = "" if self.level is None else f"statistical {at_level(self.level, bool(self.finite_sample))}"
        return "; ".join(filter(None, (level, DOUBT * self.may_be_wrong)))

    @property
    def caveats(self) -> str:
        """What follows the limits in a sentence."""
        one_sided = self.why_open and f"one-sided, as {self.why_open}"
        found = "; ".join(filter(None, (self.trust, one_sided, "no fall is shown" * ((self.low or 1) < 0))))
        return f" ({found})" if found else ""

    @property
    def columns(self) -> dict[str, float | None]:
        """For a CSV file."""
        low, high = self.rounded(4)
        own = {"low": low, "high": high, "level": self.level, "finite_sample": self.finite_sample}
        return {f"exponent_{name}": value for name, value in own.items()}

    def __str__(self) -> str:
        if not self.limits:
            return self.why_open and f"unknown, as {self.why_open}"
        within = self.limits if self.why_open else f"in {self.limits}"
        return f"on average over these widths, the distance itself falls like k^(-a), with a {within}{self.caveats}"


def exponent_of(brackets: Mapping[int, Bracket], joint_level: float | None = None) -> Exponent:
    """`joint_level` is for widths that were chosen by looking at brackets: any of those could have been an end."""
    if len(brackets) < 2:
        return Exponent()
    first, *_, last = brackets
    pairs = (
        (brackets[first].lower_bound, brackets[last].upper_bound),
        (brackets[first].upper_bound, brackets[last].lower_bound),
    )
    usable = [pair for pair in pairs if all(map(_is_informative, pair))]
    low, high = (
        (math.log(pair[0].value) - math.log(pair[1].value)) / math.log(last / first) if pair in usable else None
        for pair in pairs
    )
    # A bracket's level covers both its sides, so each end spends its risk once.
    risk = sum(max(1 - (bound.level or 1) for bound in end) for end in zip(*usable, strict=True))
    level = (joint_level or max(round(1 - risk, 12), 0.0)) if risk else None
    entering = sides(brackets.values()) if joint_level else [bound for pair in usable for bound in pair]
    ends = {width: brackets[width] for width in (first, last)}
    finite_sample = all_finite_sample(entering) if risk else None
    return Exponent(low, high, level, _why_open(ends), finite_sample, any(map(may_be_wrong, ends.values())))


def _is_informative(bound: Bound) -> bool:
    return 0 < bound.value < math.inf


def _why_open(ends: Mapping[int, Bracket]) -> str:
    causes: dict[str, dict[str, None]] = {}
    for width, bracket in ends.items():
        for bound in (bracket.lower_bound, bracket.upper_bound):
            if not _is_informative(bound):
                subject = "distance" if bracket.lower == bracket.upper else f"{bound.side} bound"
                causes.setdefault(f"the {subject} is {'infinite' if bound.value else 0}", {})[width_text(width)] = None
    return ", and ".join(f"{cause} at width{'s' * (len(at) > 1)} {' and '.join(at)}" for cause, at in causes.items())
