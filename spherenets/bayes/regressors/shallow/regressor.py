"""Regression with one infinitely wide layer of sign units and stable output weights (Loria and Bhadra, UAI 2024)."""

import math
from typing import Any

import numpy as np
from scipy import linalg, special

from spherenets._support.threads import blocks, thread_map
from spherenets._support.types import Array, Progress
from spherenets.bayes.regressors.chains import ChainRegressor, thinned
from spherenets.bayes.regressors.shallow import jumps
from spherenets.bayes.regressors.stable.law import PositiveStable, log_prior
from tensors.checks import whole_number

MAX_ROWS = {1: 400, 2: 100}
_DIRECTIONS = 2**16
_CELLS = 10**6  # of a matrix of new rows against patterns


class ShallowStableRegressor(ChainRegressor):
    """Cov(y) = sum_j q_j^(2/alpha) S_j tau_j tau_j^T + v I, for one or two inputs.

    tau_j are the ways in which a hyperplane with Gaussian weights splits the rows, and q_j their probabilities,
    counted on 65,536 even directions. Each split has its own stable scale, so a jump is found wherever it lies.
    After `fit`, `noise_var_` is a posterior median, and `draws_`, `rhat_` and `ess_` are dictionaries by parameter.
    """

    def __init__(
        self, alpha: float = 1.0, *, chains: int = 4, draws: int = 500, warmup: int = 500, standardize: bool = True,
        random_state: Any = None,
    ) -> None:  # fmt: skip
        self.alpha = alpha
        self.chains = chains
        self.draws = draws
        self.warmup = warmup
        self.standardize = standardize
        self.random_state = random_state

    def check_size(self, rows: int, inputs: int) -> None:
        PositiveStable(self.alpha)
        whole_number("the number of inputs of the shallow regressor", inputs, 1, 2)
        whole_number(f"the number of training rows, with {inputs} input(s),", rows, 1, MAX_ROWS[inputs])

    def _learn(self, generator: np.random.Generator, progress: Progress | None) -> None:
        self._law, directions = PositiveStable(self.alpha), _directions(self._x.shape[1])
        sides = _sides(directions, self._x)
        self._directions = directions * np.where(sides[:, :1], 1, -1)  # a split and its opposite are the same
        distinct, which, self._counts = np.unique(
            np.packbits(sides == sides[:, :1], axis=1), axis=0, return_inverse=True, return_counts=True
        )
        self._which, self._patterns = which.ravel(), 2.0 * np.unpackbits(distinct, axis=1, count=len(self._y)) - 1
        count, alpha = len(distinct), self._law.alpha
        warmup, draws = self._lengths(self.warmup, self.draws, count + len(self._y))
        splits = jumps.splits_of(self._patterns, self._counts / _DIRECTIONS, alpha)
        found = self._run_chains(
            lambda _, rng: jumps.chain(splits, alpha, self._y, rng), warmup, draws, generator, progress
        )
        states, self._pointwise = found[..., : count + 1], found[..., count + 1 :].copy()
        self._states = thinned(states)
        self._uniforms = generator.random(self._states.shape)
        variances = {"noise_var": states[..., -1], "signal_var": states[..., :-1].sum(axis=2)}
        self._record(variances, list(variances) if alpha < 2 else ["noise_var"])
        self.noise_var_ = np.median(self.draws_["noise_var"])

    def _left_out(self) -> Array:
        return self._pointwise

    def _noises(self) -> Array:
        return self._states[:, -1]

    def _components(self, rows: Array) -> tuple[Array, Array]:
        parts = [self._moments(rows[part]) for part in blocks(len(rows), _CELLS // len(self._counts))]
        means, variances = np.concatenate(parts, axis=2)
        return means, variances

    def _moments(self, rows: Array) -> Array:
        """A new row cuts some patterns in two. Each one's variance is shared as two stable parts with that sum are."""
        positive = np.array([np.bincount(self._which, _sides(self._directions, row[None])[:, 0]) for row in rows])
        cut, alpha = np.nonzero((positive > 0) & (positive < self._counts)), self._law.alpha
        (which, side), same = np.unique([cut[1], positive[cut].astype(int)], axis=1, return_inverse=True)
        parts = [2 / alpha * np.log(counts / len(self._directions)) for counts in (side, self._counts[which] - side)]

        def moments(index: int) -> Array:
            variances, noise = self._states[index, :-1], self._states[index, -1]
            shares = positive / self._counts
            if alpha < 2:
                totals, uniforms = np.log(variances[which] + 1e-300), self._uniforms[index, which]
                shares[cut] = stable_shares(alpha, totals - parts[0], totals - parts[1], uniforms)[same.ravel()]
            factor = linalg.cholesky(
                self._patterns.T * variances @ self._patterns + noise * np.eye(len(self._y)), lower=True
            )
            cross = (2 * shares - 1) * variances @ self._patterns
            explained, white = (linalg.solve_triangular(factor, side, lower=True) for side in (cross.T, self._y))
            return np.array([white @ explained, np.maximum(variances.sum() - np.sum(explained**2, axis=0), 0)])

        return np.stack(thread_map(moments, range(len(self._states))), axis=1)


def stable_shares(alpha: float, first: Array, second: Array, uniforms: Array) -> Array:
    """Quantiles of b, given that b e^first and (1 - b) e^second are independent stable scales, on a grid in logit b."""
    prior, shares = log_prior(alpha), np.empty(len(first))
    for part in blocks(len(first), 2000):
        # The grid spans the logits at which neither scale is improbably small.
        low, high = (np.minimum(prior.centre - 4 / prior.k - t[part, None], -1) for t in (first, second))
        logits = low + (-high - low) * (np.arange(48) + 0.5) / 48
        own, other = special.log_expit(logits), special.log_expit(-logits)
        logs = prior(first[part, None] + own)[0] + prior(second[part, None] + other)[0]
        chosen = np.sum(np.cumsum(special.softmax(logs, axis=1), axis=1)[:, :-1] < uniforms[part, None], axis=1)
        shares[part] = np.exp(own[np.arange(len(own)), chosen])
    return shares


def _directions(inputs: int) -> Array:
    """(bias, weights), evenly over half of the circle or of the sphere."""
    steps = (np.arange(_DIRECTIONS) + 0.5) / _DIRECTIONS
    if inputs == 1:
        return np.column_stack([np.cos(np.pi * steps), np.sin(np.pi * steps)])
    turns, radii = np.pi * (3 - math.sqrt(5)) * np.arange(_DIRECTIONS), np.sqrt(1 - steps**2)
    return np.column_stack([steps, radii * np.cos(turns), radii * np.sin(turns)])


def _sides(directions: Array, rows: Array) -> Array:
    return np.column_stack([directions @ np.append(1, row) > 0 for row in rows])
