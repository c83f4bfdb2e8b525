"""How often `from_torch` refuses a fresh module, and how often it accepts one that was initialised otherwise."""

import argparse
import copy
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import nn

import spherenets as sn

TYPES = (torch.float32, torch.float64, torch.float16, torch.bfloat16)
CHANGES: dict[str, Callable[[Any], Any]] = {
    "kaiming_normal_": lambda module: [nn.init.kaiming_normal_(layer.weight) for layer in module[::2]],
    "xavier_uniform_": lambda module: [nn.init.xavier_uniform_(layer.weight) for layer in module[::2]],
    "weights times 0.9": lambda module: [layer.weight.data.mul_(0.9) for layer in module[::2]],
    "orthogonal_": lambda module: nn.init.orthogonal_(module[2].weight),
    "a copied layer": lambda module: module.add_module("4", copy.deepcopy(module[2])),
    "no output bias": lambda module: nn.init.zeros_(module[-1].bias),
}


def fresh(sizes: list[int], dtype: torch.dtype = torch.float32, bias: bool = True) -> nn.Sequential:
    layers = [layer for fans in pairwise(sizes) for layer in (nn.Linear(*fans, bias=bias, dtype=dtype), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def is_refused(module: nn.Module) -> bool:
    try:
        sn.DeepNetwork.from_torch(module)
    except ValueError:
        return True
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=4000, help="of fresh modules")
    count, rng = parser.parse_args().count, np.random.default_rng(0)
    torch.manual_seed(0)
    shapes = (np.rint(256 ** rng.random(rng.integers(3, 7))).astype(int).tolist() for _ in range(count))
    refused = sum(is_refused(fresh(sizes, TYPES[i % 4], rng.random() < 0.8)) for i, sizes in enumerate(shapes))
    print(f"fresh modules refused: {refused} of {count}\nchanged modules refused, of 20 each at widths 2, 4, 16, 64:")
    for name, change in CHANGES.items():
        modules = [[fresh([3, width, width, width, 1]) for _ in range(20)] for width in (2, 4, 16, 64)]
        for module in (module for row in modules for module in row):
            change(module)
        print(f"  {name}: {[sum(map(is_refused, row)) for row in modules]}")


if __name__ == "__main__":
    main()
