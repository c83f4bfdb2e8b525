"""One-sided confidence limits for a mean: by the central limit theorem, and by betting, which holds at any size."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from spherenets._support.checks import real_number
from spherenets._support.types import Array
from spherenets.distances.betting import SHARES, betting_lower, betting_upper
from spherenets.networks.tails import ORDERS

DEFAULT_LEVEL = 0.99
MAX_EFFORT = 10_000  # about a day
MOST_SAMPLES = 200_000  # behind one limit; further draws are pooled
_WINDOW_ROOM = 0.05


class Limits(NamedTuple):
    """Two confidence limits on one quantity. The level of the first is asymptotic, and the second's is a theorem."""

    asymptotic: float
    finite: float

    def map(self, rising: Callable[[float], float]) -> "Limits":
        return Limits(rising(self.asymptotic), rising(self.finite))


def skewed_limit(mean: float, variance: float, third: float, freedom: float, risk: float, most: float = 2) -> float:
    """The larger of Student's upper limit and Hall's, which allows for skew (JRSS B 54, 1992).

    `variance` and `third` are the estimated cumulants of the error of `mean`. The margin is at most `most` times
    Student's.
    """
    if variance <= 0:
        return mean
    step, skew = -special.stdtrit(freedom, risk), third / variance / math.sqrt(variance)
    if skew > 1e-7:
        # Hall's step leaps at a skew that only an outlier gives, and that outlier has raised the limit already.
        step = np.clip(3 / skew * (1 - np.cbrt(1 - skew * (step + skew / 6))), step, most * step)
    return float(mean + math.sqrt(variance) * step)


def _cumulants(samples: Array) -> tuple[float, float, float, float]:
    """The mean, a unit, and in that unit the second and third cumulants of the mean's error."""
    count, mean, spread = len(samples), float(np.mean(samples)), float(np.ptp(samples)) or 1.0
    centred = (samples - mean) / spread
    return mean, spread, float(np.var(centred, ddof=1)) / count, float(np.mean(centred**3)) / count**2


def upper_limit(samples: Array, risk: float) -> float:
    mean, spread, variance, third = _cumulants(samples)
    return mean + spread * skewed_limit(0.0, variance, third, len(samples) - 1, risk)


def long_tailed_limit(samples: Array, risk: float) -> float:
    """An upper limit for few draws with a long upper tail, such as suprema. It is never below `upper_limit`.

    A run that falls short has missed the tail, and understates the skew too. So the measured skew is doubled, and
    raised by its standard error for normal draws.
    """
    count, (mean, spread, variance, third) = len(samples), _cumulants(samples)
    raised = 2 * third + math.sqrt(6) / count * variance**1.5
    return max(mean + spread * skewed_limit(0.0, variance, raised, count - 1, risk, 1.7), upper_limit(samples, risk))


def lower_limit(samples: Array, risk: float) -> float:
    return -upper_limit(-samples, risk)


def lower_limit_of_sum(terms: list[Array], risk: float) -> float:
    """For a sum of means, each with its own independent draws. It takes the degrees of freedom of the fewest."""
    means, spreads, variances, thirds = np.transpose([_cumulants(-samples) for samples in terms])
    shares, freedom = spreads / spreads.max(), min(map(len, terms)) - 1
    return -float(
        means.sum() + spreads.max() * skewed_limit(0.0, shares**2 @ variances, shares**3 @ thirds, freedom, risk)
    )


def upper_limits(samples: Array, risk: float, above: Array | float, unseen: float) -> Limits:
    """For independent samples of Y. `unseen` is what the asymptotic limit pays for the events that they may miss.

    `above` is a number that Y never exceeds, or else holds the norms |Y_+|_p for the `ORDERS`. Then Y is clipped at a
    ceiling M, and E (Y - M)_+ <= |Y_+|_p^p (p - 1)^(p - 1) / (p^p M^(p - 1)) is added.
    """
    ceiling, clipped = above, 0.0
    if isinstance(above, np.ndarray):
        # The boldest stake pays about `odds` times the ceiling. For each p, this M makes the two payments least in sum.
        odds, p = -math.log(risk * SHARES[0]) / len(samples), ORDERS[1:]
        with np.errstate(over="ignore"):
            ceilings = above[1:] * (p - 1) / p * odds ** (-1 / p)
            best = np.argmin(ceilings * p / (p - 1))
        ceiling, clipped = ceilings[best], ceilings[best] * odds / (p[best] - 1)
    finite = betting_upper(np.minimum(samples, ceiling), float(ceiling), risk) + clipped
    return Limits(upper_limit(samples, risk) + unseen, float(finite))


def lower_limits(samples: Array, risk: float, below: Array | float, unseen: float) -> Limits:
    """`below` is a number that Y is never under, or else holds the norms of its negative part."""
    found = upper_limits(-samples, risk, below if isinstance(below, np.ndarray) else -below, unseen)
    return Limits(-found.asymptotic, -found.finite)


def lipschitz_gap(pairs: Array, pilot: Array, risk: float, unseen: float) -> Limits:
    """Lower limits on E f(X) - E f(G), from a column of draws of each, or on the same for a clipped f.

    Clipping keeps f 1-Lipschitz, which is all that a witness needs. The window is a little wider than a `pilot`.
    Draws along a third axis may depend on each other, and are averaged.
    """
    low, high = pilot.min() - _WINDOW_ROOM * np.ptp(pilot), pilot.max() + _WINDOW_ROOM * np.ptp(pilot)
    means = (values.reshape(len(pairs), 2, -1).mean(axis=2) for values in (pairs, pairs.clip(low, high)))
    plain, clipped = (pooled(values[:, 0] - values[:, 1], MOST_SAMPLES) for values in means)
    return Limits(lower_limit(plain, risk) - unseen, betting_lower(clipped.clip(min=low - high), low - high, risk))


def pooled(samples: Array, most: int) -> Array:
    """At most that many means of equal runs. They are independent too, and no norm or range of theirs is larger."""
    step = math.ceil(len(samples) / most)
    return samples[: len(samples) // step * step].reshape(-1, step, *samples.shape[1:]).mean(axis=1)


def checked_effort(effort: float) -> float:
    return real_number("effort", effort, 0, MAX_EFFORT)


def checked_level(level: float) -> float:
    return real_number("level", level, 0.5, 0.9999)
