"""Networks that equal their limit in law."""

from spherenets.distances.bracket import Trust
from spherenets.distances.method import Problem
from spherenets.networks.network import Network


def equals_its_limit(problem: Problem[Network]) -> Trust | None:
    """So do sigma = c t with signs, a constant with Gaussian readouts, and 0."""
    activation, readout = problem.network.activation, problem.network._neuron.readout
    if activation.degree is None or activation.degree > 1:
        if activation.second_moment == 0 and activation.formula is not None:
            raise ValueError(f"{activation.name} is zero wherever double precision sees the Gaussian; write 0 if it is")
        return "computed" if activation.second_moment == 0 else None
    constant, slope = activation.hermite(1)
    return "proved" if (readout.is_sign and constant == 0) or (readout.is_gaussian and slope == 0) else None
