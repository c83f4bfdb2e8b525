"""Run the built-in claims, or check a certificate."""

import argparse
import json
import os
import sys
import textwrap
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from spherenets.cli import common
from spherenets.cli.checking import check_certificates
from spherenets.cli.saving import tell
from spherenets.cli.terminal import reader_has_gone
from spherenets.io.folders import Outputs
from spherenets.io.output import json_text

if TYPE_CHECKING:
    from spherenets.proofs.language.claim import Verdict

_IN_ONE_DIMENSION = ("sharp-rate", "sup-rate", "relu", "tanh", "erf", "gelu")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("claims", nargs="*", metavar="CLAIM", help="names, or their beginnings (default: all)")
    parser.add_argument("--list", action="store_true", help="name the claims without running them")
    parser.add_argument(
        "--activation", help="your polynomial, for polynomial-rate, sharp-rate and sup-rate (default: 't^3 - 3t')"
    )
    parser.add_argument("--dim", type=common.integer, help="the dimension, for the claims about one dimension")
    parser.add_argument(
        "--check",
        type=Path,
        nargs="+",
        action="extend",
        metavar="FILE",
        help="verify certificates, or folders of them, without trusting their numbers",
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="write one certificate for each claim there")


def run(arguments: argparse.Namespace) -> int:
    from spherenets.proofs import builtin_claims

    if arguments.check:
        if arguments.claims or arguments.list or arguments.activation or arguments.dim or arguments.out:
            raise ValueError("--check takes certificates, and no claims or other options")
        return check_certificates(arguments.check, arguments.json)
    given = {"polynomial": arguments.activation, "dim": arguments.dim}
    claims = builtin_claims(**{name: value for name, value in given.items() if value is not None})
    own = ["polynomial-rate" if arguments.dim is None else "sharp-rate"]
    asked = arguments.claims or (list(claims) if arguments.activation is None else own)
    names = list(dict.fromkeys(name for word in asked for name in _matching(word, list(claims))))
    if arguments.activation is not None and not {"polynomial-rate", "sharp-rate", "sup-rate"} & set(names):
        raise ValueError("--activation belongs to the claims polynomial-rate, sharp-rate and sup-rate")
    if arguments.dim is not None and not any(name.startswith(_IN_ONE_DIMENSION) for name in names):
        raise ValueError(
            "--dim belongs to the claims sharp-rate and sup-rate, and to those on relu, tanh, erf and gelu"
        )
    rows = [{"name": name, "about": claims[name].about, "expected": claims[name].expected} for name in names]
    if arguments.list:
        lines = (f"{row['name']:<33}{row['about']}" for row in rows)
        print(json_text("claims", {"claims": rows}).rstrip() if arguments.json else "\n".join(lines))
        return 0
    built = [claims[name].build() for name in names]
    for name in names if arguments.out else ():
        _certificate(arguments.out, name).check()
    for row, claim in zip(rows, built, strict=True):
        verdict = claim.prove()
        row |= {
            key: value
            for key, value in verdict.certificate().items()
            if key not in ("evidence", "claim", "format", "format_version", "spherenets")
        }
        if arguments.out:
            _save(_certificate(arguments.out, row["name"]), verdict)
        elif reader_has_gone():
            return 0
        if not arguments.json:
            surprise = "" if verdict.outcome == row["expected"] else f" (expected: {row['expected']})"
            print(f"{row['name']}{surprise}. {row['about']}\n{textwrap.indent(repr(verdict), '  ')}\n")
    if arguments.json:
        print(json_text("claims", {"claims": rows}).rstrip())
    if arguments.out:
        print(f"wrote {len(rows)} certificate{'s' * (len(rows) != 1)} to {arguments.out}", file=sys.stderr)
    return int(any(row["verdict"] != row["expected"] for row in rows))


def _certificate(folder: Path, name: str) -> Outputs:
    return Outputs(folder, name, [f"{name}.json"])


def _save(outputs: Outputs, verdict: "Verdict") -> None:
    """One name serves every dimension and activation, so our file there may prove something else."""
    [name] = outputs.names
    path = outputs.folder / name
    if outputs.ours() and json.dumps(verdict.claim.statement).encode() not in path.read_bytes():
        kept = next(other for i in count(1) if not os.path.lexists(other := path.with_suffix(f".earlier-{i}.json")))
        path.rename(kept)
        print(f"{path} held another statement, and is now {kept.name}", file=sys.stderr)
    tell(outputs.replace({name: verdict.text()}))


def _matching(word: str, names: list[str]) -> list[str]:
    from spherenets._support.checks import suggestion

    plain = word.lower().replace("_", "-")
    if found := [plain] if plain in names else [name for name in names if name.startswith(plain)]:
        return found
    raise ValueError(f"unknown claim {word!r}; {suggestion(plain, names)}")
