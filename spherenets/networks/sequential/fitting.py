"""The initial law of a PyTorch module: checked against its parameters, or refused with the law that does fit."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from spherenets.networks.laws import GAUSSIAN, UNIFORM
from spherenets.networks.layers import INITS, NO_BIAS, Layer
from spherenets.networks.sequential.forward import require_our_function
from spherenets.networks.sequential.parameters import Block, blocks_of, misfits_of_independence, misfits_of_law
from spherenets.networks.sequential.reading import Architecture, read

DEFAULT_INIT = "pytorch"
Options = dict[str, Any]  # of DeepNetwork
LayersOf = Callable[[Options], Sequence[Layer]]


def described(module: Any, init: str | None, overrides: Options, layers_of: LayersOf) -> Options:
    """The arguments of the DeepNetwork that has the module's initial law."""
    found = read(module)
    require_our_function(module, found)
    asked = {"init": DEFAULT_INIT if init is None else init} | overrides

    def layers(options: Options) -> Sequence[Layer]:
        return layers_of(found.arguments | _without_absent_biases(options, found, layers_of))

    own, law = layers(asked), _in_words(asked)
    note = f"This describes the module's initial law, {law}, and not its own parameters."
    if any(layer.weight.is_meta for layer in found.linears):
        if init is None:
            raise ValueError(
                "the module is on the meta device, so it has no parameters to check. Name its initial law, as in "
                f"init={DEFAULT_INIT!r}"
            )
    else:
        blocks = blocks_of(found.linears)
        patterns = list(misfits_of_independence(blocks, own))
        if misfits := [*patterns, *misfits_of_law(blocks, own)]:
            worst = max(misfits, key=lambda misfit: misfit.by_design)
            fitting = "" if patterns else _fitting(blocks, layers)
            if init is None or worst.by_design:
                advice = _advice(fitting, worst.by_design)
                raise ValueError(f"the module's parameters do not fit {law}: {worst.cause}. {advice}")
            note += f" They do not fit that law: {worst.cause}." + f" They fit {fitting}." * bool(fitting)
    return found.arguments | _without_absent_biases(asked, found, layers_of) | {"notes": note}


def _without_absent_biases(options: Options, found: Architecture, layers_of: LayersOf) -> Options:
    if all(present := [layer.bias is not None for layer in found.linears]):
        return options
    layers = layers_of(found.arguments | options)
    laws = (
        str(layer.biases) if has and layer.bias_var else NO_BIAS for has, layer in zip(present, layers, strict=True)
    )
    return options | {"biases": tuple(laws)}


def _in_words(options: Options) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in options.items())


def _advice(fitting: str, by_design: bool) -> str:
    if fitting:
        advice = f"They fit {fitting}. Pass that, if it is how the module was initialised"
    else:
        advice = "They fit no init. For another law give weights, weight_var, biases or bias_var"
    if by_design:
        return advice if fitting else f"{advice}; for dependent parameters use a FeatureNetwork"
    return f"{advice}. If the module was trained, name the init that it started from, as in init={DEFAULT_INIT!r}"


def _fitting(blocks: list[Block], layers: LayersOf) -> str:
    """The plainest descriptions that fit, in words."""
    for candidates in _candidates(blocks, layers):
        fits = [(options, why) for options, why in candidates if not any(misfits_of_law(blocks, layers(options)))]
        if fits:
            return "; or ".join(_in_words(options) + why for options, why in fits)
    return ""


def _candidates(blocks: list[Block], layers: LayersOf) -> Iterator[list[tuple[Options, str]]]:
    """An init; then one with some biases zeroed, or with weights of another law, or with PyTorch's biases left in."""
    zeroed = {block.index for block in blocks if block.kind == "biases" and not block.values.any()}
    laws = [NO_BIAS if index in zeroed else UNIFORM.name for index in range(blocks[-1].index + 1)]
    biases: Options = {"biases": _one_or_all(laws)} if zeroed else {}
    own = [(name, init.weights.name) for name, init in INITS.items() if name != DEFAULT_INIT]
    other = [(name, law.name) for name, usual in own for law in (GAUSSIAN, UNIFORM) if law.name != usual]

    def beside_biases(name: str, law: str) -> tuple[Options, str]:
        variances = _one_or_all([layer.gain for layer in layers({"init": name})])
        why = f" (the weight variances of init={name!r}, with PyTorch's own biases)"
        return {"weights": law, "weight_var": variances} | biases, why

    yield [({"init": name}, "") for name in INITS]
    yield [({"init": DEFAULT_INIT} | biases, "")]
    yield [({"init": name, "weights": law}, "") for name, law in other]
    yield [beside_biases(*pair) for pair in own]
    yield [beside_biases(*pair) for pair in other]


def _one_or_all(entries: list[Any]) -> Any:
    return entries if len(set(entries)) > 1 else entries[0]
