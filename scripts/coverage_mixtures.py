"""How often the 99% bracket holds a distance that is known: coverage_mixtures.py [SEEDS] [EFFORT] [CASE ..]"""

import sys

import numpy as np
from known_distances import Known, known_distances

from spherenets.distances.metrics import METRICS
from spherenets.distances.runner import run

CASES = ("('t', 3, 16", "'relu'", "'t', [4, 4]", "'t^2', [1]", "exp(t)", "step(t-3)", "0.3001", "1400")


def measure(name: str, known: Known, seeds: int, effort: float) -> str:
    """A bound that was withdrawn for crossing counts as a miss."""
    brackets = [run(METRICS[known.metric], known.problem, effort=effort, rng=seed) for seed in range(seeds)]
    hits = sum(
        b.lower <= known.high and known.low <= b.upper and not any("withdrawn" in note for note in b.notes)
        for b in brackets
    )
    lower, upper = np.median([(bracket.lower, bracket.upper) for bracket in brackets], axis=0)
    return f"{name}: {hits} of {seeds} hold {known.low:.4g}; median bracket {lower:.4g} .. {upper:.4g}"


if __name__ == "__main__":
    seeds, effort = int(sys.argv[1]) if len(sys.argv) > 1 else 200, float(sys.argv[2]) if len(sys.argv) > 2 else 1
    for name, known in known_distances().items():
        if METRICS[known.metric].takes_effort and any(part in name for part in sys.argv[3:] or CASES):
            print(measure(name, known, seeds, effort), flush=True)
