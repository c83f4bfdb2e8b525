"""The architecture of a PyTorch module."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from spherenets.activations.activation import Activation, as_activation, named_formula
from spherenets.activations.formulas.catalogue import NAMED, T

_WHAT_IS_READ = (
    "It takes a Sequential of Linear layers and element-wise activations without parameters; describe any other "
    "architecture as a FeatureNetwork"
)


class Architecture(NamedTuple):
    """`leaves` are the module's layers in order, and `linears` the Linear ones among them."""

    leaves: list[Any]
    linears: list[Any]
    activation: Activation

    @property
    def arguments(self) -> dict[str, Any]:
        """Those of DeepNetwork."""
        *widths, outputs = (len(layer.weight) for layer in self.linears)
        dim = self.linears[0].weight.shape[1]
        return {"activation": self.activation, "widths": widths, "outputs": outputs, "input_dim": dim}


def read(module: Any) -> Architecture:
    try:
        from torch import nn
    except ImportError:
        raise ImportError("from_torch needs PyTorch: pip install 'spherenets[torch]'") from None
    if not isinstance(module, nn.Module):
        raise ValueError(f"from_torch takes a torch.nn.Module, not a {type(module).__name__}")
    leaves, linears, between = list(_leaves(module, nn)), list[Any](), [list[Activation]()]
    for layer in leaves:
        if isinstance(layer, nn.Linear):
            linears.append(layer)
            between.append([])
            _require_free_parameters(layer, f"Linear layer {len(linears)}", nn)
        elif type(layer) is not nn.Identity and not (type(layer) is nn.Flatten and not linears):
            between[-1].append(_activation(layer, nn))
    if len(linears) < 2 or between[0] or between[-1]:
        raise ValueError("the module must start and end with a Linear layer, and have two or more")
    first, *others = (found or [as_activation("t")] for found in between[1:-1])
    if len(first) > 1 or any(other != first for other in others):
        names = "; ".join(" then ".join(sigma.name for sigma in found) or "none" for found in between[1:-1])
        raise ValueError(f"every hidden layer needs the same single activation, and these have: {names}")
    _require_untied(linears)
    for index, (below, above) in enumerate(pairwise(layer.weight.shape for layer in linears), 1):
        if below[0] != above[1]:
            raise ValueError(f"Linear layer {index} has {below[0]} outputs, and the next {above[1]} inputs")
    return Architecture(leaves, linears, first[0])


def parameters_of(linear: Any) -> list[Any]:
    return [linear.weight] if linear.bias is None else [linear.weight, linear.bias]


def _leaves(module: Any, nn: Any) -> Iterator[Any]:
    if isinstance(module, nn.Sequential):
        for child in module:
            yield from _leaves(child, nn)
    else:
        yield module


def _activation(layer: Any, nn: Any) -> Activation:
    """Its hooks are left out here. The forward pass shows whether they change anything."""
    refusal = f"from_torch cannot read {type(layer).__name__}"
    # Dropout would pass for the identity while it is switched off.
    if [*layer.parameters(), *layer.buffers()] or type(layer).__module__ == nn.Dropout.__module__:
        raise ValueError(f"{refusal}. {_WHAT_IS_READ}")
    try:
        formula = Activation(layer.forward).formula
    except ValueError as error:
        cause = str(error).removeprefix("forward").partition(". ")[0].partition(": ")[0]
        raise ValueError(f"{refusal}, which{cause}. {_WHAT_IS_READ}") from None
    if formula is None:
        raise ValueError(f"{refusal}, whose operations have no formula. {_WHAT_IS_READ}")
    names = [name for name, named in NAMED.items() if named(T) == formula]
    return as_activation(names[0]) if names else named_formula(" ".join(repr(layer).split()), formula)


def _require_free_parameters(layer: Any, label: str, nn: Any) -> None:
    # The first test comes first, since to read a parametrised weight can change the module.
    if hasattr(layer, "parametrizations") or not all(isinstance(x, nn.Parameter) for x in parameters_of(layer)):
        raise ValueError(
            f"the parameters of {label} are computed from others, as by spectral_norm, weight_norm or pruning, so they "
            "are not independent draws"
        )
    for tensor in parameters_of(layer):
        if nn.parameter.is_lazy(tensor):
            raise ValueError(f"{label} is lazy, and has no size yet: run the module once")
        if not tensor.is_floating_point() or not tensor.numel():
            raise ValueError(f"{label} needs real parameters, not {tensor.dtype} of shape {tuple(tensor.shape)}")


def _require_untied(linears: list[Any]) -> None:
    """Tensors on the meta device have no memory, so there only the same tensor counts."""
    spans = sorted(
        (
            str(tensor.device),
            id(tensor) if tensor.is_meta else tensor.data_ptr(),
            tensor.is_meta or tensor.nbytes,
            index,
        )
        for index, layer in enumerate(linears, 1)
        for tensor in parameters_of(layer)
    )
    for (device, start, size, one), (other_device, other_start, _, other) in pairwise(spans):
        if device == other_device and other_start < start + size:
            raise ValueError(
                f"the module uses the same parameters twice, in Linear layers {min(one, other)} and {max(one, other)}, "
                "so its layers are not independent"
            )
