"""Eight architectures, whose two kernels were computed with neural-tangents."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

import spherenets as sn

torch = pytest.importorskip("torch")
from torch import nn  # noqa: E402

CASES = json.loads((Path(__file__).parents[2] / "kernels" / "architectures.json").read_text())["cases"]
FUNCTIONS = {
    "relu": torch.relu,
    "erf": torch.erf,
    "gelu": nn.functional.gelu,
    "flatten": lambda x: x.flatten(1),
    "global_avg_pool": lambda x: x.mean((2, 3)),
}


class Layer(nn.Module):
    """One entry of a case. Its hidden sizes are `scale` times those listed."""

    def __init__(self, entry, ntk, scale):
        super().__init__()
        self.entry, self.kind = entry, entry["type"]
        if self.kind == "residual":
            self.branch = nn.Sequential(*(Layer(own, ntk, scale) for own in entry["branch"]))
        elif "W_std" in entry:
            sizes = [entry.get(f"{side}_features") or entry[f"{side}_channels"] for side in ("out", "in")]
            shape = [size * scale if size >= 32 else size for size in sizes] + entry.get("kernel_size", [])
            deviations = entry["W_std"] / math.sqrt(math.prod(shape[1:])), entry["b_std"] or 0
            self.factors, starts = (deviations, (1, 1)) if ntk else ((1, 1), deviations)
            self.weight = nn.Parameter(torch.randn(shape) * starts[0])
            self.bias = nn.Parameter(torch.randn(shape[0]) * starts[1]) if entry["b_std"] else None

    def forward(self, x):
        entry, functional = self.entry, nn.functional
        if self.kind in FUNCTIONS:
            return FUNCTIONS[self.kind](x)
        if self.kind == "residual":
            return x + self.branch(x)
        if self.kind == "layer_norm":
            return functional.layer_norm(x, x.shape[1:], eps=entry["eps"])
        if self.kind == "avg_pool2d":
            return functional.avg_pool2d(x, entry["kernel_size"], entry["stride"], entry["padding"])
        weight, bias = self.weight * self.factors[0], None if self.bias is None else self.bias * self.factors[1]
        if self.kind == "dense":
            return functional.linear(x, weight, bias)
        if entry["padding_mode"] == "circular":
            x = functional.pad(x, [size for size in reversed(entry["padding"]) for _ in range(2)], "circular")
        padding = entry["padding"] if entry["padding_mode"] == "zeros" else 0
        return getattr(functional, self.kind)(x, weight, bias, entry["stride"], padding)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_both_kernels(case):
    ntk = case["parameterization"] == "ntk"
    network = sn.TorchNetwork(lambda k: nn.Sequential(*(Layer(entry, ntk, k) for entry in case["architecture"])), 1)
    np.testing.assert_allclose(network.kernel(case["inputs"]), case["nngp"], rtol=1e-11)
    np.testing.assert_allclose(network.tangent_kernel(case["inputs"]), case["ntk"], rtol=1e-8)
