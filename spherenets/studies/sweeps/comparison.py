"""Several results over widths, side by side."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from spherenets.io.latex import document
from spherenets.studies.sweeps.rates import Rates
from spherenets.studies.sweeps.sweep import in_words

_NAMELESS = "<lambda>"


@dataclass(frozen=True, repr=False)
class Comparison:
    """`results` are by label, and `title` holds what they share."""

    title: str
    results: dict[str, Rates]

    def figure(self) -> Any:
        """A Matplotlib figure with one band for each result."""
        from spherenets.studies.figures.bands import bands_figure

        return bands_figure(self.title, {"": {label: rates.brackets for label, rates in self.results.items()}})

    def latex(self) -> str:
        """One table for each result."""
        return document(rates.latex_table() for rates in self.results.values())

    def __repr__(self) -> str:
        return "\n\n".join(map(repr, self.results.values()))


def compare(results: Iterable[Rates] | Mapping[str, Rates]) -> Comparison:
    """Put results of `rates` or `deep_rates` in one metric together. It has `figure()`, `latex()` and `results`.

    The keys of a dictionary are the labels. Those of a list say what differs, and lambdas are numbered.
    """
    if isinstance(results, Rates | str):
        raise ValueError("compare takes a list or a dictionary of results")
    found = list(results.values() if isinstance(results, Mapping) else results)
    metric = _common_metric(found)
    parts = _parts(found, metric)
    shared = [part for part in parts[0] if all(part in own for own in parts)]
    if isinstance(results, Mapping):
        labels = [str(label) for label in results]
        if len(set(labels)) < len(labels):
            raise ValueError(f"the labels must differ as text, and they are {labels}")
        parts = [[_named(label, rates), *own[1:]] for label, rates, own in zip(labels, found, parts, strict=True)]
    else:
        labels = [", ".join(part for part in own if part not in shared) or own[0] for own in parts]
    titled = [replace(rates, title=f"{metric} for {', '.join(own)}") for rates, own in zip(found, parts, strict=True)]
    title = ", ".join(part for part in shared if part != _NAMELESS) or metric
    return Comparison(title, dict(zip(labels, titled, strict=True)))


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
    names = [rates.settings["activation"] for rates in results]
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
    name = rates.settings["activation"]
    return label if name == _NAMELESS or name.lower() in label.lower().split() else f"{label} ({name})"
