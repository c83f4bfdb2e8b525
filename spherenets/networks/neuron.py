"""One random neuron, as a value."""

from dataclasses import dataclass, replace

from spherenets.activations.activation import Activation
from spherenets.networks.laws import GAUSSIAN, SIGNS, Law


@dataclass(frozen=True)
class Neuron:
    """a sigma(w . x + b). It keys every cache of what does not depend on the width."""

    activation: Activation
    readout: Law = SIGNS
    weights: Law = GAUSSIAN
    bias_var: float = 0.0

    @property
    def hidden(self) -> "Neuron":
        """The key for what does not depend on the readout either."""
        return replace(self, readout=SIGNS)
