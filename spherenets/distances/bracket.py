"""Bounds, and the bracket that the best of them make."""

import html
import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from numbers import Real
from typing import Any, Literal, NamedTuple, get_args

Side = Literal["lower", "upper"]
Trust = Literal["proved", "computed", "statistical"]


class Skipped(NamedTuple):
    """A method that stepped aside, and why."""

    method: str
    reason: str


@dataclass(frozen=True)
class Bound:
    """One side of a distance, by one method.

    `trust` is "proved" (exact or ball arithmetic), "computed" (a theorem evaluated in floating point) or
    "statistical" (it holds with probability `level`). With `finite_sample` that level is a theorem about the draws that
    were made. Otherwise it is asymptotic: it rests on the central limit theorem.
    """

    side: Side
    value: float
    method: str
    trust: Trust = "computed"
    level: float | None = None
    finite_sample: bool = False

    def __post_init__(self) -> None:
        for name, options in (("side", get_args(Side)), ("trust", get_args(Trust))):
            if getattr(self, name) not in options:
                raise ValueError(f"a bound's {name} is one of {', '.join(options)}, not {getattr(self, name)!r}")
        if not isinstance(self.value, Real) or not self.value >= 0:
            raise ValueError(f"a bound on a distance is a number that is not negative, not {self.value!r}")
        if self.level is not None and not (isinstance(self.level, Real) and 0 < float(self.level) < 1):
            raise ValueError(f"a bound's level lies between 0 and 1, not {self.level!r}")

    @property
    def label(self) -> str:
        if not self.level:
            return f"{self.method}, {self.trust}"
        return f"{self.method}, {self.trust} at {100 * self.level:.4g}%" + ", asymptotic" * (not self.finite_sample)

    def __str__(self) -> str:
        return f"{self.side} {outward(self.value, self.side)} ({self.label})"


@dataclass(frozen=True, repr=False)
class Bracket:
    """lower <= distance <= upper.

    `lower_bound` and `upper_bound` say which method gave each side and how far to trust it, `bounds` holds every
    method's answer, and `skipped` the (method, reason) of each that stepped aside, which `notes` says in words.
    `scale` is the limit's own size, so that upper / scale is a relative error. `asymptote` is c / k, which is no
    bound, or None. A side that no method gave is 0 or infinite. If the network is shown not to tend to its Gaussian,
    the relative error tends to at least `floor` / scale as the widths grow; otherwise `floor` is None.
    `assumptions` are those of the notes that say what was compared, and what was taken for granted.
    """

    metric: str
    bounds: tuple[Bound, ...]
    asymptote: float | None = None
    notes: tuple[str, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    scale: float | None = None
    floor: float | None = None
    assumptions: tuple[str, ...] = ()

    @property
    def lower_bound(self) -> Bound:
        lowers = (bound for bound in self.bounds if bound.side == "lower")
        return max(lowers, key=lambda bound: bound.value, default=Bound("lower", 0.0, "no bound"))

    @property
    def upper_bound(self) -> Bound:
        uppers = (bound for bound in self.bounds if bound.side == "upper")
        return min(uppers, key=lambda bound: bound.value, default=Bound("upper", math.inf, "no bound"))

    @property
    def lower(self) -> float:
        return self.lower_bound.value

    @property
    def upper(self) -> float:
        return self.upper_bound.value

    def to_dict(self) -> dict[str, Any]:
        """The fields of a row of JSON output."""
        lower, upper = (end if math.isfinite(end) else None for end in (self.lower, self.upper))  # JSON has no infinity
        row: dict[str, Any] = {"lower": lower, "upper": upper, "asymptote": self.asymptote, "scale": self.scale}
        row["floor"] = self.floor
        for bound in (self.lower_bound, self.upper_bound):
            row |= {f"{bound.side}_{key}": getattr(bound, key) for key in ("method", "trust", "level", "finite_sample")}
        bounds = [asdict(bound) for bound in self.bounds if math.isfinite(bound.value)]
        skipped = [{"method": method, "reason": reason} for method, reason in self.skipped]
        return row | {"bounds": bounds, "skipped": skipped, "notes": list(self.notes)}

    def _lines(self) -> list[str]:
        lines = [f"{outward(self.lower, 'lower')} <= {self.metric} <= {outward(self.upper, 'upper')}"]
        lines += [f"{bound.side}: {bound.label}" for bound in (self.lower_bound, self.upper_bound)]
        if self.scale:
            lines.append(f"the limit's own size: {self.scale:.4g}")
        if self.asymptote is not None:
            lines.append(f"asymptote: {self.asymptote:.4g} (not a bound)")
        return lines + [f"note: {note}" for note in self.notes]

    def __repr__(self) -> str:
        return "\n  ".join(self._lines())

    def _repr_html_(self) -> str:
        head, *rest = (html.escape(line.replace("<=", "≤")) for line in self._lines())
        return f"<b>{head}</b><ul>{''.join(f'<li>{line}</li>' for line in rest)}</ul>"


def outward(value: float, side: str, digits: int = 4) -> str:
    """`value` in a few digits, rounded away from the distance so that the printed bound holds too."""
    context = Context(prec=digits, rounding=ROUND_FLOOR if side == "lower" else ROUND_CEILING)
    return f"{float(context.plus(Decimal(repr(float(value))))):.{digits}g}"


def combine(metric: str, bounds: Iterable[Bound]) -> Bracket:
    """The bracket of `bounds`. Nothing is clipped.

    Two deterministic bounds that cross raise. If one is statistical, either may be the wrong one, so both are
    withdrawn, unless the other is proved.
    """
    found = list(bounds)
    lowers, uppers = ([bound for bound in found if bound.side == side] for side in get_args(Side))
    crossing = [(low, high) for low in lowers for high in uppers if low.value > high.value]
    for low, high in crossing:
        if "statistical" not in (low.trust, high.trust):
            raise ArithmeticError(f"two bounds cross, {low} and {high}; please report this")
    withdrawn = dict.fromkeys(bound for pair in crossing for bound in pair if bound.trust != "proved")
    kept = [bound for bound in found if bound not in withdrawn]
    remarks = [f"The bound {bound} crossed another, and was withdrawn." for bound in withdrawn]
    if any(math.isfinite(bound.value) for bound in kept if bound.side == "upper"):
        kept = [bound for bound in kept if math.isfinite(bound.value)]
    return Bracket(metric, tuple(kept), notes=tuple(remarks))
