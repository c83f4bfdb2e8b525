"""m^(1/2) W_2(one point) <= W_2(m points) <= m^(1/2) WF_2, for a law that is invariant under rotation.

Any coupling at the points couples each of them. And a coupling on the sphere, turned by a uniformly random rotation,
has the same mean square gap at every point.
"""

import math
from typing import Any

from spherenets.distances.l2.projection import ONE_POINT
from spherenets.distances.method import Method, Metric, Problem
from spherenets.distances.runner import run
from spherenets.networks.domains import Sphere


def methods(wf2: Metric) -> tuple[Method, Method]:
    def lower(problem: Problem[Any]) -> float:
        return math.sqrt(problem.domain.count) * ONE_POINT.compute(problem)  # type: ignore[operator]

    def upper(problem: Problem[Any]) -> float:
        whole = run(wf2, Problem(problem.network, Sphere(problem.network.dim)), effort=0)
        return math.sqrt(problem.domain.count) * whole.upper

    return Method(ONE_POINT.name, "lower", (), lower), Method("whole sphere", "upper", (), upper)
