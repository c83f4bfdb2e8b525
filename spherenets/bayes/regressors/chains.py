"""What the regressors share that draw from their posterior: chains, their diagnostics, and the draws for ArviZ."""

import threading
import warnings
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from spherenets._support.threads import seeded_map
from spherenets._support.types import Array, Progress
from spherenets.bayes.regressors.estimator import KEPT_DRAWS, MixtureRegressor
from spherenets.io.output import header
from tensors.checks import reserve, whole_number

_WORST_RHAT = 1.05
_FEWEST_FOR_RHAT = 4  # draws of a chain; a single chain is halved into two
_DRAWS_FORMAT = 1


class ChainRegressor(MixtureRegressor):
    """A regressor whose Gaussians belong to the states of Markov chains."""

    chains: int
    draws_: dict[str, Array]

    def to_datatree(self) -> Any:
        """The draws as an `xarray.DataTree`. ArviZ opens it, and the file that its `to_netcdf` writes.

        Its `log_likelihood`, for ArviZ's `loo`, is log p(y_i | the other rows, draw) at each row that is no copy.
        """
        import xarray

        check_is_fitted(self)
        axes = {"input_scale": ("input",), "length_scale": ("input",), "layer_scale": ("layer",)}
        posterior = xarray.Dataset({k: (("chain", "draw", *axes.get(k, ())), v) for k, v in self.draws_.items()})
        labels: dict[Any, Any] = {axis: np.arange(size) for axis, size in posterior.sizes.items()}
        if "input" in labels and hasattr(self, "feature_names_in_"):
            labels["input"] = self.feature_names_in_[self._used].astype(str)
        attributes = header("draws", _DRAWS_FORMAT)
        groups = {"/": xarray.Dataset(attrs=attributes), "posterior": posterior.assign_coords(labels)}
        draws = {axis: labels[axis] for axis in ("chain", "draw")}
        if self.acceptance_.size:
            groups["sample_stats"] = xarray.Dataset({"acceptance_rate": (tuple(draws), self.acceptance_)}, draws)
        if hasattr(self, "_sources"):  # pickles of earlier releases hold neither the rows' order nor every state
            order, (centre, unit) = np.argsort(self._sources), self._y_units
            rows, logs = {"row": self._sources[order]}, self._left_out()[..., order] - np.log(unit)
            groups["log_likelihood"] = xarray.Dataset({"y": ((*draws, "row"), logs)}, draws | rows)
            groups["observed_data"] = xarray.Dataset({"y": ("row", centre + unit * self._y[order])}, rows)
        return xarray.DataTree.from_dict(groups)

    def _left_out(self) -> Array:
        """`left_out` for every draw, in standard units, of shape (chains, draws, rows)."""
        raise NotImplementedError

    def _run_chains(
        self, start: Callable[[int, np.random.Generator], Iterator[tuple[Array, float]]], warmup: int, draws: int,
        generator: np.random.Generator, progress: Progress | None,
    ) -> Array:  # fmt: skip
        """States of shape (chains, draws, parameters)."""
        done, caller, stopped = [0] * self.chains, threading.current_thread(), threading.Event()

        def run(chain: int, rng: np.random.Generator) -> list[tuple[Array, float]]:
            steps = []
            try:
                for step in islice(start(chain, rng), warmup + draws):
                    done[chain] += 1
                    steps += [step] * (done[chain] > warmup)
                    if stopped.is_set():
                        break
                    if progress and threading.current_thread() is caller:
                        progress(sum(done), self.chains * (warmup + draws))
            except BaseException:
                stopped.set()  # an interrupt must not wait for the other chains
                raise
            return steps

        chains = seeded_map(run, range(self.chains), generator)
        self.acceptance_ = np.array([[chance for _, chance in chain] for chain in chains])
        return np.array([[state for state, _ in chain] for chain in chains])

    def _lengths(self, warmup: Any, draws: Any, parameters: int) -> tuple[int, int]:
        lengths = whole_number("warmup", warmup, 0), whole_number("draws", draws, 4)
        reserve(f"{draws:,} draws", 3 * whole_number("chains", self.chains, 1, 256) * draws * (parameters + 30))
        return lengths

    def _record(self, draws: dict[str, Array], checked: list[str]) -> None:
        """Set `draws_` from draws in standard units. They are checked first, since the target's units may overflow."""
        if checked:
            self._diagnose({name: draws[name] for name in checked})
        with np.errstate(over="ignore"):
            unit = np.square(self._y_units[1])
            self.draws_ = {name: values * unit if name.endswith("_var") else values for name, values in draws.items()}

    def _diagnose(self, draws: dict[str, Array]) -> None:
        for name, found in draws.items():
            values = np.moveaxis(found, (0, 1), (-2, -1))
            self.rhat_[name], self.ess_[name] = _rhat(values), _effective_size(values)
        worst = max(draws, key=lambda name: self.rhat_[name].max())
        if np.isnan(rhat := self.rhat_[worst].max()):
            message = f"One chain needs {2 * _FEWEST_FOR_RHAT} draws for an R-hat, so convergence is not checked."
            warnings.warn(message, ConvergenceWarning, stacklevel=6)
        elif rhat > _WORST_RHAT:
            parts = "chains" if self.chains > 1 else "chain's halves"
            message = f"The {parts} disagree: R-hat is {rhat:.2f} for {worst}. Raise warmup and draws."
            warnings.warn(message, ConvergenceWarning, stacklevel=6)


def left_out(solved: Array, precisions: Array) -> Array:
    """log p(y_i | the other rows) = (log(c_i / 2 pi) - g_i^2 / c_i) / 2, for y ~ N(0, C), g = C^-1 y, c = diag C^-1."""
    return (np.log(precisions / (2 * np.pi)) - solved**2 / precisions) / 2


def disagree(draws: Array) -> bool:
    """Whether chains of shape (chains, draws, parameters) would get the warning."""
    return bool(_rhat(np.moveaxis(draws, 2, 0)).max() > _WORST_RHAT)


def thinned(states: Array) -> Array:
    flat = states.reshape(-1, states.shape[-1])
    return flat[np.linspace(0, len(flat) - 1, min(KEPT_DRAWS, len(flat))).astype(int)]


def _rhat(values: Array) -> Array:
    """Of shape (..., chains, draws). It is infinite if nothing moved, and NaN if the draws are too few."""
    from arviz_stats.base import array_stats

    if values.shape[-2] == 1:
        values = np.concatenate(np.split(values[..., values.shape[-1] % 2 :], 2, -1), -2)
    if values.shape[-1] < _FEWEST_FOR_RHAT:
        return np.full(values.shape[:-2], np.nan)
    with np.errstate(all="ignore"):
        return np.nan_to_num(array_stats.rhat(values), nan=np.inf, posinf=np.inf)


def _effective_size(values: Array) -> Array:
    """ArviZ takes equal draws for independent ones. If a chain never moved, each value counts once at most."""
    from arviz_stats.base import array_stats

    ordered = np.sort(values.reshape(*values.shape[:-2], -1))
    distinct = 1 + np.count_nonzero(np.diff(ordered), axis=-1)
    with np.errstate(all="ignore"):
        sizes = array_stats.ess(values)
    return np.where(np.any(np.ptp(values, axis=-1) == 0, axis=-1), np.fmin(sizes, distinct), sizes)
