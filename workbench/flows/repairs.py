"""The steps that would help with a violated rule, each tried on the data."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from workbench.core.errors import CancelledError, WorkbenchError
from workbench.core.jobs import part_of_job
from workbench.core.types import STRING
from workbench.core.words import counted, listing
from workbench.flows.clusters import clusters
from workbench.flows.data import Data
from workbench.flows.step import Step
from workbench.flows.work import Setting, Work
from workbench.rules.result import Result
from workbench.rules.rule import Rule
from workbench.sources.table import Table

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
    for number, (title, spec) in enumerate(candidates):
        work = Work(title, setting, Data(table), {})
        try:
            with part_of_job(title, number, len(candidates)):
                made = Step.drafted(spec)[0].run(work)
                assert isinstance(made, Data)
                if not (work.changes.count if work.changes else made.table.rows < table.rows):
                    continue
                after = check(replace(made.table.kept(), name=table.name))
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
