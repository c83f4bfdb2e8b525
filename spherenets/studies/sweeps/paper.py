"""Brackets over widths as a table for a paper."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from typing import Any

from spherenets.distances.advice import is_advice
from spherenets.distances.bracket import Bracket, outward
from spherenets.distances.empirical.sampled import SampledDistance
from spherenets.io.latex import Table, escape, number
from spherenets.studies.sweeps.exponent import Exponent
from spherenets.studies.sweeps.slopes import SIDES, fit
from spherenets.studies.trust import DOUBT_NOTE, WHY_DOUBT, may_be_wrong

_SYMBOLS = {"WF_2": r"\mathrm{WF}_2", "WF_inf": r"\mathrm{WF}_\infty", "TV": r"\mathrm{TV}", "KL": r"\mathrm{KL}"}
_DIGITS = 3
_HINT = r" Give a formula.*"  # like advice, it is for whoever runs it, and not for a reader
_PLAIN_WIDTHS = 10**5  # from there on, a power of 2 or 10 is written as one


def paper_table(
    title: str, settings: Mapping[str, Any], brackets: Mapping[int, Bracket], exponent: Exponent,
    estimates: Sequence[SampledDistance], notes: Sequence[str],
) -> Table:  # fmt: skip
    """A letter stands for each method, whose name would make the table too wide."""
    first = next(iter(brackets.values()))
    bounds = {side: [getattr(bracket, f"{side}_bound") for bracket in brackets.values()] for side in SIDES}
    methods = dict.fromkeys(bound.label for side in SIDES for bound in bounds[side])
    letters = {method: f"({chr(ord('a') + i % 26) * (i // 26 + 1)})" for i, method in enumerate(methods)}
    widths = [r"$^\dagger$" * may_be_wrong(bracket) + _width(width) for width, bracket in brackets.items()]
    columns, layout, header = [widths], "r", ["width $k$"]
    for side in SIDES:
        columns.append([number(outward(bound.value, side, _DIGITS)) for bound in bounds[side]])
        columns.append([rf"{{\scriptsize {letters[bound.label]}}}" for bound in bounds[side]])
        layout += r"r@{\,}l"
        header.append(rf"\multicolumn{{2}}{{c}}{{{side} bound}}")
    under = ["; ".join(f"{letter}~{escape(method)}" for method, letter in letters.items()) + "."]
    if estimates:
        columns += [[number(f"{getattr(e, name):.2g}") for e in estimates] for name in ("value", "noise_floor")]
        layout, header = layout + "rr", [*header, "sampled", "noise floor"]
        under.append(f"The sampled ${_symbol(estimates[0].metric)}$ is an estimate, not a bound.")
    for side in SIDES:
        if words := fit(brackets, side).words(2):
            under.append(f"Slope of the {side} bound: " + re.sub(r"-\d+\.\d+", r"$\g<0>$", escape(words)) + ".")
    caption = f"{_heading(title, first.metric)}. Bounds are rounded outward.{_exponent(exponent)}"
    caption += rf" Rows marked $\dagger$ {WHY_DOUBT}." * any(map(may_be_wrong, brackets.values()))
    notes = [re.sub(_HINT, "", note) for note in notes if not is_advice(note) and DOUBT_NOTE not in note]
    rows = list(zip(*columns, strict=True))
    return Table(caption, _label(settings, first), layout, " & ".join(header), rows, [*under, *map(escape, notes)])


def _symbol(metric: str) -> str:
    return _SYMBOLS.get(metric) or re.sub(r"_(.+)", r"_{\1}", metric)


def _heading(title: str, metric: str) -> str:
    if not title.startswith(f"{metric} for "):
        return escape(title)
    rest = escape(title.removeprefix(metric))
    return f"${_symbol(metric)}$ " + re.sub(
        r"(unit sphere of )R\\textasciicircum\{\}(\d+)", r"\1$\\mathbf{R}^{\2}$", rest
    )


def _width(width: int) -> str:
    if width >= _PLAIN_WIDTHS:
        for base, power in ((2, width.bit_length() - 1), (10, len(str(width)) - 1)):
            if base**power == width:
                return f"${base}^{{{power}}}$"
    return f"${width}$"


def _exponent(exponent: Exponent) -> str:
    if not exponent.limits:
        return exponent.why_open and f" The exponent is {escape(str(exponent))}."
    low, high = exponent.rounded(2)
    terms = r" \le ".join(["a" if x == "a" else f"{x:.2f}" for x in (low, "a", high) if x is not None])
    caveats = f" {escape(exponent.caveats)}".rstrip()
    return f" On average over these widths, the distance falls like $k^{{-a}}$ with exponent ${terms}${caveats}."


def _label(settings: Mapping[str, Any], first: Bracket) -> str:
    """It outlasts a new seed or tighter bounds. The limit's size tells apart callables of one name."""
    words = re.findall(r"[a-z0-9]+", f"{settings.get('metric', '')} {settings.get('activation', '')}".lower()[:30])
    digest = hashlib.sha256(f"{sorted(settings.items())} {first.scale or 0:.4g}".encode()).hexdigest()
    return "tab:" + "-".join([*words, digest[:6]])
