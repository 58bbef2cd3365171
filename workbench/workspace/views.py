"""Materialized views: a checked table's rows and flags, with the definition that makes them again."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from pyroaring import FrozenBitMap

from workbench.core import specs
from workbench.core.atomic import flush_to_disk
from workbench.core.clock import Clock
from workbench.core.errors import UnverifiedError, WorkspaceError
from workbench.core.storage import ParquetFile
from workbench.core.table import Note
from workbench.core.verification import verifying
from workbench.core.words import listing
from workbench.rules.files import RuleSet, load_rules
from workbench.rules.outcome import Outcome
from workbench.rules.result import NO_RULES, Result
from workbench.rules.rule_csv import rule_sql, write_rule_csv
from workbench.sources.options import ReadOptions
from workbench.sources.read import is_url, source_stamp
from workbench.sources.table import Origin, Table
from workbench.workspace.catalog import Catalog, Entry, entry_for, write_anew
from workbench.workspace.importing import saved_options, source_has_changed
from workbench.workspace.rulebook import Rulebook
from workbench.workspace.store import Transaction

if TYPE_CHECKING:
    from workbench.flows.work import View

Input = dict[str, Any]
"""A workspace `table` and its `version`; or a `source` with its `stamp` and `read` settings; or neither."""


def rule_csv_path(catalog: Catalog, entry: Entry) -> Path:
    return catalog.store.folder / "Data" / "Rules" / str(entry.view["workflow"]) / f"{entry.name}.csv"


def save(rulebook: Rulebook, result: Result, name: str, workflow: str, owner: str, *, replacing: bool) -> Entry:
    catalog = rulebook.catalog
    if not result.complete:
        broken = [f"{o.name} ({o.message.splitlines()[0]})" for o in result.outcomes if not o.ran]
        why = f"Mend or deactivate what could not run: {listing(broken)}" if broken else NO_RULES
        raise WorkspaceError(f"The view was not saved. {why}")
    base = _input(catalog, result.table)
    others = {key: _input(catalog, table) for key, table in result.others.items()}
    own = rulebook.applying(base["table"]) if "table" in base and catalog.find(base["table"]) else None
    used = _used(result)
    made: dict[str, Any] = {"workflow": workflow, "base": base, "others": others}
    made["follows_table"] = own is not None and logic_of(own) == logic_of(used)
    made["logic"] = logic_of(used)
    sql = {rule.id: rule_sql(rule, result.table, result.declared) for rule in result.rules}

    def check(current: Entry | None) -> None:
        _check_place(catalog, current, name, made, replacing=replacing)

    catalog.check_changeable(name)
    check(catalog.whole.find(name))
    staging = _staged(catalog, name, result, partial(write_anew, result.here().with_flags()), made, sql, owner, check)
    with staging as publish, catalog.store.transaction() as transaction:
        return publish(transaction)


def staged_by_flow(
    rulebook: Rulebook, view: View, read: list[Table], workflow: str, flow: dict[str, Any]
) -> AbstractContextManager[Callable[[Transaction], Entry]]:
    """`flow` says how to run the workflow again. `read` is all that it has read."""
    catalog = rulebook.catalog
    base, *rest = (_input(catalog, table) for table in read)
    others = {f"{number}": given for number, given in enumerate(rest)}
    made = {"workflow": workflow, "base": base, "others": others, "follows_table": False, "flow": flow}

    def check(current: Entry | None) -> None:
        check_owner(current, workflow)
        _check_place(catalog, current, view.name, made, replacing=True)

    def write(path: Path) -> Table:
        with verifying(view.facts, view.checking) as facts:
            stored = write_anew(view.table, path, view.checking)
        facts.written, facts.data_written = stored.rows, path.stat().st_size
        return stored

    return _staged(catalog, view.name, view.result, write, made, view.sql, rulebook.user, check)


@contextmanager
def _staged(
    catalog: Catalog,
    name: str,
    result: Result,
    write: Callable[[Path], Table],
    made: dict[str, Any],
    sql: Mapping[str, str],
    owner: str,
    check: Callable[[Entry | None], None],
) -> Iterator[Callable[[Transaction], Entry]]:
    """Writes and verifies the rows, and gives what publishes them. They are removed unless the block does that."""
    rules = [rule.copy(owner=rule.owner or owner) for rule in result.rules]
    mark = catalog.limits().mark * any(map(catalog.is_limited, _tables_in(made)))
    waivers = () if mark else result.given_waivers  # they quote rows that whoever is limited may not see
    view: dict[str, Any] = (
        made | {"made_as": mark} | record_of(replace(result, rules=tuple(rules), given_waivers=waivers))
    )

    def publish(transaction: Transaction) -> Entry:
        check(current := catalog.whole.find(name, transaction))
        entry = entry_for(current.name if current else name, stored, connection="", view=view)
        target, table = rule_csv_path(catalog, entry), made["base"]["name"]
        write_rule_csv(transaction.staging(target), rules, dict(sql), table, entry.name, datetime.now(UTC))
        # How the table was read is only a record: the rules may go onto a table that is read differently.
        about = {"name": entry.name, "table": table, "read": result.table.origin.options.spec(), "sql": dict(sql)}
        kept = view["rules"] | {"view": about}
        transaction.staging(target.with_suffix(".yaml")).write_text(specs.dumps(kept), encoding="utf-8")
        catalog.publish(transaction, entry)
        return entry

    with catalog.new_file(".parquet") as path, catalog.new_file(".flags") as flags_path:
        notes = [note for note in result.notes if note.message != NO_RULES and note.kind != "limited"]
        notes += [Note("limited", f"{owner} saved it, with the row filters and masks of their role.")] * bool(mark)
        stored, view["flags"] = replace(write(path), notes=tuple(notes)), flags_path.name
        if stored.rows != result.table.rows:
            raise UnverifiedError
        _write_flags(flags_path, [outcome.failing for outcome in result.outcomes])
        stored = replace(
            stored,
            origin=Origin(
                found={k: v for k, v in stored.origin.found.items() if k != "limited"}, inputs=result.sources
            ),
        )
        yield publish


def _inputs(view: Mapping[str, Any]) -> list[Input]:
    return [view["base"], *view["others"].values()]


def _tables_in(view: Mapping[str, Any]) -> list[str]:
    return [given["table"] for given in _inputs(view) if "table" in given]


def _input(catalog: Catalog, table: Table) -> Input:
    storage, origin = table.storage, table.origin
    if "limited" in origin.found:
        return {"name": table.name, "table": table.name, "version": origin.found["limited"], "read": {}}
    if (
        isinstance(storage, ParquetFile)
        and storage.path.parent == catalog.folder
        and (entry := catalog.find(table.name))
    ):
        # A rules file can have the stored cells read in a way of its own.
        own_way = storage.path.name == entry.file and origin.options != saved_options(entry)
        version, read = (entry.version, origin.options.spec()) if own_way else (table.version, {})
        return {"name": table.name, "table": table.name, "version": version, "read": read}
    if origin.source:
        return {
            "name": f"files.{table.name}",
            "source": origin.source,
            "address": origin.found.get("address"),
            "stamp": origin.stamp,
            "read": origin.options.spec(),
        }
    return {"name": f"memory.{table.name}"}


def _made_from(catalog: Catalog, view: Mapping[str, Any]) -> Iterator[str]:
    """The workspace's tables that it comes from, at any remove."""
    for name in _tables_in(view):
        yield name.lower()
        if (entry := catalog.find(name)) and entry.view:
            yield from _made_from(catalog, entry.view)


