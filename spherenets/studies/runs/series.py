"""A study's cells, grouped into series that differ only in width."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from spherenets.distances.bracket import Bound, Bracket, Skipped
from spherenets.distances.metrics import METRICS, REVISION
from spherenets.networks.domains import Points, Sphere
from spherenets.networks.laws import readout_law
from spherenets.studies.runs.cell import LAW_OPTIONS, SPHERE_OPTIONS, Cell, Record, revision_of
from spherenets.studies.runs.results import Study
from spherenets.studies.sweeps.deep import deep_title
from spherenets.studies.sweeps.exponent import Exponent
from spherenets.studies.sweeps.published import published_rates
from spherenets.studies.sweeps.rates import Rates, Row
from spherenets.studies.sweeps.sphere import sphere_title
from spherenets.studies.sweeps.sweep import in_words

_Key = tuple[tuple[str, Any], ...]
_OLD = "This cell is old: an earlier revision of the methods made it."


def series(study: Study) -> list[Rates]:
    """Failed cells are left out, and so are the published rates, which are slower to find."""
    return list(_by_key(study).values())


def rows_with_exponents(study: Study) -> list[dict[str, Any]]:
    """Each row with the exponent of its series."""
    exponents = {key: rates._exponent for key, rates in _by_key(study).items()}
    pairs = zip(study.rows, study._records, strict=True)
    return [row | exponents.get(series_key(record["parameters"]), Exponent()).columns for row, record in pairs]


def with_published(rates: Rates) -> Rates:
    cell, widths = Cell(rates.settings | {"width": 1}), [row.width for row in rates.rows]
    return replace(rates, published=published_rates(cell.metric, cell.problem().network, widths))


def _by_key(study: Study) -> dict[_Key, Rates]:
    groups = defaultdict(list)
    for record in study._records:
        if record["result"]:
            groups[series_key(record["parameters"])].append(_row(record))
    return {
        key: Rates(_title(dict(key)), dict(key), (), tuple(sorted(rows, key=lambda row: row.width)))
        for key, rows in groups.items()
    }


def series_key(parameters: dict[str, Any]) -> _Key:
    own = parameters.items()
    return tuple((name, tuple(x) if isinstance(x, list) else x) for name, x in own if name != "width")


def _row(record: Record) -> Row:
    own, result = record["parameters"], record["result"]
    bounds = [Bound(**bound) for bound in result["bounds"]]
    bounds += [Bound("upper", math.inf, result["upper_method"])] * (result["upper"] is None)
    bounds += [Bound("lower", math.inf, result["lower_method"])] * (result["lower"] is None)
    notes = (*result["notes"], *[_OLD] * (revision_of(record) < REVISION))
    skipped = tuple(Skipped(**entry) for entry in result.get("skipped", ()))
    name = METRICS[own["metric"]].name
    return Row(
        own["width"],
        Bracket(name, tuple(bounds), result["asymptote"], notes, skipped, *map(result.get, ("scale", "floor"))),
    )


def _title(own: dict[str, Any]) -> str:
    title = _TITLES[METRICS[own["metric"]].domain](own)
    return title + "".join(f", {name} {own[name]:g}" for name in ("effort", "level") if own.get(name))


def _on_sphere(own: dict[str, Any]) -> str:
    title = sphere_title(own["activation"], own["dim"], readout_law(own["readout"]), METRICS[own["metric"]])
    return title + in_words({name: own.get(name) for name in SPHERE_OPTIONS})


def _at_points(own: dict[str, Any]) -> str:
    title = deep_title(METRICS[own["metric"]], own["activation"], own["depth"], own["inputs"])
    variances = {name: own[name] for name in ("weight_var", "bias_var")}
    if all(isinstance(value, float) for value in variances.values()):
        title, variances = title + ", variances {:g} and {:g}".format(*variances.values()), {}
    return title + in_words(variances | {name: own.get(name) for name in LAW_OPTIONS})


_TITLES: dict[type, Callable[[dict[str, Any]], str]] = {Sphere: _on_sphere, Points: _at_points}
