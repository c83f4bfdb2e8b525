"""The view of a model at given inputs: its Gaussian, its last layer and its tails, and a note on each."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor, nn

from spherenets._support.threads import serial_blas
from spherenets._support.types import Array
from spherenets.networks.interface import Limit, RandomNetwork, repeats_in
from spherenets.networks.torch.dense import Dense, last_layer, plain_stack
from spherenets.networks.torch.graph import Unreadable, shape_of
from spherenets.networks.torch.model import Model
from spherenets.networks.torch.operands import Operands, applied
from spherenets.networks.torch.parts import parts_of
from spherenets.networks.torch.running import Runner
from spherenets.networks.torch.seeding import borrowed
from spherenets.networks.torch.tails.rules import Sizes
from spherenets.networks.torch.views import Headed, Layered, Sampled
from tensors.checks import reserve

AT_LOGITS = "The model ends in a softmax, so this is about its logits."
_MAY_HAVE_A_FLOOR = (
    "The first layer is not Gaussian, so the model need not tend to its NNGP, and the distance may have a floor."
)
_PILOT_BUDGET, _LEAST_PILOT, _MOST_PILOT = 2e9, 64, 4000  # at effort 1
_ROUNDING = 1.001  # of sums of squares in single precision
_NO_LIMIT = Limit(np.zeros((0, 0)))


def view(
    model: Model, rows: Array, generator: Callable[[], np.random.Generator], effort: float
) -> tuple[RandomNetwork, Array]:
    """And the points that go with it. `generator` is called only if the model has no kernel."""
    reserve(f"the kernel at {len(rows):,} points", 12 * len(rows) ** 2)
    runner = model.runner(rows)
    notes = (AT_LOGITS,) * runner.at_logits
    try:
        operands = Operands(model.graph(runner), runner.inputs)
    except Unreadable as cause:
        reasons: dict[str, Any] = {"why_no_tails": str(cause), "why_no_last_layer": str(cause)}
        found = Sampled(
            runner=runner, gaussian=_NO_LIMIT, cost=runner.cost, mean_square=math.inf, notes=notes, **reasons
        )
        return _with_own_gaussian(found, cause, generator(), effort)
    try:
        recipe, taken = model.recipe(rows), model.as_taken(runner.inputs.double().numpy())
        notes += (_MAY_HAVE_A_FLOOR,) * _starts_otherwise(operands)
        if plain := plain_stack(operands):
            return Layered(plain.stack.activation, plain.stack.layers, notes), plain.rows
        gaussian = Limit(recipe.kernel(taken, None, False), repeats=() if recipe.noisy else repeats_in(taken))
    except ValueError as cause:
        return _with_own_gaussian(_established(runner, operands, notes), cause, generator(), effort)
    found = replace(_established(runner, operands, notes), gaussian=gaussian, outputs=runner.outputs)
    if isinstance(found, Headed):
        return replace(found, activations=recipe.activations(taken)), rows
    shift = abs(recipe.mean) * math.sqrt(len(rows) * runner.outputs)
    return replace(found, mean_square=(math.sqrt(found.mean_square) + shift) ** 2), rows


def _established(runner: Runner, operands: Operands, notes: tuple[str, ...]) -> Sampled:
    """With no Gaussian yet."""
    sizes, graph = Sizes(operands), operands.graph
    known: dict[str, Any] = {"runner": runner, "gaussian": _NO_LIMIT, "cost": runner.cost, "notes": notes}
    try:
        dense = last_layer(operands)
    except Unreadable as cause:
        square, unknown = _ROUNDING * sizes[graph.output].squares[0], _unknown(sizes, graph.output)
        return Sampled(**known, mean_square=square, why_no_tails=unknown, why_no_last_layer=str(cause))
    layer, count = dense.layer, graph.output.meta["val"].numel()
    squares = _ROUNDING * sizes[dense.input].squares
    for pooling in dense.poolings:
        if pooling.target.overloadpacket.__name__ == "mean":  # type: ignore[union-attr]
            squares = squares * math.prod(shape_of(pooling)) / math.prod(shape_of(pooling.all_input_nodes[0]))
    norms = squares / (layer.fan_in * count / layer.width)
    return Headed(
        **known, mean_square=count * (layer.gain * norms[0] + layer.bias_var), outputs=layer.width, layer=layer,
        why_no_tails=_unknown(sizes, dense.input), last_hidden=_last_hidden(runner, operands, dense),
        feature_norms=norms, parts=parts_of(graph, dense.parameters),
    )  # fmt: skip


def _unknown(sizes: Sizes, node: Any) -> str:
    return f"no bound is known on the tails of {sizes.culprit(node)}" * bool(np.isinf(sizes[node].squares[1]))


def _last_hidden(runner: Runner, operands: Operands, dense: Dense) -> Callable[[nn.Module], Tensor]:
    function = operands.graph.function(dense.input)

    def pooled(module: nn.Module) -> Tensor:
        values = function(module, runner.inputs)
        for pooling in dense.poolings:
            values = applied(pooling, {pooling.all_input_nodes[0]: values})
        return values

    return pooled


def _starts_otherwise(operands: Operands) -> bool:
    """Whether a parameter that is not Gaussian meets the input itself, with too few terms to average."""
    return any(
        (drawn := operands.drawn(part)) and not drawn.law.is_gaussian
        for node in operands.graph.nodes
        if node.all_input_nodes and all(x in operands.values or operands.drawn(x) for x in node.all_input_nodes)
        if not operands.drawn(node)
        for part in node.all_input_nodes
    )


def _with_own_gaussian(
    found: Sampled, cause: ValueError, generator: np.random.Generator, effort: float
) -> tuple[Sampled, Array]:
    """The covariance is a pilot's. The bounds hold whatever that gives, so only the limit's size rests on it."""
    count = max(int(effort * min(_PILOT_BUDGET / found.cost, _MOST_PILOT)), _LEAST_PILOT)
    size = len(found.runner.inputs) * found.runner.outputs // found.outputs
    reserve(f"the covariance of {size:,} values of the model", 12 * size**2 + count * size)
    with serial_blas(), borrowed():
        if isinstance(found, Headed):
            factors = (found.layer.factor(found.features(None, generator).T) for _ in range(count))
            covariance = sum((factor.T @ factor for factor in factors), np.zeros(())) / count
        else:
            covariance = np.atleast_2d(np.cov(found.runner.sample(count, generator).reshape(count, -1).T))
    note = (
        f"The model has no kernel by our rules: {cause}. So it is compared with the Gaussian of its own mean and "
        "covariance. The bounds pay for estimating those, and the limit's size is an estimate."
    )
    notes = (*(other for other in found.notes if other != _MAY_HAVE_A_FLOOR), note)
    return replace(found, gaussian=Limit(covariance, is_pilot=True), notes=notes), np.arange(size)[:, None]
