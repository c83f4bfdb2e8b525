"""What is known of a random tensor in the limit: its field, whether it is Gaussian, and on what it depends."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import sympy as sp

from spherenets._support.types import Array
from spherenets.activations.callables.operations import as_number, number
from spherenets.activations.formulas.catalogue import T
from spherenets.kernels.fields.field import Field
from spherenets.kernels.fields.linear import Mix, Term
from spherenets.kernels.fields.nonlinear import Activated, Derivative, Dropped
from spherenets.networks.torch.elementwise import as_named
from spherenets.networks.torch.graph import Unreadable


class Summand(NamedTuple):
    """As a `Term`, of a part."""

    part: "Part"
    sites: Array
    weights: Array


@dataclass(frozen=True, eq=False)
class Part:
    """outer formula(inner X) + shift, for the field X. The formula waits, so that several steps make one activation.

    `sources` are the draws from which a channel of X is made without passing through weights. Two parts with none in
    common are independent.
    """

    base: Field
    channels: int
    wide: bool  # whether the channels grow with the width
    sources: frozenset[Field]
    not_gaussian: str = ""  # why X is not a centred Gaussian
    summands: tuple[Summand, ...] = ()  # if X is their sum
    unmasked: "Part | None" = None  # if X is that after dropout
    gains: (
        tuple[Derivative, ...] | None
    ) = ()  # of X, in the gains of its own channel; None if they are no functions of X
    gained: Field | None = None  # if X is a `Gain`, the field of which its derivative is a function
    inner: float = 1.0
    formula: sp.Basic = T
    outer: float = 1.0
    shift: float = 0.0
    place: str = ""  # of the formula's last step
    _activated: dict[tuple[float, sp.Basic], Field] = dataclasses.field(default_factory=dict)

    @classmethod
    def drawn(cls, base: Field, channels: int, wide: bool) -> "Part":
        """A centred Gaussian with draws of its own."""
        return cls(base, channels, wide, frozenset([base]))

    def derived(self, base: Field, not_gaussian: str, unmasked: "Part | None" = None) -> "Part":
        """A field that is made from this one, channel by channel."""
        gains = () if self.gains == () else None
        return Part(base, self.channels, self.wide, self.sources, not_gaussian, unmasked=unmasked, gains=gains)

    @property
    def is_affine(self) -> bool:
        return self.formula == T

    @property
    def why_not_gaussian(self) -> str:
        """Apart from the shift."""
        return self.not_gaussian if self.is_affine else f"it comes from {self.place}"

    def scaled(self, factor: float, shift: float = 0.0) -> "Part":
        return replace(self, outer=self.outer * factor, shift=self.shift * factor + shift)

    def field(self) -> Field:
        return _scaled(self.core(), self.outer, self.shift)

    def core(self) -> Field:
        """formula(inner X)."""
        if self.is_affine:
            return self.base
        if (key := (self.inner, self.formula)) not in self._activated:
            self._activated[key] = self._under_mask() if self.unmasked else self._activation()
        return self._activated[key]

    def _activation(self) -> Field:
        try:
            activation = as_named(self.formula, self.place)
        except ValueError as cause:
            raise Unreadable(f"reads a function that is no activation: {cause}") from None
        gains = self.gains and tuple(gain._replace(offset=gain.offset * self.inner) for gain in self.gains)
        return Activated(_scaled(self.base, self.inner), activation, self.place, gains)

    def _under_mask(self) -> Field:
        """f(m x / keep) = f(0) + m (f(x / keep) - f(0)), since the mask m is 0 or 1."""
        assert self.unmasked and isinstance(self.base, Dropped)
        keep, formula = self.base.keep, as_number(self.formula)
        if not (at_zero := formula.subs(T, 0)).is_real:
            raise Unreadable(f"reads a function that is undefined at 0: {self.place}")
        kept = composed([self.unmasked.scaled(self.inner / keep)], lambda u: formula.subs(T, u), self.place)
        return _scaled(Dropped(kept.scaled(1, -float(at_zero)).field(), keep, self.base.kinds), keep, float(at_zero))

    def _expression(self, inner: float) -> sp.Basic:
        """In t = inner X."""
        if self.is_affine:
            return number(self.outer / inner) * T + number(self.shift)
        own = self.formula if inner == self.inner else self.formula.subs(T, number(self.inner / inner) * T)
        return own if (self.outer, self.shift) == (1, 0) else number(self.outer) * as_number(own) + number(self.shift)

    def _why_no_activation(self) -> str:
        return self.unmasked._why_no_activation() if self.unmasked else self.not_gaussian  # noqa: SLF001


def composed(parts: Sequence[Part], function: Callable[..., Any], place: str) -> Part:
    """A function of several formulas of one field."""
    first = parts[0]
    if len(parts) == 1 and (line := straight(function(T))):
        return first.scaled(*line)
    inner = next((part.inner for part in parts if not part.is_affine), first.outer or 1.0)
    formula = function(*(part._expression(inner) for part in parts))  # noqa: SLF001
    if line := straight(formula):
        return replace(first, inner=1.0, formula=T, outer=line[0] * inner, shift=line[1])
    if cause := first._why_no_activation():  # noqa: SLF001
        raise Unreadable(f"is an activation of something that is not Gaussian: {cause}")
    return replace(first, inner=inner, formula=formula, outer=1.0, shift=0.0, place=place)


def straight(formula: sp.Basic) -> tuple[float, float] | None:
    """(a, b), if it is a t + b."""
    if not (isinstance(formula, sp.Expr) and formula.is_polynomial(T)) or (slope := formula.diff(T)).has(T):
        return None
    if not (slope.is_real and (start := formula.subs(T, 0)).is_real):
        raise Unreadable("gives numbers that are not finite")
    return float(slope), float(start)


def _scaled(field: Field, factor: float, shift: float = 0.0) -> Field:
    return field if (factor, shift) == (1, 0) else Mix([Term.whole(field, factor)], shift)
