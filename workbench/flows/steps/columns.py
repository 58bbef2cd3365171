"""Steps that choose, name, work out and convert columns."""

from collections.abc import Iterator
from dataclasses import replace

from workbench.core.errors import FlowError
from workbench.core.kinds import Choice, ColumnNames, Problem, Switch, Text
from workbench.core.readings import READING_TYPES
from workbench.core.types import STRING
from workbench.core.words import counted, listing
from workbench.flows.data import Data
from workbench.flows.step import ByColumn, Expressions, Step, own_name
from workbench.flows.work import Work
from workbench.rules.limits import name_of
from workbench.sources.options import ReadOptions
from workbench.sources.propose import settle
from workbench.sparksql.parse import columns_in, quote_text
from workbench.sparksql.rewrite import bracketed


def _picked(work: Work, pairs: list[tuple[str, str]]) -> Data:
    """The columns of the input under their new names. No cell is read for this."""
    data = work.input
    pairs = [*((name, name) for name in data.flags), *pairs]
    if twice := [new for n, (_, new) in enumerate(pairs) if new.lower() in (other.lower() for _, other in pairs[:n])]:
        raise FlowError(f"There would be two columns named {listing(twice)}. Give each a name of its own.")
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

    def run(self, work: Work) -> Data:
        data = work.input
        columns = [data.table.column(own_name(name, data)) for name in self.columns]
        if self.to == "text":
            dated = {c.name for c in columns if self.date_format and c.type.is_temporal}
            forms = {name: f"date_format({name_of(name)}, {quote_text(self.date_format)})" for name in dated}
            return work.computed({c.name: forms.get(c.name, f"cast({name_of(c.name)} AS string)") for c in columns})
        # Text is read as a file's is, and any other value by way of its text.
        texts = work.computed(
            {c.name: f"cast({name_of(c.name)} AS string)" for c in columns if c.type != STRING or c.reading}
        )
        work.sql += f"\n-- and then {listing([c.name for c in columns])} read as {self.to}"
        settings = {}
        for column in columns:
            known = column.reading.spec() if column.reading else {"decimal_mark": "."} if column.type.is_number else {}
            given = {key: getattr(self, key) or known.get(key) for key in ("date_format", "decimal_mark")}
            wanted = "date_format" if self.to in ("date", "timestamp") else "decimal_mark" * (self.to != "boolean")
            settings[column.name] = {"type": self.to} | {
                key: value for key, value in given.items() if key == wanted and value
            }
        chosen = texts.table.changed(columns=tuple(texts.table.column(column.name) for column in columns))
        converted = settle(chosen, ReadOptions.of({"columns": settings}))
        for column in converted.columns:
            if column.undecided and column.reading:
                setting, choices = column.reading.open_setting, listing(column.reading.choices, "or")
                raise FlowError(f"{column.name} can be read in more than one way. Set {setting} to {choices}.")
            if column.unreadable:
                work.notes.append(
                    f"{counted(column.unreadable, 'cell')} of {column.name} did not convert, kept as typed."
                )
                work.stop = work.notes[-1] if self.strict else ""
        read = texts.table.changed(columns=tuple(converted.find(c.name) or c for c in texts.table.columns))
        return work.computed({}, replace(texts, table=read), values=converted.names)
