"""Brings data into the workspace, and keeps it in step with its source."""

import filecmp
import json
import re
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from workbench.connections.registry import FILES, Place
from workbench.core.atomic import flush_to_disk
from workbench.core.errors import ConflictError, ReadError, WorkspaceError
from workbench.core.storage import ParquetFile
from workbench.core.table import Note
from workbench.core.words import listing
from workbench.sources.grid import EXTRA
from workbench.sources.options import ReadOptions
from workbench.sources.propose import settle
from workbench.sources.read import is_url, read_cells, read_with, readings_of, source_stamp
from workbench.sources.table import Table
from workbench.workspace import corrections
from workbench.workspace.catalog import Catalog, Entry, entry_for, write_table


def saved_options(last: Entry | None) -> ReadOptions:
    return ReadOptions.of(last.origin["options"] if last else None)


def settled(catalog: Catalog, cells: Table, options: ReadOptions, last: Entry | None) -> Table:
    """Read with the readings that the table had last time, and with a note on how its layout has changed."""
    if last is None or last.view:
        return settle(cells, options)
    before = catalog.table(last)
    table = settle(cells, options, readings_of(before))
    return replace(table, notes=(*table.notes, *_layout_notes(before, table)))


def bring(catalog: Catalog, name: str, source: Any, options: ReadOptions, *, over: Entry | None = None) -> Table:
    """Reads a source and publishes it. Its cells are stored while their readings are worked out."""
    source = catalog.connections.place(source)
    check_connection(catalog.find(name), source.name if isinstance(source, Place) else FILES)
    cells = read_cells(source, options)
    return store(catalog, name, cells, over=over, finish=partial(settled, catalog, cells, options, catalog.find(name)))


def check_connection(current: Entry | None, connection: str) -> None:
    if current and current.view:
        raise WorkspaceError(f"{current.name} is a materialized view. Import under another name, or remove it.")
    if current and current.connection != connection:
        raise WorkspaceError(
            f"{current.name} is a table of the connection {current.connection}, so {connection} cannot take its name. "
            "Import it under another name, or remove that one first."
        )


def _layout_notes(before: Table, now: Table) -> list[Note]:
    old, new = ({c.name.lower(): c for c in table.columns if c.name != EXTRA} for table in (before, now))
    changes = [
        f"{listing(names)} {'are' if names[1:] else 'is'} {what}"
        for what, names in (
            ("gone", [c.name for key, c in old.items() if key not in new]),
            ("new", [c.name for key, c in new.items() if key not in old]),
        )
        if names
    ]
    if [key for key in old if key in new] != [key for key in new if key in old]:
        changes.append("the columns are in another order")
    changes += [
        f"{c.name} was {old[key].type.label} and is now {c.type.label}"
        for key, c in new.items()
        if key in old and old[key].type.label != c.type.label and not (old[key].type.is_number and c.type.is_number)
    ]
    return [Note("layout", f"The layout has changed since the last import: {'; '.join(changes)}.")] if changes else []


