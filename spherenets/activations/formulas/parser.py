"""Read an expression in t as people type it. The text is matched against a whitelist and never run."""

import math
import re
import string
from collections.abc import Callable
from itertools import combinations
from typing import NoReturn

import sympy as sp

from spherenets._support.checks import suggestion
from spherenets.activations.formulas.catalogue import ALIASES, NAMED, T

MAX_LENGTH = 2000
MAX_NESTING = 30
MAX_DEGREE = 32

_FUNCTIONS: dict[str, Callable[..., sp.Expr]] = NAMED | {
    "exp": sp.exp,
    "log": lambda u: sp.log(u),
    "sqrt": lambda u: sp.sqrt(u),
    "sinh": sp.sinh,
    "cosh": sp.cosh,
    "tan": lambda u: sp.tan(u),
    "atan": sp.atan,
    "max": lambda u, v, *more: sp.Max(u, v, *more),
    "min": lambda u, v, *more: sp.Min(u, v, *more),
    "clip": lambda u, low, high: sp.Min(sp.Max(u, low), high),
}
_VALUES = {"t": T, "pi": sp.pi, "e": sp.E}
_TOKEN = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?|[a-z_][a-z_0-9]*|\S")
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", string.digits)
_SIGNS = str.maketrans(
    {"\N{MINUS SIGN}": "-", "·": "*", "\N{MULTIPLICATION SIGN}": "*", "π": " pi ", "{": "(", "}": ")"}
)


