"""What the regressors share as scikit-learn estimators: the fit's units, and predictions."""

import copy
import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from spherenets import __version__
from spherenets._support.checks import real_number
from spherenets._support.threads import blocks, serial_blas
from spherenets._support.types import Array, Progress
from spherenets.bayes.posterior.predictive import Predictive
from spherenets.bayes.regressors.copies import originals
from tensors.checks import as_generator, finite_array, unmasked

KEPT_DRAWS = 120  # predictions mix this many, evenly spaced
INTERVALS = ("full", "plug-in")  # the second takes a baseline's fitted parameters for known
_BLOCK = 10_000  # rows that are predicted at a time
_PICKLE_FORMAT = 3  # earlier pickles carry no number


class MixtureRegressor(RegressorMixin, BaseEstimator):
    """A regressor whose predictive law is an even mixture of Gaussians."""

    standardize: bool
    random_state: Any

    def fit(self, X: Any, y: Any, progress: Progress | None = None) -> Self:
        """Learn from the rows of `X`, which all weigh the same. `progress` is called with (done, total) meanwhile.

        A fit that fails or is interrupted leaves the estimator as it was.
        """
        if progress is not None and not callable(progress):
            raise ValueError("fit takes no sample weights: its third argument is progress, a function of (done, total)")
        trial = copy.copy(self)
        trial._fit(X, y, progress)  # noqa: SLF001
        self.__dict__ = trial.__dict__
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The predictive median, since a mean need not exist.

        With `return_std`, also the standard deviation of a new observation over the kept draws, noise included.
        """
        if not return_std:
            return self.predict_quantiles(X, 0.5)
        median, deviation = self._by_row(self._rows(X), lambda law, _: np.c_[law.quantile(0.5), law.std]).T
        return self._y_units[0] + self._y_units[1] * median, self._y_units[1] * deviation

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R^2 of the predictive median."""
        return float(super().score(X, unmasked("y", y), unmasked("sample_weight", sample_weight)))

    def predict_quantiles(self, X: Any, quantiles: Any, *, noise: bool = True) -> Array:
        """Quantiles of a new observation, or with `noise=False` of the noise-free function.

        The shape is (rows,) for one probability, and (rows, quantiles) for a list.
        """
        levels = [real_number("a quantile", level, 1e-12, 1 - 1e-12) for level in np.ravel(quantiles)]
        found = self._by_row(self._rows(X), lambda law, _: np.column_stack([*map(law.quantile, levels)]), noise)
        return self._y_units[0] + self._y_units[1] * found.reshape(len(found), *np.shape(quantiles))

    def predict_interval(self, X: Any, coverage: float = 0.9, *, noise: bool = True) -> Array:
        """The central interval (low, high) for a new observation, or with `noise=False` for the noise-free function."""
        coverage = real_number("coverage", coverage, 1e-9, 1 - 1e-9)
        return self.predict_quantiles(X, [(1 - coverage) / 2, (1 + coverage) / 2], noise=noise)

    def log_predictive_density(self, X: Any, y: Any) -> Array:
        """log p(y_i | x_i, data) for each row, in the original units."""
        rows, targets = self._rows(X), (finite_array("y", y, "rows") - self._y_units[0]) / self._y_units[1]
        if len(rows) != len(targets):
            raise ValueError(f"X has {len(rows)} rows, but y has {len(targets)}")

        def density(law: Predictive, chosen: Array) -> Array:
            logs = -((targets[chosen] - law.means) ** 2 / law.variances + np.log(2 * np.pi * law.variances)) / 2
            return special.logsumexp(logs, axis=0, b=law.weights[:, None])

        return self._by_row(rows, density) - np.log(self._y_units[1])

    @property
    def used_inputs_(self) -> Array:
        """For each column of X, whether the fit uses it. Standardising leaves out the constant ones."""
        return self._used

    def check_size(self, rows: int, inputs: int) -> None:
        """Raise now what `fit` would raise for these arguments on a table of this size."""
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"format_version": _PICKLE_FORMAT, "spherenets": __version__}

    def __setstate__(self, state: dict[str, Any]) -> None:
        version, release = state.pop("format_version", 1), state.pop("spherenets", None)
        if version > _PICKLE_FORMAT:
            raise ValueError(f"spherenets {release} pickled this regressor in the newer format {version}; upgrade")
        super().__setstate__(state)

    def _fit(self, X: Any, y: Any, progress: Progress | None) -> None:
        """It binds new values, and changes none in place, since a shallow copy shares them with the last fit."""
        x, y = validate_data(self, unmasked("X", X), unmasked("y", y), dtype=np.float64, y_numeric=True)
        self.check_size(*x.shape)
        y = finite_array("y", y, "rows")
        kept = np.unique(originals(x, y))
        self._sources = kept[np.lexsort([y[kept], *x[kept].T[::-1]])]  # sorted, so that the order given has no effect
        x, y = x[self._sources], y[self._sources]
        self._x_units, self._y_units = _units(x, self.standardize), _units(y, self.standardize)
        self._used = np.isfinite(self._x_units[1])
        self._used[0] |= not self._used.any()
        self._x, self._y = self._inputs(x), (y - self._y_units[0]) / self._y_units[1]
        if self._y_units[1] == np.inf:  # a constant target has no spread to measure by
            self._y_units = (self._y_units[0], 1e-6 * (abs(y[0]) or 1))
            message = "The target takes a single value, so the intervals have no scale: do not rely on their length."
            warnings.warn(message, stacklevel=3)
        seed = self.random_state
        generator = as_generator(
            seed.randint(2**31) if isinstance(seed, np.random.RandomState) else seed, "random_state"
        )
        self.rhat_: dict[str, Array] = {}
        self.ess_: dict[str, Array] = {}
        self.acceptance_ = np.empty((0, 0))
        with serial_blas():
            self._learn(generator, progress)

    def _learn(self, generator: np.random.Generator, progress: Progress | None) -> None:
        raise NotImplementedError

    def _components(self, rows: Array) -> tuple[Array, Array]:
        """Means and variances of the function in standard units, with a row for each kept draw."""
        raise NotImplementedError

    def _noises(self) -> Array:
        """The noise variance of each kept draw, in standard units."""
        raise NotImplementedError

    def _inputs(self, x: Array) -> Array:
        return np.ascontiguousarray(((x - self._x_units[0]) / self._x_units[1])[:, self._used])

    def _rows(self, X: Any) -> Array:
        check_is_fitted(self)
        return self._inputs(validate_data(self, unmasked("X", X), dtype=np.float64, reset=False))

    def _by_row(self, rows: Array, summary: Callable[[Predictive, Array], Array], noise: bool = True) -> Array:
        """Rows are taken in sorted order, so that not even rounding depends on the order given."""
        order, found = np.lexsort(rows.T), []
        for part in blocks(len(rows), _BLOCK):
            distinct, which = np.unique(rows[order[part]], axis=0, return_inverse=True)
            with serial_blas(), np.errstate(over="ignore", invalid="ignore"):
                means, variances = (values[:, which.ravel()] for values in self._components(distinct))
            if noise:
                variances += self._noises()[:, None]
            if not np.isfinite(means + variances).all():
                raise ValueError("the kernel overflows at a row of X that lies far outside the training data")
            found.append(summary(Predictive(means, variances, np.full(len(means), 1 / len(means))), order[part]))
        return np.concatenate(found)[np.argsort(order)]


def _units(values: Array, standardize: bool) -> tuple[Any, Any]:
    """The mean and the standard deviation of each column. A constant one gets an infinite unit."""
    if not standardize:
        return np.zeros(values.shape[1:]), np.ones(values.shape[1:])
    size = np.maximum(np.abs(values).max(axis=0), 1e-300)  # squares of the values themselves might overflow
    scaled = values / size
    constant = np.ptp(scaled, axis=0) < 1e-15
    return np.where(constant, values[0], scaled.mean(axis=0) * size), np.where(
        constant, np.inf, scaled.std(axis=0) * size
    )
