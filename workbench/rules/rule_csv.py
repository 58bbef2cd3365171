"""The rule CSV that goes with a materialized view. Incorta writes the same columns."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import pyarrow as pa

from workbench.core import specs
from workbench.core.errors import RuleError, SqlError
from workbench.core.specs import Spec
from workbench.core.table import TableData
from workbench.core.words import listing
from workbench.rules.as_sql import conditions
from workbench.rules.files import Known, Problems, RuleSet, checked_rules, from_spec, report
from workbench.rules.rule import Declared, Rule
from workbench.sources.grid import text_column
from workbench.sources.read import read
from workbench.sparksql.parse import columns_in
from workbench.sparksql.rewrite import (
    bracketed,
    filter_aggregates,
    fold_where,
    level_of,
    narrowed,
    unfold_where,
    without_qualifier,
)
from workbench.targets.delimited import unguarded, write_csv

COLUMNS = (
    "Rule_ID", "Schema_Name", "Table_Name", "Rule_SQL_Expression", "Rule_Description", "Rule_Category", "Rule_Owner",
    "Is_Active_Flag", "Output_Table", "Timestamp",
)  # fmt: skip
_FIELDS = {
    "Rule_ID": "id",
    "Rule_Description": "description",
    "Rule_Category": "category",
    "Rule_Owner": "owner",
    "Is_Active_Flag": "active",
}


def rule_sql(rule: Rule, table: TableData, declared: Declared | None = None) -> str:
    """The one piece of Spark SQL that a rule stands for, over all of its targets and with `where` folded in."""
    try:
        whole = conditions(rule, table, declared or Declared())
        if rule.level == "query":
            return narrowed(whole, rule.where, table.name)
        return filter_aggregates(whole, rule.where) if rule.level == "table" else fold_where(whole, rule.where)
    except (RuleError, SqlError):  # an inactive rule may be broken, and is listed all the same
        return str(getattr(rule, "expression", "NULL"))


def write_rule_csv(
    path: Path, rules: Iterable[Rule], sql: Mapping[str, str], base: str, view: str, saved: datetime
) -> None:
    schema, _, name = base.partition(".")
    rows = [
        (
            rule.id,
            schema,
            name,
            sql[rule.id],
            rule.wording,
            rule.category,
            rule.owner,
            str(rule.active).lower(),
            view,
            saved.isoformat(timespec="seconds"),
        )
        for rule in rules
    ]
    data = pa.Table.from_arrays(
        [text_column(cells) for cells in (zip(*rows, strict=True) if rows else [()] * len(COLUMNS))], COLUMNS
    )
    write_csv(read(data), path)


def read_rule_csv(path: Path, table: str = "", *, bad_rows: bool = False, known: Known | None = None) -> RuleSet:
    """`table` picks that table's rules from a file that lists several.

    What the CSV cannot hold comes from the YAML beside it or else, for rules whose SQL is unchanged, from `known`.
    """
    rows = _rows(path)
    rows = _for_table(rows, table, path) if table else rows
    beside = _beside(path)
    saved, written = beside or (known() if known else (RuleSet(), {}))
    entries = []
    for row in rows:
        sql, entry = row.get("Rule_SQL_Expression", ""), Spec(row.line)
        kept = next((rule for rule in saved.rules if rule.id == row.get("Rule_ID")), None)
        if kept and written.get(kept.id) == sql and not bad_rows:
            entry.update(kept.spec())
        else:
            inherited = kept.spec() if kept and beside else {}
            entry.update({key: inherited[key] for key in inherited if key in Rule.fields() and key != "where"})
            entry.update(_as_expression(sql, row, bad_rows))
        entry.update({key: row[column] for column, key in _FIELDS.items() if column in row})
        if kept and not kept.description and entry.get("description") == kept.wording:
            del entry["description"]
        entry |= {"id": entry["id"].strip()} if "id" in entry else {}
        entries.append(entry)
    problems: Problems = []
    rules = checked_rules(entries, problems)
    report(problems, path.name)
    return replace(saved, rules=rules) if beside else RuleSet(rules)


def _rows(path: Path) -> list[Spec]:
    table = read(path)
    found = {re.sub(r"\W", "_", name).lower(): name for name in table.names}
    if missing := [name for name in ("Rule_SQL_Expression", "Rule_Category") if name.lower() not in found]:
        raise RuleError(f"{path.name} is not a rule CSV: it has no column {listing(missing, 'or')}.")
    for note in table.notes:
        if note.damage:
            raise RuleError(f"{path.name}: {note.message} Mend the file, so that no rule is misread.")
    rows = []
    for line, cells in zip(table.lines(), table.as_typed().to_pylist(), strict=True):
        rows.append(row := Spec(line))
        row.update({name: unguarded(text) for name in COLUMNS if (text := cells.get(found.get(name.lower(), "")))})
    return rows


def _for_table(rows: list[Spec], table: str, path: Path) -> list[Spec]:
    def base(row: Spec) -> str:
        return f"{row.get('Schema_Name', '')}.{row.get('Table_Name', '')}".lower()

    tables = list(dict.fromkeys(map(base, rows)))
    wanted = [name for name in tables if name == table.lower()] or [
        name for name in tables if name.rpartition(".")[2] == table.lower().rpartition(".")[2]
    ]
    if len(tables) > 1 and len(wanted) != 1:
        raise RuleError(f"{path.name} holds the rules of {listing(tables)}. Use it on a table of one of those names.")
    return [row for row in rows if len(tables) == 1 or base(row) in wanted]


def _beside(path: Path) -> tuple[RuleSet, dict[str, str]] | None:
    """The saved rules, and the SQL that was written to the CSV for each, which shows whether it was edited since."""
    companion = path.with_suffix(".yaml")
    spec = specs.load(companion) if companion.is_file() else None
    if not isinstance(spec, dict) or not isinstance(spec.get("view"), dict):
        return None
    return from_spec(spec, companion.name), spec["view"].get("sql") or {}


def _as_expression(sql: str, row: Spec, bad_rows: bool) -> dict[str, Any]:
    try:
        sql = without_qualifier(sql, row.get("Schema_Name", ""), row.get("Table_Name", ""))
        if (level := level_of(sql)) == "query":
            return {"kind": "query", "query": sql}
        if level == "table":
            return {"kind": "aggregate", "expression": f"NOT {bracketed(sql)}" if bad_rows else sql}
        expression, where = (f"NOT {bracketed(sql)}", "") if bad_rows else unfold_where(sql)
        return {"expression": expression, "where": where, "columns": columns_in(expression)[:1]}
    except SqlError:  # kept as it is, and reported as the one rule that cannot run
        return {"expression": f"NOT {bracketed(sql)}" if bad_rows and sql else sql}
