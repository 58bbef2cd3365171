"""The steps that would help with a violated rule, each tried on the data."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from workbench.core.errors import CancelledError, FlowError, SqlError, WorkbenchError
from workbench.core.jobs import part_of_job
from workbench.core.table import GivenTables
from workbench.core.types import STRING
from workbench.core.words import counted, listing
from workbench.flows.clusters import clusters
from workbench.flows.data import Data
from workbench.flows.step import Step
from workbench.flows.work import Setting, Work
from workbench.rules.check import run_rules
from workbench.rules.files import RuleSet
from workbench.rules.limits import name_of
from workbench.rules.result import Result
from workbench.rules.rule import Rule
from workbench.sources.row_sets import numbers
from workbench.sources.table import Table
from workbench.sparksql.parse import columns_in
from workbench.sparksql.rewrite import sees_other_rows

ROWS_TRIED_FIRST = 20_000
Candidate = tuple[str, dict[str, Any]]


@dataclass(frozen=True)
class Repair:
    title: str
    step: dict[str, Any]
    """Shaped like the YAML."""
    clears: int
    creates: int
    """Violations of any of the table's rules."""
    effect: str

    def __str__(self) -> str:
        return f"{self.title} clears {counted(self.clears, 'violation')} and creates {self.creates or 'none'}"


def repairs(result: Result, rule_id: str, setting: Setting, check: Callable[[Table], Result]) -> list[Repair]:
    """Those that leave fewer rows failing this rule, the most helpful first. `check` runs the table's rules."""
    outcomes, table, found = result.outcomes_of(rule_id), result.table, list[Repair]()
    rule = outcomes[0].rule
    columns = list(dict.fromkeys(name for outcome in outcomes if outcome.failing for name in outcome.marked))
    candidates = list(_candidates(rule, table, columns)) if columns else []
    first = _FirstTry(result, rule.id, columns, setting)
    for number, (title, spec) in enumerate(candidates):
        try:
            with part_of_job(title, number, len(candidates)):
                if not first.is_promising(spec):
                    continue
                made, work = _tried(spec, table, setting)
                if not (work.changes.count if work.changes else made.rows < table.rows):
                    continue
                after = check(made.kept())
        except CancelledError:
            raise
        except WorkbenchError:  # it does not suit these columns
            continue
        if sum(o.ran for o in after.outcomes) == sum(o.ran for o in result.outcomes):
            moves = {name: _moved(result, after, name) for name in result.failing_by_rule}
            clears, creates = map(sum, zip(*moves.values(), strict=True))
            if moves[rule.id][0] > moves[rule.id][1]:
                found.append(Repair(title, spec, clears, creates, " ".join(work.notes)))
    return sorted(found, key=lambda repair: repair.creates - repair.clears)


def _tried(spec: dict[str, Any], table: Table, setting: Setting) -> tuple[Table, Work]:
    made = Step.drafted(spec)[0].run(work := Work(spec["kind"], setting, Data(table), {}))
    assert isinstance(made, Data)
    return replace(made.table, name=table.name), work


class _FirstTry:
    """Most steps are no help, which some of the failing rows show far sooner than the whole table."""

    def __init__(self, result: Result, rule_id: str, columns: list[str], setting: Setting) -> None:
        self._result, self._columns, self._setting, self._id = result, columns, setting, rule_id
        self._rules = [outcome.rule for outcome in result.outcomes_of(rule_id) if outcome.failing]
        texts = (text for rule in self._rules for text in (rule.condition(result.table), rule.where))
        self._texts = list(filter(str.strip, texts))

    @cached_property
    def _failing(self) -> Table:
        table, rows = self._result.table, numbers(self._result.failing_by_rule[self._id])
        read = [*self._columns, *(name for text in self._texts for name in columns_in(text))]
        narrow = table.with_columns(column.name for column in map(table.find, read) if column)
        return narrow.pick(rows[:: len(rows) // ROWS_TRIED_FIRST + 1])

    def is_promising(self, spec: dict[str, Any]) -> bool:
        if spec["kind"] == "deduplicate":
            return True
        if spec["kind"] == "fill":  # what it fills with is in other rows
            has_blank = " OR ".join(f"{name_of(name)} IS NULL" for name in self._columns)
            return bool(Work("fill", self._setting, Data(self._failing), {}).matching(has_blank))
        try:
            made, work = _tried(spec, self._failing, self._setting)
        except (FlowError, SqlError):  # other rows may settle how these are read
            return True
        if not (work.changes and work.changes.count):
            return False
        if any(sees_other_rows(text, made.name) for text in self._texts):
            return True
        given = RuleSet(self._rules, declared=self._result.declared)
        return run_rules(made, given, GivenTables(self._result.others), self._result.clock).failed_rows < made.rows


def _moved(before: Result, after: Result, rule_id: str) -> tuple[int, int]:
    old, new = before.failing_by_rule[rule_id], after.failing_by_rule[rule_id]
    if before.table.rows == after.table.rows:
        return len(old - new), len(new - old)
    return max(len(old) - len(new), 0), max(len(new) - len(old), 0)


def _candidates(rule: Rule, table: Table, names: list[str]) -> Iterator[Candidate]:
    def on(kind: str, columns: list[str] = names, **settings: Any) -> dict[str, Any]:
        return {"kind": kind, "columns": columns, **settings}

    if rule.kind == "unique":
        yield "Deduplicate whole rows", {"kind": "deduplicate"}
        yield f"Keeping the first row of each {listing(names)}", on("deduplicate")
        return
    columns, form = [table.column(name) for name in names], getattr(rule, "format", "")
    texts = [column.name for column in columns if column.type == STRING]
    yield "Trim", on("trim")
    yield "Placeholders to blank", on("placeholders")
    yield "Filling with the value above", on("fill", source="above")
    yield "Filling with the most common value", on("fill", source="most_common")
    if numbers := [c.name for c in columns if c.type.is_number and c.unreadable] or texts:
        yield "Taking the number out of its text", on("standardize_numbers", numbers, drop_text=True)
    if dates := [c.name for c in columns if c.type.is_temporal and c.unreadable] or texts:
        yield "Standardize dates", on("standardize_dates", dates)
    if answers := [c.name for c in columns if c.label == "boolean"]:
        yield "Standardize booleans", on("standardize_booleans", answers)
    if form == "phone":
        yield "Standardize phone numbers", on("standardize_phones")
    if form.startswith("country") and len(names) == 1:
        wanted = {"country3": "alpha_3", "country_name": "name"}.get(form, "alpha_2")
        yield "Identify country", on("identify_country", into=names[0], form=wanted)
    if texts:
        yield from ((f"{case.title()} case", on("case", texts, to=case)) for case in ("upper", "lower", "title"))
        yield "Removing spaces", on("characters", texts, classes=["spaces"])
        try:
            alike = clusters(table, texts, 1 if rule.kind == "in_list" else 0)
        except WorkbenchError:
            return
        if mapping := {text: first for (first, _), *rest in alike for text, _ in rest}:
            yield f"Merging {counted(len(mapping), 'spelling')}", on("merge_spellings", texts, mapping=mapping)
