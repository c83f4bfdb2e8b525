"""The degrees on the path, as blocks: the first ones singly, and the others in bands that each act as one degree."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from spherenets._support.types import Array
from spherenets.distances.l2.second_order.fields import fields_of
from spherenets.distances.l2.stein import gradients, potential_fields
from spherenets.networks.two_layer.harmonics.power_law import Runs, follows_power_law, runs_beyond
from spherenets.networks.two_layer.harmonics.spectrum import Rule, Spectrum
from spherenets.networks.two_layer.neuron import Neuron
from spherenets.sphere.gegenbauer import laplace_eigenvalues

_SINGLES, _SINGLES_WITH_MANY_NODES, _MANY_NODES = 36, 16, 4000
_BAND_RATIO = 1.25
_LEAST_VARIANCE = 1e-26  # of a degree, beside the total; rounding leaves a smaller one few digits
_MOST_HARMONICS = 1e20  # of a degree; no width gains from one with more


class Layout(NamedTuple):
    """Which degrees travel, and in which blocks. Variances are shares of the total."""

    runs: Runs
    starts: Array  # the first run of each block, and then the number of runs
    singles: int
    left_out: Array  # the variance outside the first 0, 1, .. blocks, without the mean's and that beyond the spectrum
    smooth: bool  # whether the profiles' gradients are known
    weights: Array  # o_l on each run, which the runs' variances include


class Blocks(NamedTuple):
    """Profiles at the nodes of one rule, over the network's deviation. For a band they are envelopes."""

    first: Array
    last: Array
    variances: Array  # lam_l, or a band's harmonic mean
    crowding: Array  # at least sum_l w_l^2 / N_l, for any shares w that its degrees have of the envelope
    values: Array  # C_l
    gradients: Array  # of C_l, with the state's coordinates first; a band has its norm in the first
    turning: Array  # C_l^2 mu_l / (n - 1)
    along_state: Array  # the field that gives a single degree's row of the Stein kernel, with sign readouts,
    along_sphere: Array  # and its part that multiplies the gradient of the harmonic
    diagonal: Array  # the part of degree 0 of the block (l, l), over V_l^(1/2), for each run


@lru_cache(maxsize=32)
def layout_of(neuron: Neuron, spectrum: Spectrum, tilt: float = 0.0) -> Layout:
    """With a `tilt`, the path is measured in the norm with the weights o_l = lam_l^(-tilt)."""
    low, high = (limit / spectrum.total for limit in spectrum.variance_range)
    # What the coarse rule alone misses shows in the difference of the two.
    smooth = not spectrum.fine.facts.roughness and _resolves_slopes(neuron, spectrum.fine)
    if neuron.readout.is_sign:  # the mean travels separately
        low[0], high[0] = np.array(spectrum.centred_range) * [smooth, 1] / spectrum.total
    degrees, logs = np.arange(spectrum.degree + 1.0), spectrum.log_counts
    runs, rest = Runs(degrees, degrees, np.ones(len(degrees)), low, high, logs, logs), 0.0
    kept = (low > _LEAST_VARIANCE) & (low > high / 2)
    if follows_power_law(spectrum):
        more, rest = runs_beyond(spectrum)
        more = more._replace(low=more.low / spectrum.total, high=more.high / spectrum.total)
        runs = Runs(*map(np.concatenate, zip(runs, more, strict=True)))
        kept = np.append(kept, more.low * more.first > _LEAST_VARIANCE * 1e-4)
    kept &= runs.log_most < math.log(_MOST_HARMONICS)
    rest, runs = rest / spectrum.total + runs.lengths[~kept] @ runs.high[~kept], runs.at(kept)

    most = _SINGLES if len(spectrum.fine.weights) < _MANY_NODES else _SINGLES_WITH_MANY_NODES
    singles = min(most, int(np.sum(runs.last <= spectrum.degree)))
    bands = np.floor(np.log(runs.first[singles:]) / math.log(_BAND_RATIO))
    starts = np.append(np.arange(singles), singles + np.flatnonzero(np.diff(bands, prepend=-1, append=-1)))
    starts = np.union1d(starts, [len(runs.first)]).astype(int)
    outside = np.append(np.cumsum((runs.lengths * runs.high)[::-1])[::-1], 0)
    weights = np.maximum.accumulate(runs.least_sizes[::-1])[::-1] ** (-2 * tilt)
    runs = runs._replace(low=runs.low * weights, high=runs.high * weights)
    return Layout(runs, starts, singles, rest + outside[starts], smooth, weights)


