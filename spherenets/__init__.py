"""How far is a finite random network from its Gaussian-process limit, as a random function?"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names are imported on first use, so that `spherenets --help` loads no numerical library.
_HOMES = {
    "Activation": "activations.activation",
    "Bound": "distances.bracket",
    "Bracket": "distances.bracket",
    "DeepNetwork": "networks.deep",
    "Grid": "sphere.grids",
    "HarmonicSeries": "sphere.series",
    "Network": "networks.network",
    "PositiveStable": "bayes.stable.law",
    "SampledDistance": "distances.empirical.sampled",
    "ShallowStableRegressor": "bayes.stable.shallow",
    "StableKernelRegressor": "bayes.stable.regressor",
    "StableProcess": "bayes.stable.process",
    "TensorSeries": "sphere.series",
    "deep_rates": "studies.sweeps.deep",
    "embed_harmonics": "networks.embeddings",
    "embed_hermite": "networks.embeddings",
    "embed_powers": "networks.embeddings",
    "evaluate": "networks.evaluation",
    "functional_limit": "studies.experiments.functional",
    "harmonics": "sphere.harmonics",
    "l2_distances": "distances.empirical.costs",
    "load_study": "studies.runs.study",
    "posterior": "bayes.posterior",
    "rates": "studies.sweeps.rates",
    "run_study": "studies.runs.study",
    "sampled_wf2": "distances.empirical.sampled",
    "sampled_wf_inf": "distances.empirical.sampled",
    "sampled_wp": "distances.empirical.sampled",
    "sup_distances": "distances.empirical.costs",
    "supremum": "sphere.supremum",
    "twins": "distances.empirical.twins",
    "w2": "distances.w2",
    "wf2": "distances.wf2",
    "wf_inf": "distances.wf_inf",
}
_PACKAGES = ("exact", "proofs")
__all__ = [*_HOMES, *_PACKAGES]


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
