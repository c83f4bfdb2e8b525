"""How often the 99% limit of the posterior flow at points holds: coverage_flow_at_points.py [REPLICATES]

One plan is frozen, and draws many replicates. Runs of the plan's own length are resampled from those, and each run's
limit is held against their mean, which it estimates, and against the true distance.
"""

import sys

import numpy as np
from known_distances import Known, deep_linear, known_distances

from spherenets.distances.method import Draws
from spherenets.distances.metrics import W_2
from spherenets.distances.points import limit
from spherenets.distances.points.last_layer import mixture_at
from spherenets.distances.points.posterior_flow import bound, plan
from spherenets.distances.runner import run

RUNS = 10_000


def coverage(known: Known, effort: float, count: int) -> str:
    problem, rng = known.problem, np.random.default_rng(0)
    mixture = mixture_at(problem, limit.principal(problem), rng)[0]
    chained = effort >= plan.effort_for_chains(problem)
    chosen = plan.with_chains(problem, mixture, effort, rng) if chained else plan.with_pools_alone(mixture, effort)
    draws = Draws(effort, 0.01, rng, lambda done, total: None, run(W_2, problem, effort=0))
    squares = bound.replicates(mixture, chosen._replace(replicates=count), draws)
    runs = rng.choice(squares, (RUNS, chosen.replicates))
    limits = np.array([bound.mean_limit(one, 0.01, chained) for one in runs])
    return (
        f"{np.mean(limits > squares.mean()):.2%} are above the mean, and {np.mean(limits > known.high**2):.2%} above "
        f"the truth; the median is {np.median(limits) ** 0.5 / known.high:.2f} times the distance"
    )


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 600
    for name, known, effort in (
        ("pools, ReLU at one input", known_distances()["w2 ('relu', [16], 2, 0.1) at 1"], 0.05),
        ("pools, linear at 6 inputs", deep_linear(6, 64, 2), 0.05),
        ("chains, linear at 50 inputs", deep_linear(50, 24, 2), 0.3),
    ):
        print(f"{name}: {coverage(known, effort, count)}", flush=True)
