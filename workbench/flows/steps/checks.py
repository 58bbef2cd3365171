"""Steps that check rows against rules, and tag those that fail."""

from collections.abc import Container, Iterator, Mapping
from dataclasses import replace
from typing import Any

from workbench.core import specs
from workbench.core.clock import Clock
from workbench.core.errors import FlowError, RuleError, SqlError, WorkbenchError
from workbench.core.kinds import Field, Problem, Switch, TableName, Text
from workbench.core.words import listing
from workbench.flows.data import Data, Tag, message, tagged
from workbench.flows.step import NamedSteps, Step
from workbench.flows.work import Work
from workbench.rules.check import run_rules
from workbench.rules.files import RuleSet, from_spec, load_rules
from workbench.rules.outcome import Outcome
from workbench.rules.result import Result
from workbench.rules.rule import Rule, kind_named
from workbench.rules.rule_csv import rule_sql
from workbench.rules.severity import EXECUTION_ERROR
from workbench.sources.options import ReadOptions
from workbench.sources.read import read_with
from workbench.sources.table import Table
from workbench.sparksql.scan import Scan


class Rules(Field):
    """Kept as they were written, so that a broken one can be saved and mended."""

    def __init__(self, **options: Any) -> None:
        super().__init__([], **options)

    def convert(self, value: Any) -> list[dict[str, Any]]:
        given = (
            [entry.spec() if isinstance(entry, Rule) else entry for entry in value] if isinstance(value, list) else None
        )
        if given is None or not all(isinstance(entry, Mapping) for entry in given):
            raise ValueError("must be a list of rules, as in a rules file. For such a file, set rules_file.")
        return list(map(specs.plain, given))


def with_category(spec: Mapping[str, Any]) -> dict[str, Any]:
    """An assert need not say what it is for."""
    try:
        return {"category": kind_named(spec.get("kind")).default_category or "Validity", **spec}
    except RuleError:
        return dict(spec)


def read_for(given: RuleSet, table: Table) -> Table:
    """A rules file may say what the text means. Which cells there are is for the source to say."""
    own = {name: reading for name, reading in given.read.columns.items() if table.find(name)}
    meaning = ReadOptions(date_format=given.read.date_format, decimal_mark=given.read.decimal_mark)
    return read_with(table, replace(meaning, blanks=given.read.blanks, columns=own))


class Check(Step):
    family, reshapes = "Check", True
    rules = Rules(doc="As in a rules file. Between braces, a message may have any expression.")
    inputs = NamedSteps(
        label="Other inputs", doc="Steps that the rules' SQL reads, each under a name: {shops: shops}.", precedence=1
    )
    fail_flow = Switch(
        False, label="Fail the run", doc="Whether any rule that is not valid stops the run.", precedence=1
    )

    def other_inputs(self, steps: Container[str]) -> dict[str, str]:
        tables = (str(spec.get("table") or "") for spec in self.rules)
        return {name: name for name in tables if name.lower() in steps and name not in self.inputs} | dict(self.inputs)

    def columns_mentioned(self) -> list[str]:
        given = (spec.get(key) or [] for spec in self.rules for key in ("column", "columns"))
        named = (name for value in given for name in (value if isinstance(value, list) else [value]))
        return [*map(str, named), *super().columns_mentioned()]

    def expressions(self) -> Iterator[str]:
        yield from (str(spec[key]) for spec in self.rules for key in ("expression", "where", "query") if spec.get(key))

    def renamed(self, names: Mapping[str, str]) -> dict[str, Any]:
        def renamed(spec: dict[str, Any]) -> dict[str, Any]:
            try:
                rule = Rule(**with_category(spec))
            except WorkbenchError:
                return spec
            return spec if (new := rule.renamed(names).spec()) == rule.spec() else new

        return {"rules": rules} if (rules := list(map(renamed, self.rules))) != self.rules else {}

    def rule_set(self, work: Work) -> RuleSet:
        return from_spec(list(map(with_category, self.rules)))

    def checked(self, work: Work, data: Data) -> Data:
        given = work.rules
        clock = Clock(given.timezone or work.setting.clock.timezone, work.setting.clock.now)
        data, work.row_for_row = replace(data, table=read_for(given, data.table)), True
        if not any(rule.active for rule in given.rules):
            raise FlowError("It has no active rule, so it would check nothing.")
        # A message is worked out here, in the engine, where it can be more than a rule's own.
        worded = {rule.id: rule for rule in given.rules}
        bare = [rule if rule.level == "table" else rule.copy(message="") for rule in given.rules]
        result = run_rules(data.table, replace(given, rules=bare), work.tables(data.table), clock)
        result = self.judged(work, result)
        rules = {rule.id: rule.copy(message=worded[rule.id].message) for rule in result.rules}
        outcomes = [
            self._worded(replace(o, rule=o.rule.copy(message=rules[o.rule.id].message)), data, work)
            for o in result.outcomes
        ]
        work.check = result = replace(result, rules=tuple(rules.values()), outcomes=tuple(outcomes))
        sql = {rule.id: rule_sql(rule, data.table, given.declared) for rule in rules.values() if rule.active}
        work.sql = "\n".join(f"-- {name}: {rules[name].wording}\n{text}" for name, text in sql.items())
        if untagged := [o.name for o in outcomes if o.failed and not o.failing]:
            work.notes.append(f"{listing(untagged)} failed, but no row is tagged for that, so none is routed by it.")
        if broken := [f"Rule {o.name} cannot run: {o.message}" for o in outcomes if not o.ran]:
            work.stop = "\n".join(broken)
        elif bad := [
            o.name for o in outcomes if o.status == "fatal" or (self.fail_flow and o.failed and o.status != "valid")
        ]:
            work.stop = f"{listing(bad)} failed, and {'fail_flow is on' if self.fail_flow else 'that is fatal'}."
        return tagged(data, [Tag(o, sql[o.rule.id]) for o in outcomes], clock)

    def judged(self, work: Work, result: Result) -> Result:
        return result

    @staticmethod
    def _worded(outcome: Outcome, data: Data, work: Work) -> Outcome:
        try:
            message(outcome, Scan(data.table), work.setting.clock).text  # noqa: B018 (an undecided column raises here)
        except SqlError as error:
            return Outcome(outcome.rule, EXECUTION_ERROR, message=f"In its message: {error}")
        return outcome


