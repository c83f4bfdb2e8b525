"""The path y = c z + s g from the network to its limit, and estimates of its velocity."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spherenets._support.types import Array
from spherenets.distances.l2.posterior_flow import _chains
from spherenets.distances.l2.posterior_flow._streams import new_streams
from spherenets.networks.two_layer.harmonics.features import Features
from spherenets.sphere.gegenbauer import laplace_eigenvalues

BATCH = 32  # replicates that run side by side
VARIATES = 3
_TILT = 0.25


class Moves(NamedTuple):
    """What a chain does at each update, and for how many. It is fixed before the chain starts."""

    fresh: bool
    local: bool
    length: int
    forgets: bool = True  # its start, which two chains may share

    @property
    def burn(self) -> int:
        return self.forgets * self.length // 6


@dataclass(frozen=True)
class Path:
    """Coordinate j has c_j = cos(theta)^rate_j, with rate_j = (lam_max / lam_j)^haste."""

    features: Features
    width: int
    haste: float

    @cached_property
    def rates(self) -> Array:
        return np.minimum((self.features.variances.max() / self.features.variances) ** self.haste, 1e6)[:, None]

    def angles(self, theta: Array) -> tuple[Array, Array]:
        """c and s, with a row for each coordinate."""
        logs = self.rates * np.log1p(-2 * np.sin(theta / 2) ** 2)
        return np.exp(np.maximum(logs, -100)), np.sqrt(-np.expm1(2 * logs))

    def reach(self, theta: Array) -> Array:
        """The longest local step that still changes the likelihood by about 1."""
        c, s = self.angles(theta)
        turning = laplace_eigenvalues(self.features.dim, self.features.degrees) / self.features.dim + 0.5
        return 2.5 / np.sqrt(turning @ (c / s) ** 2 / self.width)

    def raw_noise(self, theta: Array) -> Array:
        """The mean square of one plain sample of the velocity."""
        c, s = self.angles(theta)
        return self.features.variances @ (self.rates * np.tan(theta) * c / s) ** 2

    def moves(self, theta: float, length: int) -> Moves:
        reach = self.reach(np.array([theta]))[0]
        return Moves(bool(reach > 0.35), bool(reach < 1), length)

    def cost(self, moves: Moves) -> float:
        """Of one batch, in units of about a nanosecond."""
        proposal = 14 + 4 * self.features.dim + 2.6 * len(self.features) + len(self.features.tables[0]) / 2
        updates = (moves.fresh + moves.local) * (moves.burn + moves.length) + 0.7 * self.width
        return 2 * BATCH * (updates + 10) * proposal + 1e5

    def new_state(self, lanes: int = 2 * BATCH) -> tuple[Array, Array, Array, Array]:
        size = len(self.features)
        shapes = (self.width, self.features.dim, lanes), (self.width, size, lanes), (self.width, lanes), (size, lanes)
        return np.empty(shapes[0]), np.empty(shapes[1]), np.empty(shapes[2]), np.empty(shapes[3])

    def velocities(
        self, theta: Array, moves: Moves, generator: np.random.Generator, tilt: float = _TILT, chains: int = 2
    ) -> Array:
        """The plain velocity and then the variates at each theta, of shape (1 + VARIATES, D, chains, BATCH)."""
        theta, lanes = np.tile(theta, chains), chains * BATCH
        (c, s), state, streams = self.angles(theta), self.new_state(lanes), new_streams(generator, lanes)
        start, ratios = _chains.draw_start(self.features.tables, c / s / self.width**0.5, streams, state, tilt, BATCH)
        averages = self.averages(theta, s * np.tile(start, chains), state, streams, moves)
        # Each chain carries the root of the importance weight, so that <m1, m2> carries all of it.
        return averages.reshape(1 + VARIATES, -1, chains, BATCH) / np.sqrt(1 - tilt + tilt * ratios)

    def averages(self, theta: Array, y: Array, state: tuple[Array, ...], streams: Array, moves: Moves) -> Array:
        """Run chains on from `state`. Coordinates are scaled so that plain dot products measure distance."""
        (c, s), reach = self.angles(theta), np.minimum(self.reach(theta), 1)
        beta, gain = c / s / self.width**0.5, s * s * self.width
        g, e, pull, linear, bent = _chains.run(
            self.features.tables, beta, streams, state, reach, moves.fresh, moves.local, moves.burn, moves.length
        )
        plain = g - s * y
        terms = [
            plain,
            c * c * e - (c * c + gain) * pull - plain,
            moves.fresh * (gain * linear - c * c * e),
            gain * bent,
        ]
        return np.array(terms) * (np.sqrt(self.features.variances)[:, None] * self.rates * np.tan(theta) / s)
