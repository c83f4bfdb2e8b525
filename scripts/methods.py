"""Write docs/methods.md from what the methods declare."""

from pathlib import Path

from spherenets.distances.method import Method
from spherenets.distances.metrics import METRICS

PAGE = Path(__file__).parents[1] / "docs" / "methods.md"
HEAD = """# Methods

`python scripts/methods.py` writes this page from what the methods declare. [Derivations](derivations.md) says why each
bound holds.

A method runs only where its needs hold. If a need in italics fails, the method is for other networks, and the bracket
does not mention it. Any other failure is in `skipped`. Statistical methods need an `effort` above 0, and proved ones
run on request. A name with plus signs lists parts, and a bound keeps the names of those that gave it.
"""


def row(method: Method) -> str:
    needs = [need.text if need.failure else f"*{need.text}*" for need in method.needs]
    needs += [f"*{other} stepped aside*" for other in method.instead_of]
    return f"| {method.name} | {method.side} | {method.trust} | {'; '.join(needs) or 'none'} |\n"


def page() -> str:
    return HEAD + "".join(
        f"\n## {metric.name}\n\n| Method | Side | Trust | Needs |\n|---|---|---|---|\n"
        + "".join(map(row, metric.methods))
        for metric in METRICS.values()
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