def store(
    catalog: Catalog,
    name: str,
    table: Table,
    *,
    over: Entry | None = None,
    upload: Path | None = None,
    finish: Callable[[], Table] | None = None,
    batch: corrections.Batch | None = None,
) -> Table:
    """Publishes a new version: the table as it was read, with its corrections. `batch` is a new or a changed one.

    Given `over`, that must still be the current version.
    """
    suffix = re.sub(r"[^\w.]", "", "".join(upload.suffixes[-2:]).removeprefix(".upload"))[-20:] if upload else ""
    storage = table.storage
    in_place = (
        over is not None and isinstance(storage, ParquetFile) and storage.path == catalog.folder / over.as_read.file
    )
    with (
        catalog.new_file(".parquet") as path,
        catalog.new_file(".parquet") as corrected,
        catalog.new_file(f".upload{suffix}") as copy,
    ):
        with ThreadPoolExecutor(1) as pool:
            finishing = pool.submit(copy_context().run, finish or (lambda: table))
            storage = storage if in_place else write_table(table, path).storage
        entry = entry_for(name, table := replace(finishing.result(), storage=storage))
        if upload:  # a dropped file has no path to go back to, so a copy is kept for reading it another way
            shutil.copyfile(upload, copy)
            flush_to_disk(copy)
            last = catalog.find(name)
            again = last and last.origin.get("upload") == upload.name
            entry.origin.update(
                source="",
                stamp="",
                upload=copy.name,
                file_name=last.origin["file_name"] if last and again else upload.name,
            )
        elif over and "upload" in over.origin:
            entry.origin.update(source="", stamp="", upload=over.origin["upload"], file_name=over.origin["file_name"])
        known = corrections.batches(catalog, name)
        wanted = list(({old.number: old for old in known} | ({batch.number: batch} if batch else {})).values())
        if over and not in_place and is_url(entry.source) and _is_unchanged(catalog, entry, over.as_read):
            entry = replace(over, stored_at=entry.stored_at, origin=over.origin | {"stamp": entry.origin["stamp"]})
        else:
            entry = corrections.with_corrections(entry, table, wanted, corrected)
        with catalog.store.transaction() as transaction:
            current = catalog.find(name, transaction)
            check_connection(current, entry.connection)
            replaced = over and (current is None or current.version != over.version)
            if replaced or corrections.batches(catalog, name) != known:
                raise ConflictError(f"Somebody else has changed {name} meanwhile, so nothing was saved. Try again.")
            if current and over and in_place:
                entry = replace(entry, stored_at=over.stored_at, origin=entry.origin | {"changed_at": entry.stored_at})
            if batch:
                corrections.record(transaction, name, batch)
            catalog.publish(transaction, entry := replace(entry, name=current.name if current else name))
    return catalog.table(entry)


def _is_unchanged(catalog: Catalog, new: Entry, old: Entry) -> bool:
    """A source that is read again for want of a stamp keeps its version, so that its views do not go stale."""
    facts = [
        json.dumps([entry["columns"], entry["origin"]["options"], entry["origin"]["found"]])
        for entry in map(asdict, (new, old))
    ]
    files = catalog.folder / new.file, catalog.folder / old.file
    return facts[0] == facts[1] and files[1].exists() and filecmp.cmp(*files, shallow=False)


def source_has_changed(entry: Entry) -> bool:
    """False for a URL or a connection, which would have to be asked."""
    return bool(entry.source) and not is_url(entry.source) and source_stamp(entry.source) != entry.origin["stamp"]


def current(catalog: Catalog, name: str) -> Table:
    """The table as its source is now."""
    entry = catalog.entry(name)
    if not (source_has_changed(entry) or is_url(entry.source)):
        return catalog.table(entry)
    place = catalog.connections.place(entry.source)
    if (
        isinstance(place, Place)
        and entry.origin["stamp"]
        and place.connection.stamp(place.path) == entry.origin["stamp"]
    ):
        return catalog.table(entry)
    if not is_url(entry.source) and not source_stamp(entry.source):
        raise ReadError(
            f"The source of {entry.name}, {entry.source}, is gone. Import it from where it is now, "
            f"or use --stored (stored=True) for the copy from {entry.stored_at[:10]}."
        )
    try:
        return bring(catalog, entry.name, entry.source, saved_options(entry), over=entry)
    except ConflictError:  # another process read it at the same moment
        return current(catalog, name) if not is_url(entry.source) else catalog.table(catalog.entry(name))


def original(catalog: Catalog, entry: Entry) -> str:
    """Where the table can be read from again: its source, or the kept copy of a dropped file."""
    return str(catalog.folder / entry.origin["upload"]) if "upload" in entry.origin else entry.source


def change_readings(catalog: Catalog, name: str, options: ReadOptions) -> Table:
    entry = catalog.entry(name)
    table = catalog.table(entry.as_read)
    merged = table.origin.options.updated(options)
    if merged == table.origin.options:
        return catalog.table(entry)
    if entry.view:
        raise WorkspaceError(f"{entry.name} is a view, so it is read as its base table is. Change the settings there.")
    if merged.layout == table.origin.options.layout:
        return store(catalog, name, read_with(table, options), over=entry)
    if not (source := original(catalog, entry)):
        raise ReadError(f"{entry.name} did not come from a file, so it has no sheet, header row or separator to set.")
    return bring(catalog, name, source, merged, over=entry)