def _resolves_slopes(neuron: Neuron, rule: Rule) -> bool:
    """Whether quadrature sees all of the slope: E (b . f) = E d_b f, and likewise in r, for each profile f."""
    found, scores = gradients(rule), []
    if neuron.weights.is_gaussian:  # with the factor r, which removes the score's pole
        radii = rule.radii * neuron.deviation
        scores.append((radii**2 - rule.dim, radii))
    if rule.biases is not None:
        scores.append((rule.biases * neuron.deviation / math.sqrt(neuron.bias_var), np.ones(1)))
    gaps = [
        (rule.weights * score) @ rule.values - (rule.weights * factor) @ slope
        for (score, factor), slope in zip(scores, found, strict=True)
    ]
    return bool(np.abs(gaps).max(initial=0) <= math.sqrt(rule.dim) * rule.slope_tolerance)


def blocks_of(neuron: Neuron, spectrum: Spectrum, rule: Rule, layout: Layout, count: int) -> Blocks:
    """The first `count` blocks."""
    dim, roots = rule.dim, np.sqrt(layout.weights[: layout.starts[count], None] / spectrum.total)
    runs, starts, singles = layout.runs.at(slice(layout.starts[count])), layout.starts[:count], layout.singles
    values, slopes = _profiles(spectrum, rule, runs, roots, layout.smooth)
    least, amounts = runs.low * np.exp(-runs.log_most), runs.lengths * runs.high
    totals = np.add.reduceat(amounts, starts)
    variances = totals / np.add.reduceat(amounts / least, starts)

    def envelope(squares: Array) -> Array:
        plain, weighted = (np.add.reduceat(squares * w[:, None], starts) for w in (runs.lengths, runs.lengths / least))
        return np.maximum(plain, weighted * variances[:, None])

    crowding = np.exp(-runs.log_fewest[starts])
    if neuron.has_one_profile:
        crowding = np.minimum(crowding, np.maximum.reduceat(runs.high * np.exp(-runs.log_fewest), starts) / totals)
    sizes, steepness = np.sqrt(envelope(values**2)), np.zeros((len(slopes), count, len(rule.weights)))
    steepness[:1] = np.sqrt(envelope(np.sum(slopes**2, axis=0)))
    sizes[:singles], steepness[:, :singles] = values[:singles], slopes[:, :singles]

    mu = laplace_eigenvalues(dim, runs.last)[:, None]
    along_state, along_sphere = np.zeros_like(slopes[:, :singles]), values[:singles] / mu[:singles].clip(min=1)
    diagonal = values**2
    if neuron.readout.is_sign:
        if layout.smooth and neuron.weights.is_gaussian:
            degrees = runs.first[:singles].astype(int)
            along_state, along_sphere = (
                np.swapaxes(x[..., degrees], -1, -2) * roots[:singles] for x in potential_fields(rule)
            )
        elif layout.smooth:
            flowing = 1 / (1 + 0.6 * mu[:singles] / dim)  # of what varies with the bias; any share is valid
            along_state = flowing * fields_of(rule, values[:singles])
            along_sphere = along_sphere - flowing * (along_sphere - (along_sphere @ rule.weights)[:, None])
        diagonal[:singles] = np.sum(along_state * slopes[:, :singles], axis=0)
        diagonal[:singles] += along_sphere * (values * mu)[:singles]
    diagonal *= np.sqrt(runs.lengths / np.where(runs.last <= spectrum.degree, runs.low, runs.high))[:, None]
    ends, turning = np.maximum.reduceat(runs.last, starts), envelope(values**2 * mu / (dim - 1))
    return Blocks(
        runs.first[starts], ends, variances, crowding, sizes, steepness, turning, along_state, along_sphere, diagonal
    )


def _profiles(spectrum: Spectrum, rule: Rule, runs: Runs, roots: Array, smooth: bool) -> tuple[Array, Array]:
    """C_l and its gradient, for each run. Beyond the computed degrees they are those of r^p, at the largest V_l."""
    computed = runs.last <= spectrum.degree
    degrees, roots = runs.first[computed].astype(int), roots[computed]
    values = rule.values[:, degrees].T * roots
    slopes = np.swapaxes(gradients(rule)[..., degrees], 1, 2) * roots if smooth else np.empty((0, *values.shape))
    if computed.all():
        return values, slopes
    power = rule.facts.homogeneity or 0.0
    shape = (rule.radii / math.sqrt(rule.dim)) ** power
    more = np.outer(np.sqrt(runs.high[~computed]), shape / math.sqrt(rule.weights @ shape**2))
    more_slopes = (more * power / rule.radii)[None][: len(slopes)]
    return np.vstack([values, more]), np.concatenate([slopes, more_slopes], axis=1)
