"""Whether a module computes the function that its layers spell. Hooks and overridden methods do not show in a type."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from spherenets.networks.sequential.reading import Architecture, parameters_of

_SIZES = (1.0, 1.0, 0.01, 30.0)  # of the inputs that are tried
_ROUNDING = 1e-8
_HOOKED = "BackwardHookFunctionBackward"  # a backward hook adds this step, which changes no value
_LIKELY_CAUSE = "A hook or an overridden forward changes it; remove that, or describe the module as a FeatureNetwork"


def require_our_function(module: Any, found: Architecture) -> None:
    """Both passes must give the same values, by the same steps. The steps show a change that no input here reaches.

    They run in double precision at parameters drawn for the purpose, since the module's own may be zero, coarse or
    absent. The module keeps its own.
    """
    import torch

    generator, dim = np.random.default_rng(0), found.arguments["input_dim"]
    with torch.inference_mode(False), torch.enable_grad():

        def drawn(shape: tuple[int, ...], size: float) -> Any:
            return torch.from_numpy(generator.uniform(-size, size, shape)).requires_grad_()

        own = [tensor for layer in found.linears for tensor in parameters_of(layer)]
        ours = {id(tensor): drawn(tensor.shape, (3 / tensor.shape[-1]) ** 0.5) for tensor in own}
        named = {name: ours[id(tensor)] for name, tensor in module.named_parameters() if id(tensor) in ours}
        images = any(isinstance(layer, torch.nn.Flatten) for layer in found.leaves)
        for size in _SIZES:
            inputs = drawn((1, 1, 1, 1, dim) if images else (1, dim), size)
            try:
                expected = _plain_pass(found, ours, inputs.clone(), torch.nn)
                output = torch.func.functional_call(module, named, inputs.clone())
            except Exception as error:  # hooks and activations are the user's, and may raise anything
                raise ValueError(f"the module's forward pass fails in double precision: {error}") from None
            if not (torch.is_tensor(output) and output.shape == expected.shape and _agree(output, _values(expected))):
                raise ValueError(f"the module's forward pass gives other values than its layers do. {_LIKELY_CAUSE}")
            if list(_steps(output)) != list(_steps(expected)):
                raise ValueError(f"the module's forward pass takes other steps than its layers do. {_LIKELY_CAUSE}")


def _plain_pass(found: Architecture, parameters: dict[int, Any], values: Any, nn: Any) -> Any:
    """Each activation is compared with its formula where it stands, since depth can magnify rounding without end."""
    for layer in found.leaves:
        if isinstance(layer, nn.Linear):
            values = nn.functional.linear(values, parameters[id(layer.weight)], parameters.get(id(layer.bias)))
        elif type(layer) in (nn.Identity, nn.Flatten):
            values = type(layer).forward(layer, values)
        else:
            expected = found.activation(_values(values))
            if not _agree(values := layer.forward(values), expected, floor=1.0):
                raise ValueError(f"{type(layer).__name__} treats a batch otherwise than a flat tensor")
    return values


def _values(tensor: Any) -> Any:
    return tensor.detach().double().numpy()


def _agree(tensor: Any, expected: Any, floor: float = 0.0) -> bool:
    if tensor.shape != expected.shape:
        return False
    finite = np.isfinite(expected)
    rounding = _ROUNDING if tensor.element_size() == 8 else 1e-5
    return np.allclose(
        _values(tensor)[finite], expected[finite], 0, rounding * np.abs(expected[finite]).max(initial=floor)
    )


def _steps(output: Any) -> Iterator[str]:
    """The operations that autograd recorded."""
    waiting, seen = [output.grad_fn], {None}
    while waiting:
        if (node := waiting.pop()) not in seen:
            seen.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
            if node.name() != _HOOKED:
                yield node.name()
