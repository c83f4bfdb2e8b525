"""Networks that equal their limit in law."""

import sympy as sp

from spherenets.activations.catalogue import T
from spherenets.distances.bracket import Trust
from spherenets.distances.method import Problem
from spherenets.networks.network import Network


def equals_its_limit(problem: Problem[Network]) -> Trust | None:
    """So do sigma = c t with signs, a constant with Gaussian readouts, and 0."""
    activation, readout = problem.network.activation, problem.network._neuron.readout
    if activation.formula is None:
        return "computed" if activation.second_moment == 0 else None
    if activation.degree is not None and (readout.is_sign or readout.is_gaussian):
        # By its form: a coefficient that is 0 as a float need not be 0.
        scale = sp.expand(activation.formula / (T if readout.is_sign else 1))
        if not scale.has(T):
            return "proved"
    if activation.second_moment == 0:
        raise ValueError(f"{activation.name} is zero wherever double precision sees the Gaussian; write 0 if it is")
    return None
