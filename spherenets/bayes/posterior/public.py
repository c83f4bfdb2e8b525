"""The posterior of a finite deep network under a Gaussian likelihood, beside that of its limit."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from spherenets._support.checks import real_number
from spherenets._support.streams import named_streams
from spherenets._support.types import Progress, Seed
from spherenets.bayes.posterior.coupling import CouplingEstimate, bound_w2, estimate_cost
from spherenets.bayes.posterior.gaps import PosteriorGap, gaps
from spherenets.bayes.posterior.lemma import PosteriorBound, lemma_bound
from spherenets.bayes.posterior.limit import limit_posterior
from spherenets.bayes.posterior.particles import Model
from spherenets.bayes.posterior.predictive import Predictive
from spherenets.bayes.posterior.sample import Sample, from_prior, prior_count, tempered, weighted
from spherenets.bayes.posterior.tempering import RUNS, for_chains
from spherenets.distances.bracket import Bound
from spherenets.distances.confidence import checked_effort
from spherenets.networks.deep.network import DeepNetwork
from spherenets.networks.interface import require
from tensors.checks import finite_array, reserve, whole_number

MAX_ROWS = 500  # every particle factorises a matrix of that size
SMALL_SAMPLE = 100  # a mean of fewer errs by a tenth of a standard deviation
_DRAWS = 4000  # from the prior, at effort 1


@dataclass(frozen=True, eq=False)
class Posterior:
    """The posteriors of the noise-free output at the query points, for the `network` and for the Gaussian `process`.

    `w2_bound` bounds W_2, and so W_1, between the posteriors at the training inputs, or is None if it steps aside.
    `bound` is the posterior lemma's. Both hold whether or not the sampler has converged.

    `network`, `mean_gap`, `std_gap` and `coupling_estimate` are estimates. Their `method` is "importance sampling" or
    "tempering". `effective_size` is that of the weights or, after tempering, what the spread between independent runs
    implies. `notes` says when it is too small.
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
    coupling_estimate: CouplingEstimate = CouplingEstimate()  # noqa: RUF009 (frozen; a pickle may lack the field)


def posterior(
    network: DeepNetwork, x: Any, y: Any, queries: Any = None, *, noise_var: float = 0.1, effort: float = 1,
    level: float = 0.99, rng: Seed = None, progress: Progress | None = None,
) -> Posterior:  # fmt: skip
    """Condition on y = f(x) + N(0, noise_var), and predict f at the rows of `queries` (by default, at `x`).

    Given its hidden layers the network is Gaussian, so its posterior is a mixture weighted by marginal likelihoods.
    If draws from the prior get too uneven weights, the layers are moved by tempering. The two bounds use draws
    from the prior alone, and each holds with probability `level`.
    """
    require("posterior", network, "a DeepNetwork", "stack")
    x, y = finite_array("x", x, "rows, inputs"), finite_array("y", y, "rows")
    queries = x if queries is None else finite_array("queries", queries, "rows, inputs")
    if len(y) != len(x) or queries.shape[1] != x.shape[1]:
        raise ValueError(
            f"x of shape {x.shape} does not match y of shape {y.shape} and queries of shape {queries.shape}"
        )
    if network.outputs != 1:
        raise ValueError(f"a posterior needs a network with one output, not {network.outputs}")
    x, queries = (network.checked(x),) * 2 if queries is x else (network.checked(x), queries)
    if not (stack := network.stack(x.shape[1])) or not stack.is_plain:
        raise ValueError(
            "a posterior needs Gaussian weights and biases, with the same variances in every layer; so a Network "
            "needs Gaussian weights and readouts, and no bias"
        )
    rows, noise_var = (
        whole_number("the number of training rows", len(x), 1, MAX_ROWS),
        real_number("noise_var", noise_var, 1e-100),
    )
    effort, level = checked_effort(real_number("effort", effort, 1e-3)), real_number("level", level, 0.5, 0.9998)
    train, draws = stack.inputs(x), max(200, int(_DRAWS * effort))
    at_queries = train if queries is x else stack.inputs(network.checked(np.vstack([x, queries])))[:, rows:]
    model, points, widest = Model(stack, train, y, at_queries, noise_var), rows + len(queries), max(stack.hidden_widths)
    count = prior_count(model, effort)
    held = 6 * draws * (len(queries) + 3) + 8 * RUNS * (for_chains(model).state_size + rows * max(rows, widest))
    reserve(f"a posterior at {points:,} points and width {widest:,}", held + 8 * widest * points + 40 * count)
    stream, bar = named_streams(rng), _Bar(progress)
    limit = limit_posterior(network, x, y, queries, noise_var)

    prior, sample = from_prior(model, limit, count, stream("prior"), bar.stage(0.2)), None
    if prior.effective_size > 0.04 * count:
        sample = weighted(model, limit, draws, stream("draws"), bar.stage(0.5))
    if sample is None or sample.effective_size < max(0.06 * draws, SMALL_SAMPLE):
        sample = tempered(model, limit, effort, stream("runs"), bar.stage(0.95))
    at_data = max(prior, sample, key=lambda drawn: drawn.effective_size)
    trivial = math.sqrt(np.sum(at_data.weights * at_data.draws.apart))

    bound = lemma_bound(network, x, limit, prior.draws.logs, trivial, level, effort, stream("bound"), bar.stage(1))
    w2_bound = bound_w2(model, limit, prior.draws, level)
    notes = [*_notes(sample, w2_bound, bound), *network.assumptions]
    bar.stage(1)(1, 1)
    return Posterior(
        sample.predictive, limit.at_queries, "tempering" if sample.tempered else "importance sampling",
        sample.effective_size, bound, tuple(notes), *gaps(sample, limit.at_queries), w2_bound, estimate_cost(at_data),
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


def _notes(sample: Sample, w2_bound: Bound | None, lemma: PosteriorBound) -> list[str]:
    notes = []
    if (size := sample.effective_size) < SMALL_SAMPLE:
        notes.append(f"The effective sample size is only {size:.0f}, too small for the estimates; raise the effort.")
    if sample.drifts:
        notes.append("The runs still drift, so the estimates may be off by more than their errors; raise the effort.")
    if w2_bound is None:
        notes.append(
            "The bound on W_2 steps aside: noise_var is so small beside the kernel or the targets that rounding could "
            "matter."
        )
    elif w2_bound.value > lemma.trivial:
        notes.append(
            "The bound on W_2 is vacuous: it exceeds the estimated distance between independent draws. It has to allow "
            "for networks that are too rare to be drawn and fit the data far better, which the estimates leave out."
        )
    if lemma.vacuous:
        notes.append("The lemma's bound is vacuous: it exceeds the estimated distance between independent draws.")
    elif not lemma.finite_sample:
        notes.append("The level of the lemma's bound is asymptotic, as is that of its bound between the priors.")
    return notes
