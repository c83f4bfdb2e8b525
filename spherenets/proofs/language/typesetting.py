"""The parts of a claim in LaTeX. They need amsmath at most, and a name that a user gave never becomes a command."""

import re

import sympy as sp
from sympy.printing.latex import LatexPrinter, greek_letters_set

from spherenets.exact.reading import formula_of
from spherenets.io.latex import escape
from spherenets.proofs.language.quantities import QUANTITIES

_NAMES = {
    "lam": r"\lambda",
    "WF_2": r"\mathrm{WF}_2",
    "WF_inf": r"\mathrm{WF}_\infty",
    "least_eigenvalue": r"\lambda_{\min}",
    "largest_eigenvalue": r"\lambda_{\max}",
}
_GREEK = greek_letters_set - {"lamda", "omicron", "pi"}
_VALUE = r"-?\d+(?:/\d+)?"
_CASE = re.compile(
    rf"(?<!\S)([A-Za-z]\w*) ([<>]?= {_VALUE}(?:, (?:{_VALUE}|\.\.))*|in \[{_VALUE}, {_VALUE}\])(?=[ ,]|$)", re.ASCII
)
_SIGNS = {">=": r"\ge", "<=": r"\le", "in": r"\in", "..": r"\dots"}


def formula(term: sp.Basic) -> str:
    """In mathematics mode."""
    return _Printer().doprint(term)


def distance(name: str) -> str:
    return _NAMES[name]


def activation_latex(label: str) -> str:
    return formula(formula_of(label))


def cases_latex(text: str) -> str:
    """Text as it reads, with parts such as "n >= 2", "d = 1, 2, .., 9" and "x in [0, 1]" set as mathematics."""
    parts = _CASE.split(text)
    pieces = [escape(parts[0])]
    for name, values, after in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        shown = re.sub(r"[<>]=|in|\.\.", lambda sign: _SIGNS[sign[0]], values).replace(", ", r",\allowbreak ")
        pieces.append(f"${_symbol(name)} {shown}${' ' * after.startswith(' ')}{escape(after)}")
    return " ".join(filter(None, pieces))


def _symbol(name: str) -> str:
    if match := re.fullmatch(r"\\?([A-Za-z]+)(?:_?([0-9]+)|_([A-Za-z]))?", name):
        stem, index = match[1], match[2] or match[3]
        if stem in _GREEK or (len(stem) == 1 and name[0] != "\\"):
            return "\\" * (stem in _GREEK) + stem + f"_{{{index}}}" * bool(index)
    return rf"\text{{{escape(name)}}}"


class _Printer(LatexPrinter):
    def _print_Symbol(self, symbol: sp.Symbol, style: str = "plain") -> str:
        return f"{{{text}}}" if "_" in (text := _symbol(symbol.name)) else text

    def _print_loggamma(self, call: sp.Expr, exp: str | None = None) -> str:
        text = rf"\log\Gamma\left({self._print(call.args[0])}\right)"
        return text if exp is None else rf"\left({text}\right)^{{{exp}}}"

    def _print_AppliedUndef(self, call: sp.Expr, exp: str | None = None) -> str:
        """Quantities, sums and binomial coefficients, as `trees.expression` leaves them."""
        if (name := type(call).__name__) == "Sum":
            term, (index, first, last) = call.args
            limits = f"_{{{self._print(index)} = {self._print(first)}}}^{{{self._print(last)}}}"
            inner = self._print(term)
            text = rf"\left(\sum{limits} " + (rf"\left({inner}\right)" if term.is_Add else inner) + r"\right)"
        elif name == "binomial":
            text = r"\binom{{{}}}{{{}}}".format(*map(self._print, call.args))
        else:
            count = QUANTITIES[name].labels
            labels = (rf"\text{{{escape(label.name)}}}" for label in call.args[:count])
            text = rf"{_NAMES.get(name, name)}\left({', '.join([*labels, *map(self._print, call.args[count:])])}\right)"
        return text if exp is None else f"{text}^{{{exp}}}"
