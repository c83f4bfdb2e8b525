"""Standard normals by Marsaglia and Tsang's ziggurat. With no branch on the sign, it outruns NumPy's own."""

import math

import numpy as np

from spherenets._support.types import Array
from tensors.jit import compiled

_FEW = 4000  # normals; for fewer, reading the generator's state costs more than it saves
_TAIL = 3.6541528853610088  # where the lowest of 256 layers of equal area ends


def _layer_ends() -> Array:
    height = math.exp(-(_TAIL**2) / 2)
    area = _TAIL * height + math.sqrt(math.pi / 2) * math.erfc(_TAIL / math.sqrt(2))
    ends = [area / height, _TAIL]
    while len(ends) < 256:
        ends.append(math.sqrt(-2 * math.log(area / ends[-1] + math.exp(-(ends[-1] ** 2) / 2))))
    return np.array([*ends, 0.0])


_ENDS = _layer_ends()


def normals(generator: np.random.Generator, *shape: int) -> Array:
    """`generator` must give 64 random bits a word, as those of `seeded_map` do."""
    count, bits = math.prod(shape), generator.bit_generator
    if isinstance(bits, np.random.SFC64) and count > _FEW:
        state, out = bits.state, np.empty(count)
        missed = _from_sfc64(state["state"]["state"], _ENDS, out)
        bits.state = state
    else:
        out, missed = np.asarray(bits.random_raw(count)).view(np.float64), np.arange(count)
    _from_words(out, missed, _ENDS, generator)
    return out.reshape(shape)


@compiled
def _from_sfc64(state: Array, ends: Array, out: Array) -> Array:
    """The same words as NumPy's, with no call for each. It leaves the word itself wherever the quick test fails."""
    (a, b, c, counter), words, missed, found = state, out.view(np.uint64), np.empty(len(out), np.int64), 0
    for i in range(len(out)):
        word = a + b + counter
        a, b, counter = b ^ (b >> np.uint64(11)), c + (c << np.uint64(3)), counter + np.uint64(1)
        c = ((c << np.uint64(24)) | (c >> np.uint64(40))) + word
        out[i], inner, _ = _candidate(np.int64(word), ends)
        if not abs(out[i]) < inner:
            words[i], missed[found], found = word, i, found + 1
    state[0], state[1], state[2], state[3] = a, b, c, counter
    return missed[:found]


@compiled
def _from_words(out: Array, places: Array, ends: Array, generator: np.random.Generator) -> None:
    words = out.view(np.int64)
    for i in places:
        x, inner, outer = _candidate(words[i], ends)
        out[i] = x if abs(x) < inner else _outside(x, inner, outer, generator)


@compiled
def _candidate(word: int, ends: Array) -> tuple[float, float, float]:
    """A point of a layer, and the ends of that layer's inner and outer rectangles."""
    layer = np.uint64(word & 255)
    return ((word >> 11) + 0.5) * 2.0**-52 * ends[layer], ends[layer + np.uint64(1)], ends[layer]


@compiled
def _outside(x: float, inner: float, outer: float, generator: np.random.Generator) -> float:
    if outer <= _TAIL:
        low, high = math.exp(-outer * outer / 2), math.exp(-inner * inner / 2)
        return x if low + generator.random() * (high - low) < math.exp(-x * x / 2) else generator.standard_normal()
    while True:
        excess = generator.standard_exponential() / _TAIL
        if excess * excess < 2 * generator.standard_exponential():
            return math.copysign(_TAIL + excess, x)
