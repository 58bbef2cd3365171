"""Rules about dates, as seen from the run's one instant."""

from collections.abc import Iterator

from workbench.core.kinds import Choice, Count, Problem
from workbench.core.table import TableData
from workbench.core.types import DATE, STRING
from workbench.core.words import counted
from workbench.rules.kinds.columns import ColumnRule
from workbench.rules.limits import limit_problems, within, within_words

UNITS = ("minutes", "hours", "days", "weeks", "months", "years")


def _now(rule: ColumnRule, table: TableData, unit: str = "days") -> str:
    """A date has no time of day, so it is set against today."""
    by_day = rule.type_in(table) == DATE and unit not in ("minutes", "hours")
    return "current_date()" if by_day else "current_timestamp()"


class NotFuture(ColumnRule):
    """No date or time is later than now."""

    kind, title, default_category = "not_future", "Not in the future", "Timeliness"
    example = "column: order_date"

    def condition(self, table: TableData) -> str:
        return f"{self.sql} <= {_now(self, table)}"

    def own_description(self) -> str:
        return f"{self.subject} is not in the future"


class Age(ColumnRule):
    """The time since each date, in completed units as with a person's age, lies between two limits."""

    kind, title, default_category = "age", "Age", "Timeliness"
    example = "{column: order_date, max: 10, unit: years}"
    min = Count(label="Youngest", doc="The fewest completed units.")
    max = Count(label="Oldest", doc="The most completed units.")
    unit = Choice(UNITS, "days", doc="What the limits count.")

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        yield from limit_problems(self.min, self.max)

    def condition(self, table: TableData) -> str:
        now = _now(self, table, self.unit)
        age = within(f"timestampdiff({self.unit[:-1].upper()}, {self.sql}, {now})", self.min, self.max)
        return f"{age} AND {self.sql} <= {now}" if self.min == 0 else age  # half a unit ahead is also 0 completed

    def own_description(self) -> str:
        return f"{self.subject} is {within_words(self.min, self.max)} {self.unit} ago"


class Freshness(ColumnRule):
    """The newest date or time is recent. Dates in the future do not count, and a table with none fails."""

    kind, title, default_category, level = "freshness", "Freshness", "Timeliness", "table"
    example = "{column: order_date, max_age: 2, unit: days}"
    max_age = Count(required=True, label="Oldest allowed", doc="Say how old the newest may be.")
    unit = Choice(UNITS, "days", doc="What max_age counts.")

    def measure(self, table: TableData) -> str:
        value = self.sql if self.type_in(table).is_temporal else f"to_timestamp({self.sql})"
        # A day's grace, for a source whose clock is in another time zone.
        return f"max(CASE WHEN {value} <= {_now(self, table)} + INTERVAL 1 DAY THEN {value} END)"

    def condition(self, table: TableData) -> str:
        oldest = f"{_now(self, table, self.unit)} - INTERVAL {self.max_age} {self.unit.upper()}"
        return f"coalesce({self.measure(table)} >= {oldest}, FALSE)"

    def own_description(self) -> str:
        return f"The newest of {self.subject} is at most {counted(self.max_age, self.unit[:-1])} old"


class NoMissingDays(ColumnRule):
    """Every day from the first date to the last has a row."""

    kind, title, default_category, level = "no_missing_days", "No missing days", "Completeness", "table"
    example = "{column: order_date, days: weekdays}"
    days = Choice({"all": "", "weekdays": "Monday to Friday"}, "all", doc="Which days are expected.")

    def _parts(self) -> tuple[str, str, str]:
        day = f"to_date({self.sql})"
        return day, f"min({day})", f"max({day})"

    def _missing(self) -> str:
        day, first, last = self._parts()
        if self.days == "all":
            return f"datediff({last}, {first}) + 1 - count(DISTINCT CASE WHEN {day} IS NOT NULL THEN {day} END)"
        expected = f"array_size(filter(sequence({first}, {last}), day -> weekday(day) < 5))"
        return f"{expected} - count(DISTINCT CASE WHEN {day} IS NOT NULL AND weekday({day}) < 5 THEN {day} END)"

    def condition(self, table: TableData) -> str:
        all_dates = f" AND count({self._parts()[0]}) = count({self.sql})" * (self.type_in(table) == STRING)
        return f"{self._missing()} = 0{all_dates}"

    def measure(self, table: TableData) -> str:
        day, first, last = self._parts()
        # The first gap is never further in than the days that are there can reach.
        early = f"sequence({first}, least({last}, date_add({first}, least(count(DISTINCT {day}) * 2 + 14, 5000))))"
        wanted = early if self.days == "all" else f"filter({early}, day -> weekday(day) < 5)"
        gaps = f"array_join(slice(array_except({wanted}, collect_set({day})), 1, 5), ', ')"
        return f"concat_ws(', starting with ', {self._missing()} || ' missing', nullif({gaps}, ''))"

    def own_description(self) -> str:
        return f"{self.subject} has every {'weekday' if self.days == 'weekdays' else 'day'} from its first to its last"
