"""SFC64 streams side by side, one to a column, so that drawing from all of them vectorises."""

import math

import numpy as np

from spherenets._support.types import Array
from tensors.jit import compiled


def new_streams(generator: np.random.Generator, count: int) -> Array:
    return generator.integers(2**64, size=(4, count), dtype=np.uint64)


@compiled
def fill_uniforms(streams: Array, out: Array) -> None:
    """Strictly between 0 and 1."""
    for row in range(len(out)):
        for j in range(out.shape[1]):
            a, b, c, counter = streams[0, j], streams[1, j], streams[2, j], streams[3, j]
            word = a + b + counter
            streams[0, j], streams[1, j] = b ^ (b >> np.uint64(11)), c + (c << np.uint64(3))
            streams[2, j], streams[3, j] = (c << np.uint64(24) | c >> np.uint64(40)) + word, counter + np.uint64(1)
            out[row, j] = (np.int64(word >> np.uint64(12)) + 0.5) * 2.0**-52


@compiled
def _log(x: float) -> float:
    exponent = (np.float64(x).view(np.int64) - 0x3FE6A09E667F3BCD) >> 52  # leaves a mantissa within 2^(1/2) of 1
    mantissa = np.int64(np.float64(x).view(np.int64) - (exponent << 52)).view(np.float64)
    r = (mantissa - 1) / (mantissa + 1)
    s = r * r
    high = 1 / 11 + s * (1 / 13 + s * (1 / 15 + s * (1 / 17 + s / 19)))
    return exponent * math.log(2) + 2 * r * (1 + s * (1 / 3 + s * (1 / 5 + s * (1 / 7 + s * (1 / 9 + s * high)))))


@compiled
def fill_normals(streams: Array, out: Array) -> None:
    """Box and Muller's pairs, so `out` needs an even number of rows. A library's log and sine would not vectorise."""
    fill_uniforms(streams, out)
    for pair in range(len(out) // 2):
        for j in range(out.shape[1]):
            radius, turns = math.sqrt(-2 * _log(out[2 * pair, j])), 4 * out[2 * pair + 1, j]
            quarter = np.floor(turns)
            x = (turns - quarter - 0.5) * (math.pi / 2)
            s = x * x
            high = 1 - s * (1 / 72) * (1 - s * (1 / 110) * (1 - s * (1 / 156) * (1 - s * (1 / 210))))
            sine = x * (1 - s * (1 / 6) * (1 - s * (1 / 20) * (1 - s * (1 / 42) * high)))
            cosine, radius = math.sqrt(1 - sine * sine), radius if quarter < 2 else -radius
            odd = (quarter == 1) | (quarter == 3)
            out[2 * pair, j], out[2 * pair + 1, j] = (
                radius * (-sine if odd else cosine),
                radius * (cosine if odd else sine),
            )
