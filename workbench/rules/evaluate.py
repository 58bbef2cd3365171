"""One rule on one table: about its rows, about the whole of it, or as a query."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, time

from pyroaring import FrozenBitMap

from workbench.core.clock import Clock, zone
from workbench.core.errors import CancelledError, ReadError, RuleError, SqlError, WorkbenchError, suggestion
from workbench.core.jobs import checkpoint
from workbench.core.table import GivenTables, Tables
from workbench.core.words import counted, listing
from workbench.rules.groups import groups_of, shares
from workbench.rules.kinds.custom import Aggregate
from workbench.rules.kinds.history import NeedsHistory, Point, SameSchema
from workbench.rules.kinds.tables import Schema
from workbench.rules.limits import name_of, names
from workbench.rules.messages import quoted_columns
from workbench.rules.outcome import GroupResult, Outcome
from workbench.rules.partitions import Period, Window, date_column, gathered, in_period
from workbench.rules.passes import Verdict
from workbench.rules.past import Group, Past, against_past, schema_of
from workbench.rules.rule import Declared, Rule
from workbench.rules.severity import EXECUTION_ERROR, worst
from workbench.rules.verdicts import Asked, judge, judge_together, remembered, rows_in
from workbench.sources.query import run_query
from workbench.sources.table import Table
from workbench.sparksql.parse import columns_in, parse
from workbench.sparksql.rewrite import bracketed, computed_columns, select_from_this
from workbench.sparksql.scope import Context
from workbench.sparksql.translate import translate_query, translate_test, unreadable_rows

NOTHING = FrozenBitMap()
Answer = tuple[bool | None, str | None]
"""Whether a group passes, and what was found in it."""
Answers = dict[Group, Answer]


@dataclass(frozen=True)
class Scope:
    """What a run of a workspace's table adds to its rules."""

    past: Past | None = None
    window: Window = field(default_factory=Window)
    takes: Callable[[Rule], bool] = lambda aimed: True
    """Whether one of a rule's targets is wanted."""


