"""Draws of a user's features at given points, checked against what the user has declared of them."""

import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from spherenets._support.types import Array
from spherenets.networks.deep.hidden import LARGEST
from tensors.checks import finite_array

Moments = tuple[tuple[float, float], ...]  # (p, at least E |feature|^p); for an infinite p, at least |feature|
_TRIALS = 32
_FEW_VALUES = 8  # features that take no more distinct values may well repeat
_ROUNDING = {True: 1e-4, False: 1e-12}  # of a point's largest feature, after many sums; by whether they are single
_one_at_a_time = threading.RLock()  # a user's function may seed a generator that the whole process shares


class CheckedDraws:
    """Each pair of points in `repeats` must get the same features. A few trial draws look for faults."""

    def __init__(
        self, draw: Callable[[np.random.Generator], Any], count: int, moments: Moments,
        repeats: tuple[tuple[int, int], ...], generator: np.random.Generator,
    ) -> None:  # fmt: skip
        self._draw, self._moments, self._originals = draw, moments, np.arange(count)
        for point, first in repeats:
            self._originals[point] = first
        self.shape = self._features(generator).T.shape
        self._try_out(generator)

    def factor(self, generator: np.random.Generator) -> Array:
        """F, of shape (k, m), such that the output is N(0, F^T F)."""
        if len(found := self._features(generator).T) != self.shape[0]:
            raise ValueError(
                f"draw must give the same number of features each time, not {self.shape[0]} and {len(found)}"
            )
        return found / math.sqrt(len(found))

    def _features(self, generator: np.random.Generator) -> Array:
        with _one_at_a_time:
            found = numbers("the features from draw", self._draw(generator), "points, features").copy()
        if len(found) != len(self._originals) or not found.size:
            raise ValueError(
                f"draw must return a row for each of {len(self._originals)} points, not shape {found.shape}"
            )
        largest = np.abs(found).max()
        if largest > (most := dict(self._moments).get(math.inf, math.inf)) * (1 + 1e-6):
            raise ValueError(f"a feature is {largest:g} in size, but moments declares that none exceeds {most:g}")
        gaps = np.abs(found - found[self._originals]).max(axis=1)
        single = bool(gaps.any() and largest < 1e38 and (found.astype(np.float32) == found).all())
        if (differ := gaps > _ROUNDING[single] * np.abs(found).max(axis=1)).any():
            point = int(np.argmax(differ))
            raise ValueError(
                f"points {self._originals[point]} and {point} are equal, and so is the kernel at them, but draw gives "
                "them different features"
            )
        return found

    def _try_out(self, generator: np.random.Generator) -> None:
        seen, least = dict[int, bool](), dict.fromkeys(self._moments, np.full(self.shape[1], np.inf))
        for _ in range(_TRIALS):
            sizes = np.abs(found := self.factor(generator).T) * math.sqrt(self.shape[0])
            key = hash(found.tobytes())
            seen[key] = key in seen and len(np.unique(found)) > _FEW_VALUES
            with np.errstate(over="ignore"):
                least = {pair: np.minimum(own, np.mean(sizes ** pair[0], axis=1)) for pair, own in least.items()}
        if len(seen) == 1 or any(seen.values()):
            raise ValueError(
                "draw returned the same features twice. It must build a fresh network at each call, with all its "
                "randomness from the generator that it is given"
            )
        # By Markov's inequality, a true declaration fails this with a chance of 2^-32 at each point.
        for (order, value), own in least.items():
            if order < math.inf and own.max() > 2 * value:
                raise ValueError(
                    f"moments declares E |feature|^{order:g} <= {value:g}, but at point {np.argmax(own)} its mean was "
                    f"{own.max():.3g} or more in each of {_TRIALS} draws"
                )


def numbers(name: str, value: Any, axes: str) -> Array:
    found = finite_array(name, value.detach().cpu().double().numpy() if hasattr(value, "detach") else value, axes)
    if found.size and np.abs(found).max() > math.sqrt(LARGEST):
        raise ValueError(f"{name} must stay below {math.sqrt(LARGEST):g} in size")
    return found
