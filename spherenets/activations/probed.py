"""Facts about a callable: those that its user states, and guesses from its values for the rest."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from spherenets._support.checks import finite_array, real_number
from spherenets._support.types import Array, Function
from spherenets.activations.evidence import RANGE, Evidence, Growth, Survey
from spherenets.activations.far import Order
from spherenets.activations.intervals import Interval
from spherenets.activations.partition import locate_kinks

_DENSE = (np.arange(-12_000, 12_000) + 0.381966) / 1500  # off the round numbers, where kinks like to lie
_FAR = np.geomspace(1, 1e12, 4000)
_MOST_POWER = 64


@dataclass(frozen=True)
class Stated:
    lipschitz: float | None = None
    homogeneity: float | None = None
    kinks: tuple[float, ...] | None = None

    @classmethod
    def checked(cls, lipschitz: Any, homogeneity: Any, kinks: Any) -> "Stated":
        return cls(
            None if lipschitz is None else real_number("lipschitz", lipschitz, 0),
            None if homogeneity is None else real_number("homogeneity", homogeneity, 0, _MOST_POWER),
            None if kinks is None else tuple(finite_array("kinks", np.ravel(kinks), "places").tolist()),
        )


class Probed(Evidence):
    def __init__(self, label: str, function: Function, stated: Stated) -> None:
        self.label, self.function, self.stated = label, function, stated
        self.homogeneity = self._homogeneity()
        seen = math.nan if self.homogeneity is None else self.homogeneity
        if stated.homogeneity is not None and not math.isclose(stated.homogeneity, seen, abs_tol=1e-9):
            raise ValueError(f"the values of {label} show that it is not homogeneous of degree {stated.homogeneity:g}")
        if any(stated.kinks or ()):
            self.homogeneity = None

    def _homogeneity(self) -> float | None:
        one, two = self.function(np.array([[-1.0, 1.0], [-2.0, 2.0]]))
        side = np.argmax(np.abs(one))
        if not 0 < two[side] / (one[side] or math.inf) < math.inf:
            return None
        if not 0 <= (power := round(math.log2(two[side] / one[side]), 12)) <= _MOST_POWER:
            return None
        t = np.concatenate([_DENSE, _FAR, -_FAR])
        with np.errstate(all="ignore"):
            model = np.where(t < 0, one[0], one[1]) * np.abs(t) ** power
        return power if np.allclose(self.function(t), model, rtol=1e-11, atol=0) else None

    def over(self, low: Array, high: Array) -> Interval:
        values = self.function(np.linspace(low, high, 5))
        values = np.where(np.isnan(values), 0, values)  # such as inf / inf, far out
        return Interval(values.min(axis=0), values.max(axis=0))

    def growth(self, start: float, sign: float) -> Growth:
        t = start * _FAR
        sizes = np.abs(self.function(sign * t))
        if self.stated.lipschitz is not None:
            return Growth(abs(float(self.function(np.zeros(1))[0])) / start + self.stated.lipschitz, Order(power=1))
        finite = np.isfinite(sizes)
        with np.errstate(all="ignore"):
            if np.isinf(sizes).any():
                return Growth(1.0, Order(gaussian=(np.log(sizes) / t**2)[finite].max(initial=0.0)))
            early, late = (part.max() for part in np.split(np.where(finite, sizes, 0), 4)[2:])
            power = max(round(math.log(late / early) / math.log(_FAR[-1] ** 0.25), 1), 0) if early and late else 0
            return Growth(float((sizes / t**power)[finite].max(initial=0.0)), Order(power=power))

    def survey(self, edges: Array, unit: float, scale: float) -> Survey:
        kinks = np.array(self.stated.kinks or ())
        found = unit * locate_kinks(lambda u: self.function(unit * u), edges / unit, scale)
        kinks = np.union1d(kinks, [place for place in found if not np.isclose(kinks, place, rtol=1e-9).any()])
        nodes = np.union1d(_DENSE, unit * _DENSE)
        return Survey(*(places[(places > edges[0]) & (places < edges[-1])] for places in (nodes, kinks)))

    def roughness(self, kinks: Array, scale: float) -> str | None:
        return None

    def lipschitz(self, steepest: float, survey: Survey) -> float | None:
        far = RANGE * np.concatenate([_FAR, -_FAR])
        far = far[np.abs(far) < 1e9]  # beyond, a difference is mostly rounding
        with np.errstate(all="ignore"):
            steps = 1e-6 * np.maximum(np.abs(far) * 1e-3, 1e3)
            quotients = np.abs(self.function(far + steps) - self.function(far - steps)) / (2 * steps)
        if self.stated.lipschitz is None:
            return steepest if (quotients <= steepest).all() else None
        if (seen := max(steepest, np.nanmax(quotients, initial=0.0))) > self.stated.lipschitz * (1 + 1e-3):
            raise ValueError(f"{self.label} reaches a slope of {seen:.4g}, above lipschitz = {self.stated.lipschitz:g}")
        return self.stated.lipschitz

    def assumptions(self, kinks: Array) -> tuple[str, ...]:
        facts = ", ".join(f"{name} = {value}" for name, value in vars(self.stated).items() if value is not None)
        notes = [f"What was stated of {self.label} is assumed: {facts}."] * bool(facts)
        if self.stated.homogeneity is None and (self.stated.lipschitz is None or self.stated.kinks is None):
            notes.append(
                f"What is known of the callable {self.label} is assumed from probes, which can miss a thin or far "
                "feature. Give a formula, or state its facts to Activation."
            )
        return tuple(notes)
