"""Steps for values that are missing, or that only stand in for one."""

from collections.abc import Iterator
from typing import Any

from workbench.core.errors import FlowError
from workbench.core.kinds import Choice, ColumnName, ColumnNames, Problem, Text, Texts, is_number
from workbench.core.table import Column
from workbench.flows.data import Data
from workbench.flows.lookups import text_of, with_results
from workbench.flows.step import Step, own_name, reading_of
from workbench.flows.steps.text import CellStep
from workbench.flows.work import Work
from workbench.rules.kinds.blanks import PLACEHOLDERS, is_empty
from workbench.rules.limits import name_of, names
from workbench.sparksql.parse import quote_text


class Placeholders(CellStep):
    """Makes blanks of empty texts, and of words that stand for a missing value."""

    kind, title, family = "placeholders", "Placeholders to blank", "Missing values"
    example = "columns: [channel, quantity]"
    words = Texts(doc=f"Their letter case does not count. If left out: {' '.join(PLACEHOLDERS)}")

    def changed(self, cell: str) -> str:
        words = ", ".join(quote_text(word.strip().lower()) for word in self.words or PLACEHOLDERS)
        return (
            f"CASE WHEN {is_empty(cell)} OR lower(trim({cell})) IN ({words}) THEN NULL ELSE cast({cell} AS string) END"
        )


class Fill(Step):
    """Fills blanks. An unreadable cell is no blank, and stays."""

    kind, title, family = "fill", "Fill blanks", "Missing values"
    example = "{columns: [customer_id], source: most_common, group_by: [channel]}"
    columns = ColumnNames(required=True, doc="Name the columns.")
    source = Choice(
        {"value": "one that you give", "column": "another of the row", "above": "the nearest value above",
         "median": "of the group", "most_common": "of the group; of several, the first"},
        "value", label="Fill with", doc="Where the value comes from.",
    )  # fmt: skip
    value = Text(doc="For value.")
    other = ColumnName(label="Other column", doc="For column.")
    group_by = ColumnNames(label="Within each", doc="For the last three. If left out, the whole input is one group.")

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        for key, source in (("value", "value"), ("other", "column")):
            if bool(getattr(self, key)) != (self.source == source):
                yield Problem(key, f"Give {key} when source is {source}, and only then.")

    def columns_needed(self) -> list[str]:
        return [*super().columns_needed(), *self.group_by]

    def run(self, work: Work) -> Data:
        data, keys = work.input, names(self.group_by)
        columns = [data.table.column(own_name(name, data)) for name in self.columns]
        group, counts, filled, readings = f"PARTITION BY {', '.join(keys)}" * bool(keys), [], {}, {}
        for number, column in enumerate(columns):
            cell, text, reading = name_of(column.name), text_of(column.name), reading_of(column)
            if self.source == "most_common":
                counts.append(f"count({cell}) OVER (PARTITION BY {', '.join([*keys, cell])}) AS dq_count_{number}")
                value = f"first({text}) OVER ({group} ORDER BY dq_count_{number} DESC)"
            elif self.source == "above":
                value = f"last({text}, true) OVER ({group} ORDER BY NULL ROWS UNBOUNDED PRECEDING)"
            else:
                value = self._value(data, column, group, reading)
            filled[column.name], readings[column.name] = f"coalesce({text}, {value})", reading
        made = with_results(work, data, filled, f"FROM (SELECT {', '.join(['*', *counts])} FROM input) AS input")
        made = work.read_as(made, {name: reading for name, reading in readings.items() if reading})
        for column in columns:
            if self.source == "value" and made.table.column(column.name).unreadable > column.unreadable:
                raise FlowError(f"{column.name} is read as {column.label}, and {self.value} is not one.")
        return work.changed(made, filled)

    def _value(self, data: Data, column: Column, group: str, reading: dict[str, Any]) -> str:
        """As the column's own cells are written."""
        other = data.table.column(self.other) if self.other else column
        if self.source == "median" and not column.type.is_number:
            raise FlowError(f"A median needs numbers, and {column.name} is {column.label}.")
        if not (column.type.is_number and other.type.is_number and (is_number(self.value) or not self.value)):
            as_day = self.other and column.type.is_temporal and other.type.is_temporal
            day = f"date_format({name_of(other.name)}, 'yyyy-MM-dd{' HH:mm:ss' * (other.label != 'date')}')"
            return day if as_day else text_of(self.other) if self.other else quote_text(self.value)
        number = self.value or (name_of(self.other) if self.other else f"median({name_of(column.name)}) OVER ({group})")
        reading["type"] = reading["type"] if self.value.lstrip("-").isdigit() else "number"
        digits = f"regexp_replace(cast(cast({number} AS decimal(38, 12)) AS string), '\\\\.?0+$', '')"
        return f"replace({digits}, '.', '{reading.setdefault('decimal_mark', '.')}')"
