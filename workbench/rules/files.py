"""A set of rules: from a YAML file, a rule CSV or a list, and back to YAML."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

from workbench.core import specs
from workbench.core.clock import zone
from workbench.core.errors import RuleError, SqlError, WorkbenchError, suggestion
from workbench.core.kinds import SparkSql, Texts
from workbench.core.specs import line_of
from workbench.rules.kinds.custom import EACH
from workbench.rules.rule import Declared, Rule
from workbench.rules.waivers import MOST_WAIVERS, Waiver
from workbench.sources.options import ReadOptions
from workbench.sparksql.parse import parse

_KEYS = ("rules", "read", "timezone", "key", "tags", "waivers", "view")
Problems = list[tuple[int, str]]


@dataclass(frozen=True)
class RuleSet:
    rules: list[Rule] = field(default_factory=list)
    read: ReadOptions = field(default_factory=ReadOptions)
    timezone: str = ""
    declared: Declared = field(default_factory=Declared)
    waivers: tuple[Waiver, ...] = ()

    def spec(self) -> dict[str, Any]:
        settings = {"timezone": self.timezone, "read": self.read.spec(), "key": list(self.declared.key)}
        settings["tags"] = {column: list(tags) for column, tags in self.declared.tags.items()}
        waivers = {"waivers": [waiver.spec() for waiver in self.waivers]} if self.waivers else {}
        return {k: v for k, v in settings.items() if v} | {"rules": [rule.spec() for rule in self.rules]} | waivers


Known = Callable[[], tuple[RuleSet, dict[str, str]]]
"""Gives whole rules, and by ID the SQL that a rule CSV would hold for each."""


def load_rules(given: Any, *, table: str = "", bad_rows: bool = False, known: Known | None = None) -> RuleSet:
    """From a path, or from rules or mappings shaped like the YAML. The rules are copies of any that were given."""
    if isinstance(given, RuleSet):
        return replace(given, rules=[rule.copy() for rule in given.rules])
    if isinstance(given, str | os.PathLike):
        path = Path(given).expanduser()
        if path.suffix.lower() in (".csv", ".tsv", ".xlsx"):
            from workbench.rules.rule_csv import read_rule_csv

            return read_rule_csv(path, table, bad_rows=bad_rows, known=known)
        if bad_rows:
            raise RuleError("Only a rule CSV can describe bad rows. In YAML, write NOT (…) round the expression.")
        return from_spec(specs.load(path), path.name)
    if isinstance(given, Rule) or (isinstance(given, Mapping) and "rules" not in given):
        given = [given]
    return from_spec(given if isinstance(given, Mapping) or not isinstance(given, Iterable) else list(given))


def from_spec(spec: object, file: str = "") -> RuleSet:
    """Every problem is reported at once."""
    spec = {"rules": spec} if spec is None or isinstance(spec, list) else spec
    if not isinstance(spec, Mapping) or not isinstance(spec.get("rules") or [], list):
        raise RuleError(f"{file or 'The rules'} must be a list of rules, under the key rules. See docs/rules.md.")
    problems: Problems = [
        (
            line_of(spec, key),
            f"{key} is not a key of a rules file.{suggestion(str(key), _KEYS[:-1], listed='The keys are')}",
        )
        for key in spec
        if key not in _KEYS
    ]
    read = ReadOptions.checked(spec.get("read"), problems)
    try:
        zone(timezone := spec.get("timezone") or "UTC")
    except WorkbenchError as error:
        problems.append((line_of(spec, "timezone"), str(error)))
    rules = checked_rules(spec.get("rules") or [], problems)
    declared = checked_declarations(spec, problems)
    waivers = tuple(_checked_waivers(spec, problems))
    report(problems, file)
    return RuleSet(rules, read, timezone if spec.get("timezone") else "", declared, waivers)


def _checked_waivers(spec: Mapping[str, Any], problems: Problems) -> Iterator[Waiver]:
    given = spec.get("waivers") or []
    if not isinstance(given, list) or len(given) > MOST_WAIVERS:
        problems.append((line_of(spec, "waivers"), f"waivers must be a list of at most {MOST_WAIVERS:,}."))
        return
    for number, entry in enumerate(given, start=1):
        try:
            yield entry if isinstance(entry, Waiver) else Waiver.of(entry)
        except RuleError as error:
            problems.append((line_of(entry), f"Waiver {number}: {error}"))


def checked_declarations(spec: Mapping[str, Any], problems: Problems) -> Declared:
    def words(given: object) -> tuple[str, ...]:
        return tuple(Texts().convert(given or []))

    try:
        tags = {str(column): words(given) for column, given in (spec.get("tags") or {}).items()}
        return Declared(words(spec.get("key")), {column: given for column, given in tags.items() if given})
    except (ValueError, AttributeError):
        example = "key is a list of columns, and tags gives each column's, as in {email: [personal]}."
        problems.append((line_of(spec, "tags" if "tags" in spec else "key"), example))
        return Declared()


def checked_rules(entries: list[Any], problems: Problems) -> list[Rule]:
    rules, ids = [], set()
    for number, entry in enumerate(entries, start=1):
        entry = entry.spec() if isinstance(entry, Rule) else entry
        if not isinstance(entry, Mapping):
            problems.append((0, f"Rule {number} must be a mapping, with keys such as category and expression."))
            continue
        name = f"Rule {entry.get('id') or number}"
        try:
            rule, found = Rule.drafted(entry)
        except RuleError as error:
            problems.append((line_of(entry, "kind"), f"{name}: {error}"))
            continue
        problems += [(line_of(entry, problem.field), f"{name}: {problem.message}") for problem in found]
        if rule.id and rule.id.lower() in ids:
            problems.append((line_of(entry, "id"), f"{name}: another rule has this ID. Give each its own."))
        ids.add(rule.id.lower())
        rules.append(rule)
    return rules


def check_syntax(rules: list[Rule]) -> None:
    """For rules that are to be stored. In a check, such a rule breaks only itself."""
    problems: Problems = []
    for number, rule in enumerate(rules, start=1):
        for name, setting in rule.fields().items():
            try:
                if rule.active and isinstance(setting, SparkSql) and (text := getattr(rule, name)).strip():
                    parse(text.replace(EACH, "each_column"))
            except SqlError as error:
                problems.append((0, f"Rule {rule.id or number}, {name}: {error}"))
    report(problems, "")


def report(problems: Problems, file: str) -> None:
    if problems:
        places = (
            (", ".join(filter(None, (file, f"line {line}" if line else ""))), text)
            for line, text in sorted(problems, key=lambda p: p[0])
        )
        raise RuleError("\n".join(f"{place}: {text}" if place else text for place, text in places))


def assign_ids(rules: list[Rule], numbers: Iterable[int] | None = None, taken: Iterable[str] = ()) -> None:
    """Gives R1, R2, ... to the rules that have no ID."""
    used = {name.lower() for name in (*taken, *(rule.id for rule in rules))}
    free = (f"R{number}" for number in numbers or count(1) if f"r{number}" not in used)
    for rule in rules:
        rule.id = rule.id or next(free)
