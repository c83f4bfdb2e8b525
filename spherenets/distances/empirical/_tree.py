"""Signs coupled to normals down a k-d tree of the neurons, after Komlos, Major and Tusnady."""

import math

import numpy as np

from spherenets._support.types import Array
from tensors.jit import compiled


@compiled
def _quantile(log_masses: Array, normal: float) -> int:
    masses = np.cumsum(np.exp(log_masses - log_masses.max()))
    return min(int(np.searchsorted(masses, masses[-1] * math.erfc(-normal / math.sqrt(2)) / 2)), len(masses) - 1)


@compiled
def tree_signs(weights: Array, normals: Array) -> Array:
    """Independent fair signs, whatever the weights, whose sums over nearby neurons follow those of `normals`.

    The sum of the normals and the contrasts at the nodes are independent. The first gives the number of plus signs
    by its binomial quantile, and each contrast splits a node's number by its hypergeometric quantile.
    """
    width = len(normals)
    factorials = np.array([math.lgamma(j + 1.0) for j in range(width + 1)])  # in logs
    order, signs = np.arange(width), np.empty(width)
    stack = [(0, width, _quantile(-factorials - factorials[::-1], normals.sum() / math.sqrt(width)))]
    while stack:
        start, stop, plus = stack.pop()
        members, size = order[start:stop].copy(), stop - start
        if plus == 0 or plus == size:
            signs[members] = 1.0 if plus else -1.0
            continue
        rows = weights[members]
        spreads = (rows * rows).sum(axis=0) - rows.sum(axis=0) ** 2 / size
        members = members[np.argsort(rows[:, np.argmax(spreads)])]
        order[start:stop] = members
        left, right = size // 2, size - size // 2
        contrast = (normals[members[:left]].mean() - normals[members[left:]].mean()) / math.sqrt(1 / left + 1 / right)
        counts = np.arange(max(0, plus - right), min(plus, left) + 1)
        ways = (
            factorials[counts]
            + factorials[left - counts]
            + factorials[plus - counts]
            + factorials[right - plus + counts]
        )
        on_left = counts[_quantile(-ways, contrast)]
        stack.append((start, start + left, on_left))
        stack.append((start + left, stop, plus - on_left))
    return signs
