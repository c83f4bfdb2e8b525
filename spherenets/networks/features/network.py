"""Any architecture with a Gaussian last layer, known only through draws of its features."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from spherenets._support.checks import real_number
from spherenets._support.threads import serial_blas
from spherenets._support.types import Array
from spherenets.networks.features.checked_draws import CheckedDraws, Moments, numbers
from spherenets.networks.interface import FeatureDraws, Limit, LinearLastLayer, count_of
from spherenets.networks.tails import UNKNOWN, square_norms
from tensors.checks import reserve

_SINGLE = 8 * float(np.finfo(np.float32).eps)  # the error of a short sum in single precision
_DOUBLE = 1e-13


@dataclass(frozen=True, init=False)
class FeatureNetwork(LinearLastLayer):
    """X = draw(points, rng) @ a / sqrt(k), with k standard normal readouts a.

    `draw` takes the m points, as you give them, and a NumPy generator. It returns the last hidden layer of one fresh
    network, of shape (m, k). `kernel(points)` is the (m, m) covariance of the Gaussian to compare with.

    Only you can know the tails of the features, and an upper bound on W_2 needs them. `moments` maps one or more orders
    p >= 4 to a number that E |feature|^p does not exceed, at any of the points that you will ask about. For
    p = math.inf, give a number that no |feature| exceeds. Higher orders give narrower brackets.
    """

    draw: Callable[[Any, np.random.Generator], Any]
    covariance: Callable[[Any], Any]
    moments: Moments = ()

    def __init__(
        self, draw: Callable[[Any, np.random.Generator], Any], kernel: Callable[[Any], Any], *,
        moments: Mapping[float, float] | None = None,
    ) -> None:  # fmt: skip
        for name, field, value in (("draw", "draw", draw), ("kernel", "covariance", kernel)):
            if not callable(value):
                raise ValueError(f"{name} must be a function of the points, not {type(value).__name__}")
            object.__setattr__(self, field, value)
        object.__setattr__(self, "moments", _checked_moments({} if moments is None else moments))

    def features(self, points: Any, rng: np.random.Generator) -> Array:
        return self.draw(points, rng)

    def draws(self, points: Any, limit: Limit | None, rng: np.random.Generator) -> FeatureDraws:
        repeats = limit.repeats if limit else ()
        checked = CheckedDraws(partial(self.features, points), count_of(points), self.moments, repeats, rng)
        return FeatureDraws(checked.shape[0], checked.factor)

    def limit(self, points: Any) -> Limit:
        count = count_of(points)
        reserve(f"the kernel at {count:,} points", 12 * count**2)
        found = numbers("the kernel", given := self.covariance(points), "points, points")
        if found.shape != (count, count):
            raise ValueError(f"the kernel at {count} points must have shape {(count, count)}, not {found.shape}")
        deviations = np.sqrt(np.abs(np.diag(found))).clip(min=1e-150)
        unit = np.outer(deviations, deviations)
        if (asymmetry := np.abs((found - found.T) / unit).max()) > 2 * _SINGLE:
            raise ValueError("the kernel is not symmetric")
        with serial_blas():
            values, vectors = np.linalg.eigh(correlations := (found + found.T) / 2 / unit)
            if values[0] < -_SINGLE * count:
                raise ValueError(
                    f"the kernel is not positive semi-definite: the eigenvalues of its correlations run from "
                    f"{values[0]:g} to {values[-1]:g}"
                )
            # Single precision shows in the type, or else in what it has done to the matrix.
            single = "float32" in str(getattr(given, "dtype", "")) or max(asymmetry, -values[0] / count) > _DOUBLE
            negative = (vectors * values.clip(max=0)) @ vectors.T * single
        error = single * (_SINGLE + np.abs(negative).max())
        alike = np.abs(found - deviations**2) <= 2 * max(error, _DOUBLE) * unit
        return Limit(
            (correlations - negative) * unit if single else (found + found.T) / 2,
            error,
            _repeats(points, alike & alike.T),
        )

    @property
    def hidden_widths(self) -> tuple[int, ...]:
        return ()

    @property
    def tails(self) -> Array:
        return np.min([UNKNOWN, *(square_norms(*pair) for pair in self.moments)], axis=0)

    @property
    def assumptions(self) -> tuple[str, ...]:
        facts = [
            f"E |feature|^{p:g} <= {most:g}" if p < math.inf else f"|feature| <= {most:g}" for p, most in self.moments
        ]
        shown = facts if len(facts) < 4 else [facts[0], "...", facts[-1]]
        return (f"The bounds rest on what you declared: {', '.join(shown)}.",) * bool(facts)


def _checked_moments(moments: Any) -> Moments:
    if not isinstance(moments, Mapping):
        raise ValueError(
            f"moments maps orders to bounds, as {{4: 1.5}} or {{math.inf: 1}} does, and is not {moments!r}"
        )
    orders = [math.inf if order == math.inf else real_number("an order in moments", order, 4) for order in moments]
    return tuple(sorted(zip(orders, (real_number("a bound in moments", x, 0) for x in moments.values()), strict=True)))


def _repeats(points: Any, alike: Array) -> tuple[tuple[int, int], ...]:
    """Only points that the kernel cannot tell apart are compared."""
    originals, plain = np.arange(len(alike)), points.detach().cpu().double() if hasattr(points, "detach") else points
    rows = np.asarray(plain) if hasattr(plain, "__array__") else plain
    for point, earlier in np.argwhere(np.tril(alike, -1)):
        if originals[point] == point and originals[earlier] == earlier and np.array_equal(rows[point], rows[earlier]):
            originals[point] = earlier
    return tuple((point, int(first)) for point, first in enumerate(originals) if first != point)
