"""Show an activation's Hermite coefficients and tails, and its harmonic spectrum."""

import argparse
from typing import Any

from spherenets.cli import common
from spherenets.io.output import text_table

_HEADINGS = {"hermite": "Hermite s_m", "tail": "tail R(m)", "eigenvalue": "lam_l", "variance": "N_l lam_l"}
_FORMS = {
    "covariance": "covariance at the cosine rho",
    "stein_constant": "Stein constant A, sign readouts",
    "asymptote_constant": "constant c of the asymptote c / k, sign readouts",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_activation(parser)
    parser.add_argument(
        "--dim", type=common.integer, help="the input dimension (default: 3, or the symbol n with --exact)"
    )
    parser.add_argument("--degree", type=common.integer, default=16, help="the last degree shown (default: 16)")
    parser.add_argument("--exact", action="store_true", help="closed forms with LaTeX, or else proved enclosures")
    parser.add_argument("--digits", type=common.integer, default=12, help="digits of an enclosure (default: 12)")
    common.add_neuron(parser)
    common.add_out(parser)


def run(arguments: argparse.Namespace) -> None:
    from spherenets.studies.sweeps.spectrum import spectrum_document
    from spherenets.studies.sweeps.sweep import in_words

    if arguments.exact:
        if arguments.bias_var or arguments.weights.lower() != "gaussian":
            raise ValueError("--exact needs Gaussian weights and no bias")
        _run_exact(arguments)
        return
    body = spectrum_document(network := common.chosen_network(arguments), arguments.degree)
    common.prepare_folder(arguments)
    title = f"{body['activation']}, dimension {body['dim']}" + in_words(network.options)
    columns = {"degree": [str(row["degree"]) for row in body["rows"]]}
    columns |= {heading: [f"{row[key]:.8g}" for row in body["rows"]] for key, heading in _HEADINGS.items()}
    text = f"{title}: E sigma^2 = {body['second_moment']:.12g}, computed in floating point\n\n{text_table(columns)}"

    def figure() -> Any:
        from spherenets.studies.figures.spectrum import spectrum_figure

        return spectrum_figure(title, body["rows"])

    common.emit(arguments, "spectrum", body, text, figure)


def _run_exact(arguments: argparse.Namespace) -> None:
    from spherenets.studies.sweeps.spectrum import exact_document

    body = exact_document(arguments.activation, arguments.dim, arguments.degree, arguments.digits)
    common.prepare_folder(arguments, figure=False)
    columns = {"degree": [str(row["degree"]) for row in body["rows"]]}
    columns |= {heading: [row.get(key, "") for row in body["rows"]] for key, heading in _HEADINGS.items()}
    lines = [
        f"{body['activation']}, dimension {body['dim'] or 'n'}: exact",
        "",
        text_table(columns, left=_HEADINGS.values()),
        "",
    ]
    lines += [f"{label}: {body[key]}\n  LaTeX: {body[f'{key}_latex']}" for key, label in _FORMS.items() if key in body]
    lines += [f"note: {note}" for note in body["notes"]]
    common.emit(arguments, "spectrum", body, "\n".join(lines), None)
