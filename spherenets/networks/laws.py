"""Symmetric laws of variance 1, for weights, biases and readouts."""

import math
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import special

from spherenets._support.checks import choice
from spherenets._support.normals import normals
from spherenets._support.quadrature import normal_density, panel_rule
from spherenets._support.types import Array

_ROOT_3 = math.sqrt(3)
_MOST_FREEDOM = 100  # past it the Bessel function overflows, and the law is all but Gaussian


class SteinSpread(NamedTuple):
    """E (tau - 1)^2 and E tau_2^2, where E a f(a) = E tau f'(a) and E (tau - 1) f(a) = E tau_2 f'(a)."""

    first: float
    second: float


@dataclass(frozen=True)
class Law(ABC):
    name: ClassVar[str]  # as users write it
    adjective: ClassVar[str]  # as in "sign readouts"
    is_gaussian: ClassVar[bool] = False
    is_sign: ClassVar[bool] = False
    is_light: ClassVar[bool] = True  # no even moment exceeds the normal's; the others are scale mixtures of normals
    largest: ClassVar[float] = math.inf  # of |a|
    cost: ClassVar[float] = 6  # of a draw, in about nanoseconds

    @abstractmethod
    def from_normals(self, normals: Array) -> Array:
        """Draws, as an increasing function of standard normal ones."""

    @abstractmethod
    def characteristic(self, t: Array) -> Array:
        """E cos(t a)."""

    @property
    @abstractmethod
    def stein(self) -> SteinSpread:
        """Infinite where there is no such kernel, or it lacks the moment."""

    def draw(self, generator: np.random.Generator, *shape: int) -> Array:
        return self.from_normals(normals(generator, *shape))

    def log_scale_moments(self, powers: Array) -> Array:
        """log E s^p, for an s such that s^(1/2) Z has every even moment at least as large as this law's."""
        return np.zeros(len(powers))

    def sizes(self, order: int) -> tuple[Array, Array]:
        """Nodes and probabilities for |a|."""
        z, weights = panel_rule(np.linspace(0, 10, 101), order)
        return self.from_normals(z), 2 * weights * normal_density(z)

    def __str__(self) -> str:
        return self.name


class Readout(Law):
    """A law that the bounds on the sphere can take."""

    fourth_moment: ClassVar[Any]
    kernel_moments: ClassVar[tuple[float, float]] = (1, 1)  # E tau^2 and E a^2 tau^2, where a factor tau(a) is needed

    def kernel(self, a: Array) -> Array:
        """That factor."""
        return np.ones_like(a)

    @abstractmethod
    def exponential_excess(self, x: Array) -> Array:
        """E exp(a x) - 1."""


class _Signs(Readout):
    name, adjective, fourth_moment, is_sign, largest = "signs", "sign", 1, True, 1
    stein = SteinSpread(math.inf, math.inf)

    def from_normals(self, normals: Array) -> Array:
        return np.copysign(1.0, normals)

    def characteristic(self, t: Array) -> Array:
        return np.cos(t)

    def exponential_excess(self, x: Array) -> Array:
        return 2 * np.sinh(x / 2) ** 2


class _Gaussian(Readout):
    name, adjective, fourth_moment, is_gaussian = "gaussian", "Gaussian", 3, True
    stein = SteinSpread(0.0, 0.0)

    def from_normals(self, normals: Array) -> Array:
        return normals

    def characteristic(self, t: Array) -> Array:
        return np.exp(-t * t / 2)

    def exponential_excess(self, x: Array) -> Array:
        return np.expm1(x * x / 2)


