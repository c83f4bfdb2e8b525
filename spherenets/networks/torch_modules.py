"""Reading the architecture of a PyTorch module."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from spherenets._support.types import Array
from spherenets.networks.laws import Law
from spherenets.networks.layers import Layer

_FALSE_ALARM = 1e-6  # for a whole module
_GRID = np.linspace(-8, 8, 3201)  # normals, whose images tabulate a law's distribution function
_SINGLE_PRECISION = 1e-6
_ACTIVATIONS: dict[str, Callable[[Any], str]] = {
    "ReLU": lambda layer: "relu",
    "ReLU6": lambda layer: "min(max(t, 0), 6)",
    "LeakyReLU": lambda layer: f"leaky_relu(t, {layer.negative_slope!r})",
    "ELU": lambda layer: "elu" if layer.alpha == 1 else f"max(t, 0) + {layer.alpha!r} * (exp(min(t, 0)) - 1)",
    "SELU": lambda layer: "1.0507009873554805 * (max(t, 0) + 1.6732632423543772 * (exp(min(t, 0)) - 1))",
    "GELU": lambda layer: (
        "gelu" if layer.approximate == "none" else "t * (1 + tanh(sqrt(2 / pi) * (t + 0.044715 * t^3))) / 2"
    ),
    "SiLU": lambda layer: "silu",
    "Sigmoid": lambda layer: "sigmoid",
    "Softplus": lambda layer: "softplus" if layer.beta == 1 else f"softplus({layer.beta!r} * t) / {layer.beta!r}",
    "Tanh": lambda layer: "tanh",
    "Hardtanh": lambda layer: f"min(max(t, {layer.min_val!r}), {layer.max_val!r})",
}


class Architecture(NamedTuple):
    arguments: dict[str, Any]  # of DeepNetwork
    parameters: list[tuple[Array, Array | None]]  # each linear layer's weights and biases


def read(module: Any) -> Architecture:
    try:
        from torch import nn
    except ImportError:
        raise ImportError("from_torch needs PyTorch: pip install 'spherenets[torch]'") from None
    linears, between = list[Any](), [list[str]()]
    for layer in _leaves(module, nn):
        kind = type(layer).__name__
        if type(layer) is nn.Linear:
            linears.append(layer)
            between.append([])
        elif kind in _ACTIVATIONS and type(layer) is getattr(nn, kind):
            between[-1].append(_ACTIVATIONS[kind](layer))
        elif type(layer) is not nn.Identity and not (type(layer) is nn.Flatten and not linears):
            raise ValueError(
                f"from_torch cannot read {kind}. It takes a Sequential of Linear and {', '.join(_ACTIVATIONS)}; "
                "describe any other architecture as a FeatureNetwork"
            )
    if len(linears) < 2 or between[0] or between[-1]:
        raise ValueError("the module must start and end with a Linear layer, and have two or more")
    activations = {tuple(names or ["t"]) for names in between[1:-1]}
    if len(activations) > 1 or len(names := activations.pop()) > 1:
        found = "; ".join(" then ".join(names) or "none" for names in between[1:-1])
        raise ValueError(f"every hidden layer needs the same single activation, and these have: {found}")
    if len({id(layer.weight) for layer in linears}) < len(linears):
        raise ValueError("the module uses one Linear layer's weights twice, so its layers are not independent")
    for index, (below, above) in enumerate(pairwise(linears), 1):
        if below.out_features != above.in_features:
            raise ValueError(
                f"Linear layer {index} has {below.out_features} outputs, and the next {above.in_features} inputs"
            )
    *widths, outputs = (layer.out_features for layer in linears)
    return Architecture(
        {"activation": names[0], "widths": widths, "outputs": outputs, "input_dim": linears[0].in_features},
        [(_values(layer.weight), None if layer.bias is None else _values(layer.bias)) for layer in linears],
    )


def _leaves(module: Any, nn: Any) -> Iterator[Any]:
    if isinstance(module, nn.Sequential) and type(module).forward is nn.Sequential.forward:
        for child in module:
            yield from _leaves(child, nn)
    else:
        yield module


def _values(parameter: Any) -> Array:
    return parameter.detach().cpu().double().numpy().ravel()


def warn_of_other_laws(found: Architecture, layers: Sequence[Layer], init: str) -> None:
    risk, odd = _FALSE_ALARM / (4 * len(layers)), []
    for index, ((weights, biases), layer) in enumerate(zip(found.parameters, layers, strict=True), 1):
        if _is_not_from(weights, layer.weights, layer.gain / layer.fan_in, risk):
            odd.append(f"the weights of Linear layer {index}")
        if biases is not None and _is_not_from(biases, layer.biases, layer.bias_var, risk):
            odd.append(f"the biases of Linear layer {index}")
    if odd:
        warnings.warn(
            f"{', '.join(odd)} are plainly not from init={init!r}: the module was trained, or initialised otherwise. "
            "Results describe the law of that init, and not these parameters.",
            stacklevel=3,
        )


def _is_not_from(values: Array, law: Law, variance: float, risk: float) -> bool:
    """By the range, and by the test of Kolmogorov and Smirnov."""
    if not variance:
        return bool(values.any())
    places, sizes = math.sqrt(variance) * law.from_normals(_GRID), np.abs(values)
    if not sizes.max() <= places[-1] * (1 + _SINGLE_PRECISION):
        return True
    return bool(stats.kstest(values, lambda x: np.interp(x, places, special.ndtr(_GRID))).pvalue < risk)
