"""The velocity of second order for readouts that have a density, and its blend with that of first order.

Without neuron i, the network is independent of that neuron's centred kernel. So only the change that the neuron makes
counts, and an integration by parts in its readout turns that change into one more derivative.
"""

import math

import numpy as np
from scipy import special

from spherenets._support.types import Array
from spherenets.networks.laws import Readout
from spherenets.networks.two_layer.harmonics.spectrum import spectrum_of
from spherenets.networks.two_layer.network import Network

_SQUARE_OF_WEIGHT = 0.7  # about E m_1^2 / E tau^2


def switching_weights(readout: Readout, a: Array) -> tuple[Array, Array]:
    """m_0 and m_1, with E (F(a) - F(0)) = E m_0 F' and E tau (F(a) - F(0)) = E m_1 F', for Gaussian or uniform a."""
    if readout.is_gaussian:
        mills = np.sign(a) * math.sqrt(math.pi / 2) * special.erfcx(np.abs(a) / math.sqrt(2))
        return mills, mills
    left = math.sqrt(3) - np.abs(a)
    return np.sign(a) * left, np.sign(a) * left**2 * (3 * math.sqrt(3) - left) / 6


def turning_points(network: Network, kept: Array, variances: Array) -> Array:
    """For each pair of degrees, about the tan(theta)^2 from which the second order costs less. Any values are valid."""
    rule = spectrum_of(network.neuron, network.dim).fine
    squares, v = rule.values[:, kept] ** 2 / rule.variances[kept], variances / variances.max()
    triples = np.einsum("i,il,im,ip->lmp", rule.weights, squares, squares, squares, optimize=True)
    joint = np.outer(v, v) / np.add.outer(v, v)
    costs = triples * (rule.variances[kept] / variances.max()) / (joint[..., None] + v)
    return 2 * _SQUARE_OF_WEIGHT * costs.sum(axis=2) / ((rule.weights * squares.T) @ squares) / network.width


class SecondOrder:
    """k^(3/2) U_2, summed over blocks of neurons, for each row of `limits` and its `shares` of the pairs of degrees.

    Of the three indices of a derivative, each stays on the test function in proportion to its 1 / `stiffness`.
    """

    def __init__(self, rows: list[slice], variances: Array, stiffness: Array, limits: Array, shares: Array) -> None:
        self.rows, self.variances, self.shares = rows, variances, shares
        self.counts, ease = np.array([row.stop - row.start for row in rows]), stiffness.min() / stiffness
        self.stays = ease[:, None, None] / (ease[:, None, None] + ease[:, None] + ease)
        self.tensors = self.stays * (shares[..., None] + shares[:, None] + shares[:, :, None])
        self.pulls = [limits[:, row] / v for row, v in zip(rows, variances, strict=True)]
        self.total, self.plain = np.zeros_like(limits), np.zeros(limits.shape[1])

    def add(self, profiles: Array, harmonics: Array, weights: tuple[Array, Array]) -> None:
        """The neurons are the columns of `profiles`, which has the kept degrees, and of `harmonics`."""
        own = np.stack([pull @ harmonics[row] for pull, row in zip(self.pulls, self.rows, strict=True)], axis=1) * profiles
        sizes, found = profiles**2 * (self.counts / self.variances)[:, None], np.empty_like(own)
        for index, (tensor, t) in enumerate(zip(self.tensors, own, strict=True)):
            products = np.einsum("lmi,mi->li", (tensor.reshape(-1, len(t)) @ t).reshape(len(t), *t.shape), t)
            found[index] = products - np.einsum("lmm->lm", tensor) @ sizes
        for row, values, profile in zip(self.rows, found.swapaxes(0, 1), profiles, strict=True):
            self.total[:, row] += (values * profile * weights[1]) @ harmonics[row].T
            self.plain[row] += harmonics[row] @ (profile * weights[0])

    def centred(self) -> Array:
        """Less the same for the kernel's mean, which pairs two indices and leaves the third to the neurons."""
        means, total = np.einsum("rll->rl", self.shares) * self.variances, self.total.copy()
        along = np.column_stack([pull @ self.plain[row] for pull, row in zip(self.pulls, self.rows, strict=True)])
        excess = np.column_stack([np.sum(pull**2, axis=1) for pull in self.pulls]) - self.counts / self.variances
        paired = 2 * means * (along @ np.einsum("llp->pl", self.stays))
        single = (means * excess) @ np.einsum("lmm->ml", self.stays) - 2 / 3 * means / self.variances
        for index, row in enumerate(self.rows):
            total[:, row] -= paired[:, index, None] * self.pulls[index] + single[:, index, None] * self.plain[row]
        return total
