"""Several results over widths, side by side."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from spherenets.io.latex import document
from spherenets.studies.sweeps.dimensions import ByDimension
from spherenets.studies.sweeps.rates import Rates
from spherenets.studies.sweeps.sweep import in_words

_NAMELESS = "<lambda>"
_DIMENSION = re.compile(r", (dimension |the unit sphere of R\^)\d+(?=,|$)")


@dataclass(frozen=True, repr=False)
class Comparison:
    """`results` are by label, and `title` holds what they share."""

    title: str
    results: dict[str, Rates]
    _table: ByDimension | None = None  # if the dimensions differ
    _bands: Sequence[str] = ()  # each result's label in a figure

    def figure(self) -> Any:
        """A Matplotlib figure with one band for each result, and one panel for each dimension."""
        from spherenets.studies.figures.bands import bands_figure

        headings = {dim: f"n = {dim}" for dim in self._table.dims} if self._table else {}
        panels: dict[str, dict[str, Rates]] = {heading: {} for heading in headings.values()}
        for label, rates in zip(self._bands or self.results, self.results.values(), strict=True):
            panels.setdefault(headings.get(rates.settings.get("dim", 0), ""), {})[label] = rates
        bands = {name: {label: r.brackets for label, r in own.items()} for name, own in panels.items()}
        certified = {name: {x: r.certified for x, r in own.items() if r.certified} for name, own in panels.items()}
        formulas = _formulas(self.results.values()) | {heading: heading for heading in headings.values()}
        estimates = {name: {label: r.estimates for label, r in own.items()} for name, own in panels.items()}
        return bands_figure(self.title, bands, certified=certified, formulas=formulas, estimates=estimates)

    def latex(self) -> str:
        """One table for each result. If the dimensions differ, the table of exponents comes first."""
        exponents = self._table.latex_tables() if self._table else []
        return document([*exponents, *(rates.latex_table() for rates in self.results.values())])

    def __repr__(self) -> str:
        return "\n\n".join(map(str, [*self.results.values(), *filter(None, [self._table])]))


def compare(results: Iterable[Rates] | Mapping[str, Rates]) -> Comparison:
    """Put results of `rates` or `deep_rates` in one metric together. It has `figure()`, `latex()` and `results`.

    The keys of a dictionary are the labels. Those of a list say what differs, and lambdas are numbered. Results
    on spheres of several dimensions also get one table of exponents, and a panel for each dimension.
    """
    if isinstance(results, Rates | str):
        raise ValueError("compare takes a list or a dictionary of results")
    found = list(results.values() if isinstance(results, Mapping) else results)
    metric = _common_metric(found)
    parts = _parts(found, metric)
    shared = _shared(parts)
    if isinstance(results, Mapping):
        labels = [str(label) for label in results]
        if len(set(labels)) < len(labels):
            raise ValueError(f"the labels must differ as text, and they are {labels}")
        parts = [[_named(label, rates), *own[1:]] for label, rates, own in zip(labels, found, parts, strict=True)]
    else:
        labels = [", ".join(part for part in own if part not in shared) or own[0] for own in parts]
    titled = [replace(rates, title=f"{metric} for {', '.join(own)}") for rates, own in zip(found, parts, strict=True)]
    title = ", ".join(part for part in shared if part != _NAMELESS) or metric
    table, rows = _by_dimension(found, metric)
    bands = labels if isinstance(results, Mapping) or not table else rows
    return Comparison(title, dict(zip(labels, titled, strict=True)), table, bands)


def _shared(parts: Sequence[list[str]]) -> list[str]:
    return [part for part in parts[0] if all(part in own for own in parts)]


def _formulas(results: Iterable[Rates]) -> dict[str, str]:
    return {name: tex for rates in results for name, tex in rates.formulas.items()}


def _by_dimension(results: Sequence[Rates], metric: str) -> tuple[ByDimension | None, list[str]]:
    """The table, if the results are on several spheres, and each result's row. A row's results differ only in n."""
    if not all(_DIMENSION.search(r.title) for r in results) or len({r.settings["dim"] for r in results}) < 2:
        return None, []
    bare = [replace(r, title=_DIMENSION.sub("", r.title), settings=r.settings | {"dim": None}) for r in results]
    seen, keys, first = Counter[Any](), [], dict[Any, Rates]()
    for rates, own in zip(results, bare, strict=True):
        kind = own.title, repr(own.settings), own.parsed  # the formula tells lambdas apart
        seen[kind, rates.settings["dim"]] += 1
        keys.append(key := (kind, seen[kind, rates.settings["dim"]]))
        first.setdefault(key, own)
    parts = _parts(list(first.values()), metric)
    shared = _shared([own[1:] for own in parts])
    names = {key: ", ".join(x for x in own if x not in shared) for key, own in zip(first, parts, strict=True)}
    cells: dict[str, dict[int, Rates]] = {name: {} for name in names.values()}
    for key, rates in zip(keys, results, strict=True):
        cells[names[key]][rates.settings["dim"]] = rates
    return ByDimension(", ".join([metric, *shared]), cells, _formulas(results)), [names[key] for key in keys]


def _common_metric(results: Sequence[Rates]) -> str:
    for rates in results:
        if not isinstance(rates, Rates) or not rates.rows:
            raise ValueError(f"compare takes results of rates or deep_rates, not {type(rates).__name__}")
    if not results:
        raise ValueError("compare needs at least one result")
    metric, *others = dict.fromkeys(rates.rows[0].bracket.metric for rates in results)
    if others:
        raise ValueError(f"one figure shows one metric, and these results are in {' and '.join([metric, *others])}")
    return metric


def _parts(results: Sequence[Rates], metric: str) -> list[list[str]]:
    """Each result's activation and the other phrases of its title, with enough added that no two are alike."""
    names = [rates.subject for rates in results]
    parts = []
    for name, rates in zip(names, results, strict=True):
        alike = [other.settings for other in results if other.title == rates.title]
        differing = {key: x for key, x in rates.settings.items() if any(other.get(key) != x for other in alike)}
        rest = rates.title.removeprefix(f"{metric} for {name}") + in_words(differing)
        parts.append([name, *rest.split(", ")[1:]])
    numbered = [parts.count(own) > 1 or (own[0] == _NAMELESS and names.count(_NAMELESS) > 1) for own in parts]
    seen = Counter[str]()
    for own, wanted in zip(parts, numbered, strict=True):
        if wanted:
            seen[own[0]] += 1
            own[0] += f" #{seen[own[0]]}"
    return parts


def _named(label: str, rates: Rates) -> str:
    """What stands for the activation in a title. A label such as "shallow" would not say which it is."""
    name = rates.subject
    return label if name == _NAMELESS or name.lower() in label.lower().split() else f"{label} ({name})"