class Assert(Check):
    """Tags the rows that fail its rules, and lets them flow on.

    Expect true, expect unique and expect exists are the kinds `expression`, `unique` and `exists`, whose `table` may be
    another step. Any other kind of rule will do too.
    """

    kind, title = "assert", "Assert"
    example = (
        "rules:\n- {id: positive, expression: quantity > 0, message: '{quantity} is {1 - quantity} short'}\n"
        "- {id: once, kind: unique, columns: [order_id]}\n"
        "- {id: known, kind: exists, columns: [customer_id], table: customers, blanks: fail}"
    )

    def run(self, work: Work) -> Data:
        return self.checked(work, work.input)


class DataQuality(Check):
    """Checks its input, or a table of the workspace, by its own rules or by those that a table has.

    On a named table and with no rules of its own, it uses that table's.
    """

    kind, title = "data_quality", "Data quality"
    example = "{table: samples.products}"
    table = TableName(label="Table to check", doc="If left out, the step's input.")
    rules_of = TableName(label="Also the rules of", doc="A table whose saved rules to use.")
    rules_file = Text(doc="A rules file or a rule CSV, relative to the workflow's file.")
    only_new = Switch(
        False,
        label="Judge only new violations",
        doc="Whether statuses leave out the violations that the table's recorded runs know.",
        precedence=1,
    )

    @property
    def takes_input(self) -> bool:
        return not self.table

    def problems(self) -> Iterator[Problem]:
        if not (self.rules or self.table or self.rules_of or self.rules_file):
            yield Problem("rules", "rules is missing. Add some, or set rules_of or rules_file.")
        if self.only_new and not (self.table or self.rules_of):
            yield Problem("only_new", "only_new goes with table or rules_of, whose runs say what is known.")

    def judged(self, work: Work, result: Result) -> Result:
        return work.home.at_gate(self.rules_of or self.table, result) if self.only_new else result

    def rule_set(self, work: Work) -> RuleSet:
        saved = self.rules_of or self.table * (not (self.rules or self.rules_file))
        sets = [
            *([work.home.rules_for(saved)] if saved else []),
            *([load_rules(str(work.file(self.rules_file)), table=self.table)] if self.rules_file else []),
            super().rule_set(work),
        ]
        waivers = tuple(waiver for given in sets for waiver in given.waivers)
        return replace(sets[0], rules=[rule for given in sets for rule in given.rules], waivers=waivers)

    def run(self, work: Work) -> Data:
        return self.checked(work, Data(work.table(self.table)) if self.table else work.input)
