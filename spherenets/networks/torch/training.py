"""Gradient descent on fresh modules. A batch of them runs as one, under `torch.func.vmap`."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import pairwise

import numpy as np
import torch
from torch import func, nn

from spherenets._support.types import Array
from spherenets.networks.torch.at_points import view
from spherenets.networks.torch.building import in_one_line, tensors_of
from spherenets.networks.torch.dense import last_layer, plain_stack
from spherenets.networks.torch.graph import Unreadable, name_of
from spherenets.networks.torch.model import Model
from spherenets.networks.torch.operands import Operands
from spherenets.networks.torch.seeding import next_seed, seeded
from spherenets.networks.trained.copies import Learner, Stop, Task
from spherenets.networks.trained.dense import DenseLearner
from spherenets.networks.trained.readout import Readout, ReadoutLearner
from tensors.checks import reserve

Tensors = dict[str, torch.Tensor]  # by name, with the copies along the first axis
_BATCH_NUMBERS, _MOST_BATCH = 1_500_000, 128  # parameters and values of one batch
_CALL = 2.5e5  # nanoseconds, for one layer's step of a batch


class InTraining:
    """A model that has a trained limit, at inputs like `rows`."""

    def __init__(self, model: Model, rows: Array) -> None:
        try:
            recipe = model.recipe(rows)
        except Unreadable as cause:
            raise ValueError(f"the model has no tangent kernel, and so no trained limit: {cause}") from None
        self.model, self.probe = model, model.probe(rows)
        if recipe.noisy:
            raise ValueError(
                "the model has dropout in training mode, so its steps are random and follow no fixed kernel: let build "
                "return it after .eval()"
            )
        if self.probe.at_logits:
            raise ValueError("the model ends in a softmax, whose training no tangent kernel predicts: leave it out")
        if not any(parameter.requires_grad for parameter in model.builder.module.parameters()):
            raise ValueError("the model has no parameter that requires a gradient")
        self.outputs, self.offset = self.probe.outputs, float(recipe.mean)

    @cached_property
    def readout(self) -> Readout:
        try:
            dense = last_layer(Operands(self.model.graph(self.probe), self.probe.inputs))
        except Unreadable as cause:
            raise ValueError(f'layers="last" needs a linear last layer, and {cause}') from None
        if np.isnan(dense.rates).any():
            raise ValueError('layers="last" needs a last layer whose parameters are only scaled before they are used')
        return Readout(dense.layer, *dense.rates, self.offset)

    def learner(self, task: Task) -> Learner:
        """A plain multilayer perceptron needs no modules, since its layers and their laws are known."""
        runner = self.model.runner(task.rows)
        graph = self.model.graph(runner)
        if plain := plain_stack(Operands(graph, runner.inputs)):
            rates = np.array(plain.rates)
            if np.isfinite(rates).all() and np.count_nonzero(rates) == sum(x.trainable for x in graph.leaves.values()):
                real = np.float32 if graph.output.meta["val"].dtype == torch.float32 else np.float64
                own = task._replace(rows=plain.rows)
                return DenseLearner(plain.stack.activation, plain.stack.layers, plain.rates, own, real)
        return ModuleLearner(self.model, task)

    def readout_learner(self, task: Task) -> ReadoutLearner:
        precision = torch.finfo(self.model.graph(self.probe).output.meta["val"].dtype).eps
        return ReadoutLearner(*view(self.model, task.rows, np.random.default_rng, 0), self.readout, task, precision)


class ModuleLearner:
    """It computes in the module's own type. Where `vmap` fails or is wrong, it trains one module at a time."""

    def __init__(self, model: Model, task: Task) -> None:
        self.builder, self.pace, self.fitted = model.builder, task.pace, len(task.targets)
        self.runner, module = model.runner(model.as_taken(task.rows)), model.builder.module
        self.trainable = [name for name, parameter in module.named_parameters() if parameter.requires_grad]
        drawn = (name for name, origin in self.builder.origins.items() if origin.draws)
        self.names = [*self.trainable, *(name for name in drawn if not self.builder.tensors[name].requires_grad)]
        graph = model.graph(probe := model.probe(task.rows))
        self.targets = torch.tensor(task.targets).to(graph.output.meta["val"].dtype)
        self.precision = torch.finfo(self.targets.dtype).eps
        made = (node.meta["val"] for node in graph.nodes if node.op != "placeholder")
        self.values_per_row = sum(x.numel() for x in made if torch.is_tensor(x)) / len(probe.inputs)
        self.value_cost = 15 if any("conv" in name_of(node) for node in graph.nodes) else 6
        self.held = 2 * self.builder.size + self.values_per_row * len(task.rows)
        self.batch = int(np.clip(_BATCH_NUMBERS // self.held, 1, _MOST_BATCH))
        self.kernel_cost = (
            len(task.rows) * self.targets.shape[1] * (_CALL * len(self.trainable) / 2 + 3 * self.builder.size)
        )
        if self.batch > 1 and not self._vmap_is_faithful():
            self.batch = 1

    def cost(self, stops: Sequence[float]) -> float:
        calls = _CALL * len(self.trainable) / 2 / self.batch
        per_row = 3 * self.runner.flops / len(self.runner.inputs) / 30 + self.value_cost * self.values_per_row
        step = calls + self.builder.size + self.fitted * per_row
        return self.runner.cost + max(stops) * step + (1 + len(stops)) * (calls + len(self.runner.inputs) * per_row) / 2

    def train(self, count: int, stops: Sequence[float], generator: np.random.Generator) -> Iterator[Stop]:
        return self.descend(self.drawn(count, generator), stops)

    def drawn(self, count: int, generator: np.random.Generator) -> list[nn.Module]:
        modules = []
        for _ in range(count):
            with self.builder.fresh(next_seed(generator)) as module:
                modules.append(module)
        return modules

    def descend(self, modules: list[nn.Module], stops: Sequence[float]) -> Iterator[Stop]:
        each, shell = [tensors_of(module) for module in modules], modules[0]
        tensors = {name: torch.stack([own[name].detach() for own in each]) for name in self.names}
        moving = [tensors[name].requires_grad_() for name in self.trainable]
        for done, stop in pairwise([0, *map(int, stops)]):
            with seeded(0), torch.enable_grad():  # which keeps PyTorch on one thread
                for _ in range(stop - done):
                    outputs = self._outputs(shell, tensors, self.runner.inputs[: self.fitted])
                    pull = outputs.detach() - self.targets
                    gradients = torch.autograd.grad(outputs, moving, pull, materialize_grads=True)
                    with torch.no_grad():
                        for parameter, gradient in zip(moving, gradients, strict=True):
                            parameter.sub_(gradient, alpha=self.pace)
                values = self._outputs(shell, tensors, self.runner.inputs).detach().double().numpy()
            yield Stop(values, partial(self._kernels, shell, tensors))

    def _outputs(self, shell: nn.Module, tensors: Tensors, inputs: torch.Tensor) -> torch.Tensor:
        """Of shape (copies, rows, outputs). `shell` lends its forward pass."""

        def one(own: Tensors) -> torch.Tensor:
            return func.functional_call(shell, own, (inputs.clone(),)).reshape(len(inputs), -1)

        try:
            if len(tensors[self.names[0]]) > 1:
                return func.vmap(one)(tensors)
            return one({name: tensor.squeeze(0) for name, tensor in tensors.items()})[None]
        except Exception as error:  # the forward pass is the user's, and may raise anything
            raise ValueError(f"the model's forward pass raised {in_one_line(error)}") from error

    def _kernels(self, shell: nn.Module, tensors: Tensors, count: int) -> Array:
        reserve(f"the gradients at {len(self.runner.inputs):,} rows", len(self.runner.inputs) * self.builder.size)
        found, size = np.zeros((count, len(self.runner.inputs), self.fitted)), self.targets.shape[1]
        with seeded(0), torch.enable_grad():
            for index in range(count):
                own = {name: tensor.detach()[index : index + 1] for name, tensor in tensors.items()}
                moving = [own[name].requires_grad_() for name in self.trainable]
                outputs = [self._outputs(shell, own, row[None])[0, 0] for row in self.runner.inputs]
                for column in range(size):
                    rows = (torch.autograd.grad(x[column], moving, None, True, materialize_grads=True) for x in outputs)
                    jacobian = torch.stack([torch.cat([part.reshape(-1) for part in row]) for row in rows])
                    found[index] += (jacobian @ jacobian[: self.fitted].T).double().numpy() / size
        return found

    def _vmap_is_faithful(self) -> bool:
        """Whether two modules take the same first step together as apart."""
        modules = self.drawn(2, np.random.default_rng(0))
        apart = np.concatenate([[stop.values for stop in self.descend([module], [0, 1])] for module in modules], axis=1)
        try:
            together = np.array([stop.values for stop in self.descend(modules, [0, 1])])
        except (ValueError, RuntimeError):
            return False
        return np.allclose(together, apart, 0, 100 * self.precision * np.abs(apart).max())
