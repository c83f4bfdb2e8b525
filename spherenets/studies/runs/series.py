"""A study's cells, grouped into series that differ only in width."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from spherenets.distances.bracket import Bound, Bracket, Skipped
from spherenets.distances.estimate.result import Estimate
from spherenets.distances.metrics import METRICS
from spherenets.networks.domains import Points, Sphere
from spherenets.networks.laws import readout_law
from spherenets.networks.trained.network import training_in_words
from spherenets.studies.certified import certify
from spherenets.studies.runs.cell import LAW_OPTIONS, SPHERE_OPTIONS, Cell, Record, is_doubtful, is_old
from spherenets.studies.runs.results import Study
from spherenets.studies.sweeps.deep import deep_title
from spherenets.studies.sweeps.exponent import Exponent
from spherenets.studies.sweeps.published import published_rates
from spherenets.studies.sweeps.rates import Rates, Row
from spherenets.studies.sweeps.sphere import sphere_title
from spherenets.studies.sweeps.sweep import in_words
from spherenets.studies.trust import DOUBT_NOTE

_Key = tuple[tuple[str, Any], ...]
_OLD = "This cell is old: an earlier revision of the methods made it."


def series(study: Study) -> list[Rates]:
    """Failed cells are left out, and so are the published and the certified rates, which are slower to find."""
    return list(_by_key(study).values())


def rows_with_exponents(study: Study) -> list[dict[str, Any]]:
    """Each row with the exponent of its series."""
    exponents = {key: rates.exponent_range for key, rates in _by_key(study).items()}
    own = (exponents.get(series_key(record["parameters"]), Exponent()) for record in study.records)
    return [row | e.columns | {"exponent_may_be_wrong": e.may_be_wrong} for row, e in zip(study.rows, own, strict=True)]


def point_sets(study: Study) -> dict[str, int]:
    """By digest, a number in the plan's order for each set of points that has as many as another."""
    by_size = defaultdict[int, dict[str, None]](dict)
    for row in study.rows:
        if "points" in row:
            by_size[row["inputs"]][row["points"]] = None
    return {points: number for same in by_size.values() if len(same) > 1 for number, points in enumerate(same, 1)}


def failures(study: Study) -> list[str]:
    """Which cell it was, and the cause."""
    sets, failed = point_sets(study), [(r["parameters"], r["error"]) for r in study.records if r["error"]]
    return [f"{title_of(own, sets)}, width {own['width']}: {error}" for own, error in failed]


def with_published(rates: Rates) -> Rates:
    """They depend on the dimension of the points, and not on where the points are."""
    if rates.settings.keys() & {"model", "train"}:
        return rates
    cell = Cell(rates.settings | {"width": 1}, [[1.0] * rates.settings["dim"]])
    widths = [row.width for row in rates.rows]
    return replace(rates, published=published_rates(cell.metric, cell.problem(), widths))


def with_certified(rates: Rates) -> Rates:
    if METRICS[rates.settings["metric"]].domain is not Sphere:
        return rates
    cell = Cell(rates.settings | {"width": 1}, None)
    network = cell.problem().network
    return replace(rates, certified=certify(cell.metric, network), parsed=network.activation.formula)


def _by_key(study: Study) -> dict[_Key, Rates]:
    groups, sets = defaultdict(list), point_sets(study)
    for record in study.records:
        if record["result"]:
            groups[series_key(record["parameters"])].append(_row(record))
    return {
        key: Rates(title_of(dict(key), sets), dict(key), (), tuple(sorted(rows, key=lambda row: row.width)))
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
    notes = (*result["notes"], *([DOUBT_NOTE] if is_doubtful(record) else [_OLD] * is_old(record)))
    skipped = tuple(Skipped(**entry) for entry in result.get("skipped", ()))
    name = METRICS[own["metric"]].name
    return Row(
        own["width"],
        Bracket(name, tuple(bounds), result["asymptote"], notes, skipped, *map(result.get, ("scale", "floor"))),
        estimate=Estimate.from_columns(result, name, own["width"]),
    )


def title_of(own: dict[str, Any], sets: dict[str, int]) -> str:
    """It has all that can differ between two series of one plan."""
    title = _TITLES[METRICS[own["metric"]].domain](own) + in_words({"point set": sets.get(own.get("points", ""))})
    return title + "".join(f", {name} {own[name]:.15g}" for name in ("effort", "level") if own.get(name))


def _on_sphere(own: dict[str, Any]) -> str:
    title = sphere_title(own["activation"], own["dim"], readout_law(own["readout"]), METRICS[own["metric"]])
    return title + in_words({name: own.get(name) for name in SPHERE_OPTIONS})


def _at_points(own: dict[str, Any]) -> str:
    return _untrained(own) + (in_words(training_in_words(own) | {"data": own["train"][:6]}) if "train" in own else "")


def _untrained(own: dict[str, Any]) -> str:
    title = deep_title(METRICS[own["metric"]], own, Points(range(own["inputs"])))
    if "model" in own:
        return title + in_words({"shape": own.get("shape"), "code": own["code"][:6]})
    variances = {name: own[name] for name in ("weight_var", "bias_var")}
    if all(isinstance(value, float) for value in variances.values()):
        title, variances = title + ", variances {:.15g} and {:.15g}".format(*variances.values()), {}
    title += f", {own['outputs']} outputs" * (own["outputs"] != 1)
    title += f", first layer {own['first_layer']}" * (own["first_layer"] != "fan-in")
    return title + in_words(variances | {name: own.get(name) for name in LAW_OPTIONS})


_TITLES: dict[type, Callable[[dict[str, Any]], str]] = {Sphere: _on_sphere, Points: _at_points}
