"""What a method declares, and what the runner hands it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Generic, NamedTuple, TypeVar, cast

import numpy as np

from spherenets._support.types import Progress
from spherenets.distances.bracket import Bracket, Side, Trust
from spherenets.distances.confidence import Limits
from spherenets.networks.domains import Domain, Points
from spherenets.networks.interface import RandomNetwork, offers
from spherenets.networks.laws import Law

Kind = TypeVar("Kind", bound=RandomNetwork)
Shared = TypeVar("Shared")


class StepAside(Exception):
    """Raised by a method whose needs hold, if it cannot finish. The message is the reason."""

    def __init__(self, reason: str, effort: float | None = None) -> None:
        super().__init__(reason)
        self.effort = effort  # that would let it finish, if that is known


@dataclass(frozen=True, eq=False)
class Problem(Generic[Kind]):
    network: Kind
    domain: Domain
    _shared: dict[Any, Any] = field(default_factory=dict, repr=False)

    def as_seen(self, generator: Callable[[], np.random.Generator], effort: float = 1) -> "Problem[Any]":
        """The same distance, for the network that the methods see at these points."""
        if not offers(self.network, "at_points"):
            return self
        network, rows = cast(Any, self.network).at_points(cast(Points, self.domain).rows, generator, effort)
        return Problem(network, Points(rows))

    def shared(self, compute: Callable[["Problem[Kind]"], Shared]) -> Shared:
        """`compute(self)`, found once for all the methods."""
        if compute not in self._shared:
            self._shared[compute] = compute(self)
        return self._shared[compute]


@dataclass(frozen=True)
class Need:
    """A hypothesis. `failure` says why it does not hold.

    Without `failure` it only tells which networks the method is for, and the others hear nothing of the method.
    """

    text: str
    holds: Callable[[Problem[Any]], Any]
    failure: Callable[[Problem[Any]], str] | None = None


@dataclass(frozen=True)
class Draws:
    """What a statistical method may spend. It may be wrong with probability `risk`."""

    effort: float
    risk: float
    rng: np.random.Generator
    progress: Progress
    sure: Bracket  # from the deterministic methods


class Finding(NamedTuple):
    """A bound that takes its name from the parts that made it, or that comes with a note."""

    value: float
    name: str
    note: str = ""
    finite: float | None = None  # a finite-sample limit, where `value` is an asymptotic one
    if_best: str = ""  # a note, for a bracket that takes its side from this bound


@dataclass(frozen=True)
class Method:
    """`compute` takes the problem and, if it is statistical, its `Draws`. It returns a number or a `Finding`.

    A statistical method's number has an asymptotic level. One that has a finite-sample limit too returns `Limits`.
    """

    name: str
    side: Side
    needs: tuple[Need, ...]
    compute: Callable[..., float | Finding | Limits]
    trust: Trust = "computed"
    instead_of: tuple[str, ...] = ()  # it runs only where no method of those names gave a bound
    least_effort: Callable[[Problem[Any], Bracket], float] | None = None  # about the least at which it helps
    sharpens: bool = False  # whether its bound, and not only its margin, improves with the effort


def given(need: Need, *methods: Method) -> tuple[Method, ...]:
    """The methods with one more need, which comes before their own."""
    return tuple(replace(method, needs=(need, *method.needs)) for method in methods)


@dataclass(frozen=True, eq=False)
class Metric:
    key: str  # in arguments and in JSON
    name: str
    domain: type[Domain]
    takes: tuple[str, ...]  # the networks that it serves, in words, and then the capabilities of which they have one
    methods: tuple[Method, ...]
    scale: Callable[[Problem[Any]], float]
    simplified: Callable[[Problem[Any]], Problem[Any]] = lambda problem: problem  # one with the same distance
    default_effort: Callable[[Law], float] = lambda readout: 0.0
    asymptote: Callable[[Problem[Any]], float | None] = lambda problem: None
    vanishes: Callable[[Problem[Any]], Trust | None] = lambda problem: None  # how surely the distance is 0, if it is
    # What the distance keeps at every large width. Its risk is its own, apart from the bracket's.
    floor: Callable[[Problem[Any], Callable[[], Draws]], Finding | None] = lambda problem, draws: None
    # What would narrow a bracket, given the effort spent and the least that a method asked for
    advice: Callable[[Problem[Any], "Metric", Bracket, float, float | None], str | None] = lambda *known: None
    # The metric and the problem that stand in for these, where a kind of network has a table of its own
    instead: Callable[[Problem[Any]], "tuple[Metric, Problem[Any]] | None"] = lambda problem: None
