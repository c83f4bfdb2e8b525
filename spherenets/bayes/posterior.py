"""The posterior of a finite deep network under a Gaussian likelihood, beside that of its limit."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from spherenets._support.checks import finite_array, real_number, reserve, whole_number
from spherenets._support.streams import named_streams
from spherenets._support.types import Array, Progress, Seed
from spherenets.bayes.gaps import PosteriorGap, gaps
from spherenets.bayes.limit import Limit, limit_posterior
from spherenets.bayes.particles import Model
from spherenets.bayes.predictive import Predictive
from spherenets.bayes.sample import Sample, effective_size, pilot, tempered, weighted
from spherenets.bayes.tempering import RUNS, for_chains
from spherenets.distances.bracket import Bound
from spherenets.distances.confidence import checked_effort, lower_limit
from spherenets.distances.public import w2
from spherenets.networks.deep import DeepNetwork
from spherenets.networks.interface import require_kind

MAX_ROWS = 500  # every particle factorises a matrix of that size
SMALL_SAMPLE = 100  # a mean of fewer errs by a tenth of a standard deviation
_DRAWS = 4000  # from the prior, at effort 1
_REACHED = 3  # standard deviations, by a few hundred draws
_LEAST_NOISE = 1e-9  # of the kernel's trace; below it the kernel's rounding shows in the posterior
_HOPED_GAIN = 1e-3  # Monte Carlo is not tried for a bound on the priors' W_2 that would have to fall further


@dataclass(frozen=True)
class PosteriorBound:
    """W_1 <= (1 + Lip(g) m_2^(1/2) (1 + 1 / nu(g))) W_2 / mu(g), between the posteriors at the training inputs.

    g is the likelihood, scaled to a maximum of 1, and mu and nu are the priors of the network and of the limit.
    `prior_distance` is an upper limit on W_2 and `log_mu` a lower limit on log mu(g), so the bound is statistical at
    `level`. It is `vacuous` if it exceeds `trivial`, the root mean square distance between independent draws.
    """

    lipschitz: float
    second_moment: float
    log_mu: float
    log_nu: float
    prior_distance: float
    trivial: float
    level: float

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


@dataclass(frozen=True, eq=False)
class Posterior:
    """The posteriors of the noise-free output at the query points, for the `network` and for the Gaussian `process`.

    `mean_gap` and `std_gap` sum up how they differ. `w2_bound` bounds W_2, and so W_1, between the posteriors at the
    training inputs, if the sampler has converged; it is None where that is in doubt. `bound` is the posterior lemma's.
    `method` is "importance sampling" or "tempering". `effective_size` is that of the weights or, after tempering,
    what the spread between independent runs implies. `notes` says when it is too small.
    """

    network: Predictive
    process: Predictive
    method: str
    effective_size: float
    bound: PosteriorBound
    notes: tuple[str, ...]
    mean_gap: PosteriorGap = field(default_factory=PosteriorGap)
    std_gap: PosteriorGap = field(default_factory=PosteriorGap)
    w2_bound: Bound | None = None


def posterior(
    network: DeepNetwork, x: Any, y: Any, queries: Any = None, *, noise_var: float = 0.1, effort: float = 1,
    level: float = 0.99, rng: Seed = None, progress: Progress | None = None,
) -> Posterior:  # fmt: skip
    """Condition on y = f(x) + N(0, noise_var), and predict f at the rows of `queries` (by default, at `x`).

    Given its hidden layers the network is Gaussian, so its posterior is a mixture weighted by marginal likelihoods.
    If draws from the prior get too uneven weights, the layers are moved by tempering. Each of the two bounds holds
    with probability about `level`.
    """
    require_kind("posterior", network, DeepNetwork)
    x, y = finite_array("x", x, "rows, inputs"), finite_array("y", y, "rows")
    queries = x if queries is None else finite_array("queries", queries, "rows, inputs")
    if len(y) != len(x) or queries.shape[1] != x.shape[1]:
        raise ValueError(
            f"x of shape {x.shape} does not match y of shape {y.shape} and queries of shape {queries.shape}"
        )
    if network.outputs != 1:
        raise ValueError(f"a posterior needs a network with one output, not {network.outputs}")
    if not network._is_plain(x.shape[1]):
        raise ValueError("a posterior needs Gaussian weights and biases, with the same variances in every layer")
    rows, noise_var = (
        whole_number("the number of training rows", len(x), 1, MAX_ROWS),
        real_number("noise_var", noise_var, 1e-100),
    )
    effort, level = checked_effort(real_number("effort", effort, 1e-3)), real_number("level", level, 0.5, 0.9998)
    train, draws = network._inputs(x), max(200, int(_DRAWS * effort))
    at_queries = train if queries is x else network._inputs(np.vstack([x, queries]))[:, rows:]
    model, points, widest = Model(network, train, y, at_queries, noise_var), rows + len(queries), max(network.widths)
    held = 6 * draws * (len(queries) + 3) + 8 * RUNS * (for_chains(model).state_size + rows * max(rows, widest))
    reserve(f"a posterior at {points:,} points and width {widest:,}", held + 8 * widest * points)
    stream, bar = named_streams(rng), _Bar(progress)
    limit = limit_posterior(network, x, y, queries, noise_var)

    prior_logs, traces = pilot(model, max(200, draws // 10), stream("pilot"), bar.stage(0.05))
    sample = None
    if effective_size(prior_logs) > 0.04 * len(prior_logs):
        sample = weighted(model, limit, draws, stream("draws"), bar.stage(0.5))
        prior_logs = sample.draws.logs
    if sample is None or sample.effective_size < max(0.06 * draws, SMALL_SAMPLE):
        sample = tempered(model, limit, effort, stream("runs"), bar.stage(0.95))
    trivial = math.sqrt(np.sum(sample.weights * sample.draws.apart))

    bound = _lemma(network, x, limit, prior_logs, trivial, level, effort, stream("bound"), bar.stage(1))
    of_biases = rows * network._layers(x.shape[1])[-1].bias_var
    doubt, w2_bound = _doubt(sample, limit, traces.mean(), of_biases) or _far_leap(network, x), None
    if not doubt:
        square = sample.upper_mean(sample.draws.coupled, 1 - level)
        w2_bound = Bound("upper", math.sqrt(max(square, 0)), "Bures", "statistical", level)
    notes = [*_notes(sample, doubt, w2_bound, bound), *network._assumptions]
    bar.stage(1)(1, 1)
    return Posterior(
        sample.predictive, limit.at_queries, "tempering" if sample.tempered else "importance sampling",
        sample.effective_size, bound, tuple(notes), *gaps(sample, limit.at_queries), w2_bound,
    )  # fmt: skip


class _Bar:
    """One rising count over stages that are not known beforehand."""

    def __init__(self, progress: Progress | None) -> None:
        self.progress, self.reached = progress, 0.0

    def stage(self, share: float) -> Progress:
        """The callback for a stage that takes `share` of what is left."""
        start, length = self.reached, share * (1000 - self.reached)

        def within(done: int, total: int) -> None:
            self.reached = max(self.reached, start + length * done / total)
            if self.progress:
                self.progress(round(self.reached), 1000)

        return within


def _lemma(
    network: DeepNetwork, x: Array, limit: Limit, prior_logs: Array, trivial: float, level: float, effort: float,
    generator: np.random.Generator, progress: Progress,
) -> PosteriorBound:  # fmt: skip
    risk, to_likelihood = (1 - level) / 4, len(x) / 2 * math.log(2 * math.pi * limit.noise_var)
    scaled, sure = np.exp(prior_logs - prior_logs.max()), w2(network, x, effort=0)
    # Markov's inequality holds however uneven the weights are; the usual limit needs them even. Each has its risk.
    least = lower_limit(scaled, risk) if effective_size(prior_logs) > SMALL_SAMPLE else risk * scaled.mean()
    bound = PosteriorBound(
        lipschitz=math.exp(-0.5) / math.sqrt(limit.noise_var),
        second_moment=limit.trace,
        log_mu=float(math.log(least) + prior_logs.max() + to_likelihood),
        log_nu=limit.log_evidence + to_likelihood,
        prior_distance=sure.upper,
        trivial=trivial,
        level=level,
    )
    if replace(bound, prior_distance=max(sure.lower, _HOPED_GAIN * min(sure.upper, math.sqrt(limit.trace)))).vacuous:
        return bound
    found = w2(network, x, effort=effort / 4, level=1 - 2 * risk, rng=generator, progress=progress)
    return replace(bound, prior_distance=found.upper)


def _doubt(sample: Sample, limit: Limit, drawn_trace: float, bias_trace: float) -> str | None:
    """Why the sample cannot carry a bound, if there is a sign of it."""
    if sample.effective_size < SMALL_SAMPLE:
        return "the effective sample size is too small"
    if sample.drifts:
        return "the runs have not settled"
    if drawn_trace < (limit.trace * (1 - 1e-12) - bias_trace) / 2:
        return "rare networks may carry the variance, and a sample would miss them"
    if limit.noise_var < _LEAST_NOISE * limit.trace:
        return "noise_var is so small beside the kernel that rounding could matter"
    return None


def _far_leap(network: DeepNetwork, x: Array) -> str | None:
    """Networks that reach a leap of the activation may fit the data far better than any that the prior draws."""
    shape = network.activation._shape
    for kernel in network._kernels(x)[:-1]:
        reach = _REACHED * math.sqrt(kernel.max())
        usual = shape.evidence.over(np.array([-reach]), np.array([reach])).size[0]
        far = shape.sharp_places[np.abs(shape.sharp_places) > reach]
        leaps = shape.evidence.over(far - 1, far + 1).size * reach > 2 * usual * (np.abs(far) + 1)
        if leaps.any():
            return f"the activation leaps near t = {far[leaps][0]:g}, which draws from the prior hardly reach"
    return None


def _notes(sample: Sample, doubt: str | None, w2_bound: Bound | None, lemma: PosteriorBound) -> list[str]:
    notes = []
    if (size := sample.effective_size) < SMALL_SAMPLE:
        notes.append(f"The effective sample size is only {size:.0f}, too small to trust; raise the effort.")
    if sample.drifts:
        notes.append("The runs still drift, so the estimates may be off by more than their errors; raise the effort.")
    if w2_bound is None:
        notes.append(f"The bound on W_2 steps aside: {doubt}.")
    elif w2_bound.value > lemma.trivial:
        notes.append("The bound on W_2 is vacuous: it exceeds the distance between independent draws.")
    elif sample.tempered:
        notes.append(
            "The bound on W_2 assumes that the tempered runs have converged. They agree and do not drift, but a mode "
            "that all of them miss would go unseen."
        )
    else:
        notes.append(
            "The bound on W_2 assumes that importance sampling has converged: that no networks too rare to be drawn "
            "carry the posterior."
        )
    if lemma.vacuous:
        notes.append("The lemma's bound is vacuous: it exceeds the distance between independent draws.")
    return notes
