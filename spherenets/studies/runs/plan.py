"""Reading and checking a plan."""

import math
import os
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from spherenets._support.checks import real_number, suggestion
from spherenets._support.types import Array
from spherenets.activations.activation import as_activation
from spherenets.distances.confidence import checked_effort, checked_level
from spherenets.distances.metrics import METRICS, W_2, WF_2, WF_INF, metric_named
from spherenets.io.records import digest
from spherenets.io.tables import Table
from spherenets.io.text import TextFile
from spherenets.networks.deep.network import MAX_DEPTH, DeepNetwork
from spherenets.networks.domains import Points, Sphere
from spherenets.networks.interface import MAX_WIDTH
from spherenets.networks.laws import SIGNS, readout_law
from spherenets.networks.torch.files import ModelFile, shaped
from spherenets.networks.torch.network import require_torch
from spherenets.networks.trained.network import MAX_STEPS
from spherenets.networks.two_layer.network import MAX_DIM, Network
from spherenets.studies.runs import training
from spherenets.studies.runs.cell import DEEP_OPTIONS, DEFAULTS, LAW_OPTIONS, SPHERE_OPTIONS, Cell
from spherenets.studies.runs.points import TABLE_KEYS, points_of
from spherenets.studies.sweeps.trained import least_work
from tensors.checks import finite_array, whole_number

MAX_CELLS, _MAX_BYTES = 200_000, 16 * 2**20
PlanLike = str | os.PathLike[str] | Mapping[str, Any]
Block = dict[str, Any]


