"""Steps that choose rows, route them and put them in order."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from pyroaring import FrozenBitMap

from workbench.core.kinds import Choice, ColumnNames, Count, Nested, Problem, SparkSql, Switch, Text, Texts, as_text
from workbench.core.types import BIGINT
from workbench.core.words import counted, listing
from workbench.flows.data import Data
from workbench.flows.step import Expressions, Step
from workbench.flows.work import Work
from workbench.rules.filters import rule_ids
from workbench.rules.limits import name_of
from workbench.sources.row_sets import InClusterRows, bitmap, every_row
from workbench.sources.table import Table
from workbench.sparksql.parse import quote_text
from workbench.sparksql.rewrite import bracketed
from workbench.sparksql.scan import Scan
from workbench.sparksql.tree import Spark, literal

_SHUFFLED_HERE = 1_000_000


def _share(value: Any) -> Fraction:
    if not (found := re.fullmatch(r"(\d{1,9}(?:\.\d{0,9})?|\.\d{1,9}) ?(%?)", as_text(value).strip())):
        raise ValueError(f"must be a number or a percentage, such as 0.1 or 10%, not {value}.")
    return Fraction(found[1]) / (100 if found[2] else 1)


class Share(Text):
    def convert(self, value: Any) -> str:
        if as_text(value).strip() and _share(value) > 1:
            raise ValueError(f"must be at most 1, or 100%. For {value} percent, write {value}%.")
        return as_text(value).strip()


class Ratios(Nested):
    """Names, each with a number."""


class RuleIds(Texts):
    """As they are pasted: one, or several with commas between."""

    def convert(self, value: Any) -> list[str]:
        return list(rule_ids(" ".join(super().convert(value))))


def _drawn(table: Table, seed: int, spans: Iterable[tuple[int, int]]) -> list[FrozenBitMap]:
    """The rows that lie in each span once all are shuffled."""
    chance, total = np.random.RandomState(seed % 2**32), table.rows  # the one generator that NumPy will never change
    if not (table.storage.engine and total > _SHUFFLED_HERE):
        order = chance.permutation(total)
        return [bitmap(order[start:stop]) for start, stop in spans]
    # Sorted by a hash, a cluster's rows need not come back to be shuffled.
    scan = Scan(table)
    place = Spark("row_number() OVER (ORDER BY xxhash64(t.r, {}), t.r)", (literal(seed % 2**32),), BIGINT)
    tests = (f"{{0}} > {start} AND {{0}} <= {stop}" for start, stop in spans)
    return [rows.as_bitmap for rows in InClusterRows.by(scan, place, tests)]


class Filter(Step):
    """Keeps the rows for which a condition is true, or those that fail some rules. Or it drops just those."""

    kind, title, family = "filter", "Filter", "Rows"
    example = "where: status <> 'cancelled'"
    where = SparkSql(label="Rows where", doc="A Spark SQL condition.")
    rule_ids = RuleIds(label="Rows that fail the rules", doc="Paste their IDs. A row need fail only one of them.")
    drop = Switch(False, label="Drop these rows instead", doc="Whether it is the other rows that go on.")

    def problems(self) -> Iterator[Problem]:
        if not (self.where.strip() or self.rule_ids):
            yield Problem("where", "where is missing. Write a condition, or give rule_ids.")

    def expressions(self) -> Iterator[str]:
        failing = " OR ".join(f"hasError({quote_text(name)})" for name in self.rule_ids)
        parts = [part for part in (self.where.strip(), failing) if part]
        yield parts[0] if len(parts) == 1 else " AND ".join(map(bracketed, parts))

    def run(self, work: Work) -> Data:
        (condition,) = self.expressions()
        work.sql = f"SELECT *\nFROM input\nWHERE {f'{bracketed(condition)} IS NOT TRUE' if self.drop else condition}"
        rows = work.matching(condition)
        return work.input.rows(rows.flip(0, work.input.table.rows) if self.drop else rows)


class Sample(Step):
    """Keeps some rows at random, in their order. The same seed and input give the same rows."""

    kind, title, family = "sample", "Sample", "Rows"
    example = "{share: 10%, seed: 7}"
    count = Count(label="Number of rows", doc="How many.")
    share = Share(label="Or a share", doc="Such as 10%.")
    seed = Count(0, doc="Any whole number.")

    def problems(self) -> Iterator[Problem]:
        if (self.count is None) != bool(self.share):
            yield Problem("share", "Give either a count or a share.")

    def run(self, work: Work) -> Data:
        total = work.input.table.rows
        size = round(_share(self.share) * total) if self.share else self.count
        work.sql = f"-- {self.share or counted(self.count, 'row')} of input, drawn with the seed {self.seed}"
        return work.input.rows(_drawn(work.input.table, self.seed, [(0, size)])[0])


class Split(Step):
    """Sends rows down several branches, by conditions or by ratio. Every row goes down at least one.

    A later step names a branch as its input, as in `routed.clean`.
    """

    kind, title, family = "split", "Split", "Rows"
    example = "{branches: {large: total > 500, open: ship_date IS NULL}, otherwise: usual}"
    branches = Expressions(doc="Map each branch to its condition, as in {large: total > 500}.")
    match = Choice(
        {"first": "the first that it meets", "all": "each that it meets"},
        "first",
        label="A row goes down",
        doc="Where a row goes that meets several.",
    )
    otherwise = Text("rest", label="Branch for the rest", doc="It also gets the rows for which a condition is NULL.")
    ratios = Ratios(label="Or ratios", doc="Map each branch to its part of the rows, as in {train: 80, test: 20}.")
    seed = Count(0, doc="For ratios: any whole number.")

    def outputs(self) -> list[str]:
        return list(self.ratios) or [*self.branches, self.otherwise]

    def problems(self) -> Iterator[Problem]:
        if bool(self.branches) == bool(self.ratios):
            yield Problem("branches", "Give either branches, with their conditions, or ratios.")
        for name, part in self.ratios.items():
            with suppress(ValueError):
                if _share(part):
                    continue
            yield Problem("ratios", f"ratios must give {name} a number above 0, such as 80.")
        named = self.outputs()
        if odd := [name or "nothing" for name in named if not re.fullmatch(r"\w[\w -]*", name)]:
            yield Problem(
                "branches", f"A branch's name has letters, digits, _ and -, so it cannot be {listing(odd, 'or')}."
            )
        if len(set(map(str.lower, named))) < len(named):
            yield Problem("otherwise", "Two branches have the same name. Give each its own.")

    def run(self, work: Work) -> Mapping[str, Data]:
        total, found = work.input.table.rows, {}
        if self.ratios:
            parts = list(map(_share, self.ratios.values()))
            cuts = pairwise(round(total * upto / sum(parts)) for upto in accumulate(parts, initial=Fraction(0)))
            found = dict(zip(self.ratios, _drawn(work.input.table, self.seed, cuts), strict=True))
            work.sql = f"-- input in the ratios {' : '.join(self.ratios.values())}, drawn with the seed {self.seed}"
        else:
            rest = every_row(work.input.table)
            for name, condition in self.branches.items():
                rows = work.matching(condition)
                found[name], rest = rest & rows if self.match == "first" else rows, rest - rows
            found[self.otherwise] = rest
            each = (f"-- {name}\nSELECT * FROM input WHERE {sql}" for name, sql in self.branches.items())
            earlier = "\n-- Each is without the rows of those above it." * (
                self.match == "first" and len(self.branches) > 1
            )
            work.sql = "\n".join(each) + f"{earlier}\n-- {self.otherwise} has all other rows."
        return {name: work.input.rows(rows) for name, rows in found.items()}


class Sort(Step):
    """Puts the rows in order. Those that tie keep theirs, and unreadable cells go with the blanks."""

    kind, title, family, works_on = "sort", "Sort", "Rows", ("by",)
    example = "{by: [status, total], descending: [total]}"
    by = ColumnNames(required=True, label="Sort by", doc="Name the columns, the most important first.")
    descending = ColumnNames(doc="Those of them that go from high to low, or true for all.")
    blanks = Choice(("last", "first"), "last", label="Blanks go", doc="Where blanks go, in either direction.")

    @property
    def _down(self) -> list[str]:
        return list({"true": self.by, "false": []}.get(",".join(self.descending).lower(), self.descending))

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        if suffixed := [name for name in self.by if re.search(r"(?i) (asc|desc)$", name)]:
            yield Problem("by", f"by has {suffixed[0]}. Name only the column there, and also under descending.")
        if strays := [name for name in self._down if name.lower() not in map(str.lower, self.by)]:
            yield Problem("descending", f"descending has {listing(strays)}, which by does not.")

    def run(self, work: Work) -> Data:
        down = set(map(str.lower, self._down))
        keys = (
            f"{name_of(name)} {'DESC' if name.lower() in down else 'ASC'} NULLS {self.blanks.upper()}"
            for name in self.by
        )
        return replace(work.input, table=work.query(f"SELECT *\nFROM input\nORDER BY {', '.join(keys)}"))
