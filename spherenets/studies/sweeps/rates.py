"""Brackets over a range of widths, and the slopes fitted to their sides."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from spherenets._support.checks import choice, whole_number
from spherenets._support.types import Progress, Seed
from spherenets.activations.activation import ActivationLike
from spherenets.distances.bracket import Bound, Bracket, combine, outward
from spherenets.distances.empirical.sampled import SampledDistance, sampled_wf2, sampled_wf_inf
from spherenets.distances.l2.posterior_flow.bound import effort_needed
from spherenets.distances.points.basteri_trevisan import METHOD as BASTERI_TREVISAN
from spherenets.distances.wf2 import default_effort, wf2
from spherenets.distances.wf_inf import wf_inf
from spherenets.io.output import text_table
from spherenets.networks.network import MAX_WIDTH, Network
from spherenets.studies.sweeps.published import PublishedRate, published_rates

METRICS = {"wf2": "WF_2", "wfinf": "WF_inf"}
DEFAULT_WIDTHS = tuple(2**power for power in range(4, 13))


@dataclass(frozen=True)
class Row:
    width: int
    bracket: Bracket
    sampled: SampledDistance | None = None

    @property
    def basteri_trevisan(self) -> float | None:
        """A deep network's published bound, for comparison."""
        return next((bound.value for bound in self.bracket.bounds if bound.method == BASTERI_TREVISAN), None)

    def to_dict(self) -> dict[str, Any]:
        published = {"basteri_trevisan": self.basteri_trevisan} if self.bracket.metric == "W_2" else {}
        estimate = (
            {
                "sampled_metric": self.sampled.metric,
                "sampled": self.sampled.value,
                "noise_floor": self.sampled.noise_floor,
            }
            if self.sampled
            else {}
        )
        return {"width": self.width} | self.bracket.to_dict() | published | estimate


@dataclass(frozen=True, repr=False)
class Rates:
    """One bracket for each width. A slope belongs to the side that it was fitted to, and not to the distance."""

    title: str
    settings: dict[str, Any]
    published: tuple[PublishedRate, ...] = ()
    rows: tuple[Row, ...] = field(default=())

    @property
    def slopes(self) -> dict[str, float | None]:
        """Least-squares slopes of log(bound) on log(width), for "lower" and "upper"."""
        widths = [row.width for row in self.rows]
        return {side: slope(widths, [getattr(row.bracket, side) for row in self.rows]) for side in ("lower", "upper")}

    @property
    def notes(self) -> list[str]:
        """Each note once, with the widths that it concerns if not all."""
        notes = []
        for note in dict.fromkeys(note for row in self.rows for note in row.bracket.notes):
            widths = [str(row.width) for row in self.rows if note in row.bracket.notes]
            notes.append(note if len(widths) == len(self.rows) else f"At width {', '.join(widths)}: {note}")
        return notes

    def to_dict(self) -> dict[str, Any]:
        return self.settings | {
            "rows": [row.to_dict() for row in self.rows],
            "slopes": self.slopes,
            "published": [asdict(rate) for rate in self.published],
        }

    def figure(self) -> Any:
        """A Matplotlib figure on log-log axes: the bracket as a band, and the published rates as slopes."""
        from spherenets.studies.figures.rates import rates_figure

        return rates_figure(self)

    def __repr__(self) -> str:
        brackets = [row.bracket for row in self.rows]
        columns = {
            "width": [str(row.width) for row in self.rows],
            "lower": [outward(bracket.lower, "lower") for bracket in brackets],
            "upper": [outward(bracket.upper, "upper") for bracket in brackets],
            "asymptote": [f"{bracket.asymptote:.4g}" if bracket.asymptote is not None else "" for bracket in brackets],
            BASTERI_TREVISAN: [outward(value, "upper") if (value := row.basteri_trevisan) else "" for row in self.rows],
            f"sampled {self.rows[0].sampled.metric if self.rows and self.rows[0].sampled else ''}": [
                f"{row.sampled.value:.3g}" if row.sampled else "" for row in self.rows
            ],
            "noise floor": [f"{row.sampled.noise_floor:.3g}" if row.sampled else "" for row in self.rows],
            "lower by": [bracket.lower_bound.label for bracket in brackets],
            "upper by": [bracket.upper_bound.label for bracket in brackets],
        }
        lines = [self.title, "", text_table(columns, left=("lower by", "upper by")), ""]
        lines += [f"slope of the {side} bound: {value:.3f}" for side, value in self.slopes.items() if value is not None]
        for rate in self.published:
            lines.append(
                f"published: {rate.order}" + (f", slope {rate.slope:.3f}" if rate.slope else "") + f" ({rate.source})"
            )
        if any(columns["asymptote"]) or any(columns["noise floor"]):
            lines.append("An asymptote or a sampled estimate is not a bound.")
        return "\n".join(lines + [f"note: {note}" for note in self.notes]).rstrip()


