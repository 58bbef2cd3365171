"""Steps that choose, name, work out and convert columns."""

from collections.abc import Iterator
from dataclasses import replace

from workbench.core.errors import FlowError, ReadError
from workbench.core.kinds import Choice, ColumnNames, Problem, Switch, Text
from workbench.core.readings import READING_TYPES
from workbench.core.types import STRING
from workbench.core.words import counted, listing
from workbench.flows.data import Data
from workbench.flows.step import ByColumn, Expressions, Step, all_different, own_name, reading_of
from workbench.flows.work import Work
from workbench.rules.limits import name_of
from workbench.sources.options import ReadOptions
from workbench.sparksql.parse import columns_in, quote_text
from workbench.sparksql.rewrite import bracketed


def _picked(work: Work, pairs: list[tuple[str, str]]) -> Data:
    """The columns of the input under their new names. No cell is read for this."""
    data = work.input
    pairs = [*((name, name) for name in data.flags), *pairs]
    all_different([new for _, new in pairs])
    work.sql = (
        f"SELECT {', '.join(name_of(old) + f' AS {name_of(new)}' * (old != new) for old, new in pairs)}\nFROM input"
    )
    columns = tuple(replace(data.table.column(old), name=new) for old, new in pairs)
    return replace(data, table=data.table.changed(columns=columns))


class Select(Step):
    """Keeps some columns, in the order given, or drops some."""

    kind, title, family = "select", "Select columns", "Columns"
    example = "columns: [order_id, total, status]"
    columns = ColumnNames(required=True, doc="Name the columns.")
    mode = Choice(
        {"keep": "only these, in this order", "drop": "all but these", "first": "these first, and then the others"},
        "keep",
        doc="What becomes of them.",
    )

    def run(self, work: Work) -> Data:
        data = work.input
        if self.mode == "drop" and {name.lower() for name in self.columns} & set(map(str.lower, data.flags)):
            raise FlowError("The flags stay with checked rows. To write them without, set flags: false on the write.")
        chosen = [name for name in dict.fromkeys(data.table.column(c).name for c in self.columns) if name in data.names]
        others = [name for name in data.names if name not in chosen]
        if not (kept := {"keep": chosen, "drop": others, "first": chosen + others}[self.mode]):
            raise FlowError("No column would be left.")
        return _picked(work, [(name, name) for name in kept])


class Rename(Step):
    """Gives columns new names."""

    kind, title, family = "rename", "Rename", "Columns"
    example = "columns: {total: amount}"
    columns = ByColumn(required=True, label="New names", doc="Map each column to its new name, as in {total: amount}.")

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        if nameless := [old for old, new in self.columns.items() if not new.strip()]:
            yield Problem("columns", f"columns gives {listing(nameless)} no new name.")

    def run(self, work: Work) -> Data:
        names = {own_name(old, work.input).lower(): new.strip() for old, new in self.columns.items()}
        return _picked(work, [(name, names.get(name.lower(), name)) for name in work.input.names]).renaming(names)


class Formula(Step):
    """Adds columns, or replaces them, by Spark SQL. Each formula sees those above it."""

    kind, title, family, works_on = "formula", "Formula", "Columns", ()
    reshapes = True
    example = "columns: {days: 'datediff(ship_date, order_date)', sku: upper(sku)}"
    columns = Expressions(required=True, label="Formulas", doc="Map each name to its expression: {gross: net + tax}.")

    def run(self, work: Work) -> Data:
        data, waiting, shown = work.input, dict[str, str](), []

        def worked_out() -> Data:
            work.sql = ""
            made = work.computed(waiting, data)
            shown.append(work.sql)
            return made

        for name, sql in self.columns.items():
            if {column.lower() for column in columns_in(sql)} & set(map(str.lower, waiting)):
                data, waiting = worked_out(), {}
            waiting[own_name(name, data)] = bracketed(sql)
        data = worked_out()
        work.sql = "\n-- and then, on that:\n".join(shown)
        return data


class ChangeType(Step):
    """Converts columns to a type. What does not convert is reported, and is kept as an unreadable cell."""

    kind, title, family = "change_type", "Change type", "Columns"
    example = "{columns: [quantity], to: number}"
    columns = ColumnNames(required=True, doc="Name the columns.")
    to = Choice(READING_TYPES, required=True, doc="The type.")
    date_format = Text(doc="How the dates are written or, when they become text, are to be: dd/MM/yyyy.")
    decimal_mark = Choice((".", ","), doc="How the numbers are written. If left out, it is worked out.")
    strict = Switch(False, label="Stop if any does not convert", doc="Whether such a cell fails the run.")

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        try:
            ReadOptions.of({"date_format": self.date_format} if self.date_format else {})
        except ReadError as error:
            if self.to != "text" or "MM" in str(error):  # more can be written than read
                yield Problem("date_format", str(error).removeprefix("read: "))

    def run(self, work: Work) -> Data:
        data = work.input
        columns = [data.table.column(own_name(name, data)) for name in self.columns]
        if self.to == "text":
            dated = {c.name for c in columns if self.date_format and c.type.is_temporal}
            forms = {name: f"date_format({name_of(name)}, {quote_text(self.date_format)})" for name in dated}
            return work.computed({c.name: forms.get(c.name, f"cast({name_of(c.name)} AS string)") for c in columns})
        # Text is read as a file's is, and any other value by way of its text.
        days = {
            c.name
            for c in columns
            if self.to == "date" and c.type.is_temporal and not (c.undecided or self.date_format)
        }
        as_text = {c.name: f"cast({name_of(c.name)} AS string)" for c in columns if c.type != STRING or c.reading}
        texts = work.computed(as_text | {name: f"to_date({name_of(name)})" for name in days})
        work.sql += f"\n-- and then {listing([c.name for c in columns])} read as {self.to}"
        wanted = "date_format" if self.to in ("date", "timestamp") else "decimal_mark" * (self.to != "boolean")
        readings = {}
        for column in (column for column in columns if column.name not in days):
            asked = column.reading or not (column.type.is_number and wanted == "decimal_mark")  # a real number has none
            given = wanted and ((asked and getattr(self, wanted)) or reading_of(column).get(wanted))
            readings[column.name] = {"type": self.to} | ({wanted: given} if given else {})
        converted = work.read_as(texts, readings)
        for column in (converted.table.column(column.name) for column in columns):
            if column.undecided and column.reading:
                setting, choices = column.reading.open_setting, listing(column.reading.choices, "or")
                raise FlowError(f"{column.name} can be read in more than one way. Set {setting} to {choices}.")
            if column.unreadable:
                found = f"{counted(column.unreadable, 'cell')} of {column.name} did not convert"
                work.notes += [] if self.strict else [f"{found}, kept as typed."]
                work.stop = f"{found}, and strict is on." if self.strict else ""
        return work.computed({}, converted, values=readings)
