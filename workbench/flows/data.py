"""What flows from one step to the next: a table, and the rules that have tagged its rows so far."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
from pyroaring import FrozenBitMap

from workbench.core.clock import Clock
from workbench.core.storage import Derived, numbers_of
from workbench.core.table import REASONS, RULE_IDS, VIOLATIONS, WAIVED, Column, GivenTables, Tables
from workbench.core.types import INT, STRING, array_of
from workbench.core.words import listing
from workbench.engines import duck, run
from workbench.rules import flags
from workbench.rules.outcome import Outcome
from workbench.rules.result import Result
from workbench.rules.rule import PLACEHOLDER
from workbench.rules.waivers import Waiver
from workbench.sources.row_sets import InClusterRows, bitmap, sizes, union, with_hits
from workbench.sources.table import Table, typed_text
from workbench.sparksql.scan import Scan
from workbench.sparksql.scope import Context
from workbench.sparksql.translate import translate_expression
from workbench.sparksql.tree import Literal, Spark, Sql, clause, expr, first_of, listed, literal, not_null

FLAGS = (VIOLATIONS, RULE_IDS, REASONS)
"""A tagged table starts with these. Each reason is `ID: message`, so they survive whatever a step does to the rows."""
_TEXTS = array_of(STRING)
Tagged = tuple[FrozenBitMap, Callable[[int], str] | None]
"""Some rows, and what gives the message of each."""


@dataclass(frozen=True)
class Tag:
    """One target of one rule, as it was checked."""

    outcome: Outcome
    sql: str

    @property
    def prefix(self) -> str:
        return f"{self.outcome.rule.id}: " + f"{self.outcome.target}: " * bool(self.outcome.target)


@dataclass(frozen=True)
class Data:
    table: Table
    tags: tuple[Tag, ...] = ()
    former: Mapping[str, str] = field(default_factory=dict)
    """What columns that were renamed on the way are called now, by their old names in lower case."""
    unsure: str = ""
    """The step that has to run before the columns are known for certain, if there is one."""

    @property
    def flags(self) -> list[str]:
        return list(FLAGS) if self.tags else []

    @property
    def own(self) -> Table:
        """Without the flags."""
        return replace(self.table, columns=self.table.columns[len(self.flags) :])

    @property
    def names(self) -> list[str]:
        return self.table.names[len(self.flags) :]

    def holding(self, table: Table, *others: Data) -> Data:
        """Another table, which starts with the flags if this or any of the `others` has some."""
        sides = (self, *others)
        tags = {tag.prefix: tag for side in sides for tag in side.tags}
        former = {old: new for side in sides for old, new in side.former.items()}
        return Data(table, tuple(tags.values()), former, next((side.unsure for side in sides if side.unsure), ""))

    def renaming(self, names: Mapping[str, str]) -> Data:
        """Notes that columns have new names. `names` has the old ones in lower case."""

        def now(name: str) -> str:
            return names.get(name.lower(), name)

        tags = (
            replace(tag, outcome=replace(tag.outcome, marked=tuple(map(now, tag.outcome.marked)))) for tag in self.tags
        )
        return replace(self, tags=tuple(tags), former={old: now(new) for old, new in self.former.items()} | dict(names))

    def rows(self, wanted: FrozenBitMap) -> Data:
        same = len(wanted) == self.table.rows
        return self if same else replace(self, table=self.table.only(wanted))

    @property
    def has_waivers(self) -> bool:
        return any(tag.outcome.waivers for tag in self.tags)

    def waived_rows(self) -> int:
        return self.result(Clock()).waived_rows if self.has_waivers else 0

    def failed_rows(self) -> int:
        if not self.tags:
            return 0
        scan = Scan(self.table)
        counted = clause("count(*) FILTER (WHERE {} > 0)", scan.cell(self.table.column(VIOLATIONS)).sql)
        return int(run.fetch_rows(scan.select([counted]))[0][0])

    def result(self, clock: Clock, flag_name: str = VIOLATIONS) -> Result:
        """The rows as they are here, with the violations that they were tagged with on the way."""
        table, found = self.own, self._tagged("") if self.tags else {}
        waived = self._tagged(WAIVED) if self.has_waivers else {}
        outcomes = []
        for number, tag in enumerate(self.tags):
            o = replace(tag.outcome, marked=tuple(c.name for name in tag.outcome.marked if (c := table.find(name))))
            if o.counts_rows or number in found:
                o = _as_tagged(o, table.rows, *(own.get(number, (FrozenBitMap(), None)) for own in (found, waived)))
            outcomes.append(o)
        rules = {o.rule.id: o.rule for o in outcomes}
        return Result(table, tuple(rules.values()), tuple(outcomes), clock, flag_name=flag_name)

    def _tagged(self, mark: str) -> dict[int, Tagged]:
        """By each tag that some row has a reason for, with this `mark` before it."""
        scan = Scan(self.table)
        each = scan.select([scan.row, clause("unnest({}) AS reason", scan.cell(self.table.column(REASONS)).sql)])
        longest_first = sorted(enumerate(self.tags), key=lambda pair: -len(pair[1].prefix))
        which = listed(
            (clause("WHEN starts_with(reason, {}) THEN {}", mark + tag.prefix, n) for n, tag in longest_first), " "
        )
        if self.table.storage.engine:
            return self._tagged_in_cluster(scan, which, mark)
        # Most rows share their reason with many others, so each reason is matched to its tag only once.
        query = (
            "SELECT CASE {} END AS tag, reason, members FROM "
            "(SELECT reason, list(CAST(r AS UINTEGER)) AS members FROM ({}) GROUP BY 1) ORDER BY 1 NULLS LAST, 2"
        )
        reasons, found = duck.fetch(clause(query, which, each)), {}
        reasons = reasons.slice(0, len(reasons) - reasons[0].null_count)  # a WHERE would be moved before the grouping
        stretches = np.unique(numbers_of(reasons[0]), return_index=True, return_counts=True)
        for n, start, size in zip(*stretches, strict=True):
            own, tag = reasons.slice(start, size), self.tags[n]
            members = own[2].combine_chunks()
            said = _messages(own[1], members, len(mark + tag.prefix)) if tag.outcome.rule.message else None
            found[int(n)] = bitmap(numbers_of(members.flatten())), said
        return found

    def _tagged_in_cluster(self, scan: Scan, which: Sql, mark: str) -> dict[int, Tagged]:
        reasons = scan.cell(self.table.column(REASONS)).sql

        def found(number: int) -> Tagged:
            own = Spark("array_min(filter({}, reason -> CASE {} END = {}))", (reasons, which, literal(number)), STRING)
            rows, known = InClusterRows.where(scan, not_null(own)), dict[int, str]()

            def said(row: int) -> str:
                if row not in known:  # and with it those of the pages that follow
                    rest = clause("AND r >= {} ORDER BY r LIMIT 2000", row)
                    known.update(run.fetch_rows(rows.select([Sql("r"), Sql("said")], rest, said=own)))
                return known[row][len(mark + self.tags[number].prefix) :]

            return rows.as_bitmap, said if self.tags[number].outcome.rule.message else None

        each = list(map(found, range(len(self.tags))))
        return {n: each[n] for n, size in enumerate(sizes([rows for rows, _ in each])) if size}


def _messages(reasons: pa.ChunkedArray, members: pa.ListArray, skip: int) -> Callable[[int], str]:
    """A row's message is the first reason that lists it among its members."""
    rows, first = np.unique(numbers_of(members.flatten()), return_index=True)
    places = numbers_of(members.value_parent_indices())[first]
    return lambda row: str(reasons[int(places[np.searchsorted(rows, rows.dtype.type(row))])].as_py()[skip:])


