"""A network's kernels, as scikit-learn takes them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.gaussian_process.kernels import Kernel

from spherenets._support.checks import choice
from spherenets._support.threads import blocks
from spherenets._support.types import Array
from spherenets.networks.interface import offers, require
from tensors.checks import finite_array, whole_number


class NetworkKernel(Kernel):
    """The "nngp" or the "ntk" of a network, for `GaussianProcessRegressor`, `KernelRidge` and `SVC`.

    scikit-learn passes flat rows. If the network takes something else, such as images, `shape` is that of one input.
    The kernel has no parameter to fit; multiply it by a `ConstantKernel` to fit its scale.
    """

    def __init__(self, network: Any, kind: str = "nngp", shape: Sequence[int] | None = None) -> None:
        self.network, self.kind, self.shape = network, kind, shape  # as given, which `clone` requires
        self._kept: tuple[Any, Array, Array] | None = None
        self._is_tangent()

    def __call__(self, X: Any, Y: Any = None, eval_gradient: bool = False) -> Any:
        """The kernel between the rows of X and Y. Its gradient, in no parameters, has the shape (m, m, 0)."""
        method = self.network.tangent_kernel if self._is_tangent() else self.network.kernel
        if Y is not None:
            if eval_gradient:
                raise ValueError("the gradient can be evaluated only when Y is None")
            return method(self._inputs(X), self._inputs(Y))
        # An optimiser of the other kernels in a sum asks again and again, and then once without the gradient.
        rows, kept, self._kept = self._inputs(X), self._kept, None
        known = kept and kept[0] == (self.network, self.kind) and np.array_equal(kept[1], rows)
        matrix = kept[2] if kept and known else method(rows)
        if not eval_gradient:
            return matrix
        self._kept = (self.network, self.kind), rows.copy(), matrix
        return matrix.copy(), np.empty((*matrix.shape, 0))

    def diag(self, X: Any) -> Array:
        """The diagonal of the kernel at X, at a cost that is linear in the rows."""
        tangent, rows = self._is_tangent(), self._inputs(X)
        if not offers(self.network, "kernels_at"):
            return np.concatenate([np.diag(self(rows[part])) for part in blocks(len(rows), 64)])
        kernels, rows, _ = self.network.kernels_at(rows)
        return kernels.diagonal(rows, tangent)

    def is_stationary(self) -> bool:
        return False

    def __repr__(self) -> str:
        shape = "" if self.shape is None else f", shape={self.shape}"
        return f"NetworkKernel({self.network.name}, kind={self.kind!r}{shape})"

    def _is_tangent(self) -> bool:
        """It checks the arguments at each use, since `set_params` may change them."""
        require("NetworkKernel", self.network, "a network", "sample_limit")
        if tangent := choice("kind", self.kind, ("nngp", "ntk")) == "ntk":
            require('kind="ntk"', self.network, "a Network, a DeepNetwork or a TorchNetwork", "tangent_kernel")
        return tangent

    def _inputs(self, points: Any) -> Array:
        rows = finite_array("X", points, "..., features")
        if self.shape is None:
            return rows
        shape = [whole_number("a size in shape", size, 1) for size in np.ravel(self.shape)]
        if math.prod(rows.shape[1:]) != math.prod(shape):
            raise ValueError(
                f"a row has {math.prod(rows.shape[1:])} numbers, and shape {self.shape} needs {math.prod(shape)}"
            )
        return rows.reshape(len(rows), *shape)
