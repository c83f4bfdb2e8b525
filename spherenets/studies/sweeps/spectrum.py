"""An activation's Hermite series beside its harmonic spectrum."""

from collections.abc import Callable
from typing import Any

from spherenets.activations.activation import ActivationLike
from spherenets.activations.formulas.catalogue import T
from spherenets.networks.two_layer.harmonics.spectrum import MAX_DEGREE, spectrum_of
from spherenets.networks.two_layer.network import Network
from tensors.checks import whole_number


def spectrum_document(network: Network, degree: int) -> dict[str, Any]:
    """For each degree: s_m, R(m), lam_l, and the variance N_l lam_l of the whole degree."""
    degree = whole_number("degree", degree, 0, MAX_DEGREE)
    sigma = network.activation
    spectrum = spectrum_of(network.neuron, network.dim, degree)
    columns = {
        "degree": range(degree + 1),
        "hermite": sigma.hermite(degree).tolist(),
        "tail": sigma.tails_to(degree).tolist(),
        "eigenvalue": spectrum.eigenvalues.tolist(),
        "variance": spectrum.variances.tolist(),
    }
    rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    about = {"activation": sigma.name, "dim": network.dim, "second_moment": spectrum.total, "trust": "computed"}
    return about | network.options | {"rows": rows}


def exact_document(activation: ActivationLike, dim: int | None, degree: int, digits: int) -> dict[str, Any]:
    """Closed forms as text and as LaTeX, in the symbol n unless `dim` is given, and enclosures where there are none."""
    import sympy as sp

    from spherenets import exact
    from spherenets.exact import closed_forms, enclosures, reading

    formula, degree = (
        reading.formula_of(activation),
        whole_number("degree", degree, 0, closed_forms.MAX_SPECTRUM_DEGREE),
    )
    reading.dimension(dim)
    notes = []

    def written(name: str, value: Any) -> dict[str, str]:
        if isinstance(value, exact.Enclosure):
            return {name: repr(value)}
        return {name: str(value).replace("**", "^"), f"{name}_latex": sp.latex(value)}

    def attempt(name: str, compute: Callable[[], Any]) -> dict[str, Any]:
        try:
            return {name: compute()}
        except ValueError as reason:
            notes.append(str(reason))
            return {}

    try:
        columns = {"hermite": exact.hermite(activation, degree), "tail": closed_forms.tails(formula, degree)}
    except reading.NoClosedForm:
        columns = {
            "hermite": exact.enclose_hermite(activation, degree, digits),
            "tail": enclosures.enclose_tails(activation, degree, digits),
        }
        notes.append("the Hermite series has no closed form here, so the intervals are proved enclosures")
    columns |= attempt("eigenvalue", lambda: exact.spectrum(activation, degree, dim))
    forms = attempt("covariance", lambda: exact.covariance(activation))
    if formula.is_polynomial(T):
        forms |= attempt("stein_constant", lambda: exact.stein_constant(activation, dim))
        forms |= attempt("asymptote_constant", lambda: exact.asymptote_constant(activation, dim))
    rows = [
        {"degree": m}
        | {key: cell for name, column in columns.items() for key, cell in written(name, column[m]).items()}
        for m in range(degree + 1)
    ]
    cells = {key: cell for name, value in forms.items() for key, cell in written(name, value).items()}
    return {"activation": str(activation), "dim": dim, "trust": "proved", "rows": rows, "notes": notes} | cells