def _as_tagged(checked: Outcome, rows: int, tagged: Tagged, waived: Tagged) -> Outcome:
    """Rows have other numbers by now, so which of several waivers is a row's is no longer known."""
    rule, known = checked.rule, set(checked.waivers.values())
    owners = listing(sorted({waiver.owner for waiver in known}), "or")
    waiver = known.pop() if len(known) == 1 else Waiver(rule.id, (), "see the waivers of the checked table", owners)
    waivers = dict.fromkeys((row for row in waived[0] - tagged[0]) if waived[0] else (), waiver)
    failing, (usual, other) = union([tagged[0], waived[0]]), (tagged[1], waived[1])
    said = (lambda row: (other if row in waivers else usual or other)(row)) if other else usual
    passed, failed = rows - len(failing), len(failing)
    verdict = rule.status_of(passed, failed - len(waivers))
    return Outcome(
        rule, verdict, passed, failed, failing=failing, marked=checked.marked, target=checked.target, said=said,
        waived=len(waivers), waivers=waivers,
    )  # fmt: skip


def tagged(data: Data, tags: Sequence[Tag], clock: Clock) -> Data:
    """With each row that fails one of these tagged, on top of what it has."""
    each = (
        (tag, *own) for tag in tags for own in (("", tag.outcome.open), (WAIVED, FrozenBitMap(tag.outcome.waivers)))
    )
    found = [(tag, mark, rows) for tag, mark, rows in each if rows]
    new, table = [(tag, mark) for tag, mark, _ in found], data.table
    failing = {str(n): rows for n, (*_, rows) in enumerate(found)}
    own = data.own.columns if data.tags else flags.making_room(table)
    first = [Column(name, kind, n) for n, (name, kind) in enumerate(zip(FLAGS, (INT, _TEXTS, _TEXTS), strict=True))]
    if cluster := table.storage.engine:
        scan = Scan(table.changed(storage=Derived(with_hits(table, failing)[0], table.storage.width + 1, 1, cluster)))
        used = sorted({at for column in own for at in (column.value_at, column.text_at) if at is not None})
        cells = [*_flags(scan, new, bool(data.tags), clock), *map(scan.stored, used), scan.row]
        rest = (column.moved(lambda at: used.index(at) + len(FLAGS)) for column in own)
        made = table.changed(storage=cluster.keep_numbered(scan.select(cells), clock.timezone), columns=(*first, *rest))
    else:
        scan = Scan(table.beside(flags.hits_of_all(table.rows, failing), ()))
        added = run.keep(scan.select(_flags(scan, new, bool(data.tags), clock)), clock.timezone)[0]
        made = replace(table, columns=tuple(own)).beside(added, first)
        made = replace(made, columns=(*made.columns[len(own) :], *own))
    made = replace(made, line_at=None)
    return data.holding(made, Data(made, tuple(tags)))


