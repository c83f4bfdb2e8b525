"""Networks that equal their limit in law."""

import sympy as sp

from spherenets.activations.formulas.catalogue import T
from spherenets.distances.bracket import Trust
from spherenets.distances.method import Problem
from spherenets.networks.two_layer.harmonics.spectrum import mean_square
from spherenets.networks.two_layer.network import Network


def equals_its_limit(problem: Problem[Network]) -> Trust | None:
    """So do sigma = c t with signs and Gaussian weights, a constant with Gaussian readouts, and 0."""
    neuron, dim = problem.network.neuron, problem.network.dim
    activation, readout = neuron.activation, neuron.readout
    if activation.formula is not None and activation.degree is not None:
        # By its form: a coefficient that is 0 as a float need not be 0.
        linear = readout.is_sign and neuron.weights.is_gaussian
        scale = sp.expand(activation.formula / (T if linear else 1))
        if scale == 0 or ((linear or readout.is_gaussian) and not scale.has(T)):
            return "proved"
    if mean_square(neuron, dim):
        return None
    if activation.formula is None:
        return "computed"
    where = "the Gaussian" if neuron.weights.is_gaussian else f"weights on the sphere of radius {dim**0.5:.4g}"
    raise ValueError(f"{activation.name} is zero wherever double precision sees {where}; write 0 if it is")
