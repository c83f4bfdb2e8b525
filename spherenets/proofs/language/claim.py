"""What every claim has, and the verdict on it."""

import json
import os
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from spherenets._support.files import write_atomically
from spherenets.io.latex import escape, with_definitions
from spherenets.io.output import header
from spherenets.proofs.language.typesetting import cases_latex

FORMAT, FORMAT_VERSION = "spherenets.certificate", 4
Outcome = Literal["proved", "refuted", "undecided"]
Case = dict[str, int | Fraction]  # the value of a real parameter is a Fraction
KINDS: dict[str, type["Claim"]] = {}  # the classes that a certificate can name


class Claim(ABC):
    """A `statement` over a `scope`, which names exactly the cases that it covers. `prove` decides it.

    A subclass sets those two texts and a `kind` of its own, and defines `prove`, `data` and `from_data`. Once it is
    defined, `check` reads its certificates.
    """

    kind: ClassVar[str]
    statement: str
    scope: str

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "kind" not in vars(cls):
            return
        if not (isinstance(cls.kind, str) and cls.kind):
            raise ValueError(f"the kind of {cls.__name__} must be a name, not {cls.kind!r}")
        owner = KINDS.get(cls.kind, cls)
        if (owner.__module__, owner.__name__) != (cls.__module__, cls.__name__):  # a notebook may define one twice
            raise ValueError(f"the kind {cls.kind!r} belongs to {owner.__module__}.{owner.__name__}; choose another")
        KINDS[cls.kind] = cls

    @abstractmethod
    def prove(self) -> "Verdict":
        """The verdict, which must be the same each time."""

    def statement_latex(self) -> str:
        """The statement as LaTeX text with inline mathematics, which needs amsmath at most."""
        return escape(self.statement)

    def reopen(self) -> "Verdict":
        """Today's verdict on a claim that a certificate left undecided."""
        return self.prove()

    @abstractmethod
    def data(self) -> dict[str, Any]:
        """The claim as JSON, with no text that needs evaluating."""

    @classmethod
    @abstractmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        """The claim that `data` gave. This comes from a file, so check it as you would any input."""

    def __repr__(self) -> str:
        return f"{self.statement}, {self.scope}"


@dataclass(frozen=True, repr=False)
class Verdict:
    """`outcome` is "proved", "refuted" (with the first `counterexample`) or "undecided" (with a `reason`).

    `trusted` names what is taken on trust, beyond exact and ball arithmetic. `evidence` holds the numbers. In a
    counterexample, a real parameter is a Fraction: one point where the claim fails.
    """

    claim: Claim
    outcome: Outcome
    trusted: tuple[str, ...] = ()
    evidence: list[dict[str, Any]] = field(default_factory=list)
    counterexample: Case | None = None
    reason: str | None = None

    def __bool__(self) -> bool:
        return self.outcome == "proved"

    @property
    def held(self) -> list[dict[str, Any]]:
        """The evidence, without that of a counterexample."""
        return self.evidence[:-1] if self.outcome == "refuted" else self.evidence

    def certificate(self) -> dict[str, Any]:
        """Everything that `check` needs, as JSON data."""
        data, name = self.claim.data(), type(self.claim).__name__
        if not hasattr(self.claim, "kind") or "kind" in data:
            raise ValueError(f"for a certificate, {name} needs the attribute `kind`, and no such field in its data")
        return header("certificate", FORMAT_VERSION) | {
            "claim": {"kind": self.claim.kind} | data,
            "statement": self.claim.statement,
            "scope": self.claim.scope,
            "verdict": self.outcome,
            "counterexample": self.counterexample and case_data(self.counterexample),
            "reason": self.reason,
            "trusted": list(self.trusted),
            "evidence": self.evidence,
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the certificate."""
        write_atomically(Path(path), self.text())

    def text(self) -> str:
        return json.dumps(self.certificate(), indent=1) + "\n"

    def latex(self) -> str:
        """The statement, the scope, the verdict and what is on trust, as a LaTeX list that needs only amsmath."""
        items = [("statement", self.claim.statement_latex()), ("scope", cases_latex(self.claim.scope))]
        items += [("verdict", self.outcome), *((label, cases_latex(text)) for label, text in self._failure())]
        items += [("reason", escape(self.reason))] if self.reason else []
        trusted = "; ".join(self.trusted).replace("<=", "≤").replace(">=", "≥")
        items += [("on trust", escape(trusted))] if trusted else []
        lines = (rf"\item[{label.capitalize()}:] {text}" for label, text in items)
        return with_definitions("\n".join([r"\begin{description}", *lines, r"\end{description}", ""]))

    def _failure(self) -> list[tuple[str, str]]:
        if self.counterexample is None:
            return []
        whole = all(isinstance(value, int) for value in self.counterexample.values())
        return [(f"{'first ' * whole}counterexample", case_text(self.counterexample))]

    def __repr__(self) -> str:
        lines = [f"{self.outcome}: {self.claim.statement}", f"scope: {self.claim.scope}"]
        lines += map(": ".join, self._failure())
        lines += [f"reason: {self.reason}"] if self.reason else []
        return "\n  ".join(lines + [f"on trust: {theorem}" for theorem in self.trusted])


def case_data(case: Case) -> dict[str, int | str]:
    return {name: value if isinstance(value, int) else str(value) for name, value in case.items()}


def case_text(case: Case) -> str:
    return ", ".join(f"{name} = {value}" for name, value in case.items()) or "the statement itself"