def slope(widths: Iterable[float], values: Iterable[float]) -> float | None:
    points = np.array(
        [(width, value) for width, value in zip(widths, values, strict=True) if 0 < value < np.inf], dtype=float
    )
    return float(np.polyfit(np.log(points[:, 0]), np.log(points[:, 1]), 1)[0]) if len(points) > 1 else None


@dataclass(frozen=True)
class Sweep:
    """Rates still to be computed. Each width draws from its own stream, whatever other widths are asked for."""

    empty: Rates
    widths: list[int]
    compute: Callable[[int, np.random.Generator, Progress | None], Row]
    effort_needed: Callable[[Row], float]  # about the least at which Monte Carlo runs

    def steps(self, rng: Seed, progress: Progress | None = None) -> Iterator[Rates]:
        """The result so far, after each width."""
        root, result = int(np.random.default_rng(rng).integers(2**63)), self.empty
        for index, width in enumerate(self.widths):

            def within(done: int, total: int, before: int = index) -> None:
                if progress:
                    progress(100 * before + 100 * done // total, 100 * len(self.widths))

            row = self.compute(width, np.random.default_rng([root, width]), within)
            result = replace(result, rows=(*result.rows, row))
            within(1, 1)
            yield result


def checked_widths(widths: Iterable[int]) -> list[int]:
    distinct = sorted({whole_number("width", width, 1, MAX_WIDTH) for width in np.ravel(np.array(widths, object))})
    if not distinct:
        raise ValueError("widths is empty")
    return distinct


def checked_metric(metric: str) -> str:
    return choice("metric", str(metric).replace("_", ""), METRICS)


def with_proved_upper(bracket: Bracket, network: Network, metric: str) -> Bracket:
    """The bracket with a proved upper side in place of the others, or with a note where there is none."""
    from spherenets.exact.proved import NOT_PROVED, proved_upper

    try:
        value, method = proved_upper(network, metric)
    except NOT_PROVED as reason:
        return replace(bracket, notes=(*bracket.notes, f"The upper bound is not proved: {reason}."))
    upper = Bound("upper", math.nextafter(float(value), math.inf) if value else 0.0, method, "proved")
    lowers = [bound for bound in bracket.bounds if bound.side == "lower"]
    return combine(bracket.metric, [*lowers, upper], bracket.notes, bracket.asymptote)


def rates_sweep(
    activation: ActivationLike,
    dim: int,
    widths: Iterable[int],
    readout: str,
    metric: str,
    effort: float | None,
    proved: bool,
    samples: int | None,
) -> Sweep:
    widths, metric = checked_widths(widths), checked_metric(metric)
    sampled = sampled_wf2 if metric == "wf2" else sampled_wf_inf
    first = Network(activation, dim, widths[0], readout)
    work = default_effort(first.readout, effort)
    if metric == "wfinf" and effort:
        raise ValueError("effort has no use with the metric wfinf, whose bounds are all deterministic")

    def compute(width: int, generator: np.random.Generator, progress: Progress | None) -> Row:
        network = replace(first, width=width)
        for_bounds, for_samples = generator.spawn(2)
        estimate = sampled(network, samples=samples, rng=for_samples) if samples is not None else None
        bracket = wf2(network, effort=work, rng=for_bounds, progress=progress) if metric == "wf2" else wf_inf(network)
        return Row(width, with_proved_upper(bracket, network, metric) if proved else bracket, estimate)

    def needed(row: Row) -> float:
        if metric == "wfinf" or first.readout == "gaussian":
            return row.width / 10**4 if metric == "wf2" and first.dim < 10 else math.inf
        return effort_needed(replace(first, width=row.width), row.bracket.lower, row.bracket.upper)

    name = first.activation.name
    settings = {"activation": name, "dim": first.dim, "readout": first.readout, "metric": metric}
    settings["effort"] = work if metric == "wf2" else 0.0
    published = published_rates(first.activation, first.dim, first.readout, metric, widths)
    title = sphere_title(name, first.dim, first.readout, metric)
    return Sweep(Rates(title, settings, published), widths, compute, needed)


def sphere_title(name: str, dim: int, readout: str, metric: str) -> str:
    return f"{METRICS[metric]} for {name}, dimension {dim}, {'sign' if readout == 'signs' else 'Gaussian'} readouts"


def rates(
    activation: ActivationLike,
    dim: int,
    widths: Iterable[int] = DEFAULT_WIDTHS,
    *,
    readout: str = "signs",
    metric: str = "wf2",
    effort: float | None = None,
    proved: bool = False,
    samples: int | None = None,
    rng: Seed = None,
) -> Rates:
    """Bracket "wf2" or "wfinf" at each width.

    `effort` is as in `wf2`. `proved` asks for upper bounds in exact or ball arithmetic, and `samples` adds the
    sampled estimate from that many draws a side.
    """
    *_, result = rates_sweep(activation, dim, widths, readout, metric, effort, proved, samples).steps(rng)
    return result
