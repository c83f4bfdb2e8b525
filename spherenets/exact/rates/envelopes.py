"""Bounds of the form size l^power exp(rate x), where x is the degree l or a function of it."""

from dataclasses import dataclass

from flint import arb

from spherenets.activations.formulas.balls import Ball


@dataclass(frozen=True)
class Envelope:
    size: Ball
    power: Ball
    rate: Ball

    def __mul__(self, other: "Envelope") -> "Envelope":
        return Envelope(self.size * other.size, self.power + other.power, self.rate + other.rate)

    def __pow__(self, exponent: int | Ball) -> "Envelope":
        return Envelope(self.size**exponent, self.power * exponent, self.rate * exponent)

    def __truediv__(self, other: "Envelope") -> "Envelope":
        return self * other**-1

    def at(self, degree: int) -> Ball:
        """With x = l."""
        return self.size * arb(degree) ** self.power * (self.rate * degree).exp()

    def largest(self, order: int | Ball = 1) -> Ball:
        """At least its values at every l > 0, with x = l^order."""
        if not (self.rate < 0 <= self.power):
            raise ArithmeticError("an envelope that must fall does not")
        peak = self.power / order
        return self.size * (1 if peak.is_zero() else (-peak / (self.rate * arb(1).exp())) ** peak)

    def total(self, order: int | Ball = 1) -> Ball:
        """At least its sum over l >= 1. It rises and then falls, so the integral and the largest value cover that."""
        shape = (self.power + 1) / order
        return self.largest(order) + self.size * shape.gamma() / (order * (-self.rate) ** shape)


def growing(rate: Ball) -> Envelope:
    return Envelope(arb(1), arb(0), rate)
