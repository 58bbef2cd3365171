"""The outputs of one run or copy, wherever they go: each is staged and verified, and then all are published."""

from __future__ import annotations

import hashlib
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Self
from uuid import uuid4

import numpy as np
import pyarrow as pa

from workbench.connections.buckets import Bucket
from workbench.connections.clusters import SparkCluster
from workbench.connections.connection import Connection
from workbench.connections.databases import Database, Session
from workbench.connections.registry import Place, local_path
from workbench.connections.stores import Store, joined
from workbench.core.atomic import ELSEWHERE, PARTIAL, Batch, left_claims, new_claim, writing
from workbench.core.errors import AccessError, PartlyWrittenError, UnverifiedError, WorkbenchError, WriteError
from workbench.core.jobs import checkpoint
from workbench.core.storage import Derived, InMemory
from workbench.core.table import Note
from workbench.core.verification import UNSUPPORTED, Checking, Verification, verifying
from workbench.core.words import listing
from workbench.engines import duck
from workbench.sources.cluster import catalog_address, uploaded
from workbench.sources.connected import chunks
from workbench.sources.faithful import faithful
from workbench.sources.read import read, source_files
from workbench.sources.table import Table
from workbench.sparksql.tree import Source
from workbench.targets import cluster, files, tables
from workbench.targets.delimited import write_csv
from workbench.targets.excel_cells import too_long

LOG_COLUMNS = ("Timestamp", "Level", "OperationName", "OperationItem", "Message")


def md5(data: Iterable[bytes]) -> tuple[int, str]:
    """With the number of bytes."""
    digest, size = hashlib.md5(usedforsecurity=False), 0
    for chunk in data:
        digest.update(chunk)
        size += len(chunk)
    return size, digest.hexdigest()


def data_read(table: Table) -> int:
    """The bytes in which its rows are held."""
    if (storage := table.storage).engine:
        return 0
    if isinstance(storage, Derived):
        storage = next(node.storage for node in storage.query.walk() if isinstance(node, Source))
    return int(storage.data.nbytes if isinstance(storage, InMemory) else storage.path.stat().st_size)  # type: ignore[union-attr]


def is_for_the_cluster(table: Table, target: Place) -> bool:
    return bool(table.storage.engine and target.path.lower().endswith(".parquet") and local_path(target))


def check_new(target: Place, mode: str) -> None:
    """For rows that were filtered or masked for somebody's role, which must never take the place of real ones."""
    if _is_taken(target, mode):
        raise AccessError(
            f"{Path(str(target)).name} is there already, and your role sees only a part of what would go into it. "
            "Write under a new name, or ask an admin to run this."
        )


def _is_taken(target: Place, mode: str) -> bool:
    if isinstance(store := target.connection, Bucket):
        with store.doing(f"look at {target}"):
            return bool(store.info(target.path))
    return path.exists() if isinstance(store, Store) and (path := local_path(target)) else mode not in ("", "create")


def address_of(target: Place, *, mode: str = "") -> str:
    """The same however the place is named. Given a `mode`, a table that it may not write is refused."""
    if isinstance(database := target.connection, Store):
        return database.address(target.path)
    if isinstance(database, SparkCluster):
        cluster.check_mode(database.cluster, target.path, mode)
        return catalog_address(database.cluster, target.path)
    assert isinstance(database, Database)
    if not database.is_there:
        return str(target).lower()
    with database.doing(f"open {target.name}"), database.session() as session:
        found, is_there = session.find(target.path)
        tables.check_mode(target, mode, is_there)
        return database.address(found)


def check_not_input(target: Place, sources: Iterable[str], *, mode: str = "") -> str:
    """Gives the target's address."""
    address, places = address_of(target, mode=mode), list(sources)
    if path := local_path(target):
        files.check_target(path, (file for place in places for file in source_files(place)))
    if address in places:
        raise WriteError(f"{target} is one of the inputs, and would be overwritten. Save under another name.")
    return address


