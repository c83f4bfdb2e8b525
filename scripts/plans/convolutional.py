"""The convolutional network of the study of training, in the NTK parametrisation."""

import math

import torch
from torch import nn
from torch.nn import functional


class Convolutional(nn.Module):
    """Two 3 x 3 convolutions of stride 2 and a linear layer, with weight variance 2 and bias variance 0.1."""

    def __init__(self, width: int) -> None:
        super().__init__()
        shapes = [(width, 1, 3, 3), (width, width, 3, 3), (1, 4 * width)]
        self.weights = nn.ParameterList(torch.randn(shape) for shape in shapes)
        self.biases = nn.ParameterList(torch.randn(shape[0]) for shape in shapes)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        weights = [own * math.sqrt(2 / math.prod(own.shape[1:])) for own in self.weights]
        biases = [own * math.sqrt(0.1) for own in self.biases]
        for index in range(2):
            images = functional.conv2d(images, weights[index], biases[index], stride=2, padding=1).relu()
        return functional.linear(images.flatten(1), weights[2], biases[2])
