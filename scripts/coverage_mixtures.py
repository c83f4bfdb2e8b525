"""How often the 99% bounds hold a distance that is known: coverage_mixtures.py [SEEDS] [EFFORT] [CASE ..]"""

import sys
from collections import Counter
from dataclasses import replace

import numpy as np
from known_distances import Known, known_distances

from spherenets.distances.runner import run

CASES = ["('t', 3, 16", "'relu'", "'t^2', [1]", "exp(t)", "step(t-3)", "0.3001", "linear", "ReLU", "rare"]
CASES += ["hidden", "output", "bias", "features", "wfinf", "square", "trained"]


def measure(name: str, known: Known, seeds: int, effort: float) -> str:
    """A bracket holds if every one of its bounds does. One that was withdrawn for crossing counts as a miss."""
    # A trained network's problem keeps its copies, so each seed gets a fresh one.
    brackets = [run(known.metric, replace(known.problem, _shared={}), effort=effort, rng=seed) for seed in range(seeds)]
    misses = [
        [b.method for b in bracket.bounds if (b.value > known.high if b.side == "lower" else b.value < known.low)]
        + ["withdrawn" for note in bracket.notes if "withdrawn" in note]
        for bracket in brackets
    ]
    lower, upper = np.median([(bracket.lower, bracket.upper) for bracket in brackets], axis=0)
    return (
        f"{name}: {misses.count([])} of {seeds} hold {known.low:.4g}; median bracket {lower:.4g} .. {upper:.4g}; "
        f"misses {dict(Counter(method for own in misses for method in own))}"
    )


if __name__ == "__main__":
    seeds, effort = int(sys.argv[1]) if len(sys.argv) > 1 else 200, float(sys.argv[2]) if len(sys.argv) > 2 else 1
    for name, known in known_distances().items():
        if any(method.trust == "statistical" for method in known.metric.methods) and any(
            part in name for part in sys.argv[3:] or CASES
        ):
            print(measure(name, known, seeds, effort), flush=True)
