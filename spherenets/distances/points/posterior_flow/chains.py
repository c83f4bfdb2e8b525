"""The squared speed from two Markov chains over the hidden parameters, where many directions still move.

The network that made y is an exact draw from its posterior. Two chains that start there and keep that law are
independent given their start, so the mean product of their averages of S^-1 y - y is at least the squared speed.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from spherenets._support.normals import normals
from spherenets._support.types import Array
from spherenets.distances.mixture.unseen import DeepWatch
from spherenets.distances.points.posterior_flow.likelihood import Hidden, Likelihood, State, planted
from spherenets.distances.points.posterior_flow.path import Path

_TURN = 1.4  # of a trajectory; after a quarter turn, the prior alone would have forgotten its start
_MOST_STEPS, _JITTER = 12, 0.25  # of a trajectory; and of its angle, against resonance
_LEAST_TRAJECTORIES, _BURN_IN = 3, 0.25  # of a chain
_LEG, _STATE_COST = 3, 1.5  # steps between two states that are averaged; and what a state costs, in gradients
_USUAL_GAIN, _TRIALS = 0.3, 8  # of energy along a trajectory; and the trajectories that tune one angle


@dataclass(frozen=True)
class Chains:
    """For some strata of a path. The `angles` of one step were tuned at the `clocks`, which rise."""

    hidden: Hidden
    path: Path
    strata: Array
    clocks: Array
    angles: Array
    work: int  # of one chain, in gradients
    watch: DeepWatch  # of the networks at which chains start

    def square(self, generator: np.random.Generator) -> float:
        """A draw whose mean is at least the cost of these strata."""
        total = 0.0
        for stratum in self.strata:
            clock, moment = self.path.within(stratum, generator)
            angle = math.exp(np.interp(math.log(clock), np.log(self.clocks), np.log(self.angles)))
            angle *= min(clock / self.clocks[0], 1)  # the likelihood's width falls with the clock
            likelihood, start = planted(self.hidden, moment, generator, self.watch.see)
            angle /= math.sqrt(max(np.mean(likelihood.y**2), 1))  # and as y grows; a move may depend on y
            one, other = (chain_mean(likelihood, start, angle, self.work, generator) for _ in range(2))
            total += float(moment.weights @ np.sum(one * other, axis=1))
        return total

    def unseen(self, replicates: int) -> float:
        """Each stratum must meet an event for itself, and it has one start in a replicate."""
        return self.watch.unseen(replicates)


def trajectory(
    likelihood: Likelihood, state: State, angle: float, legs: Sequence[int], generator: np.random.Generator
) -> Iterator[tuple[State, float]]:
    """The end of each leg of a Hamiltonian trajectory, and its gain in energy. `legs` holds their numbers of steps.

    Parameters and momenta are the two parts of a complex vector, and the prior's own motion is an exact rotation.
    """
    phase = state.parameters + 1j * normals(generator, len(state.parameters))
    before = np.vdot(phase, phase).real / 2 + state.potential
    for steps in legs:
        with np.errstate(all="ignore"):
            for step in range(steps):
                phase *= np.exp(-1j * angle * (1 if step else 0.5))
                phase.imag -= angle * likelihood.gradient(phase.real, angle)
            phase *= np.exp(-0.5j * angle)
            end = likelihood.state(phase.real.copy())
            gain = float(np.vdot(phase, phase).real / 2 + end.potential - before)
        yield (end, gain) if math.isfinite(gain) else (state, math.inf)


def chain_mean(likelihood: Likelihood, state: State, angle: float, work: int, generator: np.random.Generator) -> Array:
    """An average of S^-1 y - y along a chain that costs about `work` gradients.

    The end of each leg is a proposal in its own right, so each gives the mean of a state with the posterior's law.
    """
    steps = _steps(angle)
    angle, legs = min(angle, _TURN / steps), [len(leg) for leg in np.array_split(range(steps), max(steps // _LEG, 1))]
    count, velocities = max(round(work / (steps + _STATE_COST * len(legs))), _LEAST_TRAJECTORIES), []
    for index in range(count):
        counts, jittered = index >= round(_BURN_IN * count), angle * generator.uniform(1 - _JITTER, 1 + _JITTER)
        ends = list(trajectory(likelihood, state, jittered, legs if counts else [steps], generator))
        chances = [math.exp(-max(gain, 0)) for _, gain in ends]
        if counts:
            velocities += [
                p * end.velocity + (1 - p) * state.velocity for (end, _), p in zip(ends, chances, strict=True)
            ]
        state = ends[-1][0] if generator.random() < chances[-1] else state
    return np.mean(velocities, axis=0)


def _steps(angle: float) -> int:
    return min(math.ceil(_TURN / angle), _MOST_STEPS)


def tuned_angles(hidden: Hidden, path: Path, clocks: Array, generator: np.random.Generator) -> Array:
    """Angles at which about five proposals in six are accepted. Each gives a guess for the next earlier clock."""
    angles, angle, later = [], _TURN / 2, clocks[-1]
    for clock in clocks[::-1]:
        angle, later = angle * math.sinh(clock) / math.sinh(later), clock
        for trial in range(_TRIALS):
            [(_, gain)] = trajectory(*planted(hidden, path.at(clock), generator), angle, [_steps(angle)], generator)
            factor = min(max(_USUAL_GAIN / (abs(gain) + 1e-9), 1 / 8), 3)
            angle = min(angle * factor ** (1 / (2 + trial)), _TURN)
        angles.append(angle)
    return np.array(angles[::-1])
