"""What every claim has, and the verdict on it."""

import json
import os
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from spherenets._support.files import write_atomically
from spherenets.io.output import header

FORMAT, FORMAT_VERSION = "spherenets.certificate", 4
Outcome = Literal["proved", "refuted", "undecided"]
Case = dict[str, int | Fraction]  # the value of a real parameter is a Fraction


class Claim(ABC):
    """A `statement` over a `scope`, which names exactly the cases that it covers. `prove` decides it."""

    kind: ClassVar[str]
    statement: str
    scope: str

    @abstractmethod
    def prove(self) -> "Verdict": ...

    def reopen(self) -> "Verdict":
        """Today's verdict on a claim that a certificate left undecided."""
        return self.prove()

    @abstractmethod
    def data(self) -> dict[str, Any]:
        """The claim as JSON, with no text that needs evaluating."""

    @classmethod
    @abstractmethod
    def from_data(cls, data: dict[str, Any]) -> Self: ...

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
        return header("certificate", FORMAT_VERSION) | {
            "claim": {"kind": self.claim.kind} | self.claim.data(),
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

    def __repr__(self) -> str:
        lines = [f"{self.outcome}: {self.claim.statement}", f"scope: {self.claim.scope}"]
        if self.counterexample is not None:
            whole = all(isinstance(value, int) for value in self.counterexample.values())
            lines.append(f"{'first ' * whole}counterexample: {case_text(self.counterexample)}")
        lines += [f"reason: {self.reason}"] if self.reason else []
        return "\n  ".join(lines + [f"on trust: {theorem}" for theorem in self.trusted])


def case_data(case: Case) -> dict[str, int | str]:
    return {name: value if isinstance(value, int) else str(value) for name, value in case.items()}


def case_text(case: Case) -> str:
    return ", ".join(f"{name} = {value}" for name, value in case.items()) or "the statement itself"
