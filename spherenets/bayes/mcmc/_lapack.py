"""SciPy's LAPACK, in place and without the GIL, so that chains run side by side."""

import ctypes

from numba.extending import get_cython_function_address

from spherenets._support.types import Array

_SIGNATURE = ctypes.CFUNCTYPE(None, ctypes.c_char_p, *[ctypes.c_void_p] * 4)
_ROUTINES = {
    name: _SIGNATURE(get_cython_function_address("scipy.linalg.cython_lapack", name)) for name in ("dpotrf", "dpotri")
}


def factorise(matrix: Array) -> bool:
    """Overwrite the lower triangle of a C-ordered matrix with its Cholesky factor. False if there is none."""
    return _call("dpotrf", matrix)


def invert(factor: Array) -> bool:
    """Overwrite that factor with the lower triangle of the matrix's inverse."""
    return _call("dpotri", factor)


def _call(name: str, matrix: Array) -> bool:
    size, status = ctypes.byref(ctypes.c_int(len(matrix))), ctypes.c_int()
    _ROUTINES[name](b"U", size, matrix.ctypes.data, size, ctypes.byref(status))
    return status.value == 0
