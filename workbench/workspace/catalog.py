"""The workspace's tables: immutable Parquet versions, and an entry that says which is current."""

from __future__ import annotations

import filecmp
import json
import shutil
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

from workbench.connections.registry import FILES, Connections, Place
from workbench.core import types
from workbench.core.atomic import flush_to_disk, writing
from workbench.core.errors import (
    AccessError,
    NotFoundError,
    UnverifiedError,
    WorkbenchError,
    WorkspaceError,
    suggestion,
)
from workbench.core.storage import InMemory, ParquetFile, stamp_of
from workbench.core.table import Column, Note, rebuilt
from workbench.core.verification import VERIFYING, Checking
from workbench.engines import duck, spool
from workbench.sources.options import ReadOptions
from workbench.sources.table import Origin, Table
from workbench.workspace.access import policies
from workbench.workspace.access.limits import OPEN, Limits
from workbench.workspace.access.policies import Policy
from workbench.workspace.access.reach import Reach
from workbench.workspace.store import EDITOR, OWNER, Store, Transaction

T = TypeVar("T")
KEPT_VERSIONS = 30
"""Of each table, for their profiles. The rows of those that were replaced go much sooner."""
# Shared by every page and notebook cell of the process, so that they also share what was worked out on a table.
_loaded: OrderedDict[tuple[Path, str], Table] = OrderedDict()
_lock = threading.Lock()


@dataclass(frozen=True)
class Entry:
    name: str
    version: str
    rows: int
    stored_at: str
    file: str
    width: int
    columns: list[dict[str, Any]]
    notes: list[dict[str, Any]]
    line_at: int | None
    origin: dict[str, Any]
    connection: str = FILES
    view: dict[str, Any] = field(default_factory=dict)
    """The definition and the result, for a materialized view."""

    @property
    def source(self) -> str:
        return str(self.origin["source"])

    @property
    def connection_name(self) -> str:
        """A view has no connection, and is listed with the files."""
        return self.connection or FILES

    @property
    def as_read(self) -> Entry:
        """The table as its source has it, without any corrections."""
        return Entry(**self.origin["as_read"]) if "as_read" in self.origin else self

    @property
    def files(self) -> list[str]:
        return [self.file, *filter(None, [self.as_read.file, self.view.get("flags"), self.origin.get("upload")])]


def _remembered(key: tuple[Path, str], make: Callable[[], Table]) -> Table:
    made = _loaded.get(key) or make()
    with _lock:
        _loaded[key] = table = _loaded.pop(key, made)
        while len(_loaded) > 64:
            _loaded.popitem(last=False)
    return table


