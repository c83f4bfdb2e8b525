"""Basteri and Trevisan's posterior lemma, which turns W_2 between the priors into W_1 between the posteriors."""

import math
from dataclasses import dataclass, replace

import numpy as np

from spherenets._support.types import Array, Progress
from spherenets.bayes.posterior.limit import Limit
from spherenets.distances.betting import betting_lower
from spherenets.distances.public import w2
from spherenets.networks.deep.network import DeepNetwork

_HOPED_GAIN = 1e-3  # Monte Carlo is not tried for a bound on the priors' W_2 that would have to fall further


@dataclass(frozen=True)
class PosteriorBound:
    """W_1 <= (1 + Lip(g) m_2^(1/2) (1 + 1 / nu(g))) W_2 / mu(g), between the posteriors at the training inputs.

    g is the likelihood, scaled to a maximum of 1, and mu and nu are the priors of the network and of the limit.
    `prior_distance` is an upper limit on W_2 and `log_mu` a lower limit on log mu(g), so the bound is statistical at
    `level`. That level is asymptotic unless `finite_sample`. The bound is `vacuous` if it exceeds `trivial`, an
    estimate of the root mean square distance between independent draws.
    """

    lipschitz: float
    second_moment: float
    log_mu: float
    log_nu: float
    prior_distance: float
    trivial: float
    level: float
    finite_sample: bool = False

    @property
    def log10_value(self) -> float:
        with np.errstate(divide="ignore"):
            inner = np.log(self.lipschitz * math.sqrt(self.second_moment)) + np.logaddexp(0, -self.log_nu)
            return float(np.logaddexp(0, inner) + np.log(self.prior_distance) - self.log_mu) / math.log(10)

    @property
    def value(self) -> float:
        return 10**self.log10_value if self.log10_value < 300 else math.inf

    @property
    def vacuous(self) -> bool:
        return self.value > self.trivial


def log_mean_lower(logs: Array, risk: float) -> float:
    """At most log E[L] except with probability `risk`, from log L of independent draws."""
    unit = float(logs.max())  # a bet is the same in any unit, and in this one nothing overflows
    least = betting_lower(np.exp(logs - unit), 0.0, risk)
    return math.log(least) + unit if least > 0 else -math.inf


def lemma_bound(
    network: DeepNetwork, x: Array, limit: Limit, prior_logs: Array, trivial: float, level: float, effort: float,
    generator: np.random.Generator, progress: Progress,
) -> PosteriorBound:  # fmt: skip
    """Half of the risk goes to mu(g), which is the mean likelihood of the prior's draws, and half to W_2."""
    risk, sure = (1 - level) / 2, w2(network, x, effort=0)
    bound = PosteriorBound(
        lipschitz=math.exp(-0.5) / math.sqrt(limit.noise_var),
        second_moment=limit.trace,
        log_mu=log_mean_lower(prior_logs, risk),
        log_nu=limit.log_likelihood,
        prior_distance=sure.upper,
        trivial=trivial,
        level=level,
        finite_sample=True,
    )
    if replace(bound, prior_distance=max(sure.lower, _HOPED_GAIN * min(sure.upper, math.sqrt(limit.trace)))).vacuous:
        return bound
    found = w2(network, x, effort=effort / 4, level=1 - risk, rng=generator, progress=progress).upper_bound
    return replace(bound, prior_distance=found.value, finite_sample=found.finite_sample or found.trust != "statistical")
