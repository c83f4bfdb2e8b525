"""Type aliases."""

from collections.abc import Callable

import numpy as np

from tensors.checks import Array

__all__ = ["Array", "Function", "Progress", "Seed"]

Function = Callable[[Array], Array]
Seed = int | np.random.SeedSequence | np.random.Generator | None
Progress = Callable[[int, int], None]  # called with (done, total)