def dependents(catalog: Catalog, name: str) -> list[str]:
    return [entry.name for entry in catalog.entries() if entry.view and name.lower() in _made_from(catalog, entry.view)]


def logic_of(given: RuleSet) -> str:
    rules = [rule.spec() | {"owner": "", "also_on": ""} for rule in given.rules]
    logic = replace(given, rules=[], read=ReadOptions(), timezone=given.timezone or "UTC").spec() | {"rules": rules}
    return hashlib.sha256(json.dumps(logic, sort_keys=True).encode()).hexdigest()


def workflow_stamp(path: Path | None) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path and path.is_file() else ""


def check_owner(current: Entry | None, workflow: str) -> None:
    """A workflow replaces only its own views."""
    if current and (owner := current.view.get("workflow", "")).lower() != workflow.lower():
        what = f"a view of the workflow {owner}" if owner else "an imported table"
        raise WorkspaceError(f"{current.name} is {what}, which this one cannot replace. Choose another name.")


def _check_place(
    catalog: Catalog, current: Entry | None, name: str, made: Mapping[str, Any], *, replacing: bool
) -> None:
    if name.lower() in _made_from(catalog, made):
        raise WorkspaceError(f"{name} is one of the tables that the view is made from. Choose another name.")
    if current and not current.view:
        raise WorkspaceError(f"{current.name} is an imported table, which a view never replaces. Choose another name.")
    if current and not replacing and current.view["base"]["name"].lower() != made["base"]["name"].lower():
        raise WorkspaceError(
            f"{current.name} is already a view of {current.view['base']['name']}. Choose another name, or remove it."
        )


