"""One-sided confidence limits for a mean. They rest on the central limit theorem, so their level is approximate."""

import math

import numpy as np
from scipy import special

from spherenets._support.checks import real_number
from spherenets._support.types import Array

DEFAULT_LEVEL = 0.99
MAX_EFFORT = 10_000  # about a day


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


def upper_limit(samples: Array, risk: float) -> float:
    count, mean, spread = len(samples), float(np.mean(samples)), float(np.ptp(samples)) or 1.0
    centred = (samples - mean) / spread
    variance, third = float(np.var(centred, ddof=1)) / count, float(np.mean(centred**3)) / count**2
    return mean + spread * skewed_limit(0.0, variance, third, count - 1, risk)


def lower_limit(samples: Array, risk: float) -> float:
    return -upper_limit(-samples, risk)


def checked_effort(effort: float) -> float:
    return real_number("effort", effort, 0, MAX_EFFORT)


def checked_level(level: float) -> float:
    return real_number("level", level, 0.5, 0.9999)
