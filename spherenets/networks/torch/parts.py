"""A model's hidden layers in the order of its forward pass, as parts that can be drawn again one at a time."""

from collections.abc import Collection
from operator import attrgetter

import numpy as np
from torch import nn

from spherenets.networks.torch.graph import Graph

_MOST_PARTS = 6  # each costs a forward pass, and more could not be told apart in the noise
Parts = dict[str, tuple[str, ...]]  # for each name, those of its tensors


def parts_of(graph: Graph, last: Collection[str]) -> Parts:
    """Without the tensors in `last`. There are none if two tensors come from one draw, since those cannot be parted."""
    used = (graph.leaves.get(source) for node in graph.nodes for source in node.all_input_nodes)
    layers: dict[str, list[str]] = {}
    for name in dict.fromkeys(leaf.name for leaf in used if leaf and leaf.origin.draws and leaf.name not in last):
        layers.setdefault(name.rpartition(".")[0] or name, []).append(name)
    if graph.shared() or len(layers) < 2:
        return {}
    runs = (run.tolist() for run in np.array_split(list(layers), min(len(layers), _MOST_PARTS)))
    return {
        f"layer {run[0]}" if len(run) == 1 else f"layers {run[0]} to {run[-1]}": tuple(
            x for y in run for x in layers[y]
        )
        for run in runs
    }


def copy_part(names: Collection[str], source: nn.Module, target: nn.Module) -> None:
    for name in names:
        attrgetter(name)(target).copy_(attrgetter(name)(source))