@dataclass(frozen=True)
class Evaluation:
    table: Table
    tables: Tables
    """Those that rules may read, with the table itself as `this`."""
    clock: Clock
    declared: Declared
    scope: Scope = field(default_factory=Scope)
    _targets: dict[Rule, list[tuple[str, Rule]]] = field(default_factory=dict)
    _periods: dict[tuple[Rule, Period], Outcome] = field(default_factory=dict)

    def prepare(self, rules: Iterable[Rule]) -> None:
        """Rules about rows share passes over the table."""
        asked = []
        for rule in rules:
            with suppress(RuleError, SqlError):
                asked += [
                    _asked(aimed.condition(self.table), aimed)
                    for _, aimed in self._targets_of(rule)
                    if aimed.level == "row" and aimed.check_type != "partitioned" and self.scope.takes(aimed)
                ]
        judge_together(self.table, asked, self.tables, self.clock)

    def _targets_of(self, rule: Rule) -> list[tuple[str, Rule]]:
        if rule not in self._targets:
            self._targets[rule] = rule.targets(self.table, self.declared)
        return self._targets[rule]

    def outcomes(self, rule: Rule) -> list[Outcome]:
        """One for each of its targets. A broken one breaks only itself."""
        try:
            targets = self._targets_of(rule)
        except RuleError as error:
            return [Outcome(rule, EXECUTION_ERROR, message=str(error))]
        return (
            [replace(self._outcome(aimed), target=name) for name, aimed in targets if self.scope.takes(aimed)]
            if targets
            else [Outcome(rule, "valid")]
        )

    def _outcome(self, rule: Rule) -> Outcome:
        try:
            self._check_other_table(rule)
            marked = tuple(dict.fromkeys(self.table.column(name).name for name in rule.marked(self.table)))
            found = self._partitioned(rule) if rule.check_type == "partitioned" else self._with_past(rule)
            quoted_columns(rule, self.table)
        except (CancelledError, ReadError):
            raise
        except WorkbenchError as error:
            return Outcome(rule, EXECUTION_ERROR, message=str(error))
        if rule.level != "query" or found.marked:  # a query without the key cannot be traced to any cell
            found = replace(found, marked=marked or found.marked)
        if rule.level == "table" and rule.message and found.failed:
            found = replace(
                found, message=f"{rule.message.replace('{value}', found.value or '')} {found.message}".strip()
            )
        if found.passed or found.failed or rule.allow_empty:
            return found
        if found.lacks_history:
            return replace(found, status="warning")
        left_out = "outside its recent partitions" if rule.check_type == "partitioned" else "left out by where"
        why = "the table is empty" if not self.table.rows else f"all are blank or {left_out}"
        return replace(found, status="warning", message=f"It judged no row: {why}. Set allow_empty if that is fine.")

    def _by_level(self, rule: Rule) -> Outcome:
        return {"row": self._rows, "table": self._whole, "query": self._query}[rule.level](rule)

    def _with_past(self, rule: Rule) -> Outcome:
        if not isinstance(rule, NeedsHistory):
            return self._by_level(rule)
        past, is_schema, local = self.scope.past, isinstance(rule, SameSchema), zone(self.clock.timezone)

        def earlier(group: Group) -> list[Point]:
            points = past.points(rule.series(self.table, group), rule) if past else ()
            return [(at.astimezone(local), value) for at, value in points]

        measured = (
            Outcome(rule, "valid", 1, value=schema_of(self.table, self._is_empty)) if is_schema else self._whole(rule)
        )
        found = against_past(
            measured,
            self.table,
            (past.now if past else self.clock.now).astimezone(local),
            earlier,
            "" if past else "only the runs of a workspace's table are recorded",
        )
        return replace(found, value=counted(len(self.table.columns), "column")) if is_schema else found

    def _partitioned(self, rule: Rule) -> Outcome:
        name, readable = date_column(rule, self.table)
        periods = self.scope.window.periods(rule, self.clock.local.date())
        parts = [(str(period), self._in_period(rule, period)) for period in periods]
        dated = self._judge(f"{name} IS NULL OR {readable}", rule.copy(group_by=[])) if readable != "TRUE" else None
        found = gathered(rule, self.table, parts, dated.failing if dated else NOTHING)
        if rule.level != "query" or not (
            tables := {f"t{n}": part.found for n, (_, part) in enumerate(parts) if part.found}
        ):
            return found
        everything = " UNION ALL ".join(f"SELECT * FROM {name}" for name in tables)
        return replace(found, found=run_query(everything, GivenTables(tables), self.clock))

    def _in_period(self, rule: Rule, period: Period) -> Outcome:
        """A partition's history is the table's own earlier partitions, so it needs no earlier run."""
        checkpoint()
        found = self._measured(rule, period)
        if not isinstance(rule, NeedsHistory):
            return found
        name, readable = date_column(rule, self.table)
        oldest = Aggregate(category="Validity", expression="TRUE", value=f"min(to_date({name}))", where=readable)
        first = self._answers(oldest)[0][()][1] or "9999"
        back = min(rule.looks_back(), 36) if period.is_month else rule.looks_back()
        periods = [p for n in range(-back, 0) if str((p := period.moved(n)).moved(1).start) > first]
        figures = [(_midnight(p), _figures(self._measured(rule, p))) for p in periods]

        def earlier(group: Group) -> list[Point]:
            return [(at, value) for at, values in figures if (value := values.get(group)) is not None]

        return against_past(found, self.table, _midnight(period), earlier)

    def _measured(self, rule: Rule, period: Period) -> Outcome:
        if (rule, period) not in self._periods:
            self._periods[rule, period] = self._by_level(in_period(rule, self.table, period))
        return self._periods[rule, period]

    def _check_other_table(self, rule: Rule) -> None:
        """Names a column that it lacks in the form's own words, rather than in SQL that the user never wrote."""
        other = self.tables.find(getattr(rule, "table", ""))
        for name in rule.their_columns():
            if other is not None and not other.find(name):
                hint = suggestion(name, other.names, listed="Its columns are")
                raise RuleError(f"{other.name} has no column {name}.{hint} Say which of them is meant.")

    def _rows(self, rule: Rule) -> Outcome:
        verdict = self._judge(rule.condition(self.table), rule)
        failed = len(verdict.failing)
        filtered = self.table.rows - verdict.passed - failed - verdict.blank
        groups = self._by_group(rule, verdict)
        overall = worst([rule.status_of(verdict.passed, failed), *(group.status for group in groups)])
        return Outcome(rule, overall, verdict.passed, failed, verdict.blank, filtered, verdict.failing, groups=groups)

    def _judge(self, condition: str, rule: Rule, tables: Tables | None = None) -> Verdict:
        return judge(self.table, _asked(condition, rule), tables or self.tables, self.clock)

    def _by_group(self, rule: Rule, verdict: Verdict) -> tuple[GroupResult, ...]:
        groups = groups_of(self.table, rule.group_by) if rule.group_by else {}
        counts = shares(groups, [verdict.passing or NOTHING, verdict.failing, verdict.blanks or NOTHING])
        return tuple(
            GroupResult(values, rule.status_of(passed, failed), passed, failed, blank, rows - passed - failed - blank)
            for values, (rows, passed, failed, blank) in zip(groups, counts, strict=True)
        )

    def _whole(self, rule: Rule) -> Outcome:
        if isinstance(rule, Schema):
            return self._schema(rule)
        answers, spoilt = self._answers(rule)
        members: dict[Group, bool] = {(): bool(spoilt)}  # whether each has an unreadable cell
        if rule.group_by:
            rows = groups_of(self.table, rule.group_by)
            members = {values: bool(counts[1]) for values, counts in zip(rows, shares(rows, [spoilt]), strict=True)}
        if query := rule.missing_groups():
            missing = run_query(query, self.tables, self.clock)
            theirs = groups_of(missing, missing.names)
            members = dict.fromkeys(theirs, False) | members
            answers = answers | dict.fromkeys(theirs, (False, "no rows here"))
        elif empty := self._for_empty_groups(rule):
            answers = dict.fromkeys(members, empty) | answers
        groups = [_group_result(rule, values, answers.get(values), is_spoilt) for values, is_spoilt in members.items()]
        passed, failed, blank, filtered = (
            sum(getattr(group, name) for group in groups) for name in ("passed", "failed", "blank", "filtered")
        )
        message = f"{counted(len(spoilt), 'row')} with an unreadable cell cannot be counted in." if spoilt else ""
        found = Outcome(rule, rule.status_of(passed, failed), passed, failed, blank, filtered, spoilt, message=message)
        if not rule.group_by:
            return replace(found, value=groups[0].value)
        return replace(found, groups=tuple(groups))

    def _for_empty_groups(self, rule: Rule) -> Answer | None:
        """The answer for a group that `where` leaves no row in. None if `where` only picks among the groups."""
        grouped = set(map(str.lower, rule.group_by))
        if not (grouped and rule.where.strip()) or set(map(str.lower, columns_in(rule.where))) <= grouped:
            return None
        answers, _ = self._answers(rule.copy(group_by=[], where="FALSE"))
        return answers[()]

    def _answers(self, rule: Rule) -> tuple[Answers, FrozenBitMap]:
        key = ("table", rule.condition(self.table), rule.measure(self.table), rule.where, *rule.group_by)
        return remembered(self.table, key, self.tables, self.clock, lambda context: self._aggregate(rule, context))

    def _aggregate(self, rule: Rule, context: Context) -> tuple[Answers, FrozenBitMap]:
        """Each group's verdict and value, and the rows that an unreadable cell keeps out of them."""
        condition, measure = rule.condition(self.table), rule.measure(self.table) or "NULL"
        unreadable = unreadable_rows(condition, rule.where, self.table, context)  # also finds any fault in the SQL
        parse(measure)
        keys = names(rule.group_by)
        columns = [f"{bracketed(condition)} AS passes", f"cast({bracketed(measure)} AS string) AS found", "count(*)"]
        query = select_from_this(columns + keys, rule.where) + f" GROUP BY {', '.join(keys)}" * bool(keys)
        translate_query(query, context)
        result = run_query(query, self.tables, self.clock)
        (passes, values), labels = result.to_arrow().columns[:2], self._labels(result, rule)
        answers = dict(zip(labels, zip(passes.to_pylist(), values.to_pylist(), strict=True), strict=True))
        spoilt = NOTHING if unreadable is None else rows_in(self.table, unreadable, self.clock.timezone)
        return answers, spoilt

    def _labels(self, result: Table, rule: Rule) -> list[Group]:
        """The table's own label for each row of a grouped result, which may spell its key another way."""
        if not rule.group_by:
            return [()]
        keys, theirs = ", ".join(names(rule.group_by)), ", ".join(names(result.names[3:]))
        both = f"SELECT {keys} FROM (SELECT DISTINCT {keys} FROM this) UNION ALL SELECT {theirs} FROM result"
        stacked = run_query(both, GivenTables({"this": self.table, "result": result}), self.clock).here()
        known = list(groups_of(self.table, rule.group_by))
        labels = {row: known[rows.min()] for rows in groups_of(stacked, stacked.names).values() for row in rows}
        return [labels[len(known) + row] for row in range(result.rows)]

    def _is_empty(self, name: str) -> bool:
        return not judge(self.table, Asked(f"{name_of(name)} IS NULL"), self.tables, self.clock).failing

    def _schema(self, rule: Schema) -> Outcome:
        faults = list(rule.faults(self.table, self._is_empty))
        passed, failed = int(not faults), int(bool(faults))
        return Outcome(rule, rule.status_of(passed, failed), passed, failed, value=listing(faults, most=50) or None)

    def _query(self, rule: Rule) -> Outcome:
        query = rule.condition(self.table)
        found, unjudged = remembered(
            self.table, ("query", query, rule.where), self.tables, self.clock, lambda c: self._failures(rule, c)
        )
        key = [self.table.column(name).name for name in getattr(rule, "key", None) or self.declared.key]
        keyed = bool(key) and all(map(found.find, key))
        if not keyed and (rule.group_by or getattr(rule, "key", None)):
            raise RuleError(
                f"The query must return the table's key{f', {listing(key)}' * bool(key)}, to be traced to its rows."
            )
        verdict = Verdict(0, 0, NOTHING)
        if keyed:
            listed = ", ".join(names(key))
            lookup = f"coalesce(({listed}) NOT IN (SELECT {listed} FROM failures), TRUE)"
            verdict = self._judge(lookup, rule, GivenTables({"failures": found}, self.tables))
        elif rule.where.strip():
            verdict = replace(self._judge("TRUE", rule), failing=NOTHING)
        filtered = self.table.rows - verdict.passed - len(verdict.failing) if keyed or rule.where.strip() else 0
        passed = verdict.passed if keyed else max(self.table.rows - filtered - found.rows, 0)
        groups = self._by_group(rule, verdict)
        statuses = [
            rule.status_of(passed, found.rows),
            *(group.status for group in groups),
            *["warning"] * bool(unjudged),
        ]
        message = f"A query's WHERE passes over unreadable cells, and {listing(unjudged)} has some." if unjudged else ""
        marked = tuple(key) if keyed else ()
        return Outcome(
            rule,
            worst(statuses),
            passed,
            found.rows,
            0,
            filtered,
            verdict.failing,
            marked,
            message,
            groups=groups,
            found=found,
        )

    def _failures(self, rule: Rule, context: Context) -> tuple[Table, list[str]]:
        """The query's rows, and the columns that it names which have unreadable cells."""
        query, tables = rule.condition(self.table), self.tables
        translate_query(query, context)
        if rule.where.strip():
            translate_test("TRUE", rule.where, self.table, context)
            kept = run_query(select_from_this(["*"], rule.where), tables, self.clock)
            own = {name: kept for name, table in context.tables_read.items() if table is self.table}
            tables = GivenTables(own, tables)
        named = computed_columns(query) + (computed_columns(rule.where) if rule.where.strip() else [])
        columns = [table.find(name) for table in context.tables_read.values() for name in named]
        return run_query(query, tables, self.clock), list(dict.fromkeys(c.name for c in columns if c and c.unreadable))


def _asked(condition: str, rule: Rule) -> Asked:
    return Asked(condition, rule.where, rule.blanks == "fail" and rule.level == "row", bool(rule.group_by))


def _midnight(period: Period) -> datetime:
    return datetime.combine(period.start, time())


def _figures(measured: Outcome) -> dict[Group, str | None]:
    """Of each group, or of the whole under no group."""
    return {group.values: group.value for group in measured.groups if group.passed} | (
        {(): measured.value} if measured.passed else {}
    )


def _group_result(rule: Rule, values: Group, answer: Answer | None, spoilt: bool) -> GroupResult:
    """For a rule about the table, where a group counts as one. It has no answer if `where` leaves it out."""
    passes, value = answer or (None, None)
    if spoilt or passes is False or (answer and passes is None and rule.blanks == "fail"):
        return GroupResult(values, rule.status_of(0, 1), 0, 1, value=value)
    if passes:
        return GroupResult(values, rule.status_of(1, 0), 1, 0, value=value)
    return GroupResult(values, rule.status_of(0, 0), 0, 0, int(answer is not None), int(answer is None), value)
