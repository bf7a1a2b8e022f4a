"""What a suite hands back, and how that is printed."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Target:
    description: str
    ratio: float
    direction: Literal["at least", "at most"]
    bound: float

    @property
    def met(self) -> bool:
        return (
            self.ratio >= self.bound if self.direction == "at least" else self.ratio <= self.bound
        )


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass
class Report:
    tables: list[Table] = field(default_factory=list)
    targets: list[Target] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # What pydecode got wrong. Unlike a missed target, any of these fails the run.
    faults: list[str] = field(default_factory=list)
    measurements: list[dict[str, Any]] = field(default_factory=list)

    def remark(self, text: str, fault: bool = False) -> None:
        remarks = self.faults if fault else self.notes
        if text not in remarks:
            remarks.append(text)

    def as_json(self) -> dict[str, Any]:
        return {
            "measurements": self.measurements,
            "targets": [vars(target) | {"met": target.met} for target in self.targets],
            "notes": self.notes,
            "faults": self.faults,
        }

    def as_markdown(self) -> str:
        rows = [
            [t.description, times(t.ratio), f"{t.direction} {t.bound:g}x", _verdict(t)]
            for t in self.targets
        ]
        tables = [*self.tables, Table("Targets", ["target", "measured", "bound", "result"], rows)]
        blocks = [_markdown(table) for table in tables if table.rows]
        remarks = [*self.notes, *(f"FAULT: {fault}" for fault in self.faults)]
        blocks += ["\n".join(f"- {remark}" for remark in remarks)] if remarks else []
        return "\n\n".join(blocks)


def times(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.2f}x"


def milliseconds(seconds: float | None) -> str:
    return "-" if seconds is None else f"{seconds * 1000:.{2 if seconds < 0.1 else 0}f}"


def thread_count(threads: int) -> str:
    return f"{threads} thread{'s' if threads != 1 else ''}"


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _verdict(target: Target) -> str:
    return "met" if target.met else "MISSED"


def _markdown(table: Table) -> str:
    widths = [max(map(len, column)) for column in zip(table.header, *table.rows, strict=True)]

    def line(cells: Sequence[str]) -> str:
        padded = [cell.rjust(width) for cell, width in zip(cells, widths, strict=True)]
        return f"| {' | '.join([cells[0].ljust(widths[0]), *padded[1:]])} |"

    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    return "\n".join([f"{table.title}\n", *map(line, [table.header, rule, *table.rows])])
