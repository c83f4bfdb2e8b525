"""The squared speed from two Markov chains over the hidden parameters, where many directions still move.

The network that made y is an exact draw from its posterior. Two chains that start there and keep that law are
independent given their start, so the mean product of their averages of S^-1 y - y is at least the squared speed.
"""

import math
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
            start = planted(self.hidden, moment, generator, self.watch.see)
            one, other = (chain_mean(*start, angle, self.work, generator) for _ in range(2))
            total += float(moment.weights @ np.sum(one * other, axis=1))
        return total

    def unseen(self, replicates: int) -> float:
        return self.watch.unseen(replicates * len(self.strata))


def proposal(
    likelihood: Likelihood, state: State, angle: float, steps: int, generator: np.random.Generator
) -> tuple[State, float]:
    """The end of a Hamiltonian trajectory, and its gain in energy.

    Parameters and momenta are the two parts of a complex vector, and the prior's own motion is an exact rotation.
    """
    phase = state.parameters + 1j * normals(generator, len(state.parameters))
    before = np.vdot(phase, phase).real / 2 + state.potential
    with np.errstate(all="ignore"):
        for step in range(steps):
            phase *= np.exp(-1j * angle * (1 if step else 0.5))
            phase.imag -= angle * likelihood.gradient(phase.real, angle)
        phase *= np.exp(-0.5j * angle)
        end = likelihood.state(phase.real.copy())
        gain = float(np.vdot(phase, phase).real / 2 + end.potential - before)
    return (end, gain) if math.isfinite(gain) else (state, math.inf)


def chain_mean(likelihood: Likelihood, state: State, angle: float, work: int, generator: np.random.Generator) -> Array:
    """An average of S^-1 y - y along a chain that costs about `work` gradients. A trajectory's end costs two."""
    steps = _steps(angle)
    angle, count = min(angle, _TURN / steps), max(round(work / (steps + 2)), _LEAST_TRAJECTORIES)
    velocities = []
    for _ in range(count):
        end, gain = proposal(likelihood, state, angle * generator.uniform(1 - _JITTER, 1 + _JITTER), steps, generator)
        chance = math.exp(-max(gain, 0))
        velocities.append(chance * end.velocity + (1 - chance) * state.velocity)  # the next state's, in the mean
        state = end if generator.random() < chance else state
    return np.mean(velocities[round(_BURN_IN * count) :], axis=0)


def _steps(angle: float) -> int:
    return min(math.ceil(_TURN / angle), _MOST_STEPS)


def tuned_angles(hidden: Hidden, path: Path, clocks: Array, generator: np.random.Generator) -> Array:
    """Angles at which about five proposals in six are accepted. Each gives a guess for the next earlier clock."""
    angles, angle, later = [], _TURN / 2, clocks[-1]
    for clock in clocks[::-1]:
        angle, later = angle * math.sinh(clock) / math.sinh(later), clock
        for trial in range(_TRIALS):
            gain = proposal(*planted(hidden, path.at(clock), generator), angle, _steps(angle), generator)[1]
            factor = min(max(_USUAL_GAIN / (abs(gain) + 1e-9), 1 / 8), 3)
            angle = min(angle * factor ** (1 / (2 + trial)), _TURN)
        angles.append(angle)
    return np.array(angles[::-1])
