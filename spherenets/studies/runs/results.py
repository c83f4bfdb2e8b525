"""A study's cells, as users read them."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from spherenets.studies.runs.cell import Record, is_doubtful, is_old, revision_of

_EMPTY = dict.fromkeys(("lower", "upper", "asymptote"))


@dataclass(frozen=True)
class Study:
    """The cells of a plan. `computed` counts those done in this run, and `notes` tells of damaged and old ones."""

    title: str
    folder: Path
    computed: int
    notes: tuple[str, ...]
    records: list[Record] = field(repr=False)
    failed_again: int = field(default=0, repr=False)  # old cells that stay, since computing them again failed

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        """One for each cell, in the plan's order. Where `error` gives a cause, `lower` and `upper` are None.

        `old` marks a cell from an earlier `revision` of the methods, and `may_be_wrong` one from a revision that is
        known to give some wrong bounds.
        """
        return [
            record["parameters"]
            | {key: value for key, value in (record["result"] or _EMPTY).items() if key != "bounds"}
            | {"error": record["error"], "revision": revision_of(record), "old": is_old(record)}
            | {"may_be_wrong": is_doubtful(record)}
            for record in self.records
        ]

    def to_pandas(self) -> Any:
        """`rows` as a data frame."""
        import pandas

        return pandas.DataFrame(self.rows)
