"""An estimate of a distance, and the reasons to doubt it."""

import html
import math
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from spherenets.distances.bracket import Bracket, outward
from spherenets.distances.estimate.expansion import Expansion
from spherenets.networks.interface import MAX_WIDTH
from tensors.checks import whole_number

OUTPUT = "output layer"
MOST_PARAMETER, MOST_BEND = 0.25, 8.0
_MOST_JUMP = 1.0  # of a variance, by one neuron
_MOST_ERROR, _ROUNDING = 0.2, 1e-12  # of the estimate, and of the limit's size
_NEAR = 1.5  # the ratio of two widths, within which a limit that moves is taken to be the same
_NOTICED = 0.1  # a share that stays
_MOVES = "the network's variances change with its width, so estimate it again at this width"


def are_near(width: int, other: int) -> bool:
    return 1 / _NEAR < width / other < _NEAR


@dataclass(frozen=True)
class Basis:
    """What gives an estimate at any width."""

    expansion: Expansion
    metric: str
    width: int
    scale: float
    parts: tuple[str, ...]
    jump: float
    moves: bool  # whether the limit itself changes with the width
    doubts: tuple[str, ...]  # that hold at every width
    notes: tuple[str, ...]

    def at(self, width: int) -> "Estimate":
        found, jump = self.expansion.at(width / self.width), self.jump * self.width / width
        reasons = {
            f"the expansion's parameter is {found.parameter:.2g}, above {MOST_PARAMETER:g}": (
                found.parameter > MOST_PARAMETER
            ),
            "there are too many rows and outputs for this width": found.bend > MOST_BEND,
            "single neurons or rare networks move the variance too far": jump > _MOST_JUMP,
            f"its standard error is above {_MOST_ERROR:.0%} of it; more effort would help": (
                found.standard_error > _MOST_ERROR * found.value + _ROUNDING
            ),
            _MOVES: self.moves and not are_near(width, self.width),
        }
        stays = [f"About {min(found.staying, 1):.0%} of it does not fall with the width."] * (found.staying > _NOTICED)
        return Estimate(
            self.metric,
            width,
            self.scale * found.value,
            self.scale * found.standard_error,
            self.scale * found.leading,
            self.scale,
            found.parameter,
            found.by_layer,
            (*self.parts, OUTPUT),
            found.share_error,
            (*self.doubts, *(reason for reason, holds in reasons.items() if holds)),
            (*stays, *self.notes),
            self,
        )


