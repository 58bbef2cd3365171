"""Rules that set a table against its own past."""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal

from workbench.core.errors import RuleError
from workbench.core.kinds import Choice, Count, Number, Problem, SparkSql, Switch
from workbench.core.table import TableData
from workbench.core.words import counted, listing
from workbench.rules import anomalies
from workbench.rules.kinds.columns import ColumnRule
from workbench.rules.kinds.tables import STATISTICS
from workbench.rules.rule import Rule
from workbench.sparksql.rewrite import bracketed

Point = tuple[datetime, str]
"""What was measured, and when, by the run's own clock."""
_METRICS = {"row_count": "number of rows"} | {
    name: words for name, (words, _) in STATISTICS.items() if name != "quantile"
}


@dataclass(frozen=True)
class Judged:
    passes: bool | None
    """None if there is too little history."""
    message: str = ""
    expected: anomalies.Band | None = None


class NeedsHistory(Rule):
    level = "table"
    since_last_run = False
    """Whether only its own last run counts, and not whatever measured the same."""

    def series(self, table: TableData, group: tuple[str | None, ...]) -> str:
        """Its history outlasts an edit, as long as it measures the same thing."""
        what = [self.measure(table).lower(), self.where.strip(), [name.lower() for name in self.group_by], group]
        is_row_count = what == ["count(*)", "", [], ()]
        return "rows" if is_row_count else hashlib.sha256(json.dumps(what).encode()).hexdigest()[:20]

    def looks_back(self) -> int:
        """How many days or months it needs."""
        return 1

    def judge(self, value: str, now: datetime, earlier: Sequence[Point]) -> Judged:
        raise NotImplementedError


class _Metric(NeedsHistory, ColumnRule):
    default_category = "Consistency"
    metric = Choice(_METRICS, "row_count", doc="Which figure: of the table, or of the column.")
    value = SparkSql(label="Or this figure", doc="A Spark SQL aggregate, such as count_if(status = 'late').")
    direction = Choice(
        {"both": "", "up": "only a rise fails", "down": "only a fall fails"},
        "both",
        precedence=1,
        doc="Which way counts.",
    )

    def needs_columns(self) -> bool:
        return self.metric != "row_count" and not self.value.strip()

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        if self.metric == "row_count" and not self.value.strip() and (self.columns or self.columns_where):
            yield Problem("metric", f"metric is missing. For a column, choose {listing(list(_METRICS)[1:], 'or')}.")

    def measure(self, table: TableData) -> str:
        if self.value.strip():
            return bracketed(self.value)
        return STATISTICS[self.metric][1].format(self.sql) if self.needs_columns() else "count(*)"

    def condition(self, table: TableData) -> str:
        """SQL can only take the figure. It is set against the history without it."""
        return f"{self.measure(table)} = {self.measure(table)}"

    @property
    def figure(self) -> str:
        if self.value.strip():
            return " ".join(self.value.split())
        return f"The {_METRICS[self.metric].partition(',')[0]}" + f" of {self.subject}" * self.needs_columns()

    def number(self, text: str) -> Decimal:
        try:
            return Decimal(text)
        except ArithmeticError:
            raise RuleError(f"{self.figure} is not a number, so it cannot be set against earlier runs.") from None

    def within(self, value: Decimal, low: Decimal | float, high: Decimal | float, about: str) -> Judged:
        fits = (
            value.is_finite()
            and (value >= low or self.direction == "up")
            and (value <= high or self.direction == "down")
        )
        return Judged(fits, "" if fits else about, (float(low), float(high)))

    def finite(self, earlier: Sequence[Point]) -> list[Point]:
        return [(at, text) for at, text in earlier if math.isfinite(self.number(text))]


class Change(_Metric):
    """A figure has not moved too far since the last run, or since some days ago.

    It takes the run nearest to that many days ago, if that is within a quarter of them, or half a day.
    """

    kind, title = "change", "Change since an earlier run"
    example = "{max_percent: 20, days: 7}"
    days = Count(label="Since so many days ago", doc="Such as 1, 7 or 30. If left out, since the rule's last run.")
    max_percent = Number(label="Largest change in percent", doc="Of the earlier figure.")
    max_change = Number(label="Or the largest change", doc="As a number. If both are given, the larger applies.")

    @property
    def since_last_run(self) -> bool:  # type: ignore[override]
        return not self.days

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        limits = [Decimal(limit) for limit in (self.max_percent, self.max_change) if limit is not None]
        if not limits or min(limits) < 0:
            yield Problem("max_percent", "Give max_percent or max_change, as a number of 0 or more.")
        if (self.days or 0) > 366:
            yield Problem("days", "days must be at most 366.")

    def looks_back(self) -> int:
        return math.ceil((self.days or 1) * 1.25)

    def judge(self, value: str, now: datetime, earlier: Sequence[Point]) -> Judged:
        found = self.finite(earlier)[-1:]
        if self.days:
            then, slack = now - timedelta(self.days), timedelta(max(self.days / 4, 0.5))
            near = [point for point in self.finite(earlier) if abs(point[0] - then) <= slack]
            found = sorted(near, key=lambda point: abs(point[0] - then))[:1]
        if not found:
            return Judged(
                None, f"there is no run from {counted(self.days, 'day')} ago" if self.days else "this is its first run"
            )
        (at, text), number = found[0], self.number(value)
        old = self.number(text)
        allowed = max(abs(old) * Decimal(self.max_percent or 0) / 100, Decimal(self.max_change or 0))
        share = f" ({(number - old) / abs(old):+.1%})" if old and number.is_finite() else ""
        return self.within(number, old - allowed, old + allowed, f"It was {text} on {at:%Y-%m-%d}{share}.")

    def own_description(self) -> str:
        limits = [f"{self.max_percent}%"] * (self.max_percent is not None) + [self.max_change] * (
            self.max_change is not None
        )
        verb = {"both": "changes", "up": "rises", "down": "falls"}[self.direction]
        since = f"in {counted(self.days, 'day')}" if self.days else "since the last run"
        return f"{self.figure} {verb} by at most {listing(limits, 'or')} {since}"


