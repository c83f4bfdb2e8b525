"""Checking a certificate: its claim is read as data and proved afresh, and then its numbers are compared."""

import json
import os
from pathlib import Path
from typing import Any

from spherenets.io.output import check_format
from spherenets.proofs.inequality import Inequality
from spherenets.proofs.language import quantities
from spherenets.proofs.language import trees as terms
from spherenets.proofs.language.claim import FORMAT, FORMAT_VERSION, KINDS, Verdict

MAX_BYTES = 64 * 2**20
_THEOREMS_OF_FORMAT_2 = {
    "the second-order Stein bound on W_2 (docs/derivations.md; after Fathi)": quantities.SECOND_ORDER,
    "the Gaussian velocity bounds W_1 in any norm (docs/derivations.md)": quantities.CONCENTRATION[0],
}


class RejectedCertificate(ValueError):
    """The file is a certificate, but what it says is not what its claim gives."""


def check(path: str | os.PathLike[str]) -> Verdict:
    """The verdict on a certificate's claim, reached without its numbers. A ValueError says where it disagrees.

    A certificate that says "undecided" asserts only the cases that it lists, and gets today's verdict.
    """
    stored = _migrated(_read(Path(path)))
    undecided = stored.get("verdict") == "undecided" and isinstance(stored.get("reason"), str)
    kind = stored["claim"].get("kind") if isinstance(stored.get("claim"), dict) else None
    if isinstance(kind, str) and kind not in KINDS:
        raise ValueError(
            f"{path} holds a claim of the unknown kind {kind[:60]!r}; import the class that defines it, and then call "
            "proofs.check"
        )
    try:
        claim = KINDS[stored["claim"]["kind"]].from_data(stored["claim"])
        verdict = claim.reopen() if undecided else claim.prove()
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise ValueError(f"{path} is damaged: its claim cannot be read ({type(error).__name__}: {error})") from None
    fresh = json.loads(verdict.text()) | {
        "spherenets": str(stored.get("spherenets"))
    }  # any release may have written it
    if missing := fresh.keys() - stored.keys():
        raise ValueError(f"{path} is damaged: it lacks {', '.join(sorted(missing))}")
    if undecided:
        fresh |= {key: stored[key] for key in ("verdict", "reason", "trusted")}
        fresh |= {"counterexample": None, "evidence": _still_true(stored["evidence"], verdict)}
    if stored["verdict"] != fresh["verdict"]:
        raise RejectedCertificate(
            f"{path} is rejected: it says {stored['verdict']!r}, but its claim is {verdict.outcome}"
        )
    if (place := _first_difference(stored, fresh, "")) is not None:
        raise RejectedCertificate(f"{path} is rejected: {place.lstrip('.')} is not what its claim gives")
    return verdict


def _still_true(stored: Any, verdict: Verdict) -> Any:
    """What the evidence of an undecided certificate must equal: the first cases of those that hold today."""
    if not isinstance(stored, list):
        return []
    if not isinstance(verdict.claim, Inequality):  # it lists no cases, only the steps of an attempt
        return verdict.evidence[: len(stored)] if verdict.outcome == "undecided" else stored
    pairs = zip(stored, verdict.held, strict=False)
    return [old if verdict.claim.has_distance and _is_compatible(old, new) else new for old, new in pairs]


def _is_compatible(stored: Any, fresh: dict[str, Any]) -> bool:
    """Whether `stored` is the same case as `fresh`, with numbers that another bracket of a distance could give."""
    if not isinstance(stored, dict) or _first_difference(stored.get("at"), fresh["at"], "") is not None:
        return False
    if "small" not in stored.keys() & fresh.keys():
        return True
    try:
        (a, b, c, d), (p, q, r, s) = (
            [terms.number(case[side][end]) for side in ("small", "large") for end in ("lower", "upper")]
            for case in (stored, fresh)
        )
    except (LookupError, TypeError, ValueError):
        return False
    return bool(b < c and max(a, p) <= min(b, q) and max(c, r) <= min(d, s))


def _read(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is past the limit of {MAX_BYTES // 2**20} MiB for a certificate")
    try:
        stored = json.loads(path.read_bytes(), object_pairs_hook=_object)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is damaged: it is not JSON ({error})") from None
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise ValueError(f"{path} is not a spherenets certificate")
    version = stored.get("format_version")
    if type(version) is not int or version < 1:
        raise ValueError(f"{path} is damaged: it has no format version")
    check_format(path, version, FORMAT_VERSION)
    return stored


def _migrated(stored: dict[str, Any]) -> dict[str, Any]:
    """In today's format. Formats 1 and 2 name no release, and format 2 names two theorems by a file."""
    if stored["format_version"] >= 3:  # format 4 only adds to what a claim can say
        return stored | {"format_version": FORMAT_VERSION}
    if isinstance(stored.get("trusted"), list):
        stored = stored | {"trusted": [_THEOREMS_OF_FORMAT_2.get(str(name), name) for name in stored["trusted"]]}
    return {"spherenets": "0.1.0"} | stored | {"format_version": FORMAT_VERSION}


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Of two fields with one name, a reader may see the one that was not checked."""
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError("a field is given twice")
    return fields


def _first_difference(stored: Any, fresh: Any, place: str) -> str | None:
    if isinstance(stored, dict) and isinstance(fresh, dict):
        parts = [(stored.get(key, ...), fresh.get(key, ...), f"{place}.{key}") for key in fresh | stored]
    elif isinstance(stored, list) and isinstance(fresh, list) and len(stored) == len(fresh):
        parts = [(*pair, f"{place}[{index}]") for index, pair in enumerate(zip(stored, fresh, strict=True))]
    else:
        return None if type(stored) is type(fresh) and stored == fresh else place
    return next(filter(None, (_first_difference(*part) for part in parts)), None)
