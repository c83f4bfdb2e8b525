"""Architectures for 8 x 8 digits as flat rows, written as people write them, with PyTorch's own initialisation."""

from collections.abc import Callable
from functools import wraps

from torch import Tensor, nn


def with_he_weights(build: Callable[[int], nn.Module]) -> Callable[[int], nn.Module]:
    """Gaussian weights of variance 2 / fan-in, and biases that start at 0."""

    @wraps(build)
    def initialised(width: int) -> nn.Module:
        for layer in (model := build(width)).modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight)
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)
        return model

    return initialised


def plain(width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(64, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1))


def normalised(width: int) -> nn.Module:
    return nn.Sequential(
        *(nn.Linear(64, width), nn.LayerNorm(width), nn.ReLU()),
        *(nn.Linear(width, width), nn.LayerNorm(width), nn.ReLU()),
        nn.Linear(width, 1),
    )


def dropping(width: int) -> nn.Module:
    first, _, second, _, last = plain(width).children()
    return nn.Sequential(first, nn.GELU(), nn.Dropout(0.2), second, nn.GELU(), nn.Dropout(0.2), last)


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


def residual(width: int) -> nn.Module:
    blocks = (Residual(nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width)) for _ in range(2))
    return nn.Sequential(nn.Linear(64, width), *blocks, nn.ReLU(), nn.Linear(width, 1))


def convolutional(width: int) -> nn.Module:
    return nn.Sequential(
        nn.Unflatten(1, (1, 8, 8)),
        *(nn.Conv2d(1, width, 3, padding=1), nn.ReLU(), nn.AvgPool2d(2)),
        *(nn.Conv2d(width, width, 3, padding=1), nn.ReLU(), nn.AdaptiveAvgPool2d(1)),
        *(nn.Flatten(), nn.Linear(width, 1)),
    )


def resnet(width: int) -> nn.Module:
    def layer(inputs: int = width) -> tuple[nn.Module, ...]:
        return nn.Conv2d(inputs, width, 3, padding=1, bias=False), nn.BatchNorm2d(width)

    def block() -> tuple[nn.Module, ...]:
        return Residual(*layer(), nn.ReLU(inplace=True), *layer()), nn.ReLU(inplace=True)

    stem = nn.Unflatten(1, (1, 8, 8)), *layer(1), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)
    return nn.Sequential(*stem, *block(), *block(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 10))


class Transformer(nn.Module):
    """Each line of the image is a token."""

    def __init__(self, width: int) -> None:
        super().__init__()
        layer = nn.TransformerEncoderLayer(width, 4, 4 * width, batch_first=True)
        self.embed, self.head = nn.Linear(8, width), nn.Linear(width, 1)
        self.encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.encoder(self.embed(x.view(-1, 8, 8))).mean(dim=1))


class Recurrent(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.lstm, self.head = nn.LSTM(8, width, batch_first=True), nn.Linear(width, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.lstm(x.view(-1, 8, 8))[0][:, -1])
