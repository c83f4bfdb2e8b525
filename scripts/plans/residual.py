"""Residual networks on the 64 pixels of a digit, for the study of depth. `depth` counts the stem and the blocks."""

from functools import partial

import torch
from torch import nn


def layer(inputs: int, outputs: int, weight_var: float) -> nn.Linear:
    linear = nn.Linear(inputs, outputs, bias=False)
    nn.init.normal_(linear.weight, std=(weight_var / inputs) ** 0.5)
    return linear


class Residual(nn.Module):
    """h <- h + W relu(h). Each branch has weight variance 2, or 2 / depth if it is `scaled`."""

    def __init__(self, width: int, depth: int, scaled: bool) -> None:
        super().__init__()
        self.stem = layer(64, width, 2)
        self.blocks = nn.ModuleList(layer(width, width, 2 / depth if scaled else 2) for _ in range(depth - 1))
        self.head = layer(width, 1, 2)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        h = self.stem(x)
        for block in self.blocks:
            h = h + block(torch.relu(h))
        return self.head(torch.relu(h))


plain_2, plain_4, plain_8, plain_16 = (partial(Residual, depth=depth, scaled=False) for depth in (2, 4, 8, 16))
scaled_2, scaled_4, scaled_8, scaled_16 = (partial(Residual, depth=depth, scaled=True) for depth in (2, 4, 8, 16))
