"""Brackets over widths as a table for a paper."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from typing import Any

from spherenets.distances.advice import is_advice
from spherenets.distances.bracket import Bracket, outward
from spherenets.distances.empirical.sampled import SampledDistance
from spherenets.distances.estimate.result import Estimate
from spherenets.io.latex import Table, escape, number
from spherenets.studies.certified import Certified
from spherenets.studies.notation import width_text, with_powers
from spherenets.studies.sweeps.exponent import Exponent
from spherenets.studies.sweeps.slopes import SIDES, fit
from spherenets.studies.trust import DOUBT_NOTE, WHY_DOUBT, may_be_wrong

_SYMBOLS = {"WF_2": r"\mathrm{WF}_2", "WF_inf": r"\mathrm{WF}_\infty", "TV": r"\mathrm{TV}", "KL": r"\mathrm{KL}"}
_SYMBOLS["gap"] = r"\mathrm{gap}"
_DIGITS = 3
_HINT = r" Give a formula.*"  # like advice, it is for whoever runs it, and not for a reader


def paper_table(
    title: str, settings: Mapping[str, Any], brackets: Mapping[int, Bracket], exponent: Exponent,
    certified: Certified | None, sampled: Sequence[SampledDistance], estimates: Mapping[int, Estimate],
    notes: Sequence[str],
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
        found = [estimates.get(width) for width in brackets]
        columns.append([number(f"{e.value:.3g}") if e else "" for e in found])
        columns.append([r"$^?$" if e and not e.reliable else "" for e in found])
        layout, header = layout + "r@{}l", [*header, r"\multicolumn{2}{c}{estimate}"]
        doubted = " One marked $^?$ is unreliable." * any(columns[-1])
        under.append(f"The estimate, by the expansion in $1/k$, is not a bound.{doubted}")
    if sampled:
        columns += [[number(f"{getattr(e, name):.2g}") for e in sampled] for name in ("value", "noise_floor")]
        layout, header = layout + "rr", [*header, "sampled", "noise floor"]
        under.append(f"The sampled ${_symbol(sampled[0].metric)}$ is an estimate, not a bound.")
    for side in SIDES:
        if words := fit(brackets, side).words(2):
            typed = re.sub(r"-\d+\.\d+", r"$\g<0>$", with_powers(escape(words)))
            under.append(f"Slope of the {side} bound: {typed}.")
    caption = f"{heading(title, first.metric)}. Bounds are rounded outward.{_exponent(exponent)}"
    caption += f" As $k$ grows without bound, the exponent is proved to be {certified.words}." if certified else ""
    caption += rf" Rows marked $\dagger$ {WHY_DOUBT}." * any(map(may_be_wrong, brackets.values()))
    notes = [re.sub(_HINT, "", note) for note in notes if not is_advice(note) and DOUBT_NOTE not in note]
    rows = list(zip(*columns, strict=True))
    under += [re.sub("^At width [^:]*", lambda match: with_powers(match[0]), escape(note)) for note in notes]
    return Table(caption, table_label(settings, first.scale), layout, " & ".join(header), rows, under)


def _symbol(metric: str) -> str:
    return _SYMBOLS.get(metric) or re.sub(r"_(.+)", r"_{\1}", metric)


def heading(title: str, metric: str) -> str:
    if not title.startswith((f"{metric} for ", f"{metric}, ")) and title != metric:
        return escape(title)
    rest = " " * title.startswith(f"{metric} ") + escape(title.removeprefix(metric))
    return f"${_symbol(metric)}$" + re.sub(
        r"(unit sphere of )R\\textasciicircum\{\}(\d+)", r"\1$\\mathbf{R}^{\2}$", rest
    )


def _width(width: int) -> str:
    return with_powers(text) if "^" in (text := width_text(width)) else f"${text}$"


def _exponent(exponent: Exponent) -> str:
    if not exponent.limits:
        return exponent.why_open and f" The exponent is {with_powers(escape(str(exponent)))}."
    low, high = exponent.rounded(2)
    terms = r" \le ".join(["a" if x == "a" else f"{x:.2f}" for x in (low, "a", high) if x is not None])
    caveats = f" {with_powers(escape(exponent.caveats))}".rstrip()
    return f" On average over these widths, the distance falls like $k^{{-a}}$ with exponent ${terms}${caveats}."


def table_label(settings: Mapping[str, Any], scale: float | None = None) -> str:
    """It outlasts a new seed or tighter bounds. The limit's size tells apart callables of one name."""
    words = re.findall(
        r"[a-z0-9]+",
        f"{settings.get('metric', '')} {settings.get('activation', settings.get('model', ''))}".lower()[:30],
    )
    digest = hashlib.sha256(f"{sorted(settings.items())} {scale or 0:.4g}".encode()).hexdigest()
    return "tab:" + "-".join([*words, digest[:6]])
