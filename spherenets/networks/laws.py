"""Symmetric laws of variance 1, for weights and readouts."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from spherenets._support.checks import choice
from spherenets._support.types import Array


@dataclass(frozen=True)
class Law(ABC):
    name: ClassVar[str]  # as users write it
    adjective: ClassVar[str]  # as in "sign readouts"
    fourth_moment: ClassVar[int]
    is_gaussian: ClassVar[bool] = False
    is_sign: ClassVar[bool] = False

    @abstractmethod
    def from_normals(self, normals: Array) -> Array:
        """Draws, as an increasing function of standard normal ones."""

    @abstractmethod
    def exponential_excess(self, x: Array) -> Array:
        """E exp(a x) - 1."""


class _Signs(Law):
    name, adjective, fourth_moment, is_sign = "signs", "sign", 1, True

    def from_normals(self, normals: Array) -> Array:
        return np.copysign(1.0, normals)

    def exponential_excess(self, x: Array) -> Array:
        return 2 * np.sinh(x / 2) ** 2


class _Gaussian(Law):
    name, adjective, fourth_moment, is_gaussian = "gaussian", "Gaussian", 3, True

    def from_normals(self, normals: Array) -> Array:
        return normals

    def exponential_excess(self, x: Array) -> Array:
        return np.expm1(x * x / 2)


SIGNS, GAUSSIAN = _Signs(), _Gaussian()
READOUTS: dict[str, Law] = {law.name: law for law in (SIGNS, GAUSSIAN)}


def readout_law(name: Any) -> Law:
    return READOUTS[choice("readout", name, READOUTS)]
