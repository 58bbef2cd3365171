"""Each table version's profile, kept so that it is measured once and outlasts the version's rows."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING

from workbench.core.errors import WorkspaceError
from workbench.core.words import counted, listing
from workbench.sources.table import Table
from workbench.workspace.catalog import Catalog, Entry
from workbench.workspace.store import VIEWER

if TYPE_CHECKING:
    from workbench.profiling.profile import Profile


@dataclass(frozen=True)
class Version:
    id: str
    stored_at: str
    rows: int

    def __str__(self) -> str:
        return f"{self.stored_at[:19].replace('T', ' ')} UTC, {counted(self.rows, 'row')}"


def _entries(catalog: Catalog, name: str) -> list[Entry]:
    if catalog.is_limited(name):  # earlier versions were profiled whole
        return []
    query = "SELECT entry, profile IS NOT NULL FROM versions WHERE key = ? ORDER BY rowid DESC"
    found = (
        (Entry(**json.loads(text)), kept) for text, kept in catalog.store.rows(query, catalog.entry(name).name.lower())
    )
    return [entry for entry, kept in found if kept or (catalog.folder / entry.file).is_file()]


def versions(catalog: Catalog, name: str) -> list[Version]:
    return [
        Version(entry.version[:8], entry.origin.get("changed_at", entry.stored_at), entry.rows)
        for entry in _entries(catalog, name)
    ]


def of_version(catalog: Catalog, name: str, version: str) -> Profile:
    entries = _entries(catalog, name)
    wanted = entries[1:2] if version == "previous" else [entry for entry in entries if entry.version[:8] == version]
    if not wanted:
        known = [f"{found.id} ({found})" for found in versions(catalog, name)[1:]]
        raise WorkspaceError(
            f"{name} has no version {version}. "
            + (f"Its earlier ones are {listing(known)}." if known else "It has no earlier one.")
        )
    return of_table(catalog, catalog.described(wanted[0]))


def recall(catalog: Catalog, table: Table) -> bool:
    """Takes up the table's kept profile, if there is one."""
    from workbench.profiling.facts import ColumnProfile, TableProfile
    from workbench.profiling.profile import restore, so_far

    for (text,) in catalog.store.rows(
        "SELECT profile FROM versions WHERE version = ? AND profile NOT NULL", table.version
    ):
        spec = json.loads(text)
        if so_far(table).whole is None:
            restore(table, list(map(ColumnProfile.of, spec["columns"])), TableProfile.of(spec))
        return bool(len(spec["columns"]) >= len(table.columns))  # a view is also profiled without its flags
    return False


def of_table(catalog: Catalog, table: Table, *, brief: bool = False) -> Profile:
    """Any table will do. Only a version's profile is kept."""
    from workbench.profiling.profile import profile

    kept, found = recall(catalog, table), profile(table, brief=brief)
    if found.whole and not kept and catalog.store.rows("SELECT 1 FROM versions WHERE version = ?", table.version):
        text = json.dumps(found.whole.spec() | {"columns": [column.spec() for column in found]})
        with catalog.store.transaction(VIEWER) as transaction:
            transaction.execute("UPDATE versions SET profile = ? WHERE version = ?", [text, table.version])
    return found
