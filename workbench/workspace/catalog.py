"""The workspace's tables: immutable Parquet versions, and an entry that says which is current."""

from __future__ import annotations

import filecmp
import json
import shutil
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

from workbench.connections.registry import FILES, Connections, Place
from workbench.core import types
from workbench.core.atomic import flush_to_disk, writing
from workbench.core.errors import UnverifiedError, WorkspaceError, suggestion
from workbench.core.readings import Reading
from workbench.core.storage import InMemory, ParquetFile, stamp_of
from workbench.core.table import Column, Note
from workbench.core.types import Type
from workbench.core.verification import VERIFYING, Checking
from workbench.engines import duck, spool
from workbench.sources.options import ReadOptions
from workbench.sources.table import Origin, Table
from workbench.workspace.store import Store, Transaction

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
    def as_read(self) -> Entry:
        """The table as its source has it, without any corrections."""
        return Entry(**self.origin["as_read"]) if "as_read" in self.origin else self

    @property
    def files(self) -> list[str]:
        return [self.file, *filter(None, [self.as_read.file, self.view.get("flags"), self.origin.get("upload")])]


class Catalog:
    def __init__(self, store: Store) -> None:
        self.store, self.folder = store, store.folder / "Tables"
        self.connections = Connections(store.folder)

    def entries(self) -> list[Entry]:
        return [Entry(**json.loads(entry)) for (entry,) in self.store.rows("SELECT entry FROM tables ORDER BY key")]

    def find(self, name: str, within: Transaction | None = None) -> Entry | None:
        query, key = "SELECT entry FROM tables WHERE key = ?", name.strip().lower().encode(errors="replace").decode()
        found = within.execute(query, [key]).fetchall() if within else self.store.rows(query, key)
        return Entry(**json.loads(found[0][0])) if found else None

    def entry(self, name: str, within: Transaction | None = None) -> Entry:
        if found := self.find(name, within):
            return found
        hint = suggestion(name, self.names(), listed="Its tables are") or " Add one with workbench import."
        raise WorkspaceError(f"The workspace {self.store.folder} has no table {name}.{hint}")

    def names(self) -> list[str]:
        return [name for (name,) in self.store.rows("SELECT entry ->> 'name' FROM tables ORDER BY key")]

    def table(self, entry: Entry) -> Table:
        with _lock:
            key = (self.folder / entry.file, entry.version)
            if key not in _loaded and not key[0].is_file():
                raise WorkspaceError(f"The stored rows of {entry.name} are missing ({key[0]}). Import it again.")
            _loaded[key] = table = _loaded.pop(key) if key in _loaded else self.described(entry)
            while len(_loaded) > 64:
                _loaded.popitem(last=False)
        return table

    def described(self, entry: Entry) -> Table:
        """The table, whether or not its rows are still there."""
        path, origin = self.folder / entry.file, entry.origin
        return Table(
            entry.name,
            tuple(map(_column, entry.columns)),
            ParquetFile(path, entry.width, stamp_of(path) or "gone"),
            entry.rows,
            tuple(_rebuilt(Note, note) for note in entry.notes),
            entry.version,
            Origin(
                origin["source"],
                origin["stamp"],
                ReadOptions.of(origin["options"]),
                origin["found"],
                tuple(origin["inputs"]),
                place if isinstance(place := self.connections.place(origin["source"]), Place) else None,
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
        key, text = entry.name.lower(), json.dumps(asdict(entry))
        transaction.execute("INSERT OR REPLACE INTO tables VALUES (?, ?, ?)", [key, entry.version, text])
        transaction.execute("INSERT OR IGNORE INTO versions VALUES (?, ?, ?, NULL)", [entry.version, key, text])
        recent = "SELECT rowid FROM versions WHERE key = ?1 ORDER BY rowid DESC LIMIT ?2"
        transaction.execute(f"DELETE FROM versions WHERE key = ?1 AND rowid NOT IN ({recent})", [key, KEPT_VERSIONS])
        transaction.use_files(key, entry.files)

    def withdraw(self, transaction: Transaction, name: str) -> None:
        transaction.execute("DELETE FROM results WHERE series IN (SELECT id FROM series WHERE key = ?)", [name.lower()])
        for table in (
            "tables",
            "versions",
            "corrections",
            "check_runs",
            "series",
            "days",
            "measures",
            "kept",
            "incidents",
        ):
            transaction.execute(f"DELETE FROM {table} WHERE key = ?", [name.lower()])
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
        return write_pieces(
            (table.holding(storage.data.drop_columns("r").slice(n, duck.BATCH_ROWS)) for n in starts), path
        )
    return write_pieces(table.pieces("Storing"), path)


def write_pieces(pieces: Iterable[Table], path: Path, checking: Checking = VERIFYING) -> Table:
    last: list[Table] = []

    def stored() -> Iterator[Any]:
        for piece in pieces:
            assert isinstance(piece.storage, InMemory)
            last[:] = [piece]
            yield piece.storage.data.drop_columns("r")

    storage, rows = spool.write_parquet(stored(), path, checking)
    flush_to_disk(path)
    return replace(last[0], storage=storage, rows=rows)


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


def _column(spec: dict[str, Any]) -> Column:
    reading = spec["reading"] and _rebuilt(Reading, spec["reading"])
    return replace(_rebuilt(Column, spec), type=_type(spec["type"]), reading=reading)


def _type(spec: dict[str, Any]) -> Type:
    return replace(_rebuilt(Type, spec), items=tuple(map(_type, spec["items"])))


def _rebuilt(kind: Callable[..., T], spec: dict[str, Any]) -> T:
    """A frozen dataclass from its JSON, which has lists where it had tuples."""
    return kind(**{key: tuple(value) if isinstance(value, list) else value for key, value in spec.items()})
