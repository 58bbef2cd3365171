"""Steps for values that are missing, or that only stand in for one."""

from collections.abc import Iterator
from typing import Any

from workbench.core.errors import FlowError
from workbench.core.kinds import Choice, ColumnName, ColumnNames, Problem, Text, Texts, is_number
from workbench.core.table import Column
from workbench.flows.data import Data
from workbench.flows.lookups import text_of, with_results, with_values
from workbench.flows.step import Step, own_name, reading_of
from workbench.flows.steps.text import CellStep
from workbench.flows.work import Work
from workbench.rules.kinds.blanks import PLACEHOLDERS, is_empty
from workbench.rules.limits import name_of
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
    """Fills blanks. An unreadable cell is no blank: it stays, and is never copied."""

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
        data, keys = work.input, list(map(text_of, self.group_by))
        columns = [data.table.column(own_name(name, data)) for name in self.columns]
        other = data.table.column(self.other) if self.other else None
        table, values = with_values(work, data, [column.name for column in (*columns, other) if column])
        group, counts, filled, readings = f"PARTITION BY {', '.join(keys)}" * bool(keys), [], {}, {}
        blanks = {column.name: work.matching(f"{name_of(column.name)} IS NULL") for column in columns}
        for number, column in enumerate(columns):
            own, text, reading = values[column.name], text_of(column.name), reading_of(column)
            readable = f"if({own} IS NULL, NULL, {text})"
            if self.source == "most_common":
                counts.append(f"count({own}) OVER (PARTITION BY {', '.join([*keys, own])}) AS dq_count_{number}")
                value = f"first({readable}) OVER ({group} ORDER BY dq_count_{number} DESC)"
            elif self.source == "above":
                value = f"last({readable}, true) OVER ({group} ORDER BY NULL ROWS UNBOUNDED PRECEDING)"
            elif other:
                value = _written(values[other.name], other, column, reading)
            elif self.source == "median":
                if not column.type.is_number:
                    raise FlowError(f"A median needs numbers, and {column.name} is {column.label}.")
                value = _written(f"median({own}) OVER ({group})", column, column, reading)
            elif column.type.is_number and is_number(self.value):
                reading["type"] = "number" if "." in self.value else reading["type"]
                value = quote_text(self.value.replace(".", reading.setdefault("decimal_mark", ".")))
            else:
                value = quote_text(self.value)
            if blanks[column.name] or work.setting.dry:
                filled[column.name], readings[column.name] = f"coalesce({text}, {value})", reading
        source = f"FROM (SELECT {', '.join(['*', *counts])} FROM input) AS input"
        made = with_results(work, data, filled, source, input=table)
        made = work.read_as(made, {name: reading for name, reading in readings.items() if reading})
        for column in columns:
            if self.source == "value" and made.table.column(column.name).unreadable > column.unreadable:
                raise FlowError(f"{column.name} is read as {column.label}, and {self.value} is not one.")
        return work.changed(made, filled)


def _written(value: str, source: Column, column: Column, reading: dict[str, Any]) -> str:
    """A value of the `source` as text that the `column` reads. The reading is widened to take it."""
    if column.undecided or source.undecided or not (source.type.is_number and column.type.is_number):
        as_typed = f"if({value} IS NULL, NULL, {text_of(source.name)})"
        return f"cast({value} AS string)" if column.type.is_temporal and source.type.is_temporal else as_typed
    exact = f"cast(cast({value} AS decimal(38, {min(source.type.scale + 1, 18)})) AS string)"
    digits = f"if({value} = 0, '0', regexp_replace({exact}, '^([^E]*?)[.]?0*$', '$1'))"
    reading["type"], mark = "number", reading.setdefault("decimal_mark", ".")
    return f"replace({f'cast({value} AS string)' if source.type.is_floating else digits}, '.', '{mark}')"
