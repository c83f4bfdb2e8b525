"""Reading and checking a plan."""

import math
import os
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from spherenets._support.checks import choice, finite_array, suggestion, whole_number
from spherenets.activations.activation import as_activation
from spherenets.distances.confidence import checked_effort
from spherenets.io.tables import read_table
from spherenets.networks.deep import MAX_DEPTH, DeepNetwork
from spherenets.networks.network import MAX_DIM, MAX_WIDTH, READOUTS
from spherenets.studies.runs.cell import Cell, digest

MAX_CELLS, _MAX_BYTES = 200_000, 16 * 2**20
PlanLike = str | os.PathLike[str] | Mapping[str, Any]
Block = dict[str, Any]


def _text(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{name} must be text in quotes, not {value!r}")
    return " ".join(value.split())


_LISTS: dict[str, Callable[[Any], Any]] = {
    "activations": lambda value: _text("each of activations", value),
    "dims": lambda value: whole_number("each of dims", value, 2, MAX_DIM),
    "widths": lambda value: whole_number("each of widths", value, 1, MAX_WIDTH),
    "readouts": lambda value: choice("readout", value, READOUTS),
    "metrics": lambda value: choice("metric", str(value).replace("_", ""), ("wf2", "wfinf")),
    "depths": lambda value: whole_number("each of depths", value, 1, MAX_DEPTH),
    "inputs": lambda value: whole_number("each of inputs", value, 1),
}
_SPHERE = ("activations", "dims", "widths", "readouts", "metrics", "effort")
_NETWORK = ("weight_var", "bias_var", "outputs", "first_layer")
_DEEP = ("activations", "widths", "depths", "points", "inputs", "effort", *_NETWORK)


@dataclass(frozen=True)
class Plan:
    """A plan with every default filled in and every file of points read."""

    title: str
    seed: int
    sphere: list[Block]
    deep: list[Block]

    @property
    def activations(self) -> list[str]:
        return list(dict.fromkeys(name for block in self.sphere + self.deep for name in block["activations"]))

    def cells(self) -> list[Cell]:
        """In the plan's order, each once."""
        return list({cell.key: cell for cell in (*self._sphere_cells(), *self._deep_cells())}.values())

    def _sphere_cells(self) -> Iterator[Cell]:
        for block in self.sphere:
            for name, dim, readout, metric, width in product(
                *(block[key] for key in ("activations", "dims", "readouts", "metrics", "widths"))
            ):
                effort = block.get("effort", float(readout == "gaussian")) if metric == "wf2" else 0.0
                own = {"activation": name, "dim": dim, "width": width, "readout": readout, "metric": metric}
                yield Cell(own | {"effort": effort, "seed": self.seed})

    def _deep_cells(self) -> Iterator[Cell]:
        for block in self.deep:
            points = {count: block["points"][:count] for count in block["inputs"]}
            digests, shared = (
                {count: digest(rows)[:32] for count, rows in points.items()},
                {key: block[key] for key in (*_NETWORK, "effort")},
            )
            for name, depth, count, width in product(
                *(block[key] for key in ("activations", "depths", "inputs", "widths"))
            ):
                own = {"activation": name, "dim": len(points[count][0]), "width": width, "metric": "w2", "depth": depth}
                yield Cell(
                    own | {"inputs": count, "points": digests[count]} | shared | {"seed": self.seed}, points[count]
                )

    def check_activations(self, known: Collection[str]) -> None:
        """Reading one takes a while, so those that are `known` to be good are skipped."""
        for name in self.activations:
            if name not in known:
                as_activation(name)


def read_plan(source: PlanLike) -> Plan:
    if isinstance(source, Mapping):
        return _checked(source, Path())
    file = Path(source)
    if file.stat().st_size > _MAX_BYTES:
        raise ValueError(f"{file} is past the limit of {_MAX_BYTES // 2**20} MiB for a plan")
    try:
        text = file.read_text(encoding="utf-8-sig")
        return _checked(tomllib.loads(text), file.parent)
    except UnicodeDecodeError:
        raise ValueError(f"{file} is not UTF-8 text; save it in UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        message = str(error).replace("at end of document", f"at the end, line {len(text.splitlines())}")
        raise ValueError(f"{file} is not valid TOML: {message}") from None
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None


def _checked(raw: Mapping[str, Any], folder: Path) -> Plan:
    top = _block("the plan", raw, (*_SPHERE, "seed", "title", "sphere", "deep"))

    def blocks(name: str, keys: tuple[str, ...]) -> list[Block]:
        inherited = {key: top[key] for key in _SPHERE if key in top and key in keys}
        return [inherited | _block(f"[{name}]", table, keys) for table in _listed(top.get(name, []))]

    sphere, deep = blocks("sphere", _SPHERE), [_deep(block, folder) for block in blocks("deep", _DEEP)]
    if not sphere and ("dims" in top or not deep):
        sphere = [{key: top[key] for key in _SPHERE if key in top}]
    sphere = [
        {"readouts": ["signs"], "metrics": ["wf2"]} | _needs(block, "activations", "dims", "widths") for block in sphere
    ]
    count = sum(math.prod(len(block[key]) for key in _LISTS if key in block) for block in sphere + deep)
    whole_number("the number of cells", count, 1, MAX_CELLS)
    return Plan(_text("title", top.get("title", "Study")), whole_number("seed", top.get("seed", 0), 0), sphere, deep)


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
        block[key] = abs(checked_effort(value)) if key == "effort" else value
    return block


def _needs(block: Block, *keys: str) -> Block:
    if missing := [key for key in keys if key not in block]:
        raise ValueError(f"the plan needs {' and '.join(missing)}")
    return block


def _deep(block: Block, folder: Path) -> Block:
    source = _needs(block, "activations", "widths", "points")["points"]
    points = read_table(folder / source).numbers() if isinstance(source, str | os.PathLike) else source
    rows = finite_array("points", points, "points, inputs")
    whole_number("the number of points and of their columns", min(rows.shape), 1)
    network = DeepNetwork("t", [1], **{key: block[key] for key in _NETWORK if key in block})
    block = (
        {"depths": [2], "inputs": [len(rows)], "effort": 1.0} | block | {key: getattr(network, key) for key in _NETWORK}
    )
    whole_number("each of inputs", np.max(np.array(block["inputs"])), 1, len(rows))
    return block | {"points": rows.tolist()}
