"""The chi-square divergence to second order, at each node of the flow, from pairs of draws.

With A = K^(-1/2) C K^(-1/2) - I and o outputs, chi^2 = (o / 2) |E A|^2 + |fourth cumulant|^2 / 24. The cumulant has a
term from Cov A, one from the output weights and one from the output bias. Their inner products are kept apart, since
they follow the width differently.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spherenets._support.threads import seeded_map
from spherenets._support.types import Array, Progress
from spherenets.distances.estimate.frame import Frame
from spherenets.distances.estimate.sources import Source
from spherenets.networks.laws import Law
from tensors.checks import reserve

GROUPS = 16  # of draws, for the jackknife
RING = 4  # draws at least, each paired with the next
_HELD = 400_000  # values of one batch
_NEURONS = 128  # of a draw, for the cumulant of the output weights
_SINGLE_FROM = 40  # directions; whitened matrices of this size are worth single precision


@dataclass(frozen=True)
class Terms:
    """The first axis holds the estimate from all groups, and then those that leave one out. The last is the node.

    `quartic` has the inner products of the three cumulants, and `radial` what each adds to the relative variance of
    Y^T D Y. `shifts` has those of the mean of the draws and of the shift that stays.
    """

    quartic: Array  # (1 + groups, 3, 3, nodes)
    radial: Array  # (1 + groups, 3, nodes)
    shifts: Array  # (1 + groups, 2, 2, nodes)
    parts: Array  # each hidden part's share of the first cumulant
    part_error: float  # the largest standard error of those
    staying_parts: Array  # each part's share of the shift that stays
    spread: float  # the variance of tr C over the square of tr K, in the draws
    jump: float  # the typical step of that ratio: its third cumulant over its variance
    drift: float  # how far the mean of that ratio is from 1, beyond five standard errors
    outside: float  # the share of tr C in directions that the limit lacks


class _Group(NamedTuple):
    quartic: Array
    radial: Array
    means: Array  # of A, and of the shift that stays
    parts: Array
    staying_parts: Array
    traces: Array  # (2, draws): of C, and of its part in the limit's directions


def kurtosis(law: Law) -> float:
    """E a^4 - 3."""
    if not law.is_light:
        return 3 * math.expm1(law.log_scale_moments(np.array([2.0]))[0])
    sizes, chances = law.sizes(8)
    return 0.0 if law.is_gaussian else float(chances @ sizes**4) - 3


def pair_cost(source: Source, frame: Frame) -> float:
    """Of one draw and its pair, in about nanoseconds."""
    (count, size), rows, neurons = frame.whitening.shape, source.output.fan_in, min(source.output.fan_in, _NEURONS)
    readouts = 0 if source.output.is_gaussian else neurons * (neurons + size) * (4 + size / 20)
    return source.cost + 2000 + rows * size * (4 + count / 12) + size**2 * (30 + size / 20) + readouts


def sampled_terms(
    source: Source, frame: Frame, draws: int, staying_budget: float, generator: np.random.Generator,
    progress: Progress | None,
) -> Terms:  # fmt: skip
    count, each = len(frame.whitening), max(draws // GROUPS, RING)
    batch = max(_HELD // (source.held + 4 * count**2), RING)
    reserve(f"the estimate at {count:,} points", 2 * RING * (source.held + 6 * count**2) + 2 * GROUPS * count**2)

    def group(_: int, rng: np.random.Generator) -> _Group:
        chances = frame.chances(source.output.width)
        nodes = np.searchsorted(np.cumsum(chances[:-1]), (np.arange(each) + rng.uniform()) / each)
        rings = np.array_split(nodes, max(each // batch, 1))
        quartic, radial, mean, parts, traces = zip(*(_ring(source, frame, own, rng) for own in rings), strict=True)
        means, weights = np.array([sum(mean) / each, 0 * mean[0]]), np.zeros(len(source.parts))
        if source.staying:
            staying, weights = source.staying(staying_budget / GROUPS, rng)
            means[1] = frame.whitening.T @ staying @ frame.whitening
        radials, by_part = np.sum(radial, axis=0) / each, np.sum(parts, axis=0)
        return _Group(sum(quartic) / each / chances, radials, means, by_part, weights, np.hstack(traces))

    groups = seeded_map(group, range(GROUPS), generator, progress)
    quartic, radial, means, parts, staying, traces = (np.array(field) for field in zip(*groups, strict=True))
    whole, inside = traces.swapaxes(0, 1).reshape(2, -1)
    gaps, shares = whole - whole.mean(), np.array([_as_shares(own) for own in _leaving_out(parts)])
    return Terms(
        _leaving_out(quartic),
        _leaving_out(radial),
        source.output.width / 2 * _between_groups(means, frame.decays),
        shares[0],
        math.sqrt((GROUPS - 1) * shares[1:].var(axis=0).max()),
        _as_shares(staying.sum(axis=0)),
        float(np.mean(gaps**2)),
        float(abs(np.mean(gaps**3)) / (np.mean(gaps**2) or 1)),
        float(abs(whole.mean() - 1) - 5 * math.sqrt(np.mean(gaps**2) / len(gaps))),
        float(np.mean(whole - inside)),
    )


def _ring(source: Source, frame: Frame, nodes: Array, rng: np.random.Generator) -> tuple[Array, ...]:
    """Sums over a batch, in which each draw is paired with the next, at its own node."""
    batch, outputs = source.draw(len(nodes), rng), source.output.width
    rows = batch.factors @ frame.whitening
    traces = np.array([_squares(batch.factors) @ frame.units, _squares(rows) @ frame.variances])
    rows = rows.astype(np.float32 if frame.size >= _SINGLE_FROM else float, copy=False)
    whitened = rows.mT @ rows - np.eye(frame.size, dtype=rows.dtype)
    live = int(np.count_nonzero(frame.decays[nodes.min()]))
    roots = np.sqrt(frame.decays[nodes, None, :live]).astype(rows.dtype)
    own, other = (a * roots * roots.mT for a in (whitened[:, :live, :live], np.roll(whitened[:, :live, :live], 1, 0)))
    product = own @ other
    along_both = outputs**2 / 8 * np.trace(product, axis1=1, axis2=2)
    values = np.zeros((3, 3, len(nodes)))
    values[0, 0] = along_both * np.trace(product, axis1=1, axis2=2) + outputs / 4 * _dots(product, product.mT)

    squares = frame.decays**2
    radial = np.zeros((3, len(squares)))
    radial[0] = outputs / 2 * np.sum((np.diagonal(whitened, axis1=1, axis2=2) @ squares.T) ** 2, axis=0)
    radial[0] += np.sum(squares @ np.einsum("nij,nij->ij", whitened, whitened) * squares, axis=1)
    kinds = _not_gaussian(source, rows, rng)
    for kind, (weight, vectors) in kinds.items():
        radial[kind] = weight / 2 * np.sum((vectors**2 @ squares.T) ** 2, axis=(0, 1))
        damped = np.roll(vectors[..., :live], 1, axis=0) * roots
        forms = np.einsum("nri,nri->nr", damped @ own, damped)
        values[0, kind] = values[kind, 0] = outputs / 8 * weight * np.sum(forms**2, axis=1)
        for second, (its_weight, its_vectors) in kinds.items():
            cosines = np.square(its_vectors[..., :live] * roots @ damped.mT)
            values[kind, second] = outputs / 24 * weight * its_weight * _dots(cosines, cosines)

    parts = np.ones(len(source.parts))
    if batch.along:
        # values[0, 0] is <own, gradient>, so each part of A claims its own inner product with the gradient.
        gradient = (along_both[:, None, None] * other + outputs / 4 * other @ product) * roots * roots.mT
        weights, back = (frame.weights / frame.chances(outputs))[nodes, None, None], frame.whitening[:, :live]
        parts = batch.along(back @ (weights * gradient) @ back.T)
    by_node = values @ (nodes[:, None] == np.arange(len(squares)))
    return by_node, radial / squares.sum(axis=1), whitened.sum(axis=0), parts, traces


def _squares(factors: Array) -> Array:
    return np.einsum("nri,nri->ni", factors, factors)


def _dots(first: Array, second: Array) -> Array:
    return np.einsum("nij,nij->n", first, second)


def _not_gaussian(source: Source, rows: Array, rng: np.random.Generator) -> dict[int, tuple[float, Array]]:
    """For the output weights (1) and bias (2): a weight c and vectors f, such that the cumulant is c sum f^4."""
    last, kinds = source.output, {}
    if not last.weights.is_gaussian:
        chosen = rng.permutation(last.fan_in)[:_NEURONS]
        kinds[1] = kurtosis(last.weights) * last.fan_in / len(chosen), rows[:, chosen]
    if not last.biases.is_gaussian:
        kinds[2] = kurtosis(last.biases), rows[:, -1:]
    return kinds


def _leaving_out(values: Array) -> Array:
    total = values.sum(axis=0)
    return np.concatenate([total[None] / GROUPS, (total - values) / (GROUPS - 1)])


def _between_groups(means: Array, decays: Array) -> Array:
    """tr(M D M' D) for means of different groups, which has no bias from their noise."""
    total, with_others = means.sum(axis=0, dtype=float), np.zeros((GROUPS, 2, 2, len(decays)))
    for group, own in enumerate(means):
        for first, second in np.ndindex(2, 2):
            product = own[first] * (total[second] - own[second])
            with_others[group, first, second] = np.sum(decays @ product * decays, axis=1)
    pairs = with_others.sum(axis=0)
    without = pairs - with_others - with_others.swapaxes(1, 2)
    return np.concatenate([pairs[None] / (GROUPS * (GROUPS - 1)), without / ((GROUPS - 1) * (GROUPS - 2))])


def _as_shares(parts: Array) -> Array:
    """None is negative in the mean, so one that comes out so is noise."""
    kept = np.nan_to_num(parts).clip(min=0)
    return kept / kept.sum() if kept.any() else np.full(len(parts), 1 / len(parts))
