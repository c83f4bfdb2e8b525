"""What is found out about one model at one width, and kept for the next question."""

from collections.abc import Callable
from typing import Any

import numpy as np
from torch import nn

from spherenets._support.types import Array
from spherenets.networks.torch.building import Builder
from spherenets.networks.torch.graph import Graph, Unreadable
from spherenets.networks.torch.rules import Recipe, recipe
from spherenets.networks.torch.running import Runner

_MOST_ROWS = 3  # that are run to read a kernel's rules


class Model:
    def __init__(self, build: Callable[[int], Any], width: int) -> None:
        if isinstance(build, nn.Module) or not callable(build):
            raise ValueError(
                f"build must be a function that takes a width and returns a fresh module, not a {type(build).__name__}"
            )
        self.builder = Builder(build, width)
        self._probes: dict[tuple[int, ...], Runner] = {}
        self._graphs: dict[tuple[Any, ...], Graph] = {}
        self._recipes: dict[tuple[int, ...], Recipe] = {}

    def runner(self, rows: Array) -> Runner:
        return Runner(self.builder, rows)

    def graph(self, runner: Runner) -> Graph:
        if (key := (runner.inputs.shape, runner.inputs.dtype)) not in self._graphs:
            self._graphs[key] = Graph(runner)
        return self._graphs[key]

    def probe(self, rows: Array) -> Runner:
        """A pass at a few inputs of that shape."""
        if (shape := rows.shape[1:]) not in self._probes:
            try:
                self._probes[shape] = self.runner(np.resize(rows, (min(max(len(rows), 2), _MOST_ROWS), *shape)))
            except ValueError as cause:
                raise ValueError(
                    f"points of shape {rows.shape} are read as one input to a row, and in a trial on a few of them "
                    f"{cause}"
                ) from cause
        return self._probes[shape]

    def as_taken(self, rows: Array) -> Array:
        """Whole numbers, if the model takes tokens."""
        if self.probe(rows).inputs.is_floating_point():
            return rows
        if (rows != np.round(rows)).any():
            raise ValueError("the model takes whole numbers, and the points hold others")
        return rows.astype(np.int64)

    def recipe(self, rows: Array) -> Recipe:
        """The rules that give its kernels at inputs of that shape."""
        if (shape := rows.shape[1:]) not in self._recipes:
            graph = self.graph(probe := self.probe(rows))
            found = recipe(graph)
            if shared := graph.shared():
                raise Unreadable(f"{shared[0].name} is tied to another parameter, since both come from one draw")
            if not found.noisy and not probe.ignores_the_batch():
                raise Unreadable("the model's output at one input depends on the size of the batch")
            self._recipes[shape] = found
        return self._recipes[shape]
