"""Sets what a rule has measured against what was measured before."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Protocol

from workbench.core.table import Column
from workbench.rules.kinds.history import NeedsHistory, Point
from workbench.rules.outcome import GroupResult, Outcome
from workbench.sources.table import Table

Group = tuple[str | None, ...]


class Past(Protocol):
    now: datetime

    def points(self, series: str, rule: NeedsHistory) -> Sequence[Point]:
        """Oldest first."""


def schema_of(table: Table, is_empty: Callable[[str], bool]) -> str:
    """A file's types are only read from its cells, where whole numbers one day are no other type than 1.5 the next."""

    def kind(column: Column) -> str:
        if column.reading is None:
            return str(table.declared(column)["column_type"])
        label = "number" if column.type.is_number else column.label
        if column.unreadable * 2 > table.rows:  # it is still read as it used to be
            return "text"
        return "" if label == "text" and is_empty(column.name) else label

    return json.dumps({column.name: kind(column) for column in table.columns if not column.is_flag})


def against_past(
    measured: Outcome, table: Table, now: datetime, earlier: Callable[[Group], Sequence[Point]], lack: str = ""
) -> Outcome:
    """`lack` says why there can be no history at all."""
    rule, said, kept = measured.rule, list[str](), list[tuple[str, str]]()
    assert isinstance(rule, NeedsHistory)

    def judged(group: GroupResult) -> GroupResult:
        if not group.passed or group.value is None:  # no figure, or one that an unreadable cell has spoilt
            return group
        kept.append((rule.series(table, group.values), group.value))
        found = rule.judge(group.value, now, earlier(group.values))
        if found.passes is None:
            said.append(f"Too little history{f' for {group.label}' * bool(group.values)}: {lack or found.message}.")
            return replace(group, passed=0, blank=1)
        said.extend([f"{group.label}: " * bool(group.values) + found.message] * (not found.passes))
        passed, failed = int(found.passes), int(not found.passes)
        verdict = rule.status_of(passed, failed)
        return replace(group, status=verdict, passed=passed, failed=failed, expected=found.expected)

    counts = measured.passed, measured.failed, measured.blank, measured.filtered
    groups = list(map(judged, measured.groups or [GroupResult((), measured.status, *counts, measured.value)]))
    passed, failed, blank = (sum(getattr(group, name) for group in groups) for name in ("passed", "failed", "blank"))
    said.sort(key=lambda sentence: sentence.startswith("Too little"))
    return replace(
        measured,
        status=rule.status_of(passed, failed),
        passed=passed,
        failed=failed,
        blank=blank,
        message=" ".join([measured.message, *said[:3], *["…"] * (len(said) > 3)]).strip(),
        groups=tuple(groups) if measured.groups else (),
        expected=None if measured.groups else groups[0].expected,
        measures=tuple(kept),
        lacks_history=bool(kept) and not (passed or failed),
    )
