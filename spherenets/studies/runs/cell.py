"""One bracket of a study, and what identifies it."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from spherenets import __version__
from spherenets._support.streams import named_streams
from spherenets._support.threads import one_thread, serial_blas
from spherenets.distances.bracket import Bracket
from spherenets.distances.confidence import DEFAULT_LEVEL
from spherenets.distances.estimate.public import estimate_if_any
from spherenets.distances.method import Metric, Problem
from spherenets.distances.metrics import GAP, METRICS, REVISION, W_2, WRONG_REVISIONS
from spherenets.distances.public import at_points
from spherenets.distances.runner import run
from spherenets.distances.trained.gap import summary
from spherenets.io.records import digest
from spherenets.networks.deep.network import DeepNetwork
from spherenets.networks.domains import Points, Sphere
from spherenets.networks.torch.files import ModelFile, shaped
from spherenets.networks.torch.network import TorchNetwork
from spherenets.networks.two_layer.network import Network
from spherenets.studies.runs.training import Data, trained

Record = dict[str, Any]  # a cell's parameters, its stream's seed, and its result or its error
# Options that came after the first release. At its default an option is left out of a cell, so old keys still hold.
DEFAULTS: dict[str, Any] = {"level": DEFAULT_LEVEL}
DEEP_OPTIONS: tuple[str, ...] = ("weight_var", "bias_var", "outputs", "first_layer")
# These too are left out at their defaults.
SPHERE_OPTIONS: tuple[str, ...] = ("weights", "bias_var")
LAW_OPTIONS: tuple[str, ...] = ("init", "weights", "biases", "parametrisation")
_OF_A_GAP = ("median", "kernel_drift", "copies", "diverged")
_one_at_a_time = threading.Lock()  # the precision of mpmath and of python-flint belongs to the whole process


def revision_of(record: Record) -> int:
    """That of the methods that made it. The first release stored none."""
    return record.get("revision", 1)


def is_old(record: Record) -> bool:
    return revision_of(record) < REVISION


def is_doubtful(record: Record) -> bool:
    """Whether it has bounds from a revision that is known to give some wrong ones."""
    return bool(record["result"]) and revision_of(record) in WRONG_REVISIONS


def _on_sphere(own: dict[str, Any], points: None) -> Problem[Network]:
    options = {name: own[name] for name in SPHERE_OPTIONS if name in own}
    return Problem(Network(own["activation"], own["dim"], own["width"], own["readout"], **options), Sphere(own["dim"]))


def _at_points(own: dict[str, Any], points: list[list[float]]) -> Problem[DeepNetwork]:
    options = {name: own[name] for name in (*DEEP_OPTIONS, *LAW_OPTIONS) if name in own}
    return Problem(DeepNetwork(own["activation"], [own["width"]] * own["depth"], **options), Points(points))


_PROBLEMS: dict[type, Callable[..., Problem[Any]]] = {Sphere: _on_sphere, Points: _at_points}


@dataclass(frozen=True)
class Cell:
    """A deep cell carries its points, and its parameters hold their digest. So it is with a model and with `data`."""

    parameters: dict[str, Any]
    points: list[list[float]] | None = field(default=None, repr=False)
    file: ModelFile | None = field(default=None, repr=False)
    data: Data | None = field(default=None, repr=False)

    @classmethod
    def of(cls, parameters: dict[str, Any], *carried: Any) -> "Cell":
        own = {name: value for name, value in parameters.items() if (name, value) not in DEFAULTS.items()}
        return cls(own, *carried)

    @property
    def subject(self) -> str:
        return self.parameters.get("model") or self.parameters["activation"]

    @cached_property
    def key(self) -> str:
        """Its file's name and, read as a number, its seed. Neither depends on the rest of the plan."""
        return digest(self.parameters)[:32]

    @property
    def metric(self) -> Metric:
        return METRICS[self.parameters["metric"]]

    def problem(self) -> Problem[Any]:
        found = self._untrained()
        return Problem(trained(found.network, self.parameters, self.data), found.domain) if self.data else found

    def _untrained(self) -> Problem[Any]:
        if self.file:
            rows = shaped(self.points, self.parameters["shape"]) if "shape" in self.parameters else self.points
            return at_points(TorchNetwork(self.file, self.parameters["width"]), rows, W_2 if self.data else self.metric)
        return _PROBLEMS[self.metric.domain](self.parameters, self.points)

    def bracket(self, problem: Problem[Any] | None = None) -> Bracket:
        own, generator = DEFAULTS | self.parameters, np.random.default_rng(int(self.key, 16))
        return run(self.metric, problem or self.problem(), effort=own["effort"], level=own["level"], rng=generator)

    def result(self) -> dict[str, Any]:
        """The bracket, and the estimate beside it if there is one."""
        problem = self.problem()
        bracket, generator = self.bracket(problem), named_streams(int(self.key, 16))("estimate")
        if self.metric is GAP and self.parameters["effort"]:
            gap = summary(problem, DEFAULT_LEVEL).to_dict()
            return bracket.to_dict() | {"gap": gap["value"]} | {name: gap[name] for name in _OF_A_GAP}
        found = estimate_if_any(self.metric, problem, self.parameters["effort"], generator)
        return bracket.to_dict() | (found.beside(bracket).columns() if found else {})

    def record(self, result: dict[str, Any] | None, error: str | None = None) -> Record:
        return {
            "spherenets": __version__,
            "revision": REVISION,
            "parameters": self.parameters,
            "seed": self.key,
            "result": result,
            "error": error,
        }


def compute(cells: list[Cell]) -> list[Record]:
    """On one thread. A cell that fails gives its cause, and the rest go on."""
    records = []
    with _one_at_a_time, serial_blas(), one_thread():
        for cell in cells:
            try:
                records.append(cell.record(cell.result()))
            except Exception as error:
                records.append(cell.record(None, f"{type(error).__name__}: {error}"))
    return records