class Catalog:
    """Every table is had from here, so this is where a role's row filters and masks are applied."""

    def __init__(self, store: Store) -> None:
        self.store, self.folder = store, store.folder / "Tables"
        is_owner = not store.account and store.role == OWNER
        self.whole: Catalog = self if is_owner else Catalog(store.as_seen_by(OWNER))
        """The same with no limits, for work that is done on a user's behalf and never shown."""
        self.reach = None if is_owner else Reach(store, self.limits)
        self.connections = Connections(store.folder, self.reach)

    def limits(self) -> Limits:
        return Limits(policies.of_role(self.store.folder, self.store.role), self.whole.find)

    def _seen(self, entries: Iterable[Entry]) -> list[Entry]:
        if self.whole is self or not (limits := self.limits()):
            return list(entries)
        found = ((entry, limits.on(entry)) for entry in entries)
        return [self._limited(entry, policy) if policy else entry for entry, policy in found if policy is not None]

    def _limited(self, entry: Entry, policy: Policy) -> Entry:
        """Its notes, its results and its source may all tell of what is left out."""
        rows = 0
        with suppress(WorkbenchError):
            rows = len(policy.visible(self.whole.table(entry))) if policy.rows else entry.rows
        origin = {"source": "", "stamp": "", "options": {}, "found": {"limited": entry.version}, "inputs": []}
        version, view = f"{entry.version}-{policies.digest(policy)}", entry.view and entry.view | {"outcomes": []}
        return replace(entry, version=version, rows=rows, file="", notes=[], origin=origin, view=view)

    def entries(self) -> list[Entry]:
        return self._seen(
            Entry(**json.loads(text)) for (text,) in self.store.rows("SELECT entry FROM tables ORDER BY key")
        )

    def find(self, name: str, within: Transaction | None = None) -> Entry | None:
        query, key = "SELECT entry FROM tables WHERE key = ?", name.strip().lower().encode(errors="replace").decode()
        found = within.execute(query, [key]).fetchall() if within else self.store.rows(query, key)
        return next(iter(self._seen(Entry(**json.loads(text)) for (text,) in found)), None)

    def entry(self, name: str, within: Transaction | None = None) -> Entry:
        if found := self.find(name, within):
            return found
        if self.whole.find(name, within):
            raise AccessError(
                f"{name} is made from a table that is limited for your role. An admin can open it to you."
            )
        hint = suggestion(name, self.names(), listed="Its tables are") or " Add one with workbench import."
        raise NotFoundError(f"The workspace{f' {self.store.folder}' * (self.whole is self)} has no table {name}.{hint}")

    def names(self) -> list[str]:
        if self.whole is not self and self.limits():
            return [entry.name for entry in self.entries()]
        return [name for (name,) in self.store.rows("SELECT entry ->> 'name' FROM tables ORDER BY key")]

    def is_limited(self, name: str) -> bool:
        return self.whole is not self and self.limits().on_name(name) != OPEN

    def check_changeable(self, name: str) -> None:
        """Nobody changes what they cannot see whole, or saves limited rows over a view that has them all."""
        self.store.needs(EDITOR)
        if self.is_limited(name):
            raise AccessError(
                f"{name} is limited for your role, so it takes an admin to change it or to see its corrections."
            )

    def table(self, entry: Entry) -> Table:
        if self.is_limited(entry.name):
            return self._limited_table(entry.name)
        if "limited" in entry.origin["found"]:  # the limit has been lifted since
            entry = self.entry(entry.name)
        return _remembered((self.folder / entry.file, entry.version), partial(self._stored, entry))

    def _stored(self, entry: Entry) -> Table:
        if not (self.folder / entry.file).is_file():
            raise WorkspaceError(
                f"The stored rows of {entry.name} are missing ({self.folder / entry.file}). Import it again."
            )
        return self.described(entry)

    def _limited_table(self, name: str) -> Table:
        self.entry(name)
        entry = self.whole.entry(name)
        policy, table = self.limits().on(entry) or OPEN, self.whole.table(entry)

        def made() -> Table:
            is_flagged = entry.view.get("outcomes") and "flow" not in entry.view  # by rules that saw everything
            own = replace(table, columns=table.columns[2:]) if is_flagged else table
            return policy.safely_applied(own, self.store.rows("SELECT value FROM salt")[0][0])

        return _remembered((self.folder, f"{entry.version}-{policies.digest(policy)}"), made)

    def described(self, entry: Entry) -> Table:
        """The table, whether or not its rows are still there."""
        path, origin = self.folder / entry.file, entry.origin
        return Table(
            entry.name,
            tuple(map(Column.restored, entry.columns)),
            ParquetFile(path, entry.width, stamp_of(path) or "gone"),
            entry.rows,
            tuple(rebuilt(Note, note) for note in entry.notes),
            entry.version,
            Origin(
                origin["source"],
                origin["stamp"],
                ReadOptions.of(origin["options"]),
                origin["found"],
                tuple(origin["inputs"]),
                place if isinstance(place := self.whole.connections.place(origin["source"]), Place) else None,
            ),
            entry.line_at,
        )

    @contextmanager
    def new_file(self, suffix: str) -> Iterator[Path]:
        """A place for a version's data, which is removed unless the block publishes it."""
        with self.store.claim() as claim, writing(self.folder):
            self.folder.mkdir(exist_ok=True)
            path = self.folder / f"{claim.id}.dq{suffix}"
            try:
                yield path
            finally:
                if path.exists() and not self.store.rows("SELECT 1 FROM files WHERE name = ?", path.name):
                    path.unlink()

    def publish(self, transaction: Transaction, entry: Entry) -> None:
        self.check_changeable(entry.name)
        key, text = entry.name.lower(), json.dumps(asdict(entry))
        transaction.execute("INSERT OR REPLACE INTO tables VALUES (?, ?, ?)", [key, entry.version, text])
        transaction.execute("INSERT OR IGNORE INTO versions VALUES (?, ?, ?, NULL)", [entry.version, key, text])
        recent = "SELECT rowid FROM versions WHERE key = ?1 ORDER BY rowid DESC LIMIT ?2"
        transaction.execute(f"DELETE FROM versions WHERE key = ?1 AND rowid NOT IN ({recent})", [key, KEPT_VERSIONS])
        transaction.use_files(key, entry.files)

    def withdraw(self, transaction: Transaction, name: str) -> None:
        self.check_changeable(name)
        own = "?1 IN (key, substr(key, 1, instr(key, '@') - 1))"  # with the history of each limited role
        transaction.execute(f"DELETE FROM results WHERE series IN (SELECT id FROM series WHERE {own})", [name.lower()])
        for table in (
            "tables",
            "versions",
            "corrections",
            "check_runs",
            "series",
            "days",
            "measures",
            "kept",
            "samples",
            "reads",
            "incidents",
            "violations",
        ):
            transaction.execute(f"DELETE FROM {table} WHERE {own}", [name.lower()])
        transaction.use_files(name.lower(), [])


