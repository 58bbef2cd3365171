"""Steps that find rows which stand for the same thing, and make one of them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from workbench.core.errors import FlowError
from workbench.core.kinds import Choice, ColumnName, ColumnNames, Number, Problem, SparkSqls, Text, Texts
from workbench.core.words import counted, listing
from workbench.flows.data import Data
from workbench.flows.lookups import text_of, with_results, with_values
from workbench.flows.matching import IN_A_BLOCK, NEIGHBOURS, groups
from workbench.flows.step import ByColumn, Step, read_like, threshold_problems
from workbench.flows.work import Work, numbered
from workbench.rules.limits import name_of, names
from workbench.sources.read import read
from workbench.sparksql.parse import quote_text
from workbench.sparksql.rewrite import bracketed

WAYS = {
    "most_complete": "the row with the fewest blanks", "most_recent": "the latest row",
    "most_frequent": "the value that most rows have", "by_source": "the row of the best source",
}  # fmt: skip


class Ways(ByColumn):
    """Columns, each with one of the ways."""


class Deduplicate(Step):
    """Keeps one of each set of rows that are exactly alike. Blanks equal each other."""

    kind, title, family = "deduplicate", "Deduplicate", "Duplicates"
    reads_whole_rows = True
    example = "columns: [order_id]"
    columns = ColumnNames(doc="Those to compare. If left out, all.")
    keep = Choice(("first", "last"), "first", doc="Which of them goes on.")
    works_on = ()

    def columns_needed(self) -> list[str]:
        return list(self.columns)  # on fewer columns it would drop rows that differ

    def run(self, work: Work) -> Data:
        data = work.input
        alike = f"PARTITION BY {', '.join(names(self.columns or data.names))}"
        condition = (
            f"row_number() OVER ({alike} ORDER BY NULL) = {1 if self.keep == 'first' else f'count(*) OVER ({alike})'}"
        )
        work.sql, kept = f"SELECT *\nFROM input\nQUALIFY {condition}", work.matching(condition)
        work.notes.append(f"Dropped {counted(data.table.rows - len(kept), 'repeated row')}.")
        return data.rows(kept)


class Match(Step):
    """Gives rows that stand for the same thing the same group number, with the group's size and the row's best score.

    Letter case, accents and punctuation do not count. Two rows match if the exact fields are the same and not blank,
    and the fuzzy ones that both have, at least half of them, are on average similar enough. A match of a match is in
    the group too. The compared fields are held in memory.
    """

    kind, title, family, reshapes, works_on = "match", "Match and group", "Duplicates", True, ()
    runs_on_spark = False
    example = "{exact: [customer_id], fuzzy: [sku, order_date], threshold: 90}"
    exact = ColumnNames(label="Exact fields", doc="They must be the same.")
    fuzzy = ColumnNames(label="Fuzzy fields", doc="They must be similar.")
    threshold = Number(85, label="Lowest score", doc="From 1 to 100, which is for the same texts.")
    blocks = SparkSqls(
        label="Blocking keys",
        doc=f"Such as soundex(name). Rows that share any one are compared, each with up to {IN_A_BLOCK} on either "
        f"side. If left out, each row is compared with {NEIGHBOURS} on either side, sorted by each fuzzy field "
        "forwards and backwards.",
    )
    into = Text("group", label="Prefix of the new columns", doc="They end in _id, _size and _score.")

    def problems(self) -> Iterator[Problem]:
        if not (self.exact or self.fuzzy):
            yield Problem("fuzzy", "Name the fields to compare, in exact or in fuzzy.")
        yield from threshold_problems(self.threshold)

    def columns_needed(self) -> list[str]:
        return [*self.exact, *self.fuzzy]

    def run(self, work: Work) -> Data:
        data, made = work.input, {f"{self.into}_{part}": f"found.{part}" for part in ("id", "size", "score")}
        if taken := [name for name in made if data.table.find(name)]:
            raise FlowError(f"Its input already has {listing(taken)}. Set into.")
        table, values = with_values(work, data, self.exact)
        numbers = {name for name in self.exact if data.table.column(name).type.is_number}  # 5 is 5.0, and is not -5
        parts = [
            f"coalesce(hex(cast({values[n]} AS string)), {text_of(n)})" if n in numbers else text_of(n)
            for n in self.exact
        ]
        parts += [*map(text_of, self.fuzzy), *(f"cast({bracketed(key)} AS string)" for key in self.blocks)]
        cells = work.query(f"SELECT {', '.join(parts)} FROM input", input=table).as_typed()
        texts = [column.to_pylist() for column in cells.columns]
        first, second, work.sql = len(self.exact), len(self.exact + self.fuzzy), ""
        leaders, scores = groups(texts[:first], texts[first:second], texts[second:], float(self.threshold))
        _, ids, sizes = np.unique(leaders, return_inverse=True, return_counts=True)
        several = sizes[sizes > 1].tolist()
        scored = pa.array(scores.round(1), mask=scores == 0)
        found = read(pa.table({"row": np.arange(len(ids)) + 1, "id": ids + 1, "size": sizes[ids], "score": scored}))
        work.notes.append(f"{counted(sum(several), 'row')} are in {counted(len(several), 'group')} of two or more.")
        source = f"FROM {numbered('input')} AS input\nJOIN found ON found.row = dq_row"
        return work.changed(with_results(work, data, made, source, found=found), made)


class Consolidate(Step):
    """Makes one best record of each group. A blank is filled from the next best row.

    A row with a blank in its group's key stays by itself. The records are new, and so carry no tags.
    """

    kind, title, family, works_on = "consolidate", "Consolidate", "Duplicates", ()
    reads_whole_rows = True
    example = "{group_by: [customer_id], best: most_recent, date: order_date, columns: {channel: most_frequent}}"
    group_by = ColumnNames(required=True, label="Groups", doc="Name their key, such as group_id.")
    best = Choice(WAYS, "most_complete", label="Take values from", doc="Of equals, the first is taken.")
    columns = Ways(label="But for these columns", doc="Map each to another of those ways: {email: most_recent}.")
    date = ColumnName(doc="For most_recent: a date, or a number that grows.")
    source = ColumnName(doc="For by_source: the column that names it.")
    sources = Texts(doc="For by_source: their names, the best first.")

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        ways = {self.best, *self.columns.values()}
        if odd := sorted(ways - WAYS.keys()):
            yield Problem("columns", f"The ways are {listing(list(WAYS))}, not {listing(odd, 'or')}.")
        if ("most_recent" in ways and not self.date) or ("by_source" in ways and not (self.source and self.sources)):
            yield Problem("best", "most_recent needs date, and by_source needs source and sources.")

    def columns_needed(self) -> list[str]:
        return [*super().columns_needed(), *self.group_by, *self.columns]

    def run(self, work: Work) -> Data:
        data = replace(work.input, table=work.input.own, tags=())
        if self.date and not ((dated := data.table.column(self.date)).type.is_temporal or dated.type.is_number):
            raise FlowError(f"date must be a date or a number, and {dated.name} is {dated.label}.")
        keys, ways = names(self.group_by), {name.lower(): way for name, way in self.columns.items()}
        table, values = with_values(work, data, data.names)
        alone = " OR ".join(f"{key} IS NULL" for key in keys)
        firsts = work.matching(f"{alone} OR row_number() OVER (PARTITION BY {', '.join(keys)} ORDER BY NULL) = 1", data)
        parts = (
            f"coalesce(cast({values[c.name]} AS string), {text_of(c.name)})"
            for c in map(data.table.column, self.group_by)
        )
        group, counts, best = f"PARTITION BY {', '.join(parts)}, if({alone}, dq_row, 0)", [], {}
        ranks = " ".join(f"WHEN {quote_text(name.strip().lower())} THEN {n}" for n, name in enumerate(self.sources))
        orders = {
            "most_complete": " + ".join(f"if({value} IS NULL, 1, 0)" for value in values.values()),
            "most_recent": f"{self.date and values[data.table.column(self.date).name]} DESC NULLS LAST",
            "by_source": f"CASE lower(trim({name_of(self.source)})) {ranks} ELSE {len(self.sources)} END",
        }
        for number, column in enumerate(data.table.columns):
            if column.name.lower() in map(str.lower, self.group_by):
                continue
            cell, value, way = name_of(column.name), values[column.name], ways.get(column.name.lower(), self.best)
            counts += [f"count({value}) OVER ({group}, {value}) AS dq_count_{number}"] * (way == "most_frequent")
            order = f"{value} IS NULL, {cell} IS NULL, {orders.get(way, f'dq_count_{number} DESC')}, dq_row"
            as_typed = column.text_at is not None
            best[column.name] = f"first({text_of(column.name) if as_typed else cell}) OVER ({group} ORDER BY {order})"
        source = f"FROM (SELECT {', '.join(['*', *counts])} FROM {numbered('input')}) AS input"
        texts = (column for column in map(data.table.column, best) if column.text_at is not None)
        made = read_like(work, with_results(work, data, best, source, input=table).rows(firsts), texts)
        work.notes.append(f"Made {counted(len(firsts), 'record')} of {counted(data.table.rows, 'row')}.")
        return work.changed(made, best, data.rows(firsts))
