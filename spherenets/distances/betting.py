"""Confidence limits that hold at every sample size, by betting (Waudby-Smith and Ramdas, JRSS B 86, 2024).

If independent draws Y_i >= 0 have mean at most y, the wealth prod (1 + stake (Y_i / y - 1)) has mean at most 1 for
every stake in [0, 1]. By Markov's inequality it reaches 1 / risk with probability at most risk. It falls as y rises,
so the y at which it equals 1 / risk is a lower limit. The risk is shared among fixed stakes, and any may then be used.
"""

import math

import numpy as np
from scipy import optimize

from spherenets._support.types import Array

_STAKES = 0.95 / 2.0 ** np.arange(20)
SHARES = 1 / ((np.arange(20) + 1) * (np.arange(20) + 2))  # of the risk; they sum to less than 1
_TOLERANCE = 1e-13


def betting_lower(samples: Array, floor: float, risk: float) -> float:
    """A lower limit on the common mean of independent samples that are never below `floor`."""
    if not np.min(samples) >= floor:
        raise ArithmeticError(f"a sample of {np.min(samples)} lies beyond the limit {floor} that was proved for it")
    if not math.isfinite(floor) or not (mean := float(np.mean(samples - floor))):
        return floor
    ratios, goals = (samples - floor) / mean, -np.log(risk * SHARES)
    guesses = goals / _STAKES + np.sum((ratios - 1) ** 2) * (-np.log1p(-_STAKES) / _STAKES - 1)
    stake, goal = _STAKES[best := np.argmin(guesses)], goals[best]

    def surplus(log_share: float) -> float:
        """Of the log wealth, at y = mean exp(log_share). By Jensen's inequality it is negative at the mean."""
        return float(np.sum(np.log1p(stake * (ratios * math.exp(-log_share) - 1)))) - goal

    if surplus(-40) <= 0:
        return floor
    return floor + mean * math.exp(optimize.brentq(surplus, -40, 0, xtol=_TOLERANCE) - 4 * _TOLERANCE)


def betting_upper(samples: Array, ceiling: float, risk: float) -> float:
    """An upper limit on the common mean of independent samples that never exceed `ceiling`."""
    return -betting_lower(-samples, -ceiling, risk)