def _flags(scan: Scan, tags: list[tuple[Tag, str]], has_flags: bool, clock: Clock) -> list[Sql]:
    """The three flag columns of a table whose last stored column lists the places of the tags that each row gets."""
    piece = scan.table
    hits = scan.stored(piece.storage.width - 1)

    def all_of(name: str, texts: list[Sql]) -> Sql:
        # Most are the same in every row, and are looked up rather than tried one after another.
        fixed = listed(text if isinstance(text, Literal) else literal("") for text in texts)
        own = expr(STRING, "[{}][CAST(hit AS INT) + 1]", fixed).on_spark("array({})[CAST(hit AS INT)]", fixed)
        if cases := [clause("WHEN {} THEN {}", str(n), t) for n, t in enumerate(texts) if not isinstance(t, Literal)]:
            own = expr(STRING, "CASE hit {} ELSE {} END", listed(cases, " "), own)
        found = expr(_TEXTS, "list_transform({}, lambda hit: {})", hits, own) if tags else hits
        found = expr(_TEXTS, "list_concat({}, {})", scan.cell(piece.column(name)).sql, found) if has_flags else found
        once = expr(_TEXTS, "list_filter({0}, lambda one, place: list_position({0}, one) = place)", found)
        return once if has_flags or len({tag.outcome.rule.id for tag, _ in tags}) < len(tags) else found

    def reason(start: str, said: Sql) -> Sql:
        return literal(start + said.value) if isinstance(said, Literal) else expr(STRING, "{} || {}", start, said)

    ids = all_of(RULE_IDS, [literal(tag.outcome.rule.id) for tag, _ in tags])
    reasons = all_of(REASONS, [reason(mark + tag.prefix, message(tag.outcome, scan, clock)) for tag, mark in tags])
    return [clause("CAST(len({}) AS INT)", ids), ids, reasons]


def message(outcome: Outcome, scan: Scan, clock: Clock, tables: Tables | None = None) -> Sql:
    """The rule's message or else its description. Between braces stands a column, or any expression."""
    if not outcome.rule.message or outcome.rule.level == "table":
        return literal(outcome.rule.wording)

    def part(text: str) -> Sql:
        word = text.strip().lower()
        if column := scan.table.find(text) or (
            word == "value" and outcome.marked and scan.table.find(outcome.marked[0])
        ):
            return expr(STRING, "coalesce({}, '(blank)')", typed_text(scan, column))
        if word == "column":
            return literal(", ".join(outcome.marked))
        value, _ = translate_expression(text, scan, Context(tables or GivenTables({}), clock))
        return first_of([value.text, value.junk, literal("(blank)")]) or literal("")

    parts = PLACEHOLDER.split(outcome.rule.message)
    return expr(STRING, "concat({})", listed(part(text) if n % 2 else literal(text) for n, text in enumerate(parts)))