def _write_flags(path: Path, failing: list[FrozenBitMap]) -> None:
    data = pa.table({"failing": pa.array([rows.serialize() for rows in failing], pa.binary())})
    with path.open("wb") as file, pa.ipc.new_file(file, data.schema) as writer:
        writer.write_table(data)
    flush_to_disk(path)
    if _read_flags(path) != failing:
        raise UnverifiedError


def _read_flags(path: Path) -> list[FrozenBitMap]:
    return [FrozenBitMap.deserialize(data) for data in pa.ipc.open_file(path.read_bytes()).read_all()[0].to_pylist()]


def saved_result(catalog: Catalog, entry: Entry) -> Result:
    """The result as it was when the view was saved, without running anything."""
    table, view = catalog.table(entry), entry.view
    return restored(
        _without_flags(table) if view["outcomes"] else table, view, _read_flags(catalog.folder / view["flags"])
    )


def _used(result: Result) -> RuleSet:
    return RuleSet(list(result.rules), ReadOptions(), result.clock.timezone, result.declared, result.given_waivers)


def record_of(result: Result) -> dict[str, Any]:
    outcomes = [outcome.record() for outcome in result.outcomes]
    return {"rules": _used(result).spec(), "checked_at": result.clock.now.isoformat(), "outcomes": outcomes}


def restored(table: Table, view: Mapping[str, Any], flags: list[FrozenBitMap]) -> Result:
    """From its `record_of`, and each outcome's failing rows."""
    used = load_rules(view["rules"])
    by_id = {rule.id: rule for rule in used.rules}
    names = {name: name for name in table.names} | {name.removesuffix("_Previous"): name for name in table.names}
    outcomes = tuple(
        Outcome.restored(spec, by_id[spec["id"]], failing, tuple(names[name] for name in spec["columns"]))
        for spec, failing in zip(view["outcomes"], flags, strict=True)
    )
    clock = Clock(used.timezone, datetime.fromisoformat(view["checked_at"]))
    return Result(table, tuple(used.rules), outcomes, clock, declared=used.declared)


@lru_cache(maxsize=16)
def _without_flags(table: Table) -> Table:
    return replace(table, columns=table.columns[2:])


def stale_reasons(rulebook: Rulebook, entry: Entry) -> Iterator[str]:
    catalog, view = rulebook.catalog.whole, entry.view
    for given in _inputs(view):
        if "table" in given:
            now = catalog.find(given["table"])
            if now is None:
                yield f"{given['table']} has been removed"
            elif now.version != given["version"]:
                yield f"{now.name} has changed"
            elif source_has_changed(now):
                yield f"the source of {now.name} has changed"
            elif now.view and any(stale_reasons(rulebook, now)):
                yield f"{now.name} is stale"
        elif "source" in given and not is_url(given["source"]) and source_stamp(given["source"]) != given["stamp"]:
            yield f"{Path(given['source']).name} has changed"
    flow = view.get("flow", {})
    used = (
        {view["base"]["table"]: view.get("logic") or logic_of(load_rules(view["rules"]))}
        if view["follows_table"]
        else {}
    )
    for table, logic in (used | flow.get("rules", {})).items():
        if rulebook.catalog.find(table) and logic_of(rulebook.applying(table)) != logic:
            yield f"the rules of {table} have changed"
    if flow.get("file") and workflow_stamp(catalog.store.folder / "Workflows" / flow["file"]) != flow["text"]:
        yield f"the workflow {view['workflow']} has changed"


def reopened(given: Input) -> tuple[str, ReadOptions]:
    """What to read in order to refresh: a workspace table's name or a source, and its settings."""
    if "table" not in given and "source" not in given:
        raise WorkspaceError(
            "The view was saved from a data frame, which it cannot read again. Save it again from Python."
        )
    return given.get("table") or given["source"], ReadOptions.of(given["read"])
