"""The answers of the headline studies on the sphere, each as tables and figures."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from matplotlib.figure import Figure

from spherenets.activations.activation import as_activation
from spherenets.distances.metrics import WF_2, WF_INF
from spherenets.io.output import text_table
from spherenets.studies.figures.bands import bands_figure
from spherenets.studies.runs.series import with_certified, with_published
from spherenets.studies.sweeps.comparison import compare
from spherenets.studies.sweeps.rates import Rates
from spherenets.studies.sweeps.slopes import SIDES, slope

Answer = tuple[str, dict[str, Figure]]  # tables, and figures by the names of their files
FIGURE_NAMES = ("answer", "sup-norm", "steps", "regression")
_ACCURACIES = (0.1, 0.01)
_LATE = 2**30  # slopes from this width on show each side's own rate


def polynomials(groups: list[Rates]) -> Answer:
    sampled = [rates for rates in _by_effort(groups)[0] if rates.settings["metric"] == WF_2.key]
    sup = [rates for rates in groups if rates.settings["metric"] == WF_INF.key]
    by_width, by_dim = [rates for rates in sup if len(rates.rows) > 1], [rates for rates in sup if len(rates.rows) == 1]
    growth = {
        name: {rates.settings["dim"]: rates.rows[0].bracket for rates in same}
        for (name,), same in _split(by_dim, "activation").items()
    }
    powers = {"activation": list(growth)}
    for side in SIDES:
        slopes = [slope(list(band)[-2:], [getattr(b, side) for b in band.values()][-2:]) for band in growth.values()]
        powers[side] = list(map(_number, slopes))
    degrees = [as_activation(name).degree or 0 for name in growth]
    powers |= {"proved": [_number(d / 2) for d in degrees], "published": [_number(1.25 * d - 0.75) for d in degrees]}
    tables = [
        "WF_2: the exponent in k\n" + text_table(_exponents(sampled, "activation", "dim") | _ratios(sampled)),
        "WF_inf: the exponent in k\n" + text_table(_exponents(by_width, "activation", "dim") | _ratios(by_width)),
        "WF_inf: the power of n, between the two largest dimensions\n" + text_table(powers),
    ]
    one_dim, one_width = f"n = {by_width[0].settings['dim']}", f"k = {by_dim[0].rows[0].width}"
    panels = {one_dim: {rates.settings["activation"]: rates.brackets for rates in by_width}, one_width: growth}
    return "\n\n".join(tables), {
        "answer": _panels("Polynomial activations", sampled, "activation", lambda own: f"n = {own['dim']}"),
        "sup-norm": bands_figure("Polynomials in the sup norm", panels, by_dimension=[one_width]),
    }


def relu_and_tanh(groups: list[Rates]) -> Answer:
    sampled, sure = _by_effort(groups)
    sure = [with_certified(rates) for rates in sure]
    late = [replace(rates, rows=tuple(r for r in rates.rows if r.width >= _LATE) or rates.rows) for rates in sure]
    slopes, needs = _exponents(sure, "activation", "dim") | _slopes(late), _columns(sure, "activation", "dim")
    slopes["certified"] = [rates.certified.words if rates.certified else "" for rates in sure]
    found = [[r.slope for r in with_published(rates).published if r.source.startswith("Klukowski")] for rates in late]
    slopes["Klukowski"] = [_number(some[0] if some else None) for some in found]
    for accuracy in _ACCURACIES:
        both = [
            [*rates.rows, *(row for other in sampled if _same(rates, other) for row in other.rows)] for rates in sure
        ]
        needs[f"{accuracy}: too narrow"] = [
            _width(max, [r.width for r in rows if r.bracket.lower > accuracy]) for rows in both
        ]
        needs[f"{accuracy}: enough"] = [
            _width(min, [r.width for r in rows if r.bracket.upper <= accuracy]) for rows in both
        ]
    tables = [
        "The exponent over all widths, and the slopes at the greatest ones\n" + text_table(slopes | _ratios(sure)),
        "The widest network known to miss an accuracy, and the narrowest known to reach it\n" + text_table(needs),
    ]
    shown = [rates for rates in sure if rates.settings["dim"] in (2, 3, 10, 784)]
    return "\n\n".join(tables), {"answer": compare(shown).figure()}


def _by_effort(groups: list[Rates]) -> tuple[list[Rates], list[Rates]]:
    return [rates for rates in groups if rates.settings["effort"]], [
        rates for rates in groups if not rates.settings["effort"]
    ]


def _same(one: Rates, other: Rates) -> bool:
    return all(one.settings[key] == other.settings[key] for key in ("activation", "dim"))


def _split(groups: list[Rates], *keys: str) -> dict[tuple[Any, ...], list[Rates]]:
    found: dict[tuple[Any, ...], list[Rates]] = {}
    for rates in groups:
        found.setdefault(tuple(rates.settings[key] for key in keys), []).append(rates)
    return found


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}"


def _width(pick: Callable[[Sequence[int]], int], widths: Sequence[int]) -> str:
    return f"2^{pick(widths).bit_length() - 1}" if widths else "none"


def _columns(groups: list[Rates], *keys: str) -> dict[str, list[str]]:
    return {key: [str(rates.settings[key]) for rates in groups] for key in keys}


def _exponents(groups: list[Rates], *keys: str) -> dict[str, list[str]]:
    found = [rates.exponent_range for rates in groups]
    return _columns(groups, *keys) | {"exponent": [e.limits for e in found], "trust": [e.trust for e in found]}


def _slopes(groups: list[Rates]) -> dict[str, list[str]]:
    fits = {side: [rates.fits[side] for rates in groups] for side in SIDES}
    return {f"slope of {side}": [_number(f.slope) + " (mixed)" * f.is_mixed for f in fits[side]] for side in SIDES}


def _ratios(groups: list[Rates]) -> dict[str, list[str]]:
    ends = {name: [rates.rows[index].bracket for rates in groups] for name, index in (("first", 0), ("last", -1))}
    return {f"upper / lower, {name}": [f"{b.upper / b.lower:.3g}" for b in ends[name]] for name in ends}


def _panels(title: str, groups: list[Rates], key: str, label: Callable[[dict[str, Any]], str]) -> Figure:
    panels = {
        value if key == "activation" else f"{key}: {value}": {
            label(rates.settings): {row.width: row.bracket for row in rates.rows} for rates in same
        }
        for (value,), same in _split(groups, key).items()
    }
    return bands_figure(title, panels)