def parse(text: str, parameters: bool = False) -> sp.Expr:
    """The formula that `text` names. With `parameters`, any other single letter is a real symbol."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"the expression has {len(text):,} characters, past the limit of {MAX_LENGTH:,}")
    plain = text.lower().translate(_SIGNS).replace("**", "^")
    plain = re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹]+", lambda match: f"^{match[0].translate(_SUPERSCRIPTS)} ", plain)
    plain = re.sub(r"leaky[ -]+relu", "leaky_relu", plain)
    tokens = [ALIASES.get(token, token) for token in _TOKEN.findall(plain)]
    if len(tokens) == 1 and tokens[0] in _FUNCTIONS:
        tokens += ["(", "t", ")"]
    return _Parser(text, tokens, parameters).read()


def degree_bound(formula: sp.Basic) -> float:
    """An upper bound on the degree of anything that expanding `formula` would multiply out."""
    if formula.is_Atom:
        return float(formula.is_Symbol)
    if isinstance(formula, sp.Pow) and formula.exp.is_number:
        return abs(complex(formula.exp)) * degree_bound(formula.base)
    parts = [degree_bound(part) for part in formula.args]
    return sum(parts) if formula.is_Mul else max(parts)


class _Parser:
    """Recursive descent: sum > product (written or implied) > sign > power > atom."""

    def __init__(self, text: str, tokens: list[str], parameters: bool) -> None:
        self.text = text if len(text) <= 60 else text[:57] + "..."
        self.tokens = ["", *reversed(tokens)]
        self.parameters = parameters
        self.depth = 0
        self.inside_bars = False

    @property
    def next(self) -> str:
        return self.tokens[-1]

    def fail(self, cause: str) -> NoReturn:
        raise ValueError(f"cannot read the activation {self.text!r}: {cause}")

    def unexpected(self) -> NoReturn:
        self.fail(f"unexpected {self.next!r}" if self.next else "it ends too early")

    def take(self, *wanted: str) -> str:
        return self.tokens.pop() if self.next in wanted else ""

    def read(self) -> sp.Expr:
        for token in reversed(self.tokens[1:]):
            word = token.isascii() and not token.startswith("_") and (token[-1].isalnum() or _is_number(token))
            if not word and token not in "+-*/^(),|":
                self.fail(f"{token!r} is not allowed; give a name or a formula in t, not Python code")
        formula = self.sum()
        if self.next:
            self.unexpected()
        return formula

    def sum(self) -> sp.Expr:
        total = self.product()
        while operator := self.take("+", "-"):
            total = total + self.product() if operator == "+" else total - self.product()
        return total

    def product(self) -> sp.Expr:
        total, divided = self.signed(), False
        while True:
            if operator := self.take("*", "/"):
                divided = operator == "/"
            elif not (self.next[:1].isalpha() or self.next == "(" or (self.next == "|" and not self.inside_bars)):
                return total
            elif divided and not (total.is_Rational and " " in self.text.strip()):
                self.fail("a/bc can mean (a/b)c or a/(bc); add brackets or a *")
            else:
                divided = False
            factor = self.signed()
            total = self.checked(total / factor if divided else total * factor)

    def signed(self) -> sp.Expr:
        self.depth += 1
        if self.depth > MAX_NESTING:
            self.fail(f"it is nested more than {MAX_NESTING} deep")
        if sign := self.take("+", "-"):
            value = self.signed() if sign == "+" else -self.signed()
        else:
            value = self.atom()
            if self.take("^"):
                value = self.power(value, self.signed())
        self.depth -= 1
        return value

    def power(self, base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
        if exponent.is_number:
            # Sized before SymPy computes it: 9^9^9 has 370 million digits.
            digits = max((math.log10(max(abs(n.p), n.q)) for n in base.atoms(sp.Rational)), default=0)
            if abs(float(exponent)) * max(digits, 1) > 1000:
                self.fail("a power in it is too large")
        self.require_signs(base, exponent)
        return self.checked(base**exponent)

    def require_signs(self, *operands: sp.Expr) -> None:
        """SymPy is about to simplify by the signs of the constants in `operands`, and of their differences."""
        if any(part.is_number and not part.is_Rational for x in operands for part in sp.preorder_traversal(x)):
            from spherenets.activations.formulas.balls import misread_constant

            for operand in (*operands, *(u - v for u, v in combinations(operands, 2))):
                if (part := misread_constant(operand)) is not None:
                    self.fail(f"{part} is too near 0 to simplify safely; write it as a decimal")

    def checked(self, value: sp.Expr) -> sp.Expr:
        if value.has(sp.zoo, sp.nan, sp.I) or (value.is_number and not value.is_real):
            self.fail("part of it is undefined or not real")
        if value.is_number and abs(value.evalf()) > 1e300:
            self.fail("a number in it is too large")
        return value

    def atom(self) -> sp.Expr:
        if opening := self.take("(", "|"):
            value = self.enclosed(")" if opening == "(" else "|", several=False)[0]
            if opening == "(":
                return value
            self.require_signs(value)
            return sp.Abs(value)
        if _is_number(self.next):
            if abs(int(self.next.partition("e")[2] or 0)) > 300:
                self.fail(f"the number {self.next} is out of range")
            return self.checked(sp.Rational(self.tokens.pop()))
        if not self.next[:1].isalpha():
            self.unexpected()
        name = self.tokens.pop()
        if name in _VALUES:
            return _VALUES[name]
        if name in _FUNCTIONS:
            return self.call(name)
        if len(name) > 1:
            self.fail(f"unknown name {name!r}; {suggestion(name, _FUNCTIONS)}")
        if not self.parameters:
            self.fail(f"unknown name {name!r}; the variable is 't'")
        return sp.Symbol(name, real=True)

    def enclosed(self, closing: str, several: bool) -> list[sp.Expr]:
        outer, self.inside_bars = self.inside_bars, closing == "|"
        values = [self.sum()]
        while several and self.take(","):
            values.append(self.sum())
        if not self.take(closing):
            self.fail(f"expected {closing!r}" + (f" before {self.next!r}" if self.next else " at the end"))
        self.inside_bars = outer
        return values

    def call(self, name: str) -> sp.Expr:
        if not self.take("("):
            self.fail(f"{name} needs brackets, as in {name}(t)")
        arguments = self.enclosed(")", several=True)
        if name == "leaky_relu" and len(arguments) == 1 and not arguments[0].has(T):
            arguments.insert(0, T)
        self.require_signs(*arguments)
        try:
            return self.checked(_FUNCTIONS[name](*arguments))
        except TypeError:
            self.fail(f"{name} does not take {len(arguments)} argument{'s' * (len(arguments) > 1)}")


def _is_number(token: str) -> bool:
    return re.match(r"\.?[0-9]", token) is not None
