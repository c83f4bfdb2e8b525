"""W_2^2 <= E_pi d = E[L d] / E[L] between the posteriors: a bound on that mean cost, and an estimate of it."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from spherenets._support.types import Array
from spherenets.bayes.posterior.frontier import Frontier
from spherenets.bayes.posterior.limit import Limit
from spherenets.bayes.posterior.particles import Model
from spherenets.bayes.posterior.sample import Draws, Sample
from spherenets.distances.bracket import Bound

_STAKES = 0.95 / 2.0 ** np.arange(12)
_SHARES = 1 / (np.arange(1, 13) * np.arange(2, 14))  # of the starting wealth; they sum to less than 1
_PRECISION = 1e-3  # of the bound's square
_LARGEST_WIN = 20.0  # the logarithm of a score's size; counting less is on the safe side
_LEAST_NOISE = 1e-9  # of tr K + |y|^2; below it their rounding shows in the posterior
_KERNEL_ERROR = 1e-11  # relative, and each layer of degree d multiplies it by d


@dataclass(frozen=True)
class CouplingEstimate:
    """An estimate of (E_pi d)^(1/2), the root mean square distance under a coupling of the two posteriors.

    That distance is at least W_2, but the estimate is no bound. Its `value` and its `standard_error` both leave out
    any part of the posterior that the sampler has missed.
    """

    value: float = math.nan
    standard_error: float = math.nan


def estimate_cost(sample: Sample) -> CouplingEstimate:
    costs = sample.draws.coupled
    value = math.sqrt(max(np.sum(sample.weights * costs), 0))
    error = math.sqrt(np.mean(sample.noise(costs[:, None]) ** 2))
    return CouplingEstimate(value, error / (2 * value) if value else 0.0)


def bound_w2(model: Model, limit: Limit, prior: Draws, level: float) -> Bound | None:
    """W_2 <= (E_pi d)^(1/2) + what the kernel's own error could add, or None where rounding could matter."""
    network, y = model.network, model.targets
    if limit.noise_var < _LEAST_NOISE * (limit.trace + y @ y):
        return None
    frontier = Frontier.of(limit, y, network.layers[-1].bias_var)
    error = min(_KERNEL_ERROR * float(network.activation.degree or 1) ** min(network.depth, 100), 1.0)
    value = bound_cost(prior.logs, prior.coupled, frontier, 1 - level) + limit.shift(y, error)
    return Bound("upper", value, "Bures", "statistical", level, finite_sample=True)


def bound_cost(logs: Array, costs: Array, frontier: Frontier, risk: float) -> float:
    """At least (E_pi d)^(1/2) except with probability `risk`, from log L and d of independent draws from the prior.

    It is the root of an r at which betting against E[L (d - r)] >= 0 multiplies the wealth by 1 / risk. The wealth
    rises with r, so a wrong answer needs that gain at the true r, where the mean wealth is at most 1. All stakes are
    played: `betting_upper` picks one by the variance, and picks badly when a few draws carry the likelihood.
    """
    low, high = 0.0, frontier.largest_cost
    envelope = frontier.log_likelihood(costs)
    while high - low > _PRECISION * high:
        middle = (low + high) / 2
        found = scores(logs, costs, envelope, frontier, middle)
        gains = [np.log1p(-stake * found).sum() for stake in _STAKES]
        refuted = special.logsumexp(gains, b=_SHARES) >= -math.log(risk)
        low, high = (low, middle) if refuted else (middle, high)
    return math.sqrt(high)


def scores(logs: Array, costs: Array, envelope: Array, frontier: Frontier, square: float) -> Array:
    """L (d - r) / c(r) for r = `square`, where c(r) is the peak of F(d) (d - r), and `envelope` is log F(d).

    Past the peak that ratio could rise with r, so there the score is L / F(d), which is larger.
    """
    peak, log_ceiling = frontier.peak(square)
    with np.errstate(divide="ignore"):
        sizes = np.where(costs > peak, logs - envelope, logs + np.log(np.abs(costs - square)) - log_ceiling)
    return np.sign(costs - square) * np.exp(np.minimum(sizes, _LARGEST_WIN))
