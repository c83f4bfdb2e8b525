"""The Markov chain of the shallow regressor, for y ~ N(0, C) with C = sum_j v_j tau_j tau_j^T + v I."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from spherenets._support.threads import blocks
from spherenets._support.types import Array
from spherenets.bayes.mcmc.marginal import log_noise_prior
from spherenets.bayes.regressors.chains import left_out
from spherenets.bayes.regressors.shallow._sweep import Prior, Splits, move_jumps, sweep
from spherenets.bayes.regressors.stable.law import PositiveStable, log_prior

NOISE_FLOOR = 1e-6  # it keeps rank-one updates accurate
_RANKS = np.array([1, 2, 3, 4, 5, 6, 8, 12, 20, 40])  # of a pattern's neighbours, among the patterns nearest to it
_ROUNDS, _MOVES, _REFRESHED = 2, 200, 50


def splits_of(patterns: Array, chances: Array, alpha: float) -> Splits:
    """Neighbours put few rows on different sides."""
    count = len(patterns)
    ranks = _RANKS[count > _RANKS]
    near = np.concatenate([
        np.argsort(-np.abs(patterns[part] @ patterns.T).astype(np.int16), kind="stable")[:, ranks]
        for part in blocks(count, 500)
    ])  # fmt: skip
    graph = sparse.csr_array((np.ones(near.size), near.ravel(), len(ranks) * np.arange(count + 1)), (count, count))
    graph = graph + graph.T
    return Splits(patterns, chances, 2 / alpha * np.log(chances), graph.indices.astype(int), graph.indptr.astype(int))


def chain(splits: Splits, alpha: float, y: Array, generator: np.random.Generator) -> Iterator[tuple[Array, float]]:
    """A state is the v_j, then v, and then log p(y_i | the other rows) for each row."""
    logs, log_noise, law = splits.log_weights.copy(), 0.0, PositiveStable(alpha)
    if alpha < 2:
        spline = log_prior(alpha)
        prior = Prior(spline.knots, spline.spline.c, spline.centre, spline.k, alpha / 2)
    while True:
        roots = splits.patterns * np.exp(logs / 2)[:, None]
        spectrum, axes = np.linalg.eigh(roots.T @ roots)
        spectrum = np.maximum(spectrum, 0) + NOISE_FLOOR
        log_noise = _move_noise(log_noise, spectrum, (y @ axes) ** 2, generator)
        inverse, accepted = axes / (spectrum + math.exp(log_noise)) @ axes.T, 0
        noise = math.exp(log_noise) + NOISE_FLOOR
        state = np.concatenate([np.exp(logs), [noise], left_out(inverse @ y, inverse.diagonal())])
        if alpha == 2:
            yield state, 1.0
            continue
        fresh = law.sample_log((_ROUNDS + 1) * _MOVES, rng=generator).reshape(-1, _MOVES)
        chosen = generator.integers(len(logs), size=_REFRESHED)
        sweep(splits, y, inverse, logs, chosen, fresh[0], generator.standard_exponential(len(chosen)))
        for draws in fresh[1:]:
            least = math.log(noise) + generator.uniform(-5, 1)
            uniforms = generator.uniform(1e-300, 1, (_MOVES, 4))
            accepted += move_jumps(splits, prior, y, inverse, logs, least, uniforms, draws)
        yield state, accepted / (_ROUNDS * _MOVES)


def _move_noise(log_noise: float, spectrum: Array, squares: Array, generator: np.random.Generator) -> float:
    """Metropolis steps of log v, given the eigenvalues of C - v I and the squares of y along their axes."""
    height = -math.inf
    for move in (0, *generator.normal(0, (0.3, 1, 2, 0.5))):
        total = spectrum + math.exp(log_noise + move)
        proposed = float(log_noise_prior(log_noise + move) - np.sum(np.log(total) + squares / total) / 2)
        if proposed > height - generator.standard_exponential():
            log_noise, height = log_noise + float(move), proposed
    return log_noise
