"""Hypotheses on the laws of a deep network's layers."""

from spherenets.distances.method import Need
from spherenets.distances.points.limit import layers

GAUSSIAN_HIDDEN = Need(
    "Gaussian hidden layers",
    lambda p: all(layer.is_gaussian for layer in layers(p)[:-1]),
    lambda p: "a hidden layer is not Gaussian",
)
GAUSSIAN_OUTPUT = Need(
    "a Gaussian output layer", lambda p: layers(p)[-1].is_gaussian, lambda p: "the output layer is not Gaussian"
)
ALL_GAUSSIAN = (GAUSSIAN_HIDDEN, GAUSSIAN_OUTPUT)
