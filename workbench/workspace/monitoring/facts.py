"""What the history holds of a run."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from typing import Any

from workbench.core.words import counted
from workbench.rules.outcome import Outcome
from workbench.rules.result import Result
from workbench.rules.rule import Rule
from workbench.rules.severity import EXECUTION_ERROR, STATUSES, worst

IN_PROGRESS, COMPLETED, FAILED = "In Progress", "Completed", "Failed"
DIED = "It ended before it was done."
CODES = (*STATUSES, EXECUTION_ERROR)
"""A status is stored as its place here."""
COUNTERS = ("valid_results", "warnings", "errors", "fatals", "execution_errors")


def iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def logic_of(rule: Rule) -> str:
    """Changes with whatever could change its verdict."""
    spec = {
        k: v for k, v in rule.spec().items() if k not in ("id", "description", "owner", "labels", "message", "also_on")
    }
    return hashlib.sha256(json.dumps(spec, sort_keys=True).encode()).hexdigest()[:16]


def checks_in(outcome: Outcome) -> Iterator[tuple[str, Outcome]]:
    """Each partition is a check of its own. Any other outcome is one, with no period."""
    is_whole = not outcome.partitions or outcome.lacks_history
    yield from [("", outcome)] if is_whole else outcome.partitions


def tally(outcomes: Iterable[Outcome]) -> list[int]:
    """In the order of `COUNTERS`."""
    found = Counter(check.status for outcome in outcomes for _, check in checks_in(outcome))
    return [found[status] for status in CODES]


@dataclass(frozen=True, repr=False)
class CheckRun:
    id: int
    table: str
    started_at: str
    status: str = IN_PROGRESS
    started_by: str = ""
    rule_ids: list[str] = field(default_factory=list)
    seconds: float = 0
    highest_severity: str = "error"
    rows: int = 0
    failed_rows: int = 0
    waived_rows: int = 0
    row_score: float | None = None
    counts: list[int] = field(default_factory=lambda: [0] * len(COUNTERS))
    message: str = ""
    """Why it failed."""
    has_rows: bool = False
    """Whether its failing rows are still kept."""
    result: Result | None = None
    """Only for a run that has just been made."""

    def to_dict(self) -> dict[str, Any]:
        facts = {part.name: getattr(self, part.name) for part in fields(self) if part.name not in ("result", "counts")}
        return facts | dict(zip(COUNTERS, self.counts, strict=True))

    def __repr__(self) -> str:
        found = f"{self.highest_severity}, {self.failed_rows:,} of {counted(self.rows, 'row')} failing"
        found += f" ({self.waived_rows:,} waived)" * bool(self.waived_rows)
        return f"Run {self.id} of {self.table}: {self.status}. {found if self.status == COMPLETED else self.message}"


@dataclass(frozen=True, repr=False)
class Checks:
    """The runs of one selection, a run to a table."""

    runs: list[CheckRun]

    @property
    def counts(self) -> dict[str, int]:
        """A run that failed, or a selection that found no rule, is an execution error."""
        totals = {name: sum(run.counts[n] for run in self.runs) for n, name in enumerate(COUNTERS)}
        uncounted = sum(run.status == FAILED and not run.counts[-1] for run in self.runs) + (not self.runs)
        return totals | {"execution_errors": totals["execution_errors"] + uncounted}

    @property
    def executed(self) -> int:
        return sum(sum(run.counts) for run in self.runs)

    @property
    def highest_severity(self) -> str:
        return worst(run.highest_severity for run in self.runs) if self.runs else "error"

    @property
    def exit_code(self) -> int:
        return 4 if self.counts["execution_errors"] else STATUSES.index(self.highest_severity)

    def to_dict(self) -> dict[str, Any]:
        runs: list[dict[str, Any]] = [
            run.to_dict() | {"rules": run.result.to_dict()["rules"] if run.result else []} for run in self.runs
        ]
        return {
            "highest_severity": self.highest_severity,
            "executed_checks": self.executed,
            **self.counts,
            "runs": runs,
        }

    def headline(self) -> str:
        if not self.runs:
            return "No active rule matches that, so nothing was checked."
        words = ("valid", "at warning", "at error", "at fatal", "that could not run")
        found = [f"{count:,} {word}" for count, word in zip(self.counts.values(), words, strict=True) if count]
        checks = counted(sum(self.counts.values()), "check")
        return f"{self.highest_severity}: {checks} on {counted(len(self.runs), 'table')} ({', '.join(found)})."

    def __repr__(self) -> str:
        return self.headline()
