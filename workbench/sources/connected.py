"""Tables and files in a connection, or on the web."""

import re
import shutil
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit
from uuid import uuid4

from workbench.connections.databases import NO_ROWS, Database
from workbench.connections.delta import Delta
from workbench.connections.registry import Place
from workbench.connections.stores import File, Store
from workbench.core.atomic import writing
from workbench.core.errors import ReadError, suggestion
from workbench.core.formats import DELTA_LOG, is_hidden, is_table_file
from workbench.core.jobs import checkpoint
from workbench.engines import duck, spool
from workbench.sources.table import Origin, Table
from workbench.sources.typed import from_storage

CHUNK_BYTES = 16_000_000
Reader = Callable[[str], Table]
"""Of a file or a folder on this machine."""


def read_place(place: Place, read_files: Reader) -> Table:
    connection = place.connection
    if isinstance(connection, Database):
        stamp = connection.stamp(place.path)
        table, path = read_table(connection, place.path)
    else:
        assert isinstance(connection, Store)
        stamp = connection.stamp(path := connection.resolved(place.path))
        table = _read_stored(place.at(path), connection, read_files)
        if connection.stamp(path) != stamp:
            raise ReadError(f"{place} changed while it was being read. Wait until it is complete, and read it again.")
    place = place.at(path)
    return replace(table, origin=replace(table.origin, source=str(place), stamp=stamp, place=place))


def read_table(database: Database, path: str, *, rows: bool = True) -> tuple[Table, str]:
    """With its full path in the connection."""
    with database.doing(f"read {path} in {database.name}"), database.session() as session:
        found = session.existing(path, str(database.name))
        columns, names = session.columns(found), list[str]()

        def batches() -> Iterator[object]:
            done = 0
            for batch in session.batches(found, columns, None if rows else NO_ROWS, in_order=rows):
                checkpoint(f"Reading {found}: {done:,} rows")
                names[:], done = batch.column_names, done + batch.num_rows
                yield batch

        storage, count = spool.keep(batches())
        address = database.address(found)
    loose = {names.index(column.name) for column in columns if column.type is None}
    table = from_storage(re.sub(r"\W+", "_", found.name), names, storage, count, loose)
    described = {
        "columns": {c.name.strip(): {"column_type": c.declared, "nullable": c.nullable} for c in columns},
        "key": [column.name.strip() for column in columns if column.in_key],
        "address": address,
    }
    return replace(table, origin=Origin(found=described)), str(found)


def read_delta(store: Store, folder: str) -> Table:
    above, _, name = folder.rstrip("/").rpartition("/")
    return read_table(Delta.in_store(store, above), f"main.{name}")[0]


def _read_stored(place: Place, store: Store, read_files: Reader) -> Table:
    members = store.members(place.path)
    if any(name.startswith(f"{DELTA_LOG}/") for name in members):
        return read_delta(store, place.path)
    if lake := next((name for name in members if f"/{DELTA_LOG}/" in name), None):
        raise ReadError(f"{place} holds the Delta table {lake.partition(f'/{DELTA_LOG}')[0]}. Read that by itself.")
    files = {name: file for name, file in members.items() if not name or (is_table_file(name) and not is_hidden(name))}
    if not files:
        raise missing(place, store, "file of a table" if members else "file")
    if bad := next((file for file in files.values() if file.problem), None):
        raise ReadError(f"Cannot read {place.at(bad.path)}: {bad.problem}.")
    if local := store.local(place.path):
        table = read_files(str(local))
    else:
        with download_folder() as (folder, keep_for):
            top = folder / _plain(PurePosixPath(place.path).name)
            for number, (name, file) in enumerate(files.items()):
                checkpoint(f"Fetching {file.path}", number / len(files))
                _fetch(place, store, file, top / store.inside(name))
            keep_for(table := read_files(str(top)))
    return replace(
        table, origin=replace(table.origin, found=table.origin.found | {"address": store.address(place.path)})
    )


def missing(place: Place, store: Store, what: str = "file") -> ReadError:
    folder, _, name = place.path.rstrip("/").rpartition("/")
    with store.doing(f"list {place}"):
        return ReadError(f"There is no {what} at {place}.{suggestion(name, set(store.children(folder)) - {name})}")


def _fetch(place: Place, store: Store, file: File, to: Path) -> None:
    with writing(to):
        to.parent.mkdir(parents=True, exist_ok=True)
        with to.open("wb") as copy:
            for chunk in chunks(place.at(file.path)):
                copy.write(chunk)


def chunks(place: Place) -> Iterator[bytes]:
    store = place.connection
    assert isinstance(store, Store)
    with store.doing(f"read {place}"), store.open(place.path) as file:
        while chunk := file.read(CHUNK_BYTES):
            checkpoint()
            yield chunk


def _plain(name: str) -> str:
    return re.sub(r"[^\w.-]", "_", name).strip(".") or "download"


@contextmanager
def download_folder() -> Iterator[tuple[Path, Callable[[Table], None]]]:
    """It goes with the block, unless a table is named whose rows lie in it. It then goes with those."""
    folder, needed = duck.scratch_folder() / uuid4().hex, list[object]()

    def keep_for(table: Table) -> None:
        if Path(getattr(table.storage, "path", "")).is_relative_to(folder):
            needed.append(weakref.finalize(table.storage, shutil.rmtree, folder, ignore_errors=True))

    folder.mkdir()
    try:
        yield folder, keep_for
    finally:
        if not needed:
            shutil.rmtree(folder, ignore_errors=True)


def download(url: str, folder: Path) -> Path:
    from http.client import HTTPException
    from urllib.request import urlopen

    parts = urlsplit(url)
    path = folder / _plain(Path(parts.path).name)
    try:
        with urlopen(url, timeout=60) as reply, path.open("wb") as file:
            shutil.copyfileobj(reply, file)
            if reply.length:
                raise OSError("the download ended early")
    except (OSError, HTTPException, ValueError) as error:
        # Without the query, which may hold a signature.
        raise ReadError(
            f"Cannot fetch {parts.hostname}{parts.path}: {getattr(error, 'reason', None) or type(error).__name__}."
        ) from None
    return path
