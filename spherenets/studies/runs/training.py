"""The keys by which a plan trains its networks."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

import numpy as np

from spherenets._support.checks import choice
from spherenets._support.types import Array
from spherenets.distances.metrics import GAP, W_2
from spherenets.io.records import digest
from spherenets.networks.torch.files import shaped
from spherenets.networks.trained.network import ALL, LAYERS, Trained
from tensors.checks import finite_array

KEYS = ("train", "target", "steps", "learning_rate", "layers", "scale_rate")
Data = dict[str, list[list[float]]]  # the inputs x and the targets y


def checked(block: dict[str, Any], points: Array) -> dict[str, Any]:
    """A table has been read into `train` by now. Rows that are written out end in their targets."""
    if "train" not in block:
        if stray := [key for key in KEYS if key in block] + ['the metric "gap"'] * (GAP.key in block["metrics"]):
            raise ValueError(f"{stray[0]} needs train")
        return block
    if missing := [key for key in ("steps", "learning_rate") if key not in block]:
        raise ValueError(f"train needs {' and '.join(missing)}")
    if other := [key for key in block["metrics"] if key not in (W_2.key, GAP.key)]:
        raise ValueError(f"the metric {other[0]} does not go with train; there is w2 or gap")
    if "target" in block:
        raise ValueError("target needs train to name a table")
    if not isinstance(block.get("scale_rate", False), bool):
        raise ValueError(f"scale_rate must be true or false, not {block['scale_rate']!r}")
    rows, dim = finite_array("train", block["train"], "rows, inputs and targets"), points.shape[1]
    if not len(rows) or rows.shape[1] <= dim:
        raise ValueError(f"each row of train needs the {dim} inputs that a point has, and then its targets")
    train = {"x": rows[:, :dim].tolist(), "y": rows[:, dim:].tolist()}
    return block | {"train": train, "layers": choice("layers", block.get("layers", ALL), LAYERS)}


def options_of(block: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """What each course of training adds to a cell's parameters."""
    if "train" not in block:
        yield {}
        return
    shared = {
        "train": digest(block["train"])[:32],
        "training_rows": len(block["train"]["x"]),
        "layers": block["layers"],
    }
    shared |= {"rate_at_width": min(block["widths"])} if block.get("scale_rate") else {}
    for steps, rate in product(block["steps"], block["learning_rate"]):
        yield shared | {"steps": steps, "learning_rate": rate}


def trained(network: Any, own: Mapping[str, Any], data: Data) -> Trained:
    """That of a cell, from its untrained network."""
    x = shaped(data["x"], own["shape"]) if "shape" in own else np.array(data["x"])
    first = network.at_width(own["rate_at_width"]) if (scaled := "rate_at_width" in own) else network
    found = Trained(first, x, data["y"], own["learning_rate"], own["steps"], own["layers"], scale_rate=scaled)
    return found.at_width(own["width"]) if scaled else found
