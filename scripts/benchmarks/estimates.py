"""The estimate: its speed, its accuracy where the truth is known, and its shares against widening."""

import time

import numpy as np
from known_distances import known_distances
from papers.digits import standardised_digits

import spherenets as sn
from spherenets.networks.domains import Points

_DIGITS = ((10, [256] * 2), (80, [40] * 2), (200, [256] * 2), (500, [256] * 3))
_LINEAR = ((128, [64]), (512, [256]), (128, [64] * 3), (500, [256] * 3))


def estimates() -> None:
    digits = np.array(standardised_digits(500))
    sn.estimate(sn.DeepNetwork("relu", [8, 8]), digits[:2], effort=0.1, rng=0)  # it compiles
    for rows, widths in _DIGITS:
        start = time.process_time()
        found = sn.estimate(sn.DeepNetwork("relu", widths), digits[:rows], rng=0)
        error, seconds = found.standard_error / found.value, time.process_time() - start
        print(f"{rows} digits, {widths}: {found.relative:.3g} +- {error:.1%}, {seconds:.1f} CPU seconds")
    _against_known()
    for rows, widths in _LINEAR:
        found = sn.estimate(sn.DeepNetwork("t", widths, 1, 0, first_layer="unscaled"), np.eye(rows), rng=0)
        ratios = np.array([found.value, found.standard_error, found.leading]) / _linear_distance(rows, widths)
        print(f"linear, {rows} rows, {widths}: estimate, its error and leading term over the truth: {ratios.round(2)}")
    for activation in ("relu", "tanh"):
        _against_widening(activation, digits[:10])
    runs = [sn.estimate(sn.DeepNetwork("relu", [256] * 2), digits[:10], effort=0.2, rng=seed) for seed in range(100)]
    values, errors = np.array([(found.value, found.standard_error) for found in runs]).T
    print(f"over 100 seeds, the spread is {values.std(ddof=1) / np.sqrt(np.mean(errors**2)):.2f} standard errors")


def _against_known() -> None:
    ratios: dict[str, list[float | None]] = {}
    for metric, problem, low, high in known_distances().values():
        if metric.domain is Points and not isinstance(problem.network, sn.Trained):
            found = sn.estimate(problem.network, problem.domain.rows, metric.key, rng=0)  # type: ignore[union-attr]
            ratios.setdefault(metric.name, []).append(2 * found.value / (low + high) if found.reliable else None)
    for name, own in ratios.items():
        kept = [ratio for ratio in own if ratio is not None]
        print(f"{name}: {len(kept)} of {len(own)} are reliable, at {min(kept):.2f} .. {max(kept):.2f} of the truth")


def _linear_distance(rows: int, widths: list[int]) -> float:
    """At orthonormal rows it is a scale mixture, so W_2 is that between the norms. Here they are sorted samples."""
    rng, size = np.random.default_rng(0), 2_000_000
    own = rng.chisquare(rows, size) * np.prod([rng.chisquare(width, size) / width for width in widths], axis=0)
    return float(np.sqrt(np.mean((np.sort(own) ** 0.5 - np.sort(rng.chisquare(rows, size)) ** 0.5) ** 2)))


def _against_widening(activation: str, points: np.ndarray) -> None:
    def at(widths: np.ndarray) -> sn.Estimate:
        return sn.estimate(sn.DeepNetwork(activation, widths), points, effort=3, rng=0)

    found = at(widths := np.array([128, 64, 128]))
    gains = [(1 - at(widths * (1 + 3 * one)).leading / found.leading) / 0.75 for one in np.eye(3, dtype=int)]
    print(f"{activation}: shares {np.round(found.by_layer[:-1], 2)}, by widening four times {np.round(gains, 2)}")
