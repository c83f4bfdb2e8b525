"""The real data set of the study of depth and of the benchmarks."""

from sklearn.datasets import load_digits
from sklearn.preprocessing import scale

from spherenets._support.types import Array


def standardised_digits(rows: int) -> Array:
    """The first rows of scikit-learn's digits. Each column has mean 0 and variance 1 over all 1797, or is 0."""
    return scale(load_digits().data)[:rows]


def parity_task() -> tuple[Array, Array, Array]:
    """Twenty digits, their targets, which are 1 for an odd digit and -1 for an even one, and the next ten digits."""
    rows = standardised_digits(30)
    return rows[:20], 2.0 * (load_digits().target[:20] % 2) - 1, rows[20:]
