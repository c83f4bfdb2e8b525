"""Write docs/methods.md from what the methods declare."""

from pathlib import Path

from spherenets.distances.method import Method, Metric
from spherenets.distances.metrics import GAP, TABLES, TRAINED_W_2

PAGE = Path(__file__).parents[1] / "docs" / "methods.md"
HEAD = """# Methods

`python scripts/methods.py` writes this page from what the methods declare. Each name links to the section of the theory
that states and proves its bound.

A method runs only where its needs hold. If a need in italics fails, the method is for other networks, and the bracket
does not mention it. Any other failure is in `skipped`. Statistical methods need an `effort` above 0, and proved ones
run on request. A name with plus signs lists parts, and a bound keeps the names of those that gave it.

A `Network` has *a neuron*. A `DeepNetwork` has *layers*, and so has a `Network` with Gaussian weights. A
`FeatureNetwork` has neither. A `TorchNetwork` has *layers* if it is a plain multilayer perceptron,
and otherwise *a graph*.
"""

# Each table maps a method's name to its section under docs/theory/.
MIXTURES = {
    "Bures": "mixtures.md#bures",
    "entropy": "mixtures.md#entropy",
    "mixture flow": "mixtures.md#mixture-flow",
    "witness": "witnesses.md#witness",
    "marginal witnesses": "witnesses.md#marginal-witnesses",
    "norm witnesses": "witnesses.md#norm-witnesses",
}
LAYERS = {
    "no witness": "deep.md",
    "second moments": "deep.md#second-moments",
    "independent draws": "deep.md#independent-draws",
    "Basteri-Trevisan": "deep.md#basteri-trevisan",
    "Poincare": "deep.md#poincare",
}
WF_2 = MIXTURES | {
    "one-point projection": "lower-bounds.md#one-point-projection-and-band-projections",
    "filters + band projections + capacity + lattice": "lower-bounds.md#band-projections--capacity--lattice",
    "local velocities": "local-velocities.md",
    "lattice": "lower-bounds.md#lattice",
    "independent draws": "stein.md#independent-draws",
    "Stein kernel": "stein.md#stein-kernel",
    "angular Stein kernel": "stein.md#angular-stein-kernel",
    "second-order Stein": "second-order.md",
    "Hermite truncation": "stein.md#hermite-truncation",
    "posterior flow": "posterior-flow.md",
    "spectra + band projections + capacity + lattice": "spectra.md#spectra--band-projections--capacity--lattice",
    "spectra": "spectra.md#spectra-from-above",
}
THROUGH_GRIDS = LAYERS | {
    **dict.fromkeys(["Bures", "entropy", "mixture flow"], "deep.md#bures-entropy-and-mixture-flow"),
    **dict.fromkeys(
        ["witness", "marginal witnesses", "norm witnesses"], "deep.md#witness-marginal-witnesses-and-norm-witnesses"
    ),
}
PROVED = {
    **dict.fromkeys(
        ["independent draws", "Stein kernel", "Stein kernel, weighted", "concentration"], "claims.md#the-proved-bounds"
    ),
    "angular Stein kernel": "claims.md#angular-stein-kernel",
    "angular Stein kernel, bounded": "claims.md#angular-stein-kernel-bounded",
    "Hermite truncation": "claims.md#hermite-truncation",
    "second-order Stein": "claims.md#second-order-stein",
    "second-order Stein, by moments": "smooth-rates.md#second-order-stein-by-moments",
    "local velocities": "relu-rate.md#the-upper-bound",
    "filters": "relu-rate.md#the-lower-bound",
    **dict.fromkeys(["fourth moment", "capacity", "cosine", "spikes"], "claims.md#lower-bounds"),
}
WF_INF = {
    **dict.fromkeys(
        ["one-point projection", "filters + band projections + capacity + lattice", "lattice"],
        "sup-norm-lower.md#one-point-projection-and-band-projections--capacity--lattice",
    ),
    "spikes": "sup-norm-lower.md#spikes",
    "mean suprema": "sup-norm-lower.md#mean-suprema",
    "flat directions": "sup-norm-lower.md#flat-directions",
    "spectra": "spectra.md#spectra-in-the-sup-norm",
    "independent draws": "sup-norm-upper.md#independent-draws",
    "local velocities": "sup-norm-upper.md#second-order-stein-and-local-velocities",
    "second-order Stein": "sup-norm-upper.md#second-order-stein-and-local-velocities",
    "linear part + contraction": "sup-norm-upper.md#linear-part--contraction",
    "concentration": "sup-norm-upper.md#concentration",
    "posterior flow": "sup-norm-upper.md#posterior-flow",
    "Gaussian velocity": "sup-norm-upper.md#gaussian-velocity",
}
W_2 = {
    **MIXTURES,
    **LAYERS,
    **dict.fromkeys(["one-point projection", "whole sphere"], "points.md#one-point-projection-and-whole-sphere"),
    "posterior flow": "flow-at-points.md",
    "product witness": "other-laws.md#product-witness",
    "shape witness": "graphs.md#shape-witness",
}
DIVERGENCES = {
    **dict.fromkeys(["no witness", "definition"], "divergences.md"),
    "singular law": "divergences.md#singular-law",
    "singular part": "divergences.md#singular-part",
    "sampled mixtures": "divergences.md#sampled-mixtures",
    "chi-square": "divergences.md#chi-square",
    "convexity": "divergences.md#convexity",
    "norm witness": "divergences.md#norm-witness",
    "shape witness": "graphs.md#shape-witness",
}
TRAINED = {
    "no witness": "training.md",
    "trained copies": "training.md#the-linearisation-gap",
    **{
        name: f"training.md#{name.replace(' ', '-')}"
        for name in ("linearisation", "readout mixture", "waves", "spread")
    },
}
TITLES = {TRAINED_W_2: "W_2 after training", GAP: "The linearisation gap"}
THEORY = {"wf2": WF_2, "wfinf": WF_INF, "w2": W_2, "tv": DIVERGENCES, "kl": DIVERGENCES}


def theory(metric: Metric, method: Method) -> str:
    for_layers = any(need.text == "layers, and no neuron" for need in method.needs)
    sections = PROVED if method.trust == "proved" else THROUGH_GRIDS if for_layers else THEORY.get(metric.key, {})
    sections = TRAINED if metric in TITLES else sections
    if method.name not in sections:
        raise LookupError(f"give {method.name}, of {metric.name}, its section of the theory in scripts/methods.py")
    return f"theory/{sections[method.name]}"


def row(metric: Metric, method: Method) -> str:
    needs = [need.text if need.failure else f"*{need.text}*" for need in method.needs]
    needs += [f"*{other} stepped aside*" for other in method.instead_of]
    name = f"[{method.name}]({theory(metric, method)})"
    return f"| {name} | {method.side} | {method.trust} | {'; '.join(needs) or 'none'} |\n"


def page() -> str:
    return HEAD + "".join(
        f"\n## {TITLES.get(metric, metric.name)}\n\n| Method | Side | Trust | Needs |\n|---|---|---|---|\n"
        + "".join(row(metric, method) for method in metric.methods)
        for metric in TABLES
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
