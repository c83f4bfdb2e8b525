"""Independent Markov chains on the hidden layers, each led from the prior to the posterior by tempering.

A move is Hamiltonian Monte Carlo in which the prior's part is an exact rotation. Metropolis's test uses the likelihood
itself, so a poor gradient slows a chain and cannot change its law. With no gradient it is a Crank-Nicolson move.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from spherenets._support.normals import normals
from spherenets._support.threads import blocks, seeded_map, thread_map
from spherenets._support.types import Array, Progress
from spherenets.bayes.posterior.particles import Model

RUNS = 16  # whose spread measures the error
_WARM_UP, _DRAWS = 20, 40  # of each run, at effort 1
_LEAPS = 16  # steps of one trajectory
_LARGEST_KICK = 3.0  # to one coordinate, so that a trajectory that diverges stays finite
_FIRST_HEAT = 1e-3
_BLOCK = 30_000  # hidden values of one batch, so that they stay in the cache


def for_chains(model: Model) -> Model:
    """The model with all its weights, which has a gradient, unless they are too many."""
    full = replace(model, reduced=False)
    return full if full.state_size <= max(4 * model.state_size, 70_000) else model


def temper(
    model: Model, effort: float, generator: np.random.Generator, progress: Progress
) -> Iterator[list[tuple[Array, np.random.Generator]]]:
    """Warm the runs up. Then yield, once for each draw, their states in batches, each with its own generator."""
    rows, draws = len(model.targets), max(6, int(_DRAWS * effort))
    thinning = int(np.clip(4e5 / (model.state_size * (rows + 20)), 1, 3))  # more moves where they are cheap
    warm_up = thinning * max(8, int(_WARM_UP * effort))
    parts, total = blocks(RUNS, _BLOCK // (max(model.network.hidden_widths) * rows)), warm_up + thinning * draws
    batches = seeded_map(lambda part, rng: _Chains(model, part.stop - part.start, rng, warm_up), parts, generator)
    for done in range(1, total + 1):
        thread_map(_Chains.sweep, batches)
        if done > warm_up and (done - warm_up) % thinning == 0:
            yield [(batch.states, batch.generator) for batch in batches]
        progress(done, total)


class _Chains:
    """A batch of chains. They share no state and no tuning, so they are independent."""

    def __init__(self, model: Model, count: int, generator: np.random.Generator, warm_up: int) -> None:
        self.model, self.generator, self.warm_up, self.age = model, generator, warm_up, 0
        self.leaps, self.aim = (1, 0.3) if model.reduced else (_LEAPS, 0.75)
        self.states = normals(generator, count, model.state_size)
        self.logs, self.angles = model.log_likelihood(self.states), np.full(count, 1 / self.leaps)

    def sweep(self) -> None:
        """The likelihood has its full power from half way through the warm-up, and tuning stops at its end."""
        self.age += 1
        share = self.age / self.warm_up
        heat = _FIRST_HEAT ** (max(1 - 2 * share, 0) ** 2)
        gain = (1.0 if share < 0.7 else 0.3) * math.sqrt(self.leaps / _LEAPS)
        for _ in range(_LEAPS // self.leaps):
            chance = self._move(heat)
            if share <= 1:
                self.angles = np.minimum(self.angles * np.exp(gain * (chance - self.aim)), math.pi / 2 / self.leaps)

    def _move(self, heat: float) -> Array:
        """Move each chain, and return the probability with which the move was accepted."""
        angles = self.angles * self.generator.uniform(0.5, 1.5, len(self.angles))
        half_turn = np.exp(-0.5j * angles)[:, None]
        phase = self.states + 1j * normals(self.generator, *self.states.shape)  # position and velocity
        with np.errstate(all="ignore"):
            start = _energy(phase) - heat * self.logs
            for _ in range(self.leaps):
                phase *= half_turn
                if not self.model.reduced:
                    # A slope blurred over one leap feels the kinks that the leap will cross.
                    kick = heat * angles[:, None] * self.model.slope(phase.real, angles)
                    phase.imag += np.fmax(np.fmin(kick, _LARGEST_KICK), -_LARGEST_KICK)
                phase *= half_turn
            states = phase.real.copy()
            logs = _log_likelihood(self.model, states)
            change = start - _energy(phase) + heat * logs
            chance = np.where(np.isfinite(change), np.exp(np.minimum(change, 0)), 0)
        accepted = self.generator.random(len(chance)) < chance
        self.states[accepted], self.logs[accepted] = states[accepted], logs[accepted]
        return chance


def _energy(phase: Any) -> Array:
    return np.sum(phase.real**2 + phase.imag**2, axis=1) / 2


def _log_likelihood(model: Model, states: Array) -> Array:
    """A proposal that is too wild to factorise is refused, and must not stop the others of its batch."""
    try:
        return model.log_likelihood(states)
    except ValueError:
        if len(states) == 1:
            return np.array([-np.inf])
        return np.concatenate([_log_likelihood(model, state[None]) for state in states])
