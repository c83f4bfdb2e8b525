"""The element-wise operations of an exported graph, as formulas."""

from collections.abc import Callable, Mapping
from typing import Any

import sympy as sp
from torch import fx

from spherenets.activations.activation import Activation, named_formula
from spherenets.activations.callables.operations import as_number, is_known, number, result_of
from spherenets.activations.formulas.catalogue import NAMED, T
from spherenets.activations.formulas.normal_form import normal_form
from spherenets.networks.torch.graph import Leaf, arguments, name_of
from spherenets.networks.torch.initial import Fixed

_NAMES = {formula(T): name for name, formula in NAMED.items()}
_NOT_ELEMENTWISE = ("zeros_like", "ones_like", "empty_like", "full_like", "equal")


def _elu(u: Any, alpha: Any, scale: Any, input_scale: Any) -> sp.Basic:
    return scale * (sp.Max(u, 0) + alpha * (sp.exp(input_scale * sp.Min(u, 0)) - 1))


def _rrelu(u: Any, lower: Any, upper: Any, training: bool, generator: None) -> sp.Basic | None:
    return None if training else NAMED["leaky_relu"](u, (lower + upper) / 2)


# Those whose schema has other arguments than the function of that name which users call.
_OWN_SCHEMA: dict[str, Callable[..., sp.Basic | None]] = {
    "add": lambda u, other, alpha=1: as_number(u) + alpha * as_number(other),
    "sub": lambda u, other, alpha=1: as_number(u) - alpha * as_number(other),
    "rsub": lambda u, other, alpha=1: as_number(other) - alpha * as_number(u),
    "div": lambda u, other, rounding_mode=None: None if rounding_mode else as_number(u) / as_number(other),
    "elu": _elu,
    "rrelu": _rrelu,
}


def is_elementwise(node: fx.Node) -> bool:
    name = name_of(node).removeprefix("special_")
    return name in _OWN_SCHEMA or (is_known(name) and name not in _NOT_ELEMENTWISE)


def formula_at(node: fx.Node, operands: Mapping[fx.Node, sp.Basic]) -> sp.Basic | None:
    """An expression or a condition, from those of the node's tensors. None if it is no function of them alone."""
    if not is_elementwise(node):
        return None

    def symbolic(value: Any) -> Any:
        if isinstance(value, fx.Node):
            return operands[value]
        return number(value) if type(value) in (int, float) else value

    name, given = name_of(node).removeprefix("special_"), [symbolic(value) for value in arguments(node).values()]
    return _OWN_SCHEMA[name](*given) if name in _OWN_SCHEMA else result_of(name, given, {})


def constant_of(leaf: Leaf | None) -> float | None:
    """The one number that fills it in every module, if there is one."""
    if leaf is None or not isinstance(leaf.origin, Fixed) or not leaf.value.numel():
        return None
    return float(first) if (leaf.value == (first := leaf.value.reshape(-1)[0])).all() else None


def as_named(formula: sp.Basic, name: str) -> Activation:
    """A formula from the catalogue keeps its name."""
    normal = normal_form(formula)
    return named_formula(_NAMES.get(normal, name), normal)


def activation_at(node: fx.Node, leaves: Mapping[fx.Node, Leaf] | None = None) -> Activation | None:
    """The function of one tensor that the node applies to each entry. Sums and products with a number count.

    With `leaves`, a tensor that holds one fixed number stands for that number, as the slope of a PReLU does. The
    result is None for any other operation, and for a function that is no activation, as the logarithm is not.
    """
    constants = {tensor: constant_of((leaves or {}).get(tensor)) for tensor in node.all_input_nodes}
    if sum(value is None for value in constants.values()) != 1:
        return None
    try:
        formula = formula_at(node, {tensor: T if x is None else number(x) for tensor, x in constants.items()})
        return None if formula is None else as_named(formula, name_of(node))
    except ValueError:
        return None