class _Uniform(Readout):
    name, adjective, fourth_moment, cost, largest = "uniform", "uniform", 1.8, 4, _ROOT_3
    stein, kernel_moments = SteinSpread(1 / 5, 2 / 35), (6 / 5, 18 / 35)

    def from_normals(self, normals: Array) -> Array:
        return _ROOT_3 * special.erf(normals / math.sqrt(2))

    def draw(self, generator: np.random.Generator, *shape: int) -> Array:
        return generator.uniform(-_ROOT_3, _ROOT_3, shape)

    def kernel(self, a: Array) -> Array:
        return (3 - a * a) / 2

    def characteristic(self, t: Array) -> Array:
        return np.sinc(_ROOT_3 / np.pi * t)

    def exponential_excess(self, x: Array) -> Array:
        y = np.maximum(_ROOT_3 * np.abs(x), 1e-300)
        return np.where(y < 1e-3, y * y / 6 * (1 + y * y / 20), np.sinh(y) / y - 1)


@dataclass(frozen=True)
class Truncated(Law):
    cut: float = 2.0  # in deviations before the cut; this one is that of Keras and JAX
    name, adjective, cost = "truncated", "truncated normal", 12

    @property
    def kept(self) -> float:
        return math.erf(self.cut / math.sqrt(2))

    @property
    def kept_variance(self) -> float:
        """That of a standard normal within the cut."""
        return float(special.gammainc(1.5, self.cut**2 / 2)) / self.kept

    @property
    def largest(self) -> float:  # type: ignore[override]
        return self.cut / math.sqrt(self.kept_variance)

    def from_normals(self, normals: Array) -> Array:
        sizes = special.erfinv(self.kept * special.erf(normals / math.sqrt(2))) * math.sqrt(2)
        return np.clip(sizes, -self.cut, self.cut) / math.sqrt(self.kept_variance)

    def draw(self, generator: np.random.Generator, *shape: int) -> Array:
        found = normals(generator, *shape)
        outside = np.abs(found) > self.cut
        found[outside] = special.erfinv(generator.uniform(-self.kept, self.kept, outside.sum())) * math.sqrt(2)
        return found / math.sqrt(self.kept_variance)

    def characteristic(self, t: Array) -> Array:
        u, cut = t / math.sqrt(self.kept_variance), self.cut
        beyond = np.exp(-(cut**2) / 2 + 1j * cut * u) * special.wofz((u + 1j * cut) / math.sqrt(2))
        return (np.exp(-u * u / 2) - beyond.real) / self.kept

    @property
    def stein(self) -> SteinSpread:
        cut, variance = self.cut, self.kept_variance
        x, weights = panel_rule(np.linspace(0, cut, 1 + 2 * math.ceil(cut)), 16)
        density, edge = normal_density(x), normal_density(np.array(cut))
        second = ((1 - variance) * (special.ndtr(-x) - special.ndtr(-cut)) - edge * (cut - x)) / density
        kernels = np.array([(1 - edge / density) / variance - 1, second / variance**1.5])
        return SteinSpread(*(kernels**2 @ (2 * weights * density / self.kept)))

    def __str__(self) -> str:
        return self.name + f" at {self.cut:.3g} deviations" * (self.cut != Truncated.cut)


class _Laplace(Law):
    name, adjective, is_light, cost = "laplace", "Laplace", False, 20
    stein = SteinSpread(1 / 4, 1 / 4)

    def from_normals(self, normals: Array) -> Array:
        return np.copysign(special.log_ndtr(-np.abs(normals)) + math.log(2), normals) / math.sqrt(2)

    def draw(self, generator: np.random.Generator, *shape: int) -> Array:
        return generator.laplace(0, math.sqrt(0.5), shape)

    def characteristic(self, t: Array) -> Array:
        return 1 / (1 + t * t / 2)

    def log_scale_moments(self, powers: Array) -> Array:
        return special.gammaln(powers + 1)


