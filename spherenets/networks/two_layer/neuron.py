"""One random neuron, as a value."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

from spherenets.activations.activation import Activation
from spherenets.networks.laws import GAUSSIAN, SIGNS, Law, OnSphere, Readout


@dataclass(frozen=True)
class Neuron:
    """a sigma(w . x + b). It keys every cache of what does not depend on the width."""

    activation: Activation
    readout: Readout = SIGNS
    weights: Law | OnSphere = GAUSSIAN
    bias_var: float = 0.0

    @property
    def hidden(self) -> "Neuron":
        """The key for what does not depend on the readout either."""
        return replace(self, readout=SIGNS)

    @property
    def is_standard(self) -> bool:
        return self.weights.is_gaussian and not self.bias_var

    @property
    def deviation(self) -> float:
        """Of w . x + b."""
        return math.sqrt(1 + self.bias_var)

    @property
    def unit(self) -> Activation:
        """sigma(deviation t). Its argument has variance 1, at which its facts are established."""
        return _stretched(self.activation, self.bias_var) if self.bias_var else self.activation

    @property
    def has_one_profile(self) -> bool:
        """Whether the neurons differ only in direction and by a factor."""
        return not self.bias_var and (not self.weights.is_gaussian or self.activation.facts.homogeneity is not None)


@lru_cache(maxsize=64)
def _stretched(activation: Activation, bias_var: float) -> Activation:
    return activation.stretched(math.sqrt(1 + bias_var), f"{activation.name}, stretched for bias_var {bias_var:g},")
