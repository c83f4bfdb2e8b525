"""Regression with the deep inverse Wishart process (Aitchison, Yang and Ober, ICML 2021)."""

import math
from types import ModuleType
from typing import Any

import numpy as np

from spherenets._support.checks import choice
from spherenets._support.threads import blocks
from spherenets._support.types import Array, Progress
from spherenets.bayes.regressors.estimator import INTERVALS, KEPT_DRAWS, MixtureRegressor
from tensors.checks import whole_number

MAX_ROWS, MAX_INPUTS, MAX_INDUCING, MAX_DEPTH = 100_000, 1000, 1000, 8
_BOUND_DRAWS = 20


class InverseWishartRegressor(MixtureRegressor):
    """y ~ N(0, a K(G_depth) + v I), where G_1 = X W X^T / I and G_l is inverse Wishart with mean K(G_(l-1)).

    K is the ReLU kernel, and W is inverse Wishart with mean the identity. The fit is variational: `steps` of Adam, with
    `inducing` rows. It needs PyTorch, and takes at most 100,000 rows, 1000 inputs, 1000 inducing rows and depth 8.

    The kernel's scales and v have posteriors too. `intervals="plug-in"` gives them single values instead, as the
    authors do, which makes the intervals too narrow on few rows.

    After `fit`, `noise_var_` is v's median, and `elbo_` estimates the lower bound on log p(y), in the original units,
    with the standard error `elbo_error_`, from 20 draws.
    """

    intervals = "plug-in"  # of a pickle from before the argument

    def __init__(
        self, depth: int = 2, *, inducing: int = 100, steps: int = 500, intervals: str = "full",
        standardize: bool = True, random_state: Any = None,
    ) -> None:  # fmt: skip
        self.depth = depth
        self.inducing = inducing
        self.steps = steps
        self.intervals = intervals
        self.standardize = standardize
        self.random_state = random_state

    def to_datatree(self) -> Any:
        """Refused: a variational fit has no chains."""
        raise ValueError("the inverse Wishart process is fitted variationally, and has no chains to export")

    def check_size(self, rows: int, inputs: int) -> None:
        whole_number("the number of training rows", rows, 1, MAX_ROWS)
        whole_number("the number of input columns", inputs, 1, MAX_INPUTS)
        whole_number("depth", self.depth, 1, MAX_DEPTH)
        whole_number("inducing", self.inducing, 1, MAX_INDUCING)
        whole_number("steps", self.steps, 1)
        choice("intervals", self.intervals, INTERVALS)
        _variational()

    def _learn(self, generator: np.random.Generator, progress: Progress | None) -> None:
        variational, x, y = _variational(), self._x, self._y
        chosen = generator.choice(len(y), min(int(self.inducing), len(y)), replace=False)
        uncertain = choice("intervals", self.intervals, INTERVALS) == "full"
        start = variational.initial(x, y, chosen, int(self.depth), uncertain)
        self._parameters = variational.fit(start, x, y, int(self.steps), generator, progress)
        self._seeds = generator.integers(2**63, size=KEPT_DRAWS)
        bounds = variational.bounds(self._parameters, x, y, _BOUND_DRAWS, generator)
        self.elbo_ = float(bounds.mean() - len(y) * np.log(self._y_units[1]))
        self.elbo_error_ = float(bounds.std(ddof=1) / math.sqrt(_BOUND_DRAWS))
        with np.errstate(over="ignore"):
            self.noise_var_ = np.exp(self._parameters["log_noise"]) * np.square(self._y_units[1])

    def _components(self, rows: Array) -> tuple[Array, Array]:
        parts = [_variational().moments(self._parameters, rows[part], self._seeds) for part in blocks(len(rows), 2000)]
        means, variances = np.concatenate(parts, axis=2)
        return means, variances

    def _noises(self) -> Array:
        return _variational().noises(self._parameters, self._seeds)


def _variational() -> ModuleType:
    try:
        import torch  # noqa: F401
    except ImportError:
        raise ImportError("the inverse Wishart process needs PyTorch: pip install 'spherenets[torch]'") from None
    from spherenets.bayes.regressors.wishart import variational

    return variational
