"""Write docs/reference.md from the docstrings of the public names."""

import inspect
import re
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import spherenets

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
TASKS = {
    "Describe a network": "Activation Network DeepNetwork TorchNetwork FeatureNetwork",
    "Bracket its distance from the limit": "wf2 wf_inf w2 tv kl Bracket Bound Skipped",
    "Estimate it, and find the layer that causes it": "estimate Estimate shares_figure",
    "Train it": "Trained TrainedLimit linearisation_gap LinearisationGap",
    "Follow the bracket over widths": "width_needed WidthNeeded rates deep_rates Rates Row Certified PublishedRate "
    "compare run_study load_study Study",
    "Estimate and couple by sampling": "sampled_wf2 sampled_wf_inf sampled_wp SampledDistance twins Twins "
    "functional_limit FunctionalLimit PathSummary l2_distances sup_distances",
    "Work with functions on the sphere": "evaluate embed_powers embed_hermite embed_harmonics TensorSeries "
    "HarmonicSeries harmonics Grid supremum Supremum",
    "Condition on data": "posterior Posterior PosteriorGap CouplingEstimate PosteriorBound Predictive "
    "StableKernelRegressor ShallowStableRegressor BayesianGPRegressor InverseWishartRegressor StableProcess "
    "PositiveStable NetworkKernel",
}
PACKAGES = {"Get exact results": "spherenets.exact", "Prove a claim": "spherenets.proofs", "Use tensors": "tensors"}
# Members that other packages use, and so have no underscore, but that are no promise to users.
INTERNAL = """
    facts squared stretched tails_to function
    assumptions at_width checked draws features hidden_widths limit name neuron options readout_law settings stack tails
    at_points identity kernels_at nearest_width output_layer subject
    about_estimates beside crossing columns from_columns limit_moves shares_text
    in_training learner linearisation reach
    has_distance held reopen text check_size
    credit ends words formulas exponent_range figure_with fits latex_table summary beside_wall cross k log_least
"""
HIDDEN_FIELDS = ("records", "failed_again", "parsed")


def call(name: str, function: Any) -> str:
    parameters = inspect.signature(function).parameters.values()
    hidden = ("self", *HIDDEN_FIELDS)
    plain = [p.replace(annotation=p.empty) for p in parameters if p.name not in hidden and not p.name.startswith("_")]
    return name + str(inspect.Signature(plain))


def entry(name: str, value: Any) -> str:
    text = f"### {name}\n\n    {call(name, value)}\n\n{inspect.getdoc(value)}\n"
    own = [base for base in getattr(value, "__mro__", ()) if base.__module__.startswith(("spherenets", "tensors"))]
    members = {key: member for base in reversed(own) for key, member in vars(base).items() if key[0] != "_"}
    lines = []
    for key, member in members.items():
        if key in INTERNAL.split():
            continue
        if isinstance(member, property | cached_property):
            lines.append(f"- `{key}` {' '.join((member.__doc__ or '').split())}".rstrip())
        elif (inspect.isfunction(member) or isinstance(member, classmethod)) and not key.startswith("set_"):
            method = getattr(value, key)
            lines.append(f"- `{call(key, method)}` {' '.join((method.__doc__ or '').split())}".rstrip())
    return text + "\n" + "\n".join(lines) + "\n" if lines else text


def page() -> str:
    parts = ["# Reference\n\n`python scripts/reference.py` writes this page from the docstrings.\n"]
    grouped = {name for names in TASKS.values() for name in names.split()}
    if missing := set(dir(spherenets)) - grouped - {"exact", "proofs"}:
        raise LookupError(f"give {', '.join(sorted(missing))} a place in TASKS")
    for task, names in TASKS.items():
        parts += [f"## {task}\n", *(entry(name, getattr(spherenets, name)) for name in names.split())]
    for task, home in PACKAGES.items():
        package = import_module(home)
        parts.append(f"## {task}: `{home}`\n\n{inspect.getdoc(package)}\n")
        values = {name: getattr(package, name) for name in package.__all__}
        parts += [
            entry(name, value) for name, value in values.items() if inspect.isclass(value) or inspect.isfunction(value)
        ]
    return re.sub(r"(?<=[)}|'])_", r"\\_", "\n".join(parts))  # such a subscript would start italics


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
