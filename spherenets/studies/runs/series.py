"""A study's cells, grouped into series that differ only in width."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from spherenets.activations.activation import as_activation
from spherenets.distances.bracket import Bound, Bracket
from spherenets.studies.runs.cell import Record
from spherenets.studies.sweeps.deep import PUBLISHED, deep_title
from spherenets.studies.sweeps.published import published_rates
from spherenets.studies.sweeps.rates import METRICS, Rates, Row, sphere_title

if TYPE_CHECKING:
    from spherenets.studies.runs.study import Study


def series(study: "Study") -> list[Rates]:
    """Failed cells are left out, and so are the published rates, which are slower to find."""
    groups = defaultdict(list)
    for record in study._records:
        if record["result"]:
            groups[tuple(item for item in record["parameters"].items() if item[0] != "width")].append(_row(record))
    return [
        Rates(_title(dict(own)), dict(own), (), tuple(sorted(rows, key=lambda row: row.width)))
        for own, rows in groups.items()
    ]


def with_published(rates: Rates) -> Rates:
    own, widths = rates.settings, [row.width for row in rates.rows]
    if own["metric"] == "w2":
        return replace(rates, published=PUBLISHED)
    return replace(
        rates,
        published=published_rates(as_activation(own["activation"]), own["dim"], own["readout"], own["metric"], widths),
    )


def exponent_range(rates: Rates) -> tuple[float, float] | None:
    """Limits on a, where the distance itself falls by (k_last / k_first)^a. They hold whenever the brackets do."""
    first, last = rates.rows[0], rates.rows[-1]
    ends = first.bracket.lower, last.bracket.upper, first.bracket.upper, last.bracket.lower
    if first is last or not all(0 < end < math.inf for end in ends):
        return None
    span = math.log(last.width / first.width)
    return math.log(ends[0] / ends[1]) / span, math.log(ends[2] / ends[3]) / span


def exponent_text(rates: Rates) -> str:
    found = exponent_range(rates)
    return f"{math.floor(100 * found[0]) / 100:.2f} .. {math.ceil(100 * found[1]) / 100:.2f}" if found else ""


def _row(record: Record) -> Row:
    result, metric = record["result"], METRICS.get(record["parameters"]["metric"], "W_2")
    bounds = [Bound(**bound) for bound in result["bounds"]]
    bounds += [Bound("upper", math.inf, result["upper_method"])] * (result["upper"] is None)
    return Row(
        record["parameters"]["width"], Bracket(metric, tuple(bounds), result["asymptote"], tuple(result["notes"]))
    )


def _title(own: dict[str, Any]) -> str:
    if own["metric"] == "w2":
        title = (
            deep_title(own["activation"], own["depth"], own["inputs"])
            + f", variances {own['weight_var']:g} and {own['bias_var']:g}"
        )
    else:
        title = sphere_title(own["activation"], own["dim"], own["readout"], own["metric"])
    return title + (f", effort {own['effort']:g}" if own["effort"] else "")
