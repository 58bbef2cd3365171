"""The days or months on each of which a partitioned rule is judged by itself."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta

from pyroaring import FrozenBitMap

from workbench.core.errors import RuleError
from workbench.core.table import TableData
from workbench.core.words import counted
from workbench.rules.limits import is_readable, name_of
from workbench.rules.outcome import Outcome
from workbench.rules.rule import Rule
from workbench.rules.severity import worst
from workbench.sources.row_sets import union
from workbench.sparksql.rewrite import bracketed

MOST_PERIODS = 400
UNREADABLE = "unreadable dates"


@dataclass(frozen=True)
class Period:
    start: date
    is_month: bool

    @classmethod
    def of(cls, label: str) -> Period:
        """From what `str` gives: 2026-03 or 2026-03-31."""
        return cls(date.fromisoformat(f"{label}-01"[:10]), len(label) == 7)

    def __str__(self) -> str:
        return self.start.isoformat()[: 7 if self.is_month else 10]

    def moved(self, by: int) -> Period:
        if not self.is_month:
            return replace(self, start=self.start + timedelta(by))
        year, month = divmod(self.start.year * 12 + self.start.month - 1 + by, 12)
        return replace(self, start=date(year, month + 1, 1))


@dataclass(frozen=True)
class Window:
    """What a run asks for in place of each rule's own `recent`. Both dates are included."""

    days: int | None = None
    months: int | None = None
    start: date | None = None
    end: date | None = None

    def periods(self, rule: Rule, today: date) -> list[Period]:
        """The recent ones, and the current one for a rule about rows. A count of half a day would only mislead."""
        is_month = rule.time_scale == "monthly"

        def period(day: date) -> Period:
            return Period(day.replace(day=1) if is_month else day, is_month)

        recent = next(
            n for n in (self.months if is_month else self.days, rule.recent, 1 if is_month else 7) if n is not None
        )
        if recent <= MOST_PERIODS:
            last = period(self.end) if self.end else period(today).moved(-(rule.level == "table"))
            first = period(self.start) if self.start else (last.moved(1) if self.end else period(today)).moved(-recent)
            found = [first]
            while found[-1].start < last.start and len(found) <= MOST_PERIODS + 1:
                found.append(found[-1].moved(1))
        if recent > MOST_PERIODS or len(found) > MOST_PERIODS + 1:
            raise RuleError(f"A run judges at most {MOST_PERIODS} days or months. Ask for fewer.")
        return found if first.start <= last.start else []


def date_column(rule: Rule, table: TableData) -> tuple[str, str]:
    """As Spark SQL, with a condition that leaves out its unreadable cells."""
    column = table.column(rule.partition_by)
    if column.reading and column.undecided:
        raise RuleError(column.reading.question(column.name))
    if not column.type.is_temporal and table.rows:
        raise RuleError(f"partition_by needs dates or times, and {column.name} is {column.label}. Set how it is read.")
    name = name_of(column.name)
    return name, is_readable(name, column.type) if column.unreadable else "TRUE"


def in_period(rule: Rule, table: TableData, period: Period) -> Rule:
    name, readable = date_column(rule, table)
    parts = [readable, f"{name} >= DATE '{period.start}'", f"{name} < DATE '{period.moved(1).start}'"]
    return rule.copy(where=" AND ".join(parts + [bracketed(rule.where)] * bool(rule.where.strip())))


def gathered(rule: Rule, table: TableData, parts: Sequence[tuple[str, Outcome]], undated: FrozenBitMap) -> Outcome:
    """One outcome for the rule, which has those of its periods. A row whose date is unreadable fails, once."""
    judged = [
        (label, replace(part, rule=rule, filtered=0))
        for label, part in parts
        if part.passed or part.failed or part.blank
    ]
    if undated:
        count = 1 if rule.level == "table" else len(undated)
        total = sum(part.passed for _, part in judged)
        verdict = rule.status_of(total, count)
        judged.append((UNREADABLE, Outcome(rule, verdict, 0, count, failing=undated)))
    passed, failed, blank = (sum(getattr(part, name) for _, part in judged) for name in ("passed", "failed", "blank"))

    def messages() -> Iterator[str]:
        if undated:
            yield f"{counted(len(undated), 'row has', 'rows have')} an unreadable {rule.partition_by}."
        said = [(label, part) for label, part in judged if part.message and (part.failed or not (passed or failed))]
        yield from (f"{label}: {part.message}" for label, part in said[-3 if failed else -1 :])

    return Outcome(
        rule,
        worst(part.status for _, part in judged),
        passed,
        failed,
        blank,
        0 if rule.level == "table" else max(table.rows - passed - failed - blank, 0),
        union(part.failing for _, part in judged),
        next((part.marked for _, part in judged if part.marked), ()),
        " ".join(messages()),
        partitions=tuple(judged),
        lacks_history=any(part.lacks_history for _, part in judged) and not (passed or failed),
    )
