"""`prove --check`, for one certificate or for many."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spherenets.io.output import json_text

if TYPE_CHECKING:
    from spherenets.proofs.language.claim import Verdict


def check_certificates(paths: list[Path], as_json: bool) -> int:
    """The exit status is the worst: 1 for a rejected or undecided certificate, and 2 for one that cannot be read."""
    if len(paths) == 1 and not paths[0].is_dir():
        return _check_one(paths[0], as_json)
    rows, status = [], 0
    for path in dict.fromkeys(file for given in paths for file in _files(given)):
        row, own = _row(path)
        rows.append({"file": str(path)} | row)
        status = max(status, own)
        if not as_json:
            line = f"{path} is valid. {row['verdict']}: {row['statement']}, {row['scope']}" if row["valid"] else None
            print(" ".join((line or row["reason"]).splitlines()), flush=True)
    if as_json:
        print(json_text("checks", {"valid": all(row["valid"] for row in rows), "certificates": rows}).rstrip())
    return status


def _files(path: Path) -> list[Path]:
    """A folder with no certificate stands for itself, and so is reported."""
    found = sorted(file for file in path.glob("*.json") if not file.name.startswith(".")) if path.is_dir() else []
    return found or [path]


def _row(path: Path) -> tuple[dict[str, Any], int]:
    from spherenets.proofs.certificates import RejectedCertificate, check

    try:
        if path.is_dir():
            raise ValueError(f"{path} is a folder with no certificate in it")
        verdict = check(path)
    except (ValueError, OSError, ArithmeticError, RuntimeError) as error:
        reason = str(error) if isinstance(error, ValueError) else f"{path}: {getattr(error, 'strerror', None) or error}"
        return {"valid": False, "reason": reason}, 1 if isinstance(error, RejectedCertificate) else 2
    return _valid(verdict), int(verdict.outcome == "undecided")


def _valid(verdict: "Verdict") -> dict[str, Any]:
    claim = verdict.claim
    return {"valid": True, "verdict": verdict.outcome, "statement": claim.statement, "scope": claim.scope}


def _check_one(path: Path, as_json: bool) -> int:
    from spherenets.proofs.certificates import RejectedCertificate, check

    try:
        verdict = check(path)
    except RejectedCertificate as rejection:
        print(f"spherenets: {rejection}", file=sys.stderr)
        if as_json:
            print(json_text("check", {"valid": False, "reason": str(rejection)}).rstrip())
        return 1
    print(json_text("check", _valid(verdict)).rstrip() if as_json else f"The certificate is valid.\n{verdict!r}")
    return int(verdict.outcome == "undecided")