def write_table(table: Table, path: Path) -> Table:
    """The same table, stored at `path`."""
    storage = table.storage
    if (
        isinstance(storage, ParquetFile) and storage.path.parent == duck.scratch_folder()
    ):  # verified when it was spilled
        shutil.copyfile(storage.path, path)
        flush_to_disk(path)
        if not filecmp.cmp(storage.path, path, shallow=False):
            raise UnverifiedError
        return replace(table, storage=ParquetFile(path, storage.width, stamp_of(path)))
    if isinstance(storage, InMemory) and table.line_at is not None:  # all text, so it need not pass through DuckDB
        starts = range(0, max(table.rows, 1), duck.BATCH_ROWS)
        stored, _ = spool.write_parquet(
            (storage.data.drop_columns("r").slice(n, duck.BATCH_ROWS) for n in starts), path
        )
        flush_to_disk(path)
        return replace(table, storage=stored)
    return write_anew(table, path)


def write_anew(table: Table, path: Path, checking: Checking = VERIFYING) -> Table:
    stored = spool.write_stored(table.here().storage, table.rows, path, checking)
    flush_to_disk(path)
    return replace(table, storage=stored)


def entry_for(name: str, table: Table, **more: Any) -> Entry:
    """`table` must be stored in the workspace already."""
    storage, origin = table.storage, table.origin
    assert isinstance(storage, ParquetFile)
    entry = Entry(
        name,
        uuid4().hex,
        table.rows,
        datetime.now(UTC).isoformat(timespec="seconds"),
        storage.path.name,
        storage.width,
        [asdict(replace(c, type=types.STRING) if c.type.is_interval else c) for c in table.columns],  # as it is stored
        [note.spec() for note in table.notes],
        table.line_at,
        {
            "source": origin.source,
            "stamp": origin.stamp,
            "options": origin.options.spec(),
            "found": origin.found,
            "inputs": origin.inputs,
        },
        origin.place.name if origin.place else FILES,
    )
    return replace(entry, **more)
