"""Regression with the deep alpha-stable kernel process."""

from typing import Any

import numpy as np

from spherenets._support.checks import choice
from spherenets._support.types import Progress
from spherenets.bayes.mcmc.marginal import noise_variance
from spherenets.bayes.regressors.conditional import ConditionalRegressor
from spherenets.bayes.regressors.stable.model import Model, prior_proposals
from spherenets.bayes.regressors.stable.process import StableProcess
from tensors.checks import reserve

_LENGTHS = {"hmc": (25, 100), "prior": (1000, 2000), "mode": (0, 4)}


class StableKernelRegressor(ConditionalRegressor):
    """y ~ N(0, K + v I), with K the random kernel of `StableProcess(alpha, delta, depth)` and v half-Cauchy.

    `method` is "hmc" (Hamiltonian moves and leaps between modes, from the best of `starts` modes), "mode" (the best
    mode alone) or "prior" (the authors' proposals from the prior). Each of `chains` discards `warmup` moves and keeps
    `draws`: by default 25 and 100, or 1000 and 2000 for "prior".
    alpha = 2 fixes every scale at 1, which gives the NNGP. Its noise is still sampled, whereas the command's
    `--model nngp` takes `method="mode"`.

    After `fit`, `input_scales_`, `layer_scales_` and `noise_var_` are posterior medians. Scales refer to standardised
    inputs, and a constant column has scale 0. `draws_`, `rhat_` and `ess_` are dictionaries by parameter.
    """

    def __init__(
        self, alpha: float = 1.0, delta: int = 1, depth: int = 2, *, method: str = "hmc", chains: int = 4,
        draws: int | None = None, warmup: int | None = None, starts: int = 4, standardize: bool = True,
        random_state: Any = None,
    ) -> None:  # fmt: skip
        self.alpha = alpha
        self.delta = delta
        self.depth = depth
        self.method = method
        self.chains = chains
        self.draws = draws
        self.warmup = warmup
        self.starts = starts
        self.standardize = standardize
        self.random_state = random_state

    def check_size(self, rows: int, inputs: int) -> None:
        StableProcess(self.alpha, self.delta, self.depth)
        super().check_size(rows, inputs)
        reserve(f"{rows:,} rows at depth {self.depth}", 2 * (2 * self.depth + 3) * rows**2)

    def _model(self) -> Model:
        return Model(self._process, self._x, self._y)

    def _learn(self, generator: np.random.Generator, progress: Progress | None) -> None:
        self._process = StableProcess(self.alpha, self.delta, self.depth)
        method, inputs = choice("method", self.method, _LENGTHS), self._x.shape[1]
        asked = [
            own if own is not None else usual
            for own, usual in zip((self.warmup, self.draws), _LENGTHS[method], strict=True)
        ]
        warmup, draws = self._lengths(asked[0], asked[1], inputs + self.depth)
        if method == "hmc":
            states = self._sampled(warmup, draws, generator, progress)
        elif method == "mode":
            states = self._modes(generator, progress)[0].state[None, None]
        else:
            self._modes(generator, most=1)  # it refuses a kernel that always overflows
            states = self._run_chains(
                lambda _, rng: prior_proposals(self._model(), rng), warmup, draws, generator, progress
            )
        scales = (
            np.exp(states[..., :-1]) if self.alpha < 2 else np.ones((*states.shape[:2], inputs + self._process.depth))
        )
        self._keep(states)
        found = {"input_scale": scales[..., :inputs], "layer_scale": scales[..., inputs:]}
        found["noise_var"] = noise_variance(states[..., -1])
        self._record(found, [] if method == "mode" else list(found) if self.alpha < 2 else ["noise_var"])
        self.input_scales_ = np.zeros(self.n_features_in_)
        self.input_scales_[self._used], self.layer_scales_, self.noise_var_ = (
            np.median(values, axis=(0, 1)) for values in self.draws_.values()
        )
