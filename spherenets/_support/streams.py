"""Random streams that are told apart by name, so that adding one leaves the others as they were."""

from collections.abc import Callable

import numpy as np

from spherenets._support.types import Seed
from tensors.checks import as_generator


def named_streams(rng: Seed) -> Callable[[str], np.random.Generator]:
    """They start from a draw, since `Generator.spawn` would ignore the generator's state."""
    root = as_generator(rng).integers(2**63, size=2).tolist()
    return lambda name: np.random.default_rng([*root, *name.encode()])
