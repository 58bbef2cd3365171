"""Steps whose rows are not those of their input."""

from collections.abc import Iterator
from dataclasses import replace

from workbench.core.errors import FlowError
from workbench.core.kinds import ColumnNames, Problem, Switch, Text
from workbench.core.words import listing
from workbench.flows.data import Data
from workbench.flows.step import Expressions, Step, all_different
from workbench.flows.work import Work, numbered
from workbench.rules.limits import name_of, names
from workbench.sparksql.parse import columns_in, quote_text
from workbench.sparksql.rewrite import bracketed


class Aggregate(Step):
    """Gives a row for each group, with its aggregates. Those rows are new, and so carry no tags."""

    kind, title, family, works_on = "aggregate", "Aggregation", "Reshape and combine", ("group_by",)
    reshapes = True
    example = "{group_by: [channel], aggregates: {orders: count(*), revenue: sum(total)}}"
    group_by = ColumnNames(label="For each", doc="If left out, the whole input is one group.")
    aggregates = Expressions(doc="Map each name to its aggregate, as in {revenue: sum(total)}.")

    def problems(self) -> Iterator[Problem]:
        if not (self.group_by or self.aggregates):
            yield Problem("aggregates", "aggregates is missing. Give some, or columns to group by.")

    def run(self, work: Work) -> Data:
        data = work.input
        keys = [data.table.column(name).name for name in self.group_by]
        all_different([*keys, *self.aggregates])
        results = [*names(keys), *(f"{bracketed(sql)} AS {name_of(name)}" for name, sql in self.aggregates.items())]
        grouping = f"GROUP BY {', '.join(names(keys))}" if keys else "HAVING TRUE -- one row for the whole input"
        table = work.query(f"SELECT {', '.join(results)}\nFROM input\n{grouping}")
        named = {name.lower() for sql in self.aggregates.values() for name in columns_in(sql)}
        if spoilt := [
            c.name for c in data.table.columns if c.unreadable and c.name.lower() in named and data.table.rows
        ]:
            work.notes.append(f"Sums, averages and the like leave out the unreadable cells of {listing(spoilt)}.")
        return replace(data, table=table, tags=())


class Unpivot(Step):
    """Turns columns into rows: one for each cell, with its column's name and its value."""

    kind, title, family = "unpivot", "Unpivot", "Reshape and combine"
    reads_whole_rows = True
    reshapes = True
    example = "{keep: [order_id], columns: [order_date, ship_date], names_to: event, values_to: day}"
    keep = ColumnNames(label="Columns to keep", doc="If left out, all that are not melted.")
    columns = ColumnNames(label="Columns to melt", doc="If left out, all that are not kept.")
    names_to = Text("name", label="Column for their names", doc="What it is called.")
    values_to = Text("value", label="Column for their values", doc="It is text, unless all are numbers or of one type.")
    drop_blanks = Switch(False, doc="Whether a blank cell gives no row.")

    def problems(self) -> Iterator[Problem]:
        if not (self.keep or self.columns):
            yield Problem("columns", "columns is missing. Name those to melt, or those to keep.")
        if not (self.names_to.strip() and self.values_to.strip()):
            yield Problem("names_to", "names_to and values_to each need a name.")

    def columns_needed(self) -> list[str]:
        return list(self.keep)

    def run(self, work: Work) -> Data:
        data = work.input
        kept, melted = ([data.table.column(name).name for name in given] for given in (self.keep, self.columns))
        melted = melted or [name for name in data.names if name not in kept]
        kept = [*data.flags, *(name for name in kept or data.names if name not in (*melted, *data.flags))]
        if not melted:
            raise FlowError("There is no column left to melt.")
        all_different([*kept, self.names_to, self.values_to])
        kinds = {"number" if (c := data.table.column(name)).type.is_number else c.label for name in melted}
        selects = []
        for place, name in enumerate(melted):
            value = name_of(name) if len(kinds) == 1 else f"cast({name_of(name)} AS string)"
            results = [
                *names(kept),
                f"{quote_text(name)} AS {name_of(self.names_to)}",
                f"{value} AS {name_of(self.values_to)}",
            ]
            filled = f" WHERE {name_of(name)} IS NOT NULL" * self.drop_blanks
            selects.append(f"SELECT {', '.join(results)}, dq_row, {place} AS dq_place FROM numbered{filled}")
        columns = ", ".join(names([*kept, self.names_to, self.values_to]))
        start = f"WITH numbered AS {numbered('input')}"
        stacked = "\n  UNION ALL ".join(selects)
        return replace(
            data, table=work.query(f"{start}\nSELECT {columns} FROM (\n  {stacked}\n)\nORDER BY dq_row, dq_place")
        )
