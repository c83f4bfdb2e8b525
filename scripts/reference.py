"""Write docs/reference.md from the docstrings of the public names."""

import inspect
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
RESULTS = {
    "spherenets.studies.sweeps.rates": ["Rates"],
    "spherenets.distances.empirical.twins": ["Twins"],
    "spherenets.bayes.posterior": ["Posterior", "PosteriorBound"],
    "spherenets.bayes.predictive": ["Predictive"],
    "spherenets.studies.experiments.functional": ["FunctionalLimit", "PathSummary"],
    "spherenets.studies.runs.study": ["Study"],
}


def call(name: str, function: Any) -> str:
    parameters = inspect.signature(function).parameters.values()
    plain = [p.replace(annotation=p.empty) for p in parameters if p.name != "self" and not p.name.startswith("_")]
    return name + str(inspect.Signature(plain))


def entry(name: str, value: Any, signature: bool = True) -> str:
    text = f"### {name}\n\n" + (f"    {call(name, value)}\n\n" if signature else "") + f"{inspect.getdoc(value)}\n"
    own = [base for base in getattr(value, "__mro__", ()) if base.__module__.startswith(("spherenets", "tensors"))]
    members = {key: member for base in reversed(own) for key, member in vars(base).items() if key[0] != "_"}
    lines = []
    for key, member in members.items():
        if isinstance(member, property | cached_property):
            lines.append(f"- `{key}` {' '.join((member.__doc__ or '').split())}".rstrip())
        elif (inspect.isfunction(member) or isinstance(member, classmethod)) and not key.startswith("set_"):
            method = getattr(value, key)
            lines.append(f"- `{call(key, method)}` {' '.join((method.__doc__ or '').split())}".rstrip())
    return text + "\n" + "\n".join(lines) + "\n" if lines else text


def page() -> str:
    parts = ["# Reference\n\n`python scripts/reference.py` writes this page from the docstrings.\n"]
    for package in map(import_module, ("spherenets", "spherenets.exact", "spherenets.proofs", "tensors")):
        parts.append(f"## {package.__name__}\n\n{inspect.getdoc(package)}\n")
        values = {name: getattr(package, name) for name in package.__all__}
        parts += [
            entry(name, value) for name, value in values.items() if inspect.isclass(value) or inspect.isfunction(value)
        ]
    parts.append("## Results\n\nThe functions above return these.\n")
    parts += [
        entry(name, getattr(import_module(home), name), False) for home, names in RESULTS.items() for name in names
    ]
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
