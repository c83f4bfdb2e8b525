"""A study's report: one self-contained page, with PDF figures, LaTeX tables, CSV and JSON beside it."""

import base64
from pathlib import Path

from spherenets import __version__
from spherenets.distances.bracket import outward
from spherenets.io.folders import Outputs
from spherenets.io.latex import document
from spherenets.io.output import FORMAT_VERSION, csv_text, figure_bytes, json_text
from spherenets.studies.runs.cell import Cell
from spherenets.studies.runs.results import Study
from spherenets.studies.runs.series import (
    failures,
    rows_with_exponents,
    series,
    series_key,
    with_certified,
    with_published,
)
from spherenets.studies.trust import may_be_wrong, sides

MOST_FIGURES = 30  # each takes half a second, and 100 kB of the page
_TEXTS = ("results.json", "report.html", "tables.tex", "results.csv")


def _figure_names(count: int) -> list[str]:
    return [f"figures/series-{number}.pdf" for number in range(1, min(count, MOST_FIGURES) + 1)]


def _outputs(folder: Path) -> Outputs:
    return Outputs(folder, "report", [*_TEXTS, *_figure_names(MOST_FIGURES)])


def check_report(folder: Path, cells: list[Cell], inputs: list[Path]) -> None:
    """Refuse a folder that could not take the report of these cells."""
    count = len({series_key(cell.parameters) for cell in cells})
    _outputs(folder).check(inputs, [*_TEXTS, *_figure_names(count)])


def write_report(study: Study) -> Path | None:
    """Unless it is current. Returns the folder to which an earlier release's report was moved, if one was."""
    outputs, groups = _outputs(study.folder), series(study)
    doubts = [any(map(may_be_wrong, rates.brackets.values())) for rates in groups]
    summary = [
        {"title": rates.title} | rates.settings | rates.summary() | {"may_be_wrong": doubt}
        for rates, doubt in zip(groups, doubts, strict=True)
    ]
    results = json_text("results", {"title": study.title, "rows": study.rows, "series": summary})
    if outputs.holds("results.json", results):
        return None
    import jinja2

    files: dict[str, str | bytes] = {"results.json": results}
    images, groups = [], [with_certified(rates) for rates in groups]
    for index, name in enumerate(_figure_names(len(groups))):
        groups[index] = with_published(groups[index])
        figure = groups[index].figure()
        files[name] = figure_bytes(figure, "pdf")
        figure.set_layout_engine("none")  # the layout is found, and finding it again would double the time
        images.append(base64.b64encode(figure_bytes(figure, "png", dpi=130)).decode())

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"), autoescape=jinja2.select_autoescape(),
        trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined,
    )  # fmt: skip
    templates.filters["outward"] = outward
    context = {
        "study": study,
        "groups": groups,
        "images": images,
        "version": __version__,
        "format_version": FORMAT_VERSION,
    }
    context["doubtful"] = doubtful = sum(row["may_be_wrong"] for row in study.rows)
    context["old"] = sum(row["old"] for row in study.rows if not row["error"]) - doubtful
    context["levels"] = sorted({b.level for rates in groups for b in sides(rates.brackets.values()) if b.level})
    context |= {"failed": failures(study), "doubts": doubts, "may_be_wrong": may_be_wrong}
    files["report.html"] = templates.get_template("report.html").render(context)
    files["tables.tex"] = document(rates.latex_table() for rates in groups)
    files["results.csv"] = csv_text(rows_with_exponents(study))
    return outputs.replace(files).kept