@dataclass(frozen=True, repr=False)
class Estimate:
    """The distance by its expansion in 1 / width. It is an estimate, and never a bound.

    `standard_error` is that of the sampling alone. `leading` is the leading term, which `value` corrects for the next
    order. `scale` is the limit's own size, and `width` that of the narrowest hidden layer. `parameter` is the relative
    change of a variance that the expansion takes to be small. `doubts` says why the estimate is not `reliable`.
    `at_width(k)` gives the estimate at another width, with the layers in proportion and no new draws.

    `by_layer` holds a share for each of `layers`, and they sum to 1. Widening a hidden layer by 1% lowers W_2 by about
    its share of 1%. The output layer has a share if it is not Gaussian, and that can be negative, since light tails
    offset what the hidden layers add. Hidden layers that cannot be told apart have one share together.
    `share_error` is the largest standard error of a share.
    """

    metric: str
    width: int
    value: float
    standard_error: float
    leading: float
    scale: float
    parameter: float
    by_layer: tuple[float, ...]
    layers: tuple[str, ...]
    share_error: float
    doubts: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    _basis: Basis | None = field(default=None, compare=False)

    @property
    def reliable(self) -> bool:
        """Whether the expansion's parameter is small enough, and nothing else speaks against it."""
        return not self.doubts

    @property
    def relative(self) -> float:
        """value / scale."""
        return self.value / self.scale if self.scale else 0.0

    @property
    def limit_moves(self) -> bool:
        """Whether the network's variances change enough with its width to spoil `at_width`."""
        return bool(self._basis and self._basis.moves)

    def at_width(self, width: int) -> "Estimate":
        """With the narrowest hidden layer of that width, and the others in proportion. It draws nothing."""
        width = whole_number("width", width, 1, MAX_WIDTH)
        if width == self.width:
            return self
        if self._basis is None:
            if self.scale:
                raise ValueError("a stored estimate cannot be rescaled; call estimate again")
            return replace(self, width=width)
        return self._basis.at(width)

    def width_for(self, error: float) -> int | None:
        """The width from which the relative error is estimated to stay within `error`, or None if there is none.

        If the network's variances change with its width, a width far from this one is refused. `width_needed` finds it.
        """
        found = self.crossing(error)
        if self.limit_moves and not (found and are_near(found, self.width)):
            raise ValueError(
                "the network's variances change with its width, so this estimate cannot tell the width for that "
                "error; width_needed estimates it afresh, and reports it as `likely`"
            )
        return found

    def crossing(self, error: float) -> int | None:
        """`width_for`, as if the limit stayed where it is."""
        narrow, wide = MAX_WIDTH, None
        while narrow and self.at_width(narrow).relative <= error:
            narrow, wide = narrow // 4, narrow
        while wide and wide > narrow + 1:
            middle = (narrow + wide) // 2
            narrow, wide = (narrow, middle) if self.at_width(middle).relative <= error else (middle, wide)
        return wide

    def beside(self, bracket: Bracket) -> Self:
        """The same numbers, with a doubt if they lie outside that bracket. Nothing is clipped."""
        if bracket.lower <= self.value <= bracket.upper:
            return self
        ends = f"{outward(bracket.lower, 'lower')} .. {outward(bracket.upper, 'upper')}"
        doubt, basis = f"it lies outside its bracket, {ends}", self._basis
        surprising = self.reliable or math.isinf(bracket.lower)
        if basis and not bracket.lower / 2 <= self.value <= 2 * bracket.upper and surprising:
            basis = replace(basis, doubts=(*basis.doubts, f"at width {self.width:,} it is far outside its bracket"))
        return replace(self, doubts=(doubt, *self.doubts), _basis=basis)

    def to_dict(self) -> dict[str, Any]:
        """Its fields, and `reliable`, as JSON takes them."""
        own = {name: list(x) if isinstance(x, tuple) else x for name, x in vars(self).items() if name != "_basis"}
        return own | {"reliable": self.reliable}

    def columns(self) -> dict[str, Any]:
        """For a row that has its own metric and width."""
        own = {f"estimate_{name}": x for name, x in self.to_dict().items() if name not in ("metric", "width")}
        return {"estimate": own.pop("estimate_value")} | own

    @classmethod
    def from_columns(cls, row: dict[str, Any], metric: str, width: int) -> Self | None:
        if "estimate" not in row:
            return None
        stored = (row[f"estimate_{own.name}"] for own in fields(cls)[3:-1])
        rest: list[Any] = [tuple(x) if isinstance(x, list) else x for x in stored]
        return cls(metric, width, row["estimate"], *rest)

    @property
    def text(self) -> str:
        """For a table."""
        return f"{self.value:.3g} +- {self.standard_error:.2g}" + " (unreliable)" * (not self.reliable)

    @property
    def shares_text(self) -> str:
        """Without the output layer's share where that is 0."""
        shares = zip(self.layers, self.by_layer, strict=True)
        text = ", ".join(f"{name} {share:.0%}" for name, share in shares if share or name != OUTPUT)
        return text + f" (each +- {self.share_error:.0%} or less)" * (self.share_error > 0.005)

    def _lines(self) -> list[str]:
        lines = [f"{self.metric} is about {self.value:.3g} +- {self.standard_error:.2g} (an estimate, not a bound)"]
        if self.scale not in (0, 1):
            lines.append(f"relative to the limit's own size, {self.scale:.4g}: {self.relative:.3g}")
        lines += [f"by layer: {self.shares_text}"] * bool(self.value)
        return lines + [f"unreliable: {doubt}" for doubt in self.doubts] + [f"note: {note}" for note in self.notes]

    def __repr__(self) -> str:
        return "\n  ".join(self._lines())

    def _repr_html_(self) -> str:
        head, *rest = (html.escape(line.replace("+-", "±")) for line in self._lines())
        return f"<b>{head}</b><ul>{''.join(f'<li>{line}</li>' for line in rest)}</ul>"