class Anomaly(_Metric):
    """A figure is within the band that its earlier days lead one to expect.

    It follows trends and weekdays, and an earlier outlier does not widen it. It needs 14 earlier days.
    """

    kind, title = "anomaly", "No anomaly"
    example = "{column: total, metric: sum}"
    sensitivity = Choice(tuple(anomalies.WIDTHS), "medium", doc="A higher one draws a narrower band.")

    def looks_back(self) -> int:
        return anomalies.MOST

    def judge(self, value: str, now: datetime, earlier: Sequence[Point]) -> Judged:
        # Of a day's runs, the one nearest to this time of day, since a table grows during the day.
        def distance(point: Point) -> timedelta:
            return abs(point[0] - datetime.combine(point[0].date(), now.time(), point[0].tzinfo))

        ranked = sorted(self.finite(earlier), key=distance, reverse=True)
        days = sorted({at.date(): float(text) for at, text in ranked if at.date() < now.date()}.items())
        number = self.number(value)
        if len(days) < anomalies.FEWEST:
            unit = "months" if self.check_type == "partitioned" and self.time_scale == "monthly" else "days"
            return Judged(None, f"it has {len(days)} of the {anomalies.FEWEST} earlier {unit} that it needs")
        low, high = anomalies.expected(days, now.date(), float(number), self.sensitivity)
        low = max(low, 0) if min(figure for _, figure in days) >= 0 else low
        return self.within(number, low, high, f"Expected {short(low, high)} to {short(high, low)}.")

    def own_description(self) -> str:
        return (
            self.figure
            + {"both": " is as expected", "up": " is not too high", "down": " is not too low"}[self.direction]
        )


def short(number: float, beside: float) -> str:
    """With enough digits to tell it from the other end of its band."""
    gap = abs(number - beside)
    return f"{number:,.{min(max(2 - math.floor(math.log10(gap)), 0), 12) if gap else 0}f}"


class SameSchema(NeedsHistory):
    """The columns, and their types, are as they were at the rule's last run."""

    kind, title, default_category, since_last_run = "same_schema", "No change of schema", "Conformity", True
    example = "allow_new: true"
    allow_new = Switch(False, label="New columns are fine", doc="Whether an added column passes.")
    ordered = Switch(False, label="In the same order", doc="Whether another order fails.")

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        if self.group_by or self.check_type == "partitioned":
            yield Problem("group_by", "A schema belongs to the whole table, so it has no groups or partitions.")

    def series(self, table: TableData, group: tuple[str | None, ...]) -> str:
        return "schema"

    def condition(self, table: TableData) -> str:
        return "count(*) >= 0"

    def judge(self, value: str, now: datetime, earlier: Sequence[Point]) -> Judged:
        """Both map each column's name to its type, which is empty where only blanks gave no hint."""
        if not earlier:
            return Judged(None, "this is its first run")
        old, new = (
            {name.lower(): (name, kind) for name, kind in json.loads(t).items()} for t in (earlier[-1][1], value)
        )
        faults = [f"{name} is gone" for key, (name, _) in old.items() if key not in new]
        for key, (name, kind) in new.items():
            if key not in old:
                faults += [f"{name} is new"] * (not self.allow_new)
            elif kind and old[key][1] not in (kind, ""):
                faults.append(f"{name} was {old[key][1]} and is now {kind}")
        if self.ordered and [key for key in old if key in new] != [key for key in new if key in old]:
            faults.append("the order has changed")
        return Judged(not faults, f"Since {earlier[-1][0]:%Y-%m-%d}: {listing(faults, most=50)}." * bool(faults))

    def own_description(self) -> str:
        return "The columns are as at the last run" + ", but for new ones" * bool(self.allow_new)
