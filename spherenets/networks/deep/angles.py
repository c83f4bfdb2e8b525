"""Angles between nearly parallel inputs, which their cosines would round away."""

import numpy as np

from spherenets._support.threads import blocks
from spherenets._support.types import Array

SAME_ANGLE = 1e-14
SMALL_ANGLE = 1e-4


def small_angles(columns: Array, gram: Array) -> Array:
    """Between the lines of each two columns. It is infinite on the diagonal, and well above SMALL_ANGLE."""
    norms = np.sqrt(np.diag(gram))
    near = np.abs(gram) > (1 - SMALL_ANGLE**2) * np.outer(norms, norms)
    pairs, angles = np.argwhere(np.triu(near, 1)), np.full(gram.shape, np.inf)
    directions = (columns / np.maximum(norms, 1e-300)).T
    for part in blocks(len(pairs), 1_000_000 // len(columns)):
        i, j = pairs[part].T
        gaps = directions[i] - np.sign(gram[i, j])[:, None] * directions[j]
        angles[i, j] = angles[j, i] = np.linalg.norm(gaps, axis=1)
    return angles
