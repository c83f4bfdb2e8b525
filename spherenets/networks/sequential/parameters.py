"""Tests of a module's parameters against independent draws of a law.

Each overstates the chance that honest draws look as odd, and leaves room for the rounding of their type.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from spherenets._support.types import Array
from spherenets.networks.laws import Law
from spherenets.networks.layers import Layer

FALSE_ALARM = 1e-5  # for a whole module
_TESTS = 10  # at most, of each block
_NORMALS = np.linspace(0, 8, 1601)  # their images tabulate a law's distribution function
_TABLE_ERROR = 1e-5
_SINGLE = 2.0**-23
_MOST_VECTORS, _MOST_ENTRIES = 1024, 2048  # of which all products are taken


class Misfit(NamedTuple):
    """It is `by_design` if it shows how the module was initialised: training would not have made it."""

    cause: str
    by_design: bool = False


class Block:
    """The weights or the biases of one layer, as a matrix. `epsilon` is their relative rounding."""

    def __init__(self, kind: str, index: int, tensor: Any, epsilon: float) -> None:
        self.kind, self.index, self.epsilon = kind, index, epsilon
        self.label = f"the {kind} of Linear layer {index + 1}"
        self.values: Array = np.atleast_2d(tensor.detach().cpu().double().numpy())

    @cached_property
    def sizes(self) -> Array:
        return np.sort(np.abs(self.values), axis=None)

    def law_in(self, layers: Sequence[Layer]) -> tuple[Law, float]:
        """And its deviation."""
        layer = layers[self.index]
        if self.kind == "weights":
            return layer.weights, math.sqrt(layer.gain / layer.fan_in)
        return layer.biases, math.sqrt(layer.bias_var)


def blocks_of(linears: Sequence[Any]) -> list[Block]:
    import torch

    tensors = [
        (kind, index, tensor)
        for index, layer in enumerate(linears)
        for kind, tensor in (("weights", layer.weight), ("biases", layer.bias))
        if tensor is not None
    ]
    # The values tell how coarse they are, and their type does not: a module may have been widened since.
    coarse = (torch.bfloat16, torch.float16)
    exact = [kind for kind in coarse if all(torch.equal(x.to(kind).to(x.dtype), x) for *_, x in tensors)]
    least = torch.finfo(exact[0]).eps if exact else _SINGLE
    return [Block(kind, index, x, max(least, torch.finfo(x.dtype).eps)) for kind, index, x in tensors]


def misfits_of_law(blocks: Sequence[Block], layers: Sequence[Layer]) -> Iterator[Misfit]:
    """One for each block whose entries do not have the law that `layers` give it."""
    for block in blocks:
        law, deviation = block.law_in(layers)
        if not deviation:
            if block.values.any():
                yield Misfit(f"{block.label} are not zero")
        elif not block.values.any():
            yield Misfit(f"{block.label} are zero", by_design=True)
        elif not _chance_of_law(block, law, deviation) >= _risk(blocks):
            with np.errstate(over="ignore"):
                size = math.sqrt(np.mean(block.sizes**2))
            seen = f"they have root mean square {size:.3g}, and reach {block.sizes[-1]:.3g}"
            yield Misfit(f"{block.label} are not {law.adjective} of deviation {deviation:.3g} ({seen})")


def misfits_of_independence(blocks: Sequence[Block], layers: Sequence[Layer]) -> Iterator[Misfit]:
    """Zeros, repeats and patterns, which no law of independent draws with a density makes."""
    risk = _risk(blocks)
    drawn = [block for block in blocks if block.law_in(layers)[1] and 0 < block.sizes[-1] < math.inf]
    smooth = [block for block in drawn if not block.law_in(layers)[0].is_sign]
    for block in smooth:
        yield from _repeats(block, risk)
        if _chance_of_orthogonality(block) < risk:
            yield Misfit(f"{block.label} are orthogonal", by_design=True)
    yield from _copies(smooth, risk)
    for block in drawn:
        for name, vectors in (("rows", block.values), ("columns", block.values.T)):
            own = vectors[:_MOST_VECTORS, :_MOST_ENTRIES]
            if _closest_pair(own, np.arange(len(own)))[0] < risk:
                yield Misfit(f"two {name} of {block.label} are correlated")
    # A copy, a transpose or a second draw from one seed starts with the same entries, up to a factor.
    starts = [side.flat[:_MOST_ENTRIES] for block in drawn[:_MOST_VECTORS] for side in (block.values, block.values.T)]
    if starts:
        padded = np.array([np.pad(start, (0, _MOST_ENTRIES - len(start))) for start in starts])
        chance, one, other = _closest_pair(padded, np.arange(len(padded)) // 2)
        if chance < risk:
            yield Misfit(f"{drawn[one // 2].label} and {drawn[other // 2].label} are correlated")


def _risk(blocks: Sequence[Block]) -> float:
    return FALSE_ALARM / (_TESTS * len(blocks))


def _atom(block: Block) -> float:
    """At least the chance that a draw has one given size."""
    return 2 * block.epsilon


def _chance_of_law(block: Block, law: Law, deviation: float) -> float:
    """By the largest size, from both sides, and by the inequality of Dvoretzky, Kiefer and Wolfowitz."""
    sizes, count, room = block.sizes / deviation, len(block.sizes), 1 + 2 * block.epsilon
    if not np.isfinite(sizes[-1]):
        return 0.0
    places, beyond = law.from_normals(_NORMALS), 2 * special.ndtr(-_NORMALS)
    least, most = (np.interp(sizes * factor, places, beyond, left=1.0) for factor in (room, 1 / room))
    below = np.arange(count + 1) / count
    gap = max(np.max(below[1:] - (1 - least)), np.max(1 - most - below[:-1]))
    # The signs are fair coins, whatever the law.
    lean = abs(np.sign(block.values).mean())
    gaps = np.maximum(np.array([gap, lean / 2]) - block.epsilon - _TABLE_ERROR, 0)
    return min(count * most[-1], (1 - least[-1]) ** count, 4 * math.exp(-2 * count * gaps.max() ** 2))


def _repeats(block: Block, risk: float) -> Iterator[Misfit]:
    """Each of n vectors of length k has the sizes of an earlier one with a chance of at most n atom^k."""
    sizes, count, atom = np.abs(block.values), block.values.size, _atom(block)
    is_round = block.epsilon <= _SINGLE and np.float32(f"{sizes.max():.0e}") == np.float32(sizes.max())
    if np.ptp(block.values) == 0 and (is_round or atom ** (count - 1) < risk):
        yield Misfit(f"{block.label} are all {block.values.flat[0]:.6g}", by_design=True)
    elif stats.binom.sf((zeros := count - np.count_nonzero(sizes)) - 1, count, atom) < risk:
        yield Misfit(f"{zeros:,} of {block.label} are exactly zero")
    repeated = np.count_nonzero(np.diff(block.sizes) == 0)
    if stats.binom.sf(repeated - 1, count, min(1, count * atom)) < risk:
        yield Misfit(f"{repeated:,} of {block.label} repeat another")
    for name, vectors in (("rows", sizes), ("columns", sizes.T)):
        number, length = (vectors := vectors[vectors.any(axis=1)]).shape
        repeated = number - len({vector.tobytes() for vector in vectors})
        if length > 1 and stats.binom.sf(repeated - 1, number, min(1, number * atom**length)) < risk:
            yield Misfit(f"{repeated:,} {name} of {block.label} repeat another")


def _copies(blocks: Sequence[Block], risk: float) -> Iterator[Misfit]:
    for one, other in combinations(blocks, 2):
        if (count := one.values.size) == other.values.size and len(blocks) * _atom(one) ** count < risk:
            sides = (np.abs(side).ravel() for side in (other.values, other.values.T))
            if one.sizes[-1] == other.sizes[-1] and any((np.abs(one.values).ravel() == x).all() for x in sides):
                yield Misfit(f"{other.label} are a copy of {one.label}", by_design=True)
    if blocks:
        sizes = np.concatenate([block.sizes[block.sizes > 0] for block in blocks])
        repeated, atom = len(sizes) - len(np.unique(sizes)), max(map(_atom, blocks))
        if stats.binom.sf(repeated - 1, len(sizes), min(1, len(sizes) * atom)) < risk:
            yield Misfit(f"{repeated:,} of the module's parameters repeat another")


def _chance_of_orthogonality(block: Block) -> float:
    """The k vectors on the shorter side, of length n, have k (k + 1) / 2 - 1 products that are free to vary.

    Each varies by about n^(-1/2) of a squared norm, so its chance to lie within d of a given place is taken as
    4 d n^(1/2), which is about four times too much.
    """
    vectors = (block.values if len(block.values) <= len(block.values.T) else block.values.T)[:64] / block.sizes[-1]
    count, length = vectors.shape
    gram = vectors @ vectors.T
    if not gram.any():
        return 1.0
    spread = np.abs(gram / np.diag(gram).mean() - np.eye(count)).max() * math.sqrt(length)
    return min(1.0, 4 * max(spread, block.epsilon)) ** (count * (count + 1) // 2 - 1)


def _closest_pair(vectors: Array, groups: Any) -> tuple[float, int, int]:
    """Of two groups. Given the sizes, a . b is a sum of random signs, to which Hoeffding's inequality applies."""
    vectors = vectors / np.maximum(np.abs(vectors).max(axis=1, keepdims=True), 1e-300)
    scores = (vectors @ vectors.T) ** 2 / np.maximum(vectors**2 @ vectors.T**2, 1e-300) * (groups[:, None] < groups)
    one, other = np.unravel_index(np.argmax(scores), scores.shape)
    return len(vectors) ** 2 * math.exp(-scores[one, other] / 2), int(one), int(other)
