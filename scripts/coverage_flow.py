"""How often the posterior flow's 99% limit is above the mean that it estimates: coverage_flow.py [SEEDS] [EFFORT]

One pilot is frozen. Each seed's limit is held against the mean from SEEDS other runs, none of which it shares.
"""

import sys

import numpy as np

import spherenets as sn
from spherenets.distances.l2.posterior_flow import bound, plan


def coverage(activation: str, seeds: int, effort: float) -> tuple[int, float, float]:
    """The number of limits that hold, the mean, and the median limit."""
    network = sn.Network(activation, dim=2, width=16)
    path, strata, _ = bound.tune(bound.candidates(network, 0, np.inf), effort, np.random.default_rng(0))
    runs = [plan.estimate(path, strata, np.random.default_rng([1, seed])) for seed in range(seeds + 1)]
    means, limits = np.array([(run.mean, run.limit(0.01)) for run in runs]).T
    others = (means.sum() - means) / seeds
    return int(np.sum((limits > others)[:seeds])), float(means.mean()), float(np.median(limits))


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    for name in ("t^2", "t^4"):
        hits, mean, limit = coverage(name, count, float(sys.argv[2]) if len(sys.argv) > 2 else 1)
        print(
            f"{name}: {hits} of {count} limits are above the mean {mean:.5g}; their median is {limit:.5g}", flush=True
        )
