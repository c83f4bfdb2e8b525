"""The Numba settings shared by every compiled loop."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

# Reassociation lets sums vectorise; the rest of fastmath would break NaN checks.
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}
INTERPRETED = bool(numba.config.DISABLE_JIT)  # NUMBA_DISABLE_JIT=1, under which the loops run as Python


def compiled(function: Callable[..., Any]) -> Any:
    """Compile a serial loop that releases the GIL. The disk cache misses edits to callees in other files."""
    if INTERPRETED:  # compiled code wraps integers round, and reaches infinity, without a warning
        return np.errstate(all="ignore")(function)
    try:
        return numba.njit(cache=True, **OPTIONS)(function)
    except RuntimeError:  # neither the install nor the home folder is writable
        return numba.njit(**OPTIONS)(function)


def _mark_wide(typing: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # llvmlite's own `add` knows no attribute with a value.
        set.update(builder.function.attributes, ('"prefer-vector-width"="512"', '"min-legal-vector-width"="512"'))
        return context.get_dummy_value()

    return numba.none(), generate


# Called in a compiled function, it lets that one function use 512-bit vectors, which LLVM avoids on Intel processors.
prefer_wide_vectors: Any = (lambda: None) if INTERPRETED else intrinsic(_mark_wide)
