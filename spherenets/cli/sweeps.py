"""What `rates` and `deep` share: one sweep over widths for each activation and dimension, and its output."""

import argparse
import re
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

from spherenets.cli import common
from spherenets.cli.saving import Result
from spherenets.io.output import PARTIAL, csv_text, flat_rows

if TYPE_CHECKING:
    from spherenets.studies.sweeps.rates import Rates
    from spherenets.studies.sweeps.sweep import Sweep

_LOOSE_OPERATOR = re.compile(r"^[*/^,)]|[-+*/^,(]$")


def add_arguments(parser: argparse.ArgumentParser, default_widths: str) -> None:
    parser.add_argument(
        "--widths", "--width", type=common.integers, nargs="+", metavar="K,K,..", help=f"default: {default_widths}"
    )
    parser.add_argument("--sampled", action="store_true", help="add the sampled estimate, beside its noise floor")
    parser.add_argument(
        "--samples", type=common.integer, default=1000, help="draws a side for --sampled (default: 1000)"
    )
    common.add_seed(parser)
    common.add_out(parser, "JSON, CSV, LaTeX")


def chosen_widths(arguments: argparse.Namespace, default: tuple[int, ...]) -> list[int]:
    return [width for group in arguments.widths or [default] for width in group]


def run(
    arguments: argparse.Namespace, kind: str, sweep_of: Callable[[argparse.Namespace], "Sweep"],
    dims: Sequence[int] = (),
) -> None:  # fmt: skip
    """Compute the widths in turn. If one fails or is interrupted, those before it are still saved and shown.

    `sweep_of` takes the arguments with a single activation or model, and one of `dims`. Each gives the numbers that
    it would give alone.
    """
    from spherenets.distances.advice import over_widths

    models = vars(arguments).get("model")
    names = models or _activations(arguments.activation)
    cases = [(name, dim) for name in names for dim in dims or [arguments.dim]]
    sweeps = [sweep_of(argparse.Namespace(**vars(arguments) | {"activation": name, "dim": n})) for name, n in cases]
    labels = [name + f", dimension {dim}" * (len(dims) > 1) for name, dim in cases]
    common.prepare_folder(arguments)
    several = len(cases) > 1
    if len(names) > 1:
        print(f"{len(names)} {'models' if models else 'activations'}: {', '.join(map(repr, names))}", file=sys.stderr)
    results, advice = [sweep.empty for sweep in sweeps], []
    with common.in_steps(arguments, kind, partial(_result, arguments.seed, len(sweeps[0].widths))) as so_far:
        for index, (name, sweep) in enumerate(zip(labels, sweeps, strict=True)):
            times = [time.perf_counter()]
            with common.progress_bar(name if several else "widths") as update:
                for step in sweep.steps(arguments.seed, update):
                    results[index] = step
                    so_far(results)
                    times.append(time.perf_counter())
            taken = [end - start for start, end in pairwise(times)]
            seconds = max(taken[1:] or taken)  # the first one compiles
            if found := over_widths(sweep.problem, sweep.metric, results[index].brackets, sweep.effort, seconds):
                advice.append(f"{name}: " * several + found)
    for line in advice:
        print(line, file=sys.stderr)


def _activations(words: list[str]) -> list[str]:
    """The shell splits `t^3 -3t` into two words, and each would pass for an activation."""
    for index, word in enumerate(words if len(words) > 1 else ()):
        broken = _LOOSE_OPERATOR.search(word)
        if broken or re.fullmatch(r"[\d./]+", word) or (index and word.startswith(("+", "-"))):
            other = "" if broken else f", or write '({word})' for an activation of its own"
            raise ValueError(f"{word!r} looks like part of an expression: put quotes around {' '.join(words)!r}{other}")
    return words


def _result(seed: int, widths: int, results: Sequence["Rates"], complete: bool) -> Result:
    from spherenets.studies.certified import certified_columns
    from spherenets.studies.sweeps.comparison import Comparison, compare

    begun = [replace(rates, title=rates.title + PARTIAL * (not complete)) for rates in results if rates.rows]
    state = {"seed": seed, "complete": complete}
    bodies = [state | {"complete": len(rates.rows) == widths} | rates.to_dict() for rates in begun]
    shown: Rates | Comparison = compare(begun) if len(results) > 1 else begun[0]
    body = state | {"results": bodies} if len(results) > 1 else bodies[0] | state
    rows = [
        row | rates.exponent_range.columns | certified_columns(rates.certified) | {"complete": complete}
        for rates, own in zip(begun, bodies, strict=True)
        for row in flat_rows(own)
    ]
    return Result(body, repr(shown), shown.figure, {"csv": csv_text(rows), "tex": shown.latex()})
