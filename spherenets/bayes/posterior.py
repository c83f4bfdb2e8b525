"""The posterior of a finite deep network under a Gaussian likelihood, beside that of its limit."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import linalg, special

from spherenets._support.checks import finite_array, real_number, reserve, whole_number
from spherenets._support.streams import named_streams
from spherenets._support.threads import blocks, seeded_map, serial_blas
from spherenets._support.types import Array, Progress, Seed
from spherenets.bayes.particles import Model, effective_size, temper
from spherenets.bayes.predictive import Predictive
from spherenets.distances.confidence import checked_effort, lower_limit
from spherenets.distances.public import w2
from spherenets.networks.deep import DeepNetwork
from spherenets.networks.interface import require_kind

MAX_ROWS = 500  # every particle factorises a matrix of that size
SMALL_SAMPLE = 100  # a mean of fewer errs by a tenth of a standard deviation
_DRAWS, _PARTICLES = 4000, 24  # at effort 1: from the prior, and in each run of tempering
_ISLANDS = 12  # independent runs, whose spread measures the error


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

    `method` is "importance sampling" or "tempering". `effective_size` is that of the weights or, after tempering,
    what the spread between independent runs implies. `notes` says when it is too small.
    """

    network: Predictive
    process: Predictive
    method: str
    effective_size: float
    bound: PosteriorBound
    notes: tuple[str, ...]


def posterior(
    network: DeepNetwork, x: Any, y: Any, queries: Any = None, *, noise_var: float = 0.1, effort: float = 1,
    level: float = 0.99, rng: Seed = None, progress: Progress | None = None,
) -> Posterior:  # fmt: skip
    """Condition on y = f(x) + N(0, noise_var), and predict f at the rows of `queries` (by default, at `x`).

    Given its hidden layers the network is Gaussian, so its posterior is a mixture weighted by marginal likelihoods.
    If draws from the prior get too uneven weights, the layers are moved by tempering.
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
    rows, noise_var = (
        whole_number("the number of training rows", len(x), 1, MAX_ROWS),
        real_number("noise_var", noise_var, 1e-100),
    )
    effort, level = checked_effort(real_number("effort", effort, 1e-3)), real_number("level", level, 0.5, 0.9998)
    both, draws = np.vstack([x, queries]), max(200, int(_DRAWS * effort))
    model = Model(network, network._inputs(x), y, network._inputs(both), noise_var)
    particles = max(8, int(_PARTICLES * effort))
    held = 6 * draws * len(both) + 12 * particles * (model.state_size + rows * max(rows, *network.widths))
    reserve(
        f"a posterior at {len(both):,} points and width {max(network.widths):,}",
        held + 8 * max(network.widths) * len(both),
    )
    for_draws, for_islands, for_bound = map(named_streams(rng), ("draws", "islands", "bound"))
    process, log_limit, second_moment = _process(network, both, y, noise_var)

    def weigh(count: int) -> tuple[Array, Array, Array]:
        def work(part: slice, generator: np.random.Generator) -> tuple[Array, Array, Array]:
            return model.predict(generator.standard_normal((part.stop - part.start, model.state_size)), generator)

        means, variances, logs = zip(*seeded_map(work, blocks(count, particles), for_draws, progress), strict=True)
        return np.concatenate(means), np.concatenate(variances), np.concatenate(logs)

    means, variances, prior_logs = weigh(max(200, draws // 10))
    if effective_size(prior_logs) > 0.04 * len(prior_logs):  # a pilot, to see whether the full number is worth it
        means, variances, prior_logs = weigh(draws)
    mixture, size, method = (
        Predictive(means, variances, special.softmax(prior_logs)),
        effective_size(prior_logs),
        "importance sampling",
    )
    if size < max(0.06 * len(prior_logs), SMALL_SAMPLE):
        mixture, size, method = *_tempered(model, particles, for_islands, progress), "tempering"

    risk, to_likelihood = (1 - level) / 4, rows / 2 * math.log(2 * math.pi * noise_var)
    scaled = np.exp(prior_logs - prior_logs.max())
    # Markov's inequality holds however uneven the weights are; the usual limit needs them even. Each has its risk.
    least = lower_limit(scaled, risk) if effective_size(prior_logs) > SMALL_SAMPLE else risk * scaled.mean()
    trivial = np.sum(((mixture.mean - process.mean) ** 2 + mixture.std**2 + process.std**2)[:rows])
    bound = PosteriorBound(
        lipschitz=math.exp(-0.5) / math.sqrt(noise_var),
        second_moment=second_moment,
        log_mu=float(math.log(least) + prior_logs.max() + to_likelihood),
        log_nu=log_limit + to_likelihood,
        prior_distance=w2(network, x, effort=effort / 4, level=1 - 2 * risk, rng=for_bound).upper,
        trivial=math.sqrt(trivial),
        level=level,
    )
    notes = [f"The effective sample size is only {size:.0f}, too small to trust; raise the effort."] * (
        size < SMALL_SAMPLE
    )
    notes += ["The lemma's bound is vacuous: it exceeds the distance between independent draws."] * bound.vacuous
    notes += network.activation._shape.assumptions
    at_queries = [replace(p, means=p.means[:, rows:], variances=p.variances[:, rows:]) for p in (mixture, process)]
    return Posterior(at_queries[0], at_queries[1], method, size, bound, tuple(notes))


def _tempered(
    model: Model, particles: int, generator: np.random.Generator, progress: Progress | None
) -> tuple[Predictive, float]:
    islands = seeded_map(lambda _, rng: temper(model, particles, rng), range(_ISLANDS), generator, progress)
    means, variances = np.array([i.means for i in islands]), np.array([i.variances for i in islands])
    count = _ISLANDS * particles

    def implied_size(values: Array) -> float:
        between = values.mean(axis=1).var(axis=0, ddof=1).sum()
        return min(count, float(_ISLANDS * values.var(axis=(0, 1)).sum() / between)) if between else count

    size = min(implied_size(means), implied_size(np.array([island.log_likelihoods for island in islands])))
    return Predictive(means.reshape(count, -1), variances.reshape(count, -1), np.full(count, 1 / count)), size


def _process(network: DeepNetwork, points: Array, y: Array, noise_var: float) -> tuple[Predictive, float, float]:
    """The limit's posterior at `points`, whose first rows are the training inputs; its log evidence; and tr K there."""
    rows, means, variances = len(y), [], []
    with serial_blas():
        for part in blocks(len(points), 500):
            kernel = network.kernel(np.vstack([points[:rows], points[part]]))
            try:
                factor = linalg.cholesky(kernel[:rows, :rows] + noise_var * np.eye(rows), lower=True)
            except linalg.LinAlgError:
                raise ValueError(f"noise_var = {noise_var:g} is too small beside the kernel to factorise") from None
            solved, white = (linalg.solve_triangular(factor, side, lower=True) for side in (kernel[:rows, rows:], y))
            means.append(white @ solved)
            variances.append(np.maximum(np.diag(kernel)[rows:] - np.sum(solved**2, axis=0), 0))
    log_evidence = -white @ white / 2 - np.log(np.diag(factor)).sum() - rows / 2 * math.log(2 * math.pi)
    process = Predictive(np.concatenate(means)[None], np.concatenate(variances)[None], np.ones(1))
    return process, float(log_evidence), float(np.trace(kernel[:rows, :rows]))