class Delivery:
    """Files and objects can be put back, and a database's commit cannot, so those come last."""

    def __init__(self, claims: Path | None, logs: Path) -> None:
        self._claims, self._logs, self._stack = claims, logs, ExitStack()
        self._uploads: dict[str, tuple[Place, str]] = {}
        self._committed: list[str] = []
        self._in_catalogs: list[cluster.CatalogWrite] = []
        self._staging_folders: dict[str, str] = {}
        self._sessions: dict[object, tuple[Database, Session, list[str]]] = {}

    def __enter__(self) -> Self:
        self.batch = self._stack.enter_context(Batch(self._claims))
        return self

    def __exit__(self, *failure: object) -> None:
        self._stack.__exit__(*failure)  # type: ignore[arg-type]
        if self._committed and isinstance(failure[1], WorkbenchError):
            raise PartlyWrittenError(f"{failure[1]} Only {listing(self._committed)} was written.") from None

    @contextmanager
    def file(self, target: Place, checking: Checking) -> Iterator[Path]:
        """A path to write and verify. For a store it is then uploaded, and read back from there."""
        if path := local_path(target):
            with self.batch.staging(path) as staged:
                yield staged
            return
        store = target.connection
        assert isinstance(store, Bucket)
        with tempfile.TemporaryDirectory(dir=duck.scratch_folder()) as folder:
            with writing(staged := Path(folder, "staged")):
                yield staged
            hidden = target.at(joined(self._staging_folder(target, store), uuid4().hex))
            checkpoint(f"Uploading {target}")
            with store.doing(f"write {target}"):
                store.upload(staged, hidden.path)
            if checking.verify and md5(chunks(hidden)) != md5(chunks(Place(target.connections, "", str(staged)))):
                raise UnverifiedError(f"What was read back from {target.name} differs from what was uploaded.")
        self._uploads[str(target)] = target, hidden.path

    def withdraw(self, target: Place) -> None:
        self.batch.withdraw(path) if (path := local_path(target)) else self._uploads.pop(str(target), None)

    def rows_in_file(
        self, facts: Verification, target: Place, write: Callable[[Path], list[Note]], checking: Checking
    ) -> None:
        """`write` verifies the values. `facts` has the rows that were read."""
        with verifying(facts, checking), self.file(target, checking) as staged:
            notes = write(staged)
            facts.written, facts.data_written = facts.read - len(facts.skipped), staged.stat().st_size
        facts.notes += [note.message for note in notes]
        if checking.verify and (lossy := [note.message for note in notes if note.kind in ("cut", "times")]):
            facts.result, facts.reason = UNSUPPORTED, f"A workbook cannot hold every value exactly. {' '.join(lossy)}"

    def rows(
        self, facts: Verification, table: Table, target: Place, checking: Checking, *, mode: str, exact: bool
    ) -> None:
        facts.read, suffix = table.rows, Path(target.path).suffix.lower()
        if suffix != ".csv":
            table, notes = faithful(table)
            facts.notes += [note.message for note in notes]
        if isinstance(target.connection, SparkCluster) or is_for_the_cluster(table, target):
            return self._in_cluster(facts, table, target, mode, checking)
        table = table.here()
        if isinstance(target.connection, Database):
            return self._table(facts, table, target, mode, checking)
        if suffix == ".xlsx" and checking.tolerant:
            facts.skipped = tables.skips(table, long := too_long(table))
            table = table.subset(np.setdiff1d(np.arange(table.rows), list(long)))
        write = partial(files.write, table, suffix=suffix, checking=checking, exact=exact)
        return self.rows_in_file(facts, target, write, checking)

    def _in_cluster(self, facts: Verification, table: Table, target: Place, mode: str, checking: Checking) -> None:
        with verifying(facts, checking):
            if isinstance(there := target.connection, SparkCluster):
                write = self._stack.enter_context(cluster.CatalogWrite(there.cluster, target.path, mode or "create"))
                is_there = table.storage.engine is there.cluster
                facts.checksum = write.stage(table if is_there else uploaded(there.cluster, table.here()), checking)
                self._in_catalogs.append(write)
            else:
                with self.batch.staging(local_path(target) or Path(), is_folder=True) as staged:
                    facts.checksum = cluster.write_parquet(table, staged, checking)
                    facts.data_written = sum(file.stat().st_size for file in staged.glob("*.parquet"))
            facts.written = table.rows

    def _table(self, facts: Verification, table: Table, target: Place, mode: str, checking: Checking) -> None:
        database = target.connection
        assert isinstance(database, Database)
        with database.doing(f"write {target}"):
            key = database.identity if _joins(database, target.path, mode) else uuid4()
            left = self._stack.enter_context(self._leaving(database, partial(_discard_table, database)))
            if key not in self._sessions:
                self._sessions[key] = database, self._stack.enter_context(database.session(writing=True)), []
            _, session, names = self._sessions[key]
            found, _ = session.find(target.path)
            names.append(facts.target)
            staged = tables.stage(session, table, found, mode, left)
            with verifying(facts, checking):
                tables.TableWrite(session, table, staged, checking, facts).run(mode)
            session.publish(staged, found, verify=checking.verify)

    def log(self, facts: Verification, path: Path | None = None) -> None:
        """It is published with the rest, so nothing is ever skipped without its record."""
        if not facts.skipped:
            return
        now = datetime.now(UTC)
        path = path or self._logs / f"skipped-{now:%Y%m%d-%H%M%S}-{uuid4().hex[:6]}.csv"
        operation = "FileSkip" if facts.unit == "file" else "TabularRowSkip"
        lines = [(now.isoformat(timespec="seconds"), "Warning", operation, s.item, s.message) for s in facts.skipped]
        columns = [
            pa.array([text.encode(errors="replace") for text in cells]).cast("string")
            for cells in zip(*lines, strict=True)
        ]
        with self.batch.staging(path) as staged:
            write_csv(read(pa.table(columns, LOG_COLUMNS)), staged)
        facts.log = str(path.absolute())

    @contextmanager
    def _leaving(self, connection: Connection, discard: Callable[[str], None]) -> Iterator[Callable[[str], None]]:
        """What is staged in a connection is removed after the block or, if the process dies, by the next write."""
        for old in left_claims(self._claims):
            if any(where == connection.identity for where, _ in old.noted(ELSEWHERE)):
                with suppress(WorkbenchError):
                    for _, name in old.noted(ELSEWHERE):
                        discard(name)
                    old.end()
        claim = new_claim(self._claims)
        try:
            yield partial(claim.note, ELSEWHERE, connection.identity)
        finally:
            with suppress(WorkbenchError):
                for _, name in claim.noted(ELSEWHERE):
                    discard(name)
                claim.end()
            claim.leave()

    def _staging_folder(self, target: Place, store: Bucket) -> str:
        if store.identity not in self._staging_folders:
            folder = joined(target.path.rpartition("/")[0], f".{uuid4().hex}{PARTIAL}")
            self._stack.enter_context(self._leaving(store, partial(_discard_folder, store)))(folder)
            self._staging_folders[store.identity] = folder
        return self._staging_folders[store.identity]

    def publish(self, *, final: bool = False) -> None:
        """`final` promises that nothing can fail afterwards."""
        checkpoint()
        self.batch.publish(final=final and not (self._uploads or self._sessions or self._in_catalogs))
        is_alone = final and len(self._uploads) == 1 and not (self._sessions or self._in_catalogs)
        for target, hidden in self._uploads.values():
            self._stack.enter_context(_replaced(target, hidden, with_way_back=not is_alone))
        for write in self._in_catalogs:
            self._committed += [write.name] * write.publish()
        for database, session, names in self._sessions.values():
            with database.doing(f"write {listing(names)}"):
                session.commit()
            self._committed += names


@contextmanager
def _replaced(target: Place, hidden: str, *, with_way_back: bool) -> Iterator[None]:
    store = target.connection
    assert isinstance(store, Bucket)
    with store.doing(f"write {target}"):
        if old := f"{hidden}.old" * bool(with_way_back and store.info(target.path)):
            store.duplicate(target.path, old)
        store.duplicate(hidden, target.path)
    try:
        yield
    except BaseException:
        with store.doing(f"put back {target}"):
            if with_way_back:
                store.duplicate(old, target.path) if old else store.delete(target.path)
        raise


def _joins(database: Database, path: str, mode: str) -> bool:
    joins = [database.joins_transaction(makes_table=is_new) for is_new in (False, True)]
    if joins[0] == joins[1] or mode in ("create", "replace"):
        return joins[1]
    with database.session() as session:
        return session.find(path)[1]


def _discard_folder(store: Bucket, folder: str) -> None:
    if folder.endswith(PARTIAL):
        with store.doing("tidy up"):
            store.discard(folder)


def _discard_table(database: Database, name: str) -> None:
    with database.doing("tidy up"), database.session(writing=True) as session:
        session.discard(name)
