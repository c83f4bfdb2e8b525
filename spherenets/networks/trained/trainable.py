"""What training asks of a network. A PyTorch model answers for itself, and the others through their layers."""

import sys
from dataclasses import replace
from typing import Any, Protocol

from spherenets._support.types import Array
from spherenets.networks.interface import offers
from spherenets.networks.trained.copies import Learner, Task
from spherenets.networks.trained.dense import DenseLearner
from spherenets.networks.trained.readout import Readout, ReadoutLearner


class Trainable(Protocol):
    outputs: int
    offset: float  # the mean of the untrained limit

    @property
    def readout(self) -> Readout: ...

    def learner(self, task: Task) -> Learner: ...

    def readout_learner(self, task: Task) -> ReadoutLearner: ...


def trainable(network: Any, rows: Array) -> Trainable:
    """For inputs like `rows`."""
    return network.in_training(rows) if offers(network, "in_training") else _Layers(network, rows.shape[1])


class _Layers:
    offset = 0.0

    def __init__(self, network: Any, dim: int) -> None:
        self.network, self.outputs = network, network.outputs
        if stack := network.stack(dim):
            self.layers = stack.layers
        else:  # its weights lie on a sphere
            hidden, last = replace(network, weights="gaussian").stack(dim).layers
            self.layers = hidden._replace(weights=network.neuron.weights), last

    @property
    def readout(self) -> Readout:
        return Readout(self.layers[-1], *self.layers[-1].rates(self.network.parametrisation))

    def learner(self, task: Task) -> Learner:
        rates = [layer.rates(self.network.parametrisation) for layer in self.layers]
        return DenseLearner(self.network.activation, self.layers, rates, task)

    def readout_learner(self, task: Task) -> ReadoutLearner:
        return ReadoutLearner(self.network, task.rows, self.readout, task, sys.float_info.epsilon)