@dataclass(frozen=True)
class _Student(Law):
    freedom: float
    name, adjective, is_light, cost = "student", "Student", False, 50

    def from_normals(self, normals: Array) -> Array:
        sizes = special.stdtrit(self.freedom, special.ndtr(-np.abs(normals)))
        return np.copysign(sizes, normals) * math.sqrt(1 - 2 / self.freedom)

    def draw(self, generator: np.random.Generator, *shape: int) -> Array:
        return generator.standard_t(self.freedom, shape) * math.sqrt(1 - 2 / self.freedom)

    def characteristic(self, t: Array) -> Array:
        half, x = self.freedom / 2, np.maximum(math.sqrt(self.freedom - 2) * np.abs(t), 1e-150)
        logs = np.log(special.kve(half, x)) - x + half * np.log(x / 2) + math.log(2) - math.lgamma(half)
        return np.where(np.isfinite(logs), np.exp(logs), 1 - t * t / 2)  # it overflows only where t^4 is lost

    def log_scale_moments(self, powers: Array) -> Array:
        half = self.freedom / 2
        logs = powers * math.log(half - 1) + special.gammaln(half - powers) - special.gammaln(half)
        return np.where(powers < half, logs, np.inf)

    @property
    def stein(self) -> SteinSpread:
        """tau = (nu - 2 + a^2) / (nu - 1), and tau_2 = a tau / (nu - 2)."""
        nu, (fourth, sixth) = self.freedom, np.exp(self.log_scale_moments(np.array([2, 3]))) * [3, 15]
        second = ((nu - 2) ** 2 + 2 * (nu - 2) * fourth + sixth) / ((nu - 1) * (nu - 2)) ** 2
        return SteinSpread((fourth - 1) / (nu - 1) ** 2, second)

    def __str__(self) -> str:
        return f"student({self.freedom:.15g})"


@dataclass(frozen=True)
class OnSphere:
    """A weight vector of length sqrt(n), in a uniform direction."""

    name = "sphere"
    is_gaussian = False

    def from_normals(self, normals: Array) -> Array:
        return normals / np.sqrt(np.mean(normals**2, axis=-1, keepdims=True))

    def draw(self, generator: np.random.Generator, *shape: int) -> Array:
        return self.from_normals(normals(generator, *shape))


SIGNS, GAUSSIAN, UNIFORM, TRUNCATED = _Signs(), _Gaussian(), _Uniform(), Truncated()
LAWS: dict[str, Law] = {law.name: law for law in (GAUSSIAN, UNIFORM, TRUNCATED, SIGNS, _Laplace())}
READOUTS: dict[str, Readout] = {law.name: law for law in (SIGNS, GAUSSIAN, UNIFORM)}
EXACT_READOUTS = (SIGNS.name, GAUSSIAN.name)  # those that exact results and proofs cover
WEIGHTS: dict[str, Law | OnSphere] = {GAUSSIAN.name: GAUSSIAN, OnSphere.name: OnSphere()}
_OTHER_NAMES = {"normal": GAUSSIAN.name, "truncatednormal": TRUNCATED.name, "rademacher": SIGNS.name}


def readout_law(name: Any) -> Readout:
    return READOUTS[choice("readout", name, READOUTS)]


def exact_readout(name: Any) -> Readout:
    return READOUTS[choice("readout for exact results", name, EXACT_READOUTS)]


def weight_law(name: Any) -> Law | OnSphere:
    return WEIGHTS[choice("law of weights", name, WEIGHTS)]


def layer_law(name: Any) -> Law:
    word = re.sub(r"[\s_]", "", str(name).lower())
    if not word.startswith(_Student.name):
        return LAWS[choice("law", _OTHER_NAMES.get(word, word), [*LAWS, "student(NU)"])]
    number = re.fullmatch(r"student[(:]?(\d+\.?\d*)\)?", word)
    if not number or not 2 < float(number[1]) <= _MOST_FREEDOM:
        raise ValueError(
            f"write a Student law as in 'student(5)', not {name!r}: it needs more than 2 degrees of freedom to have a "
            f"variance, and at most {_MOST_FREEDOM}"
        )
    return _Student(float(number[1]))