def _text(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{name} must be text in quotes, not {value!r}")
    return " ".join(value.split())


_LISTS: dict[str, Callable[[Any], Any]] = {
    "activations": lambda value: _text("each of activations", value),
    "models": lambda value: _text("each of models", value),
    "dims": lambda value: whole_number("each of dims", value, 2, MAX_DIM),
    "widths": lambda value: whole_number("each of widths", value, 1, MAX_WIDTH),
    "readouts": lambda value: readout_law(value).name,
    "metrics": lambda value: metric_named(value, Sphere, Points).key,
    "depths": lambda value: whole_number("each of depths", value, 1, MAX_DEPTH),
    "inputs": lambda value: whole_number("each of inputs", value, 1),
    "steps": lambda value: whole_number("each of steps", value, 0, MAX_STEPS),
    "learning_rate": lambda value: real_number("learning_rate", value, 1e-300),
}
_NUMBERS = {"effort": lambda value: abs(checked_effort(value)), "level": checked_level}
_SPHERE = ("activations", "dims", "widths", "readouts", "metrics", "effort", *DEFAULTS, *SPHERE_OPTIONS)
_DEEP: tuple[str, ...] = (
    "activations",
    "widths",
    "depths",
    "points",
    "inputs",
    "metrics",
    "effort",
    *DEFAULTS,
    *DEEP_OPTIONS,
)
_DEEP += (*LAW_OPTIONS, *TABLE_KEYS, "models", "shape", *training.KEYS)


@dataclass(frozen=True)
class Plan:
    """A plan with every default filled in and every file of points read."""

    title: str
    seed: int
    sphere: list[Block]
    deep: list[Block]
    samples_wf_inf: bool = True  # in a stored plan of format 1, the effort did not apply to WF_inf
    files: dict[str, ModelFile] = field(default_factory=dict, compare=False)  # of the models; never stored

    @property
    def activations(self) -> list[str]:
        return list(dict.fromkeys(name for block in self.sphere + self.deep for name in block.get("activations", ())))

    def cells(self) -> list[Cell]:
        """In the plan's order, each once."""
        return list({cell.key: cell for cell in (*self._sphere_cells(), *self._deep_cells())}.values())

    def _sphere_cells(self) -> Iterator[Cell]:
        for block in self.sphere:
            for options, name, dim, readout, metric, width in product(
                _neuron_options(block),
                *(block[key] for key in ("activations", "dims", "readouts", "metrics", "widths")),
            ):
                effort = block.get("effort", METRICS[metric].default_effort(readout_law(readout)))
                own = {"activation": name, "dim": dim, "width": width, "readout": readout, "metric": metric} | options
                yield Cell.of(
                    own | _sampling(block, effort * (self.samples_wf_inf or metric != WF_INF.key)) | {"seed": self.seed}
                )

    def _deep_cells(self) -> Iterator[Cell]:
        for block in self.deep:
            points = {count: block["points"][:count] for count in block["inputs"]}
            digests = {count: digest(rows)[:32] for count, rows in points.items()}
            shared = {key: block[key] for key in (*DEEP_OPTIONS, *LAW_OPTIONS, "shape") if key in block}
            shared |= _sampling(block, block["effort"]) | {"seed": self.seed}
            layered = product(block.get("activations", ()), block.get("depths", ()))
            networks = block.get("models") or [{"activation": name, "depth": depth} for name, depth in layered]
            for network, course, count, metric, width in product(
                networks, training.options_of(block), block["inputs"], block.get("metrics", [W_2.key]), block["widths"]
            ):
                own = {key: network[key] for key in ("activation", "model") if key in network}
                own |= {"dim": len(points[count][0]), "width": width, "metric": metric} | network
                own |= {"inputs": count, "points": digests[count]}
                file = self.files.get(_file_key(network))
                yield Cell.of(own | course | shared, points[count], file, block.get("train"))

    def check_networks(self, known: Collection[str]) -> None:
        """This runs each model's file. Reading an activation takes a while, so those that are `known` are skipped."""
        for name in self.activations:
            if name not in known:
                as_activation(name)
        for file in self.files.values():
            require_torch()
            file.load()
        self._check_training()

    def _check_training(self) -> None:
        """The widest cell of each series is set up, so that no error waits for the training of the others."""
        cells = sorted((cell for cell in self._deep_cells() if cell.data), key=lambda cell: cell.parameters["width"])
        for cell in {digest(cell.parameters | {"width": 0}): cell for cell in cells}.values():
            least_work(cell.problem())


def _file_key(network: Block) -> str:
    return f"{network.get('model')} {network.get('code')}"


def _neuron_options(block: Block) -> list[dict[str, Any]]:
    """Every combination of a sphere block's laws of weights and variances of the bias."""
    values = [_listed(block.get(key, getattr(Network, key))) for key in SPHERE_OPTIONS]
    if not all(values):
        raise ValueError(f"{' or '.join(SPHERE_OPTIONS)} is empty")
    whole_number("the number of cells", math.prod(map(len, values)), 1, MAX_CELLS)
    return [Network("t", 2, 1, weights=law, bias_var=variance).options for law, variance in product(*values)]


def _sampling(block: Block, effort: float) -> dict[str, Any]:
    """The level is no part of a cell that draws nothing."""
    return {"effort": effort} | ({"level": block["level"]} if effort and "level" in block else {})


def read_plan(source: PlanLike, tables: list[Table] | None = None) -> Plan:
    """The tables that it names are added to `tables`."""
    tables = [] if tables is None else tables
    if isinstance(source, Mapping):
        return _checked(source, Path(), tables)
    file = Path(source)
    with TextFile(file, _MAX_BYTES, "a plan").open() as stream:
        text = stream.read()
    try:
        return _checked(tomllib.loads(text), file.parent, tables)
    except RecursionError:
        raise ValueError(f"{file} is no plan: its brackets or keys are nested too deeply") from None
    except tomllib.TOMLDecodeError as error:
        message = str(error).replace("at end of document", f"at the end, line {len(text.splitlines())}")
        raise ValueError(f"{file} is not valid TOML: {message}") from None
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None


def _checked(raw: Mapping[str, Any], folder: Path, tables: list[Table]) -> Plan:
    top = _block("the plan", raw, (*_SPHERE, "seed", "title", "sphere", "deep"))

    def blocks(name: str, keys: tuple[str, ...], domain: type) -> list[Block]:
        inherited = {key: top[key] for key in _SPHERE if key in top and key in keys}
        if domain is not Sphere:  # the same words mean other things there
            inherited = {key: value for key, value in inherited.items() if key not in SPHERE_OPTIONS}
        if metrics := [key for key in inherited.pop("metrics", ()) if METRICS[key].domain is domain]:
            inherited["metrics"] = metrics
        own = [_block(f"[{name}]", table, keys) for table in _listed(top.get(name, []))]
        of_models = {key: value for key, value in inherited.items() if key != "activations"}
        return [(of_models if "models" in block else inherited) | block for block in own]

    seed, sphere = whole_number("seed", top.get("seed", 0), 0), blocks("sphere", _SPHERE, Sphere)
    files: dict[str, ModelFile] = {}
    deep = [_deep(block, folder, seed, tables, files) for block in blocks("deep", _DEEP, Points)]
    if not sphere and ("dims" in top or not deep):
        sphere = [{key: top[key] for key in _SPHERE if key in top}]
        if deep and "metrics" in top:
            sphere[0]["metrics"] = [key for key in top["metrics"] if METRICS[key].domain is Sphere] or [WF_2.key]
    if not sphere and (stray := [key for key in SPHERE_OPTIONS if key in top]):
        raise ValueError(f"{stray[0]} at the top of a plan is for the sphere; put it in the [[deep]] table")
    sphere = [
        {"readouts": [SIGNS.name], "metrics": [WF_2.key]} | _needs(block, "activations", "dims", "widths")
        for block in sphere
    ]
    for domain, own in ((Sphere, sphere), (Points, deep)):
        for key in (key for block in own for key in block["metrics"]):
            metric_named(key, domain)
    sizes = [len(_neuron_options(block)) for block in sphere] + [1] * len(deep)
    count = sum(
        size * math.prod(len(block[key]) for key in _LISTS if key in block)
        for size, block in zip(sizes, sphere + deep, strict=True)
    )
    whole_number("the number of cells", count, 1, MAX_CELLS)
    return Plan(_text("title", top.get("title", "Study")), seed, sphere, deep, files=files)


def _listed(value: Any) -> list[Any]:
    return (
        value.tolist()
        if isinstance(value, np.ndarray)
        else list(value)
        if isinstance(value, list | tuple | range)
        else [value]
    )


def _block(where: str, table: Any, keys: tuple[str, ...]) -> Block:
    if not isinstance(table, Mapping):
        raise ValueError(f"{where} must be a table of keys, not {table!r}")
    block: Block = {}
    for written, value in table.items():
        if (key := str(written).lower().replace("-", "_")) not in keys:
            raise ValueError(f"unknown key {written!r} in {where}; {suggestion(key, keys)}")
        if key in block:
            raise ValueError(f"{where} gives {key} twice")
        if key in _LISTS and not (value := list(dict.fromkeys(map(_LISTS[key], _listed(value))))):
            raise ValueError(f"{key} is empty")
        block[key] = _NUMBERS[key](value) if key in _NUMBERS else value
    return block


def _needs(block: Block, *keys: str) -> Block:
    if missing := [key for key in keys if key not in block]:
        raise ValueError(f"the plan needs {' and '.join(missing)}")
    return block


def _deep(block: Block, folder: Path, seed: int, tables: list[Table], files: dict[str, ModelFile]) -> Block:
    kind = "models" if "models" in block else "activations"
    points = points_of(_needs(block, kind, "widths", "points"), folder, seed, tables)
    rows = finite_array("points", points, "points, inputs")
    whole_number("the number of points and of their columns", min(rows.shape), 1)
    block = {"inputs": [len(rows)], "metrics": [W_2.key], "effort": 1.0} | block
    whole_number("each of inputs", np.max(np.array(block["inputs"])), 1, len(rows))
    block = training.checked(block, rows)
    return (_of_models(block, rows, folder, files) if "models" in block else _of_layers(block)) | {
        "points": rows.tolist()
    }


def _of_layers(block: Block) -> Block:
    if "shape" in block:
        raise ValueError("shape needs models")
    block = {"depths": [2]} | block
    given = {key: block.pop(key) for key in (*DEEP_OPTIONS, *LAW_OPTIONS) if key in block}
    if "train" in block:
        given.setdefault("outputs", len(block["train"]["y"][0]))
    network, *_ = (DeepNetwork("t", [1] * depth, **given) for depth in block["depths"])
    return block | {key: list(value) if isinstance(value, tuple) else value for key, value in network.settings.items()}


def _of_models(block: Block, rows: Array, folder: Path, files: dict[str, ModelFile]) -> Block:
    """A model is stored as its name and the digest of its code. Its file is added to `files`."""
    if stray := [key for key in ("activations", "depths", *DEEP_OPTIONS, *LAW_OPTIONS) if key in block]:
        raise ValueError(f"{stray[0]} does not go with models; give each a [[deep]] table of its own")
    if "shape" in block:
        block["shape"] = list(shaped(rows, _listed(block["shape"])).shape[1:])
    found = [ModelFile.named(text, folder) for text in block["models"]]
    models = [{"model": file.__name__, "code": file.digest} for file in found]
    files |= dict(zip(map(_file_key, models), found, strict=True))
    return block | {"models": models}
