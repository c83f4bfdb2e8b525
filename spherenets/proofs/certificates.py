"""Checking a certificate: its claim is read as data and proved afresh, and then its numbers are compared."""

import json
import os
from pathlib import Path
from typing import Any

from spherenets.proofs.claim import FORMAT, FORMAT_VERSION, Claim, Verdict
from spherenets.proofs.inequality import Inequality
from spherenets.proofs.rates import PolynomialRate
from spherenets.proofs.relu import ReluDecay

MAX_BYTES = 64 * 2**20
_KINDS: dict[str, type[Claim]] = {kind.kind: kind for kind in (Inequality, PolynomialRate, ReluDecay)}


class RejectedCertificate(ValueError):
    """The file is a certificate, but what it says is not what its claim gives."""


def check(path: str | os.PathLike[str]) -> Verdict:
    """The verdict on a certificate's claim, reached without its numbers. A ValueError says where it disagrees."""
    stored = _read(Path(path))
    try:
        verdict = _KINDS[stored["claim"]["kind"]]._from_data(stored["claim"]).prove()
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise ValueError(f"{path} is damaged: its claim cannot be read ({type(error).__name__}: {error})") from None
    fresh = verdict.certificate()
    if missing := fresh.keys() - stored.keys():
        raise ValueError(f"{path} is damaged: it lacks {', '.join(sorted(missing))}")
    if stored["verdict"] != verdict.outcome:
        raise RejectedCertificate(
            f"{path} is rejected: it says {stored['verdict']!r}, but its claim is {verdict.outcome}"
        )
    if (place := _first_difference(stored, fresh, "")) is not None:
        raise RejectedCertificate(f"{path} is rejected: {place.lstrip('.')} is not what its claim gives")
    return verdict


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
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has the newer format {version}, and this release reads {FORMAT_VERSION}; upgrade spherenets"
        )
    return stored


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
